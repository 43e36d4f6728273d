"""Attention's kernel for a GPU."""

import math
from collections.abc import Iterator

from cltutor.core.descriptor import round_up
from cltutor.core.device import Device
from cltutor.core.jit import Fixed
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, OperatorRequest
from cltutor.ops.attention import MASK_CONSTRAINT, Attention, Inputs
from cltutor.ops.gpu.groups import GPU_OPTIONS, decline_group, make_group_launch
from cltutor.ops.indexing import get_batch_axes, make_size_constants

TILE, GROUP_SIZE = 32, 64
LINE_VECTORS = TILE // 4 + 1
MAX_VALUE_SIZE = 256  # a work-item keeps half as many sums in registers

# The numbers of tokens are not among the literals, so a text of another length needs no new build.
LITERAL_PATTERN = r"_(OFFSET|X_PITCH)$|^(QUERY|KEY|VALUE|OUTPUT)_Y_PITCH$"


def _count_operand_vectors(head_size: int, value_size: int) -> int:
    """Return the vectors of local memory that hold a tile of keys, and then one of values."""
    return max(head_size * LINE_VECTORS, round_up(value_size, TILE) * TILE // 4)


def _decline_tiled(request: OperatorRequest, device: Device) -> str | None:
    _, key, value, _ = request.inputs
    assert key and value
    head_size, value_size = key.shape[-1], value.shape[-1]
    if max(head_size, value_size) > MAX_VALUE_SIZE:
        return f"it handles at most {MAX_VALUE_SIZE} features in a key or a value"
    vector_count = (head_size + TILE + TILE // 4) * LINE_VECTORS
    vector_count += _count_operand_vectors(head_size, value_size)
    return decline_group(request, device, GROUP_SIZE, 16 * vector_count)


@Attention.register_kernel(
    "sdpa_gpu_tiled", MASK_CONSTRAINT, declines=_decline_tiled, **GPU_OPTIONS
)
def plan_tiled(
    operator: Attention, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (output,), head_size = outputs, inputs[1].shape[-1]
    *batch_shape, query_count, value_size = output.shape
    tiles_shape = (*batch_shape, math.ceil(query_count / TILE))
    constants = {
        **operator.make_constants(inputs, output),
        **make_size_constants("TILES", tiles_shape, get_batch_axes(output.shape[:-2]) + "y"),
        "TILE": Fixed(TILE),
        "HEAD_SIZE": Fixed(head_size),
        "VALUE_SIZE": Fixed(value_size),
        "OPERAND_VECTORS": Fixed(_count_operand_vectors(head_size, value_size)),
    }
    yield make_group_launch(
        "sdpa_gpu_tiled",
        constants,
        operator.list_arguments(inputs),
        GROUP_SIZE,
        (math.prod(tiles_shape),),
        operator.count_flops(inputs),
        LITERAL_PATTERN,
    )
