"""Turn a graph into one Plan, by selecting each node's kernel and joining the nodes' plans."""

from collections.abc import Iterator
from contextlib import contextmanager

from cltutor.core.composition import PlanBuilder, reuse_memory
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.core.operator import plan_operator
from cltutor.core.plan import Buffer, BufferKind, Plan
from cltutor.core.selector import ForcedKernels
from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Graph, Node
from cltutor.graph.plain_calls import add_omitted_operands, plan_user_kernel
from cltutor.ops.concatenation import Concatenation
from cltutor.ops.lstm.stack import LSTMStack
from cltutor.ops.primitive import Primitive
from cltutor.ops.reorder import Reorder


def add_required_reorders(graph: Graph, device: Device) -> Graph:
    """Copy a tensor where a node needs it dense, or where a result needs a buffer of its own."""
    editor, bases = GraphEditor(graph, device), find_view_bases(graph)
    for node in editor.iterate_nodes():
        if node.replacement:
            with _name_node_in_errors(node):
                node = add_omitted_operands(editor, node, node.replacement)
        if node.replacement or isinstance(node.operator, LSTMStack):
            for name in dict.fromkeys(filter(None, node.inputs)):
                if not editor.descs[name].dense:
                    copy = editor.add_node(f"{name}/dense", Reorder(), name)
                    node = editor.replace_input(node, name, copy)
    for result, name in graph.outputs.items():
        base = name
        while base in bases:
            base = bases[base]
        if not editor.descs[name].dense or base not in editor.producers:
            editor.outputs[result] = editor.add_node(f"{result}/dense", Reorder(), name)
    return editor.finish()


def find_view_bases(graph: Graph) -> dict[str, str]:
    """Return, for each view, the tensor whose memory it addresses."""
    bases: dict[str, str] = {}
    for node in graph.nodes:
        if node.view and isinstance(node.operator, Concatenation):
            bases |= dict.fromkeys(map(str, node.inputs), node.output)
        elif node.view:
            bases[node.output] = str(node.inputs[0])
    return bases


def lower_graph(graph: Graph, device: Device, kernel: ForcedKernels = None) -> Plan:
    """Return the plan of `graph`. Its results start with the graph's outputs, in order."""
    builder, bases = PlanBuilder(), find_view_bases(graph)
    for name in graph.inputs:
        builder.add_buffer(Buffer(name, BufferKind.INPUT, graph.descs[name]))
    for name in graph.constants:
        builder.add_buffer(Buffer(name, BufferKind.CONSTANT, graph.descs[name]))

    def declare_tensor(name: str) -> str:
        if name in builder.buffers:
            return name
        if name in bases:
            return builder.add_view(name, declare_tensor(bases[name]), graph.descs[name])
        return builder.add_buffer(Buffer(name, BufferKind.SCRATCH, graph.descs[name]))

    for node in graph.nodes:
        for name in node.outputs:
            declare_tensor(name)
        if not node.view:
            _add_node_plan(builder, graph, node, _plan_node(graph, node, device, kernel))
    # As a result, the output of a user's kernel is checked for unwritten elements.
    inspected = [
        name
        for node in graph.nodes
        for name in node.outputs
        if node.replacement or name in graph.checks
    ]
    plan = builder.build(*graph.outputs.values(), *inspected)
    return reuse_memory(plan, device) if graph.reuses_memory else plan


def _plan_node(graph: Graph, node: Node, device: Device, kernel: ForcedKernels) -> Plan:
    operator, inputs = node.operator, node.get_input_descs(graph.descs)
    with _name_node_in_errors(node):
        if node.replacement:
            return plan_user_kernel(operator, inputs, node.replacement)
        if not isinstance(operator, Primitive):
            return plan_operator(operator, inputs, device, kernel)
        operands = zip(operator.input_names, node.inputs, strict=True)
        operator = operator.with_constants(name for name, t in operands if t in graph.constants)
        return plan_operator(operator, inputs, device, kernel)


@contextmanager
def _name_node_in_errors(node: Node) -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ArgumentTypeError) as error:
        raise ArgumentError(f"node {node.name!r}: {error}") from None


def _add_node_plan(builder: PlanBuilder, graph: Graph, node: Node, plan: Plan) -> None:
    prefix = f"{node.name}::"
    operands = zip(node.operator.input_names, node.inputs, strict=True)
    names = {operand: tensor for operand, tensor in operands if tensor}
    names |= dict(zip(filter(None, plan.results), node.outputs, strict=True))
    for buffer in plan.buffers.values():
        recipe = buffer.recipe
        if recipe and any(
            names[name] not in graph.constants for name in names.keys() & recipe.buffers.keys()
        ):
            # These weights are computed or given at run time, so they are packed in every run.
            names[buffer.name] = prefix + buffer.name
            recipe_names = names | {str(recipe.results[0]): names[buffer.name]}
            builder.add_plan(recipe, f"{names[buffer.name]}::", recipe_names, node.name)
    builder.add_plan(plan, prefix, names, node.name)
