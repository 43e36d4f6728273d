"""The Network widget's panels about one node: its kernel, its values and the widgets it opens."""

from collections.abc import Callable
from functools import wraps

from cltutor.core.errors import ArgumentError
from cltutor.core.implementation import REFERENCE_PRIORITY
from cltutor.core.launch import Launch
from cltutor.core.plan import Plan
from cltutor.display import (
    charts,
    displays,
    kernel_source,
    node_details,
    plan_diagram,
    roofline_diagram,
)
from cltutor.display.grids import MAX_CELLS
from cltutor.display.picture import MAX_WIDTH, Picture, add_title, column, text
from cltutor.graph.graph import Node
from cltutor.ops.lstm.stack import LSTMStack
from cltutor.widgets.arguments import draw_argument_binding
from cltutor.widgets.controls import make_choice
from cltutor.widgets.explorer import Scene
from cltutor.widgets.network_inspector import NetworkInspector, NodeCall, Selection, extract_lstm
from cltutor.widgets.network_panel import PanelContext

type Panel = Callable[[PanelContext, Selection], Scene]
type KernelPanel = Callable[[PanelContext, NetworkInspector, Node, NodeCall], Scene]

# A fast kernel's work-item makes thousands of steps inside macros, so these open on the reference.
STEPPING_PANELS = ("trace", "debugger")


def require_kernel(draw_panel: KernelPanel) -> Panel:
    """Decorate a panel that needs a launch, so that it explains why a node has none."""

    @wraps(draw_panel)
    def draw_checked(context: PanelContext, selection: Selection) -> Scene:
        inspector, node = selection.inspector, selection.final_node
        if node and (call := _select_kernel(context, inspector, node)):
            return draw_panel(context, inspector, node, call)
        cause, operands = "This node has become a constant, or has been removed", Picture()
        if node:
            cause = "This node is a view" if node.view else "This node's output is empty"
            operands = node_details.draw_operand_table(inspector.plan.graph, node)
        note = text(f"{cause}, so it has no kernel. Its output is under “values”.", "note")
        return Scene(column(note, operands), "ct.explain(network, inputs)", inspector.plan)

    return draw_checked


@require_kernel
def draw_candidates(
    _context: PanelContext, inspector: NetworkInspector, node: Node, call: NodeCall
) -> Scene:
    plan = inspector.get_node_plan(call)
    if node.replacement:
        picture = text(f"Your kernel {node.replacement.name} replaces the selector's choice.")
    else:
        picture = displays.verdicts(plan.candidates)
    return _make_plan_scene(picture, call, plan)


@require_kernel
def draw_arguments(
    context: PanelContext, inspector: NetworkInspector, node: Node, call: NodeCall
) -> Scene:
    plan = inspector.get_node_plan(call)
    launch = _select_launch(context, plan)
    binding = draw_argument_binding(plan, launch, [], context.regions)
    if binding.width > MAX_WIDTH:  # the signature goes below the list, with the same hover links
        dead_lines = kernel_source.get_dead_line_marks(launch)
        signature = charts.listing(launch.template, dead_lines, kernel_source.get_signature(launch))
        binding = column(
            add_title("The host passes", "", plan_diagram.draw_argument_table(plan, launch)),
            add_title(launch.kernel, "expects", signature),
            gap=8,
        )
    operands = node_details.draw_operand_table(inspector.plan.graph, node)
    work_size = text(plan_diagram.format_work_size(launch), "note")
    return _make_plan_scene(column(operands, binding, work_size, gap=10), call, plan)


@require_kernel
def draw_source(
    context: PanelContext, inspector: NetworkInspector, _node: Node, call: NodeCall
) -> Scene:
    plan = inspector.get_node_plan(call)
    launch = _select_launch(context, plan)
    define_count, line_count = node_details.count_source_lines(launch)
    max_line = define_count + line_count - node_details.SOURCE_LINE_COUNT
    default_line = define_count - node_details.DEFINES_BEFORE_KERNEL
    first = context.add_slider("line", "scroll", max_line, default_line)
    return _make_plan_scene(node_details.draw_source(launch, first), call, plan)


def draw_values(context: PanelContext, selection: Selection) -> Scene:
    """Draw the output that the node has after the selected pass, even if a later one fuses it."""
    inspector, name, final_node = selection.inspector, str(selection.name), selection.final_node
    node, call = selection.node or final_node, None
    if node and final_node and node.outputs == final_node.outputs:
        call = _select_kernel(context, inspector, final_node)
    if call:
        outputs = inspector.get_node_outputs(call)
        code = "from cltutor.runtime.executor import run_call\n"
        code += f"run_call(network.prepare({call.format_arguments()}))"
        note = "\n".join(
            map(roofline_diagram.format_launch_profile, inspector.get_node_profile(call))
        )
    elif names := inspector.list_model_outputs(name, node):
        outputs, code = inspector.get_model_tensors(names), f"network(inputs, {list(names)})"
        note = "This node has no launch of its own, so the network was compiled again to keep it."
    else:
        raise ArgumentError(f"a later pass removes the node {name!r}, so it has no values")
    first_output = next(iter(outputs.values()))
    plane_count = len(node_details.split_planes(first_output)) * (first_output.size > MAX_CELLS)
    values = node_details.draw_values(outputs, context.add_slider("line", "plane", plane_count - 1))
    return Scene(column(text(note), values, gap=8), code, outputs)


@require_kernel
def draw_trace(
    context: PanelContext, inspector: NetworkInspector, _node: Node, call: NodeCall
) -> Scene:
    widget = inspector.get_trace_view(call)
    context.embed_widget(widget)
    code = f"tr = ct.trace(network, {call.format_arguments()})\n{widget.code}"
    return Scene(_add_kernel_note(inspector, call, widget.picture), code, widget.result)


@require_kernel
def draw_debugger(
    context: PanelContext, inspector: NetworkInspector, _node: Node, call: NodeCall
) -> Scene:
    widget = inspector.get_debugger(call)
    context.embed_widget(widget)
    code = f"debugger = ct.debug(network, {call.format_arguments()})\n{widget.code}"
    return Scene(_add_kernel_note(inspector, call, widget.picture), code, widget.result)


def draw_timeloop(context: PanelContext, selection: Selection) -> Scene:
    inspector, node = selection.inspector, selection.final_node
    if not (node and isinstance(node.operator, LSTMStack)):
        note = text("Timeloop shows an LSTM node, and this node is not one.", "note")
        return Scene(note, "ct.explain(network, inputs)", inspector.plan)
    widget = inspector.get_timeloop(node.name)
    context.embed_widget(widget)
    code = (
        f"from {extract_lstm.__module__} import extract_lstm\n"
        f"lstm, operands = extract_lstm(network, inputs, {node.name!r})\n"
        "ct.widgets.Timeloop(lstm, **operands)"
    )
    return Scene(widget.picture, code, widget.user_data)


def _select_kernel(
    context: PanelContext, inspector: NetworkInspector, node: Node
) -> NodeCall | None:
    """Offer each kernel that can run `node`, and return its call, or None if it has no launch."""
    if node.view or not (plan := inspector.get_node_plan(NodeCall(node.name))).launches:
        return None
    names = [c.name for c in plan.candidates if not c.failed or c.can_force]
    chosen = [c.name for c in plan.candidates if c.chosen]
    forced = context.settings["kernel"]
    if forced is not None and forced not in names:
        raise ArgumentError(f"the node {node.name!r} cannot run {forced!r}; choose from {names}")
    kernels = [] if forced in (None, *chosen) else [forced]
    if forced is None and context.settings["panel"] in STEPPING_PANELS:
        references = (c for c in plan.candidates if c.priority == REFERENCE_PRIORITY)
        kernels = [*{c.stage: c.name for c in references if not (c.failed or c.chosen)}.values()]
    if len(set(names)) > len(set(chosen)):
        shown = forced or [*chosen, *kernels][-1]
        context.controls.append(make_choice("kernel", "kernel", shown, list(dict.fromkeys(names))))
    return NodeCall(node.name, tuple(kernels) if kernels[1:] else next(iter(kernels), None))


def _add_kernel_note(inspector: NetworkInspector, call: NodeCall, picture: Picture) -> Picture:
    if not call.kernel:
        return picture
    shown, selected = (
        inspector.get_node_plan(c).launches[-1].kernel for c in (call, NodeCall(call.node))
    )
    note = f"This is {shown}, on the node's real inputs. The network itself runs {selected}."
    return column(text(note, "note"), picture, gap=8)


def _select_launch(context: PanelContext, plan: Plan) -> Launch:
    last_index = len(plan.launches) - 1
    return plan.launches[context.add_slider("launch", "launch", last_index, last_index)]


def _make_plan_scene(picture: Picture, call: NodeCall, plan: Plan) -> Scene:
    return Scene(picture, f"ct.explain(network, {call.format_arguments()})", plan)
