"""Widgets for notebooks. Python runs the real kernel and draws; the browser only shows.

explorer (.py, .js, .css), controls   the base of all widgets: settings, controls, errors, hover
movement, gate_capture, calls         how copies, LSTM gates and op calls are tracked through a run
watched_run                           how a kernel's own variables are read as it runs

The pictures come from `cltutor.display`, whose `draw` and `displays` are exported here.
"""

from cltutor.display import displays, draw
from cltutor.widgets.arguments import Arguments
from cltutor.widgets.attention import Attention
from cltutor.widgets.convolution import Convolution
from cltutor.widgets.debugger import Debugger
from cltutor.widgets.gates import Gates
from cltutor.widgets.gather import Gather
from cltutor.widgets.layouts import Layouts
from cltutor.widgets.network import Network
from cltutor.widgets.selector import Selector
from cltutor.widgets.strides import Strides
from cltutor.widgets.timeloop import Timeloop
from cltutor.widgets.trace_view import TraceView

__all__ = [
    "Arguments",
    "Attention",
    "Convolution",
    "Debugger",
    "Gates",
    "Gather",
    "Layouts",
    "Network",
    "Selector",
    "Strides",
    "Timeloop",
    "TraceView",
    "displays",
    "draw",
]
