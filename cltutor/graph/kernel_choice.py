"""Let a pass ask the selector whether an edit would cost a node its fast kernel."""

import math
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace

from cltutor.core.descriptor import Desc, Padding
from cltutor.core.operator import OperatorRequest
from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Node, infer_outputs
from cltutor.ops.primitive import Primitive
from cltutor.ops.reorder import Reorder


def with_output(node: Node, layout: str | None, padding: Padding | None) -> Node | None:
    """Return `node` writing this layout and padding, or None if its operator cannot."""
    if node.replacement or node.view:
        return None
    if isinstance(node.operator, Primitive):
        return replace(node, operator=node.operator.with_output(layout, padding))
    if isinstance(node.operator, Reorder):
        return replace(node, operator=Reorder(layout, padding))
    return None


def keeps_kernel(
    editor: GraphEditor, node: Node, changed_descs: Mapping[str, Desc] | None = None
) -> bool:
    """Return whether `node`, given `changed_descs`, gets as good a kernel as its present form."""
    descs = ChainMap(dict(changed_descs or {}), editor.descs)
    present = _find_best_priority(editor, editor.producers[node.output], editor.descs)
    return not node.replacement and _find_best_priority(editor, node, descs) <= present


def _find_best_priority(editor: GraphEditor, node: Node, descs: Mapping[str, Desc]) -> float:
    inputs, device = node.get_input_descs(descs), editor.device
    request = OperatorRequest(node.operator, inputs, infer_outputs(node.operator, inputs))
    entries = sorted(node.operator.stage.implementations.values(), key=lambda entry: entry.priority)
    usable = (
        entry.priority
        for entry in entries
        if not (entry.find_failure(request, device) or entry.find_objection(request, device))
    )
    return next(usable, math.inf)
