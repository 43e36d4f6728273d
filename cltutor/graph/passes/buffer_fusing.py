"""Make reshapes, transposes, crops and concatenations free: their tensors share one buffer."""

from dataclasses import replace

from cltutor.core.descriptor import BLOCK, Desc, describe
from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Node
from cltutor.graph.kernel_choice import keeps_kernel, with_output
from cltutor.ops.concatenation import Concatenation, describe_parts
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.pooling import Pooling
from cltutor.ops.reshape import Reshape
from cltutor.ops.slice_masks import resolve_entries
from cltutor.ops.strided_slice import StridedSlice
from cltutor.ops.transpose import Transpose, permute_desc

READS_PADDING = (Convolution, Pooling)  # their fast kernels take spatial padding for zeros
MAX_NESTING_DEPTH = 100  # the compiler follows a chain of views recursively


def fuse_buffers(editor: GraphEditor) -> None:
    _nest_concatenations(editor)
    parts: dict[str | None, int] = {}  # for a tensor inside a concatenation's output, how deep
    for original in reversed(editor.graph.nodes):  # so that an outer one places an inner one
        node, depth = editor.producers.get(original.output), parts.get(original.output, 0) + 1
        if not node or depth > MAX_NESTING_DEPTH or not parts.keys().isdisjoint(node.inputs):
            continue
        if isinstance(node.operator, Concatenation):
            parts |= dict.fromkeys(_concatenate_in_place(editor, node, node.operator), depth)
    for node in editor.iterate_nodes():
        if isinstance(node.operator, Transpose) and node.inputs[0] not in parts:
            _transpose_in_producer(editor, node, node.operator)
        if node.view or not (view := _describe_view(editor, node)):
            continue
        if view.dense or (
            not editor.is_result(node.output) and _suits_readers(editor, node.output, view)
        ):
            editor.set_node(replace(node, view=view))
            editor.record_change(node, f"needs no launch: it is a view of {node.inputs[0]}")


def _nest_concatenations(editor: GraphEditor) -> None:
    """Turn (a, b, c) into ((a, b), c) if the graph has (a, b), as each layer of a DenseNet does."""
    outputs: dict[tuple[int, tuple[str | None, ...]], str] = {}  # by the axis and the inputs
    for node in editor.iterate_nodes():
        if isinstance(operator := node.operator, Concatenation) and not node.replacement:
            outputs[operator.axis, node.inputs] = node.output
            if prefix := outputs.get((operator.axis, node.inputs[:-1])):
                pair = replace(operator, input_count=2)
                editor.set_node(replace(node, operator=pair, inputs=(prefix, node.inputs[-1])))
                editor.record_change(node, f"extends {prefix}, which joins its other inputs")


def _describe_view(editor: GraphEditor, node: Node) -> Desc | None:
    """Return the descriptor that finds the output of `node` in its input's buffer, if any does."""
    operator, output = node.operator, editor.descs[node.output]
    if not isinstance(operator, Reshape | Transpose | StridedSlice) or not output.size:
        return None
    source = editor.descs[str(node.inputs[0])]
    if isinstance(operator, Reshape):
        return output if source.dense else None
    if isinstance(operator, Transpose):
        return permute_desc(source, operator.order)
    ranges, shape = resolve_entries(operator.entries, source.shape)
    if source.blocked or shape != tuple(map(len, ranges)) or any(r.step != 1 for r in ranges):
        return None
    padding = {  # the rest of the input counts as padding
        axis: (before + r.start, source.shape[axis] - r.stop + after)
        for axis, (r, (before, after)) in enumerate(zip(ranges, source.padding, strict=True))
    }
    return describe(shape, source.dtype, source.layout, padding)


def _suits_readers(editor: GraphEditor, tensor: str, view: Desc, skipped: str = "") -> bool:
    """Return whether each reader of `tensor`, but the node `skipped`, can take `view` instead."""
    has_spatial_padding = any(map(any, view.padding[2:]))
    return all(
        keeps_kernel(editor, reader, {tensor: view})
        and not (has_spatial_padding and isinstance(reader.operator, READS_PADDING))
        and not reader.view
        for reader in editor.list_readers(tensor)
        if reader.name != skipped
    )


def _transpose_in_producer(editor: GraphEditor, node: Node, transpose: Transpose) -> None:
    """If the transposed tensor must be dense, let the producer write it in that order."""
    readers = editor.list_readers(node.output)
    if editor.is_result(node.output) or any(isinstance(r.operator, Reshape) for r in readers):
        source = editor.descs[str(node.inputs[0])]
        layout = "".join(source.axes[axis] for axis in transpose.order)
        producer = editor.get_exclusive_producer(node.inputs[0])
        permuted = producer and with_output(producer, layout, None)
        if permuted and keeps_kernel(editor, permuted):
            editor.set_node(permuted)
            editor.record_change(permuted, f"writes {layout}, which makes {node.name} free")


def _concatenate_in_place(editor: GraphEditor, node: Node, operator: Concatenation) -> list[str]:
    """Let each producer write its own part of the output. Return the parts, or [] if one cannot."""
    names, output = list(map(str, node.inputs)), editor.descs[node.output]
    views = describe_parts(operator.axis, tuple(editor.descs[name] for name in names), output)
    splits_block = output.blocked and any(view.padding[1][0] % BLOCK for view in views)
    if node.replacement or splits_block or len(set(names)) < len(names):
        return []
    writers = []
    for name, view in zip(names, views, strict=True):
        producer = editor.producers.get(name)
        writer = producer and with_output(producer, view.layout, view.padding)
        if not (writer and view.size and not editor.is_result(name)):
            return []
        if not (keeps_kernel(editor, writer) and _suits_readers(editor, name, view, node.name)):
            return []
        writers.append(writer)
    for writer in writers:
        editor.set_node(writer)
    editor.set_node(replace(node, view=output))
    editor.record_change(node, "needs no launch: each input is written into its part of the output")
    return names
