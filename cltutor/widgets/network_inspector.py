"""What the Network widget knows about one network and its inputs. Each run is made only once."""

from __future__ import annotations

import difflib
from dataclasses import asdict, dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, cast

import numpy as np

from cltutor.core.errors import ArgumentError
from cltutor.core.plan import Plan
from cltutor.core.selector import ForcedKernels
from cltutor.display import network_diagram
from cltutor.display.graph_diagram import GraphDiagram
from cltutor.graph.compiler import NetworkPlan
from cltutor.graph.editor import Change
from cltutor.graph.graph import Graph, Node
from cltutor.graph.network import Inputs, Network
from cltutor.ops.lstm.layer import LSTM
from cltutor.ops.lstm.stack import LSTMStack
from cltutor.ops.lstm.weights import KERNEL_ORDER
from cltutor.runtime.executor import run_call
from cltutor.runtime.profiler import Profile, profile
from cltutor.tracer.debugger.session import debug
from cltutor.tracer.tracing import trace
from cltutor.widgets.debugger import Debugger
from cltutor.widgets.explorer import Explorer
from cltutor.widgets.timeloop import Timeloop
from cltutor.widgets.trace_view import TraceView

CACHED_NODE_COUNT = 8

Arrays = dict[str, np.ndarray]


class NodeCall(NamedTuple):
    """The keyword arguments that select one node's launches, for `ct.explain` and its relatives."""

    node: str
    kernel: ForcedKernels = None

    def format_arguments(self) -> str:
        return f"inputs, node={self.node!r}" + f", kernel={self.kernel!r}" * bool(self.kernel)


@dataclass(frozen=True)
class Selection:
    inspector: NetworkInspector
    name: str | None  # of a node of the model or of any pass
    pass_index: int
    node: Node | None  # the one that does the work of `name` after `pass_index` passes,
    final_node: Node | None  # and after all passes


class NetworkInspector:
    """A pass index counts the passes that have run: 0 is the imported graph."""

    def __init__(self, network: Network, inputs: Arrays) -> None:
        self.network, self.inputs = network, inputs
        self.plan = plan = _compile_plan(network, inputs)
        self.records = (plan.imported, *plan.passes)
        self.graphs = (*(record.graph for record in self.records[:-1]), plan.graph)
        self._nodes = {node.name: node for graph in self.graphs[::-1] for node in graph.nodes}
        self._model_outputs = {n.name: n.outputs for n in network.model.list_nodes()}
        self.get_diagram = cache(self._make_diagram)
        self.get_located_changes = cache(self._locate_changes)
        self.get_node_plan = lru_cache(CACHED_NODE_COUNT)(self._plan_node)
        self.get_node_profile = cache(self._profile_node)
        self.get_node_outputs = lru_cache(CACHED_NODE_COUNT)(self._run_node)
        self.get_model_tensors = lru_cache(CACHED_NODE_COUNT)(self._run_network)
        self.get_trace_view = lru_cache(1)(self._open_trace_view)
        self.get_debugger = lru_cache(1)(self._open_debugger)
        self.get_timeloop = lru_cache(1)(self._open_timeloop)

    @cached_property
    def profile(self) -> Profile:
        return profile(self.network, self.inputs)

    def select_node(self, name: str | None, pass_index: int) -> Selection:
        if name is None:
            return Selection(self, None, pass_index, None, None)
        if name not in self._nodes and name not in self._model_outputs:
            similar = difflib.get_close_matches(name, self._nodes, cutoff=0.3)
            raise ArgumentError(f"the network has no node {name!r}; the closest are {similar}")
        nodes = (self._find_node(name, self.graphs[index]) for index in (pass_index, -1))
        return Selection(self, name, pass_index, *nodes)

    def _find_node(self, name: str, graph: Graph) -> Node | None:
        """Return the node of `graph` that does the work of `name`, a node of any pass."""
        origins = self._nodes[name].origins if name in self._nodes else ()
        return graph.find_node(name) or (graph.find_node(origins[-1].name) if origins else None)

    def list_model_outputs(self, name: str, node: Node | None) -> tuple[str, ...]:
        """Return the names under which the model file has the results of `node`, or of `name`."""
        origins = [origin.name for origin in node.origins] if node else [name]
        known = [n for origin in origins for n in self._model_outputs.get(origin, ()) if n]
        own = [n for n in node.outputs if n in known] if node else []
        return tuple(
            own or filter(None, self._model_outputs.get(origins[-1], ()) if origins else ())
        )

    def _make_diagram(self, pass_index: int) -> GraphDiagram:
        return network_diagram.make_graph_diagram(self.graphs[pass_index])

    def _locate_changes(self, pass_index: int) -> list[tuple[Change, str | None]]:
        """Pair each change with the node that shows its result, or with None for a removal."""
        graph, located = self.graphs[pass_index], []
        hosts = {origin.name: node.name for node in graph.nodes for origin in node.origins}
        hosts |= {node.name: node.name for node in graph.nodes}
        for change in self.records[pass_index].changes:
            changed = self._nodes.get(change.node)
            names = [change.node, *(origin.name for origin in (changed.origins if changed else ()))]
            located.append((change, next((hosts[name] for name in names if name in hosts), None)))
        return located

    def _plan_node(self, call: NodeCall) -> Plan:
        return self.network.prepare(self.inputs, **call._asdict()).plan

    def _profile_node(self, call: NodeCall) -> Profile:
        return profile(self.network, self.inputs, **call._asdict())

    def _run_node(self, call: NodeCall) -> Arrays:
        results = run_call(self.network.prepare(self.inputs, **call._asdict()))
        return {output: tensor.numpy() for output, tensor in results.items()}

    def _run_network(self, outputs: tuple[str, ...]) -> Arrays:
        return {name: t.numpy() for name, t in self.network(self.inputs, outputs).items()}

    def _open_trace_view(self, call: NodeCall) -> TraceView:
        return _make_embedded_class(TraceView)(trace(self.network, self.inputs, **call._asdict()))

    def _open_debugger(self, call: NodeCall) -> Debugger:
        return _make_embedded_class(Debugger)(debug(self.network, self.inputs, **call._asdict()))

    def _open_timeloop(self, name: str) -> Timeloop:
        lstm, operands = extract_lstm(self.network, self.inputs, name)
        return _make_embedded_class(Timeloop)(lstm, **operands)


@cache
def _make_embedded_class[W: Explorer](widget_class: type[W]) -> type[W]:
    """Return a subclass that opens no comm: the Network widget sends its picture to the browser."""
    return type(widget_class.__name__, (widget_class,), {"open": lambda _self: None})


def extract_lstm(network: Network, inputs: Inputs, name: str) -> tuple[LSTM, dict[str, Any]]:
    """Return an LSTM node as a ct.LSTM, with the operands that reach it in a real run."""
    call, node = (
        network.prepare(inputs, node=name),
        _compile_plan(network, inputs).graph.find_node(name),
    )
    if not (node and isinstance(operator := node.operator, LSTMStack)):
        raise ArgumentError(f"the node {name!r} is not an LSTM")
    tensors = zip(operator.input_names, node.inputs, strict=True)
    arrays = {operand: np.asarray(call.get_value(tensor)) for operand, tensor in tensors if tensor}
    direction = "reverse" if operator.reverse else "forward"
    lstm = LSTM(
        arrays["weights"],
        arrays["recurrent"],
        arrays.get("bias"),
        peepholes=arrays.get("peepholes"),
        order=KERNEL_ORDER,
        direction="bidirectional" if len(arrays["weights"]) == 2 else direction,
        **asdict(operator.options),
    )
    optional = {operand: arrays.get(operand) for operand in ("lengths", "hidden", "cell")}
    return lstm, {"x": arrays["input"], **optional}


def _compile_plan(network: Network, inputs: Inputs) -> NetworkPlan:
    return cast(NetworkPlan, network.prepare(inputs).plan)
