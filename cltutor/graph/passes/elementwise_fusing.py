"""Move element-wise work into the kernel that produces its input, through FUSED_OPS."""

from dataclasses import replace

from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Node
from cltutor.ops.eltwise import Eltwise
from cltutor.ops.fusion.chain import Input, replace_inputs
from cltutor.ops.primitive import Primitive


def fuse_elementwise(editor: GraphEditor) -> None:
    for node in editor.iterate_nodes():
        current: Node | None = node
        while current:  # in x * sigmoid(x), the producer of x can take the pair once that is fused
            current = _fuse_into_producer(editor, current)
    for node in editor.iterate_nodes():
        if isinstance(node.operator, Primitive) and not node.replacement:
            _merge_repeated_inputs(editor, node, node.operator)


def _merge_repeated_inputs(editor: GraphEditor, node: Node, operator: Primitive) -> None:
    """Let a chain such as x * x + x load x once."""
    operand_count = len(operator.operand_names)
    names = node.inputs[operand_count:]
    if len(distinct := list(dict.fromkeys(names))) < len(names):
        chain = replace_inputs(operator.fused_ops, [Input(distinct.index(n)) for n in names])
        inputs = (*node.inputs[:operand_count], *distinct)
        editor.set_node(replace(node, operator=replace(operator, fused_ops=chain), inputs=inputs))


def _fuse_into_producer(editor: GraphEditor, node: Node) -> Node | None:
    """Return the fused node, or None if no producer can take the work of `node`."""
    if not isinstance(node.operator, Eltwise) or node.replacement:
        return None
    eltwise_inputs = node.get_input_descs(editor.descs)
    for tensor in node.inputs:
        host = editor.get_exclusive_producer(tensor)
        if not host or not isinstance(host.operator, Primitive):
            continue
        if host.operator.can_fuse(
            host.get_input_descs(editor.descs), node.operator, eltwise_inputs
        ):
            fused = replace(
                host,
                operator=host.operator.fuse(node.operator, [n == tensor for n in node.inputs]),
                inputs=host.inputs + tuple(name for name in node.inputs if name != tensor),
                outputs=node.outputs,
                origins=tuple(dict.fromkeys(host.origins + node.origins)),
            )
            editor.set_node(fused)
            editor.record_change(node, f"fused into {host.name}, whose only reader it was")
            return fused
    return None
