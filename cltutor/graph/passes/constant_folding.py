"""Compute once, at compile time, the tensors that depend only on weights and shapes."""

import itertools
from dataclasses import replace

from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Node
from cltutor.ops.eltwise import Eltwise
from cltutor.ops.fusion.chain import Input, Scalar, replace_inputs


def fold_constants(editor: GraphEditor) -> None:
    evaluators = editor.graph.evaluators
    # Going backwards evaluates only the last node of each chain: the others are removed with it.
    for node in reversed(editor.graph.nodes):
        if node.output in editor.producers and all(name in evaluators for name in node.outputs):
            editor.constants |= {name: evaluators[name]() for name in node.outputs}
            editor.remove_node(node)
    for node in editor.graph.nodes:
        if node.output not in editor.producers:
            editor.record_change(node, "folded into a constant, because its inputs are constants")
    for node in editor.iterate_nodes():
        if isinstance(node.operator, Eltwise) and not node.replacement:
            _inline_numbers(editor, node, node.operator)


def _inline_numbers(editor: GraphEditor, node: Node, operator: Eltwise) -> None:
    """Turn each float constant of one element into a number, which patterns can then match."""
    descs = {str(name): editor.descs[str(name)] for name in node.inputs}
    numbers = {n for n, desc in descs.items() if n in editor.constants and desc.size == 1}
    tensors = tuple(name for name in node.inputs if name not in numbers)
    dtypes = {desc.dtype for desc in descs.values()}
    if not (numbers and tensors) or len(dtypes) > 1 or dtypes.pop().kind != "f":
        return
    inputs = map(Input, itertools.count())
    sources = [
        Scalar(editor.constants[name].item()) if name in numbers else next(inputs)
        for name in map(str, node.inputs)
    ]
    operator = replace(operator, fused_ops=replace_inputs(operator.fused_ops, sources))
    inlined = replace(node, operator=operator, inputs=tensors)
    if inlined.infer_descs(editor.descs)[node.output] == editor.descs[node.output]:
        editor.set_node(inlined)
        editor.record_change(node, f"takes {', '.join(sorted(numbers))} as a number")
