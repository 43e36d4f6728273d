"""The matrix product's kernel for a GPU."""

import math
from collections.abc import Iterator
from typing import Any

from cltutor.core.descriptor import describe
from cltutor.core.device import Device
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs
from cltutor.ops.gemm import Gemm, Inputs
from cltutor.ops.gpu import tiles
from cltutor.ops.gpu.groups import GPU_OPTIONS, make_group_launch
from cltutor.ops.indexing import (
    get_batch_axes,
    get_pitches,
    make_index_constants,
    make_size_constants,
)

# The number of rows is not among the literals, so a text of another length needs no new build.
LITERAL_PATTERN = r"^(K|COLUMN_COUNT|ALPHA|BETA)$|_(OFFSET|X_PITCH|Y_PITCH)$"


def _merge_batch_into_rows(operator: Gemm, descs: Any) -> Any:
    """Return the inputs and the output as plain matrices if they can be, which saves divisions."""
    a, b, *others = descs
    rows_shape, rowwise = a.shape[:-1], [a, *filter(None, others)]
    is_mergeable = all(
        desc.dense and (desc.shape[:-1] == rows_shape or math.prod(desc.shape[:-1]) == 1)
        for desc in rowwise
    )
    if not is_mergeable or operator.transpose_a or len(b.shape) != 2:
        return descs
    a, *others = (
        desc and describe((math.prod(desc.shape[:-1]), math.prod(desc.shape[-1:])), desc.dtype)
        for desc in (a, *others)
    )
    return a, b, *others


@Gemm.register_kernel(
    "gemm_gpu_tiled", declines=tiles.decline_tiles, variants=tiles.VARIANTS, **GPU_OPTIONS
)
def plan_tiled(
    operator: Gemm, inputs: Inputs, outputs: Descs, device: Device, **variant: int
) -> Iterator[Launch]:
    descs = _merge_batch_into_rows(operator, inputs + outputs)
    inputs, output = descs[:-1], descs[-1]
    product, a, b = operator.describe_product(inputs), inputs[0], inputs[1]
    rows_shape = (*product.batch_shape, product.row_count)
    matrix_count = 1 if math.prod(b.shape[:-2]) == 1 else math.prod(product.batch_shape)
    tiled = tiles.TiledProduct(
        math.prod(rows_shape) // matrix_count,
        product.column_count,
        product.depth,
        matrix_count,
        rows_along_k=get_pitches(a, product.a_axes).get("x") == 1,
        columns_along_k=get_pitches(b, product.b_axes).get("y") == 1,
    )
    tile = tiled.choose_tile(device, variant)
    constants = {
        "HAS_BATCH": bool(product.batch_shape),
        **make_size_constants("ROWS", rows_shape, get_batch_axes(product.batch_shape) + "y"),
        **tiled.make_constants(tile),
        **operator.make_constants(inputs, output),
        **make_index_constants("INPUT1", b, product.b_axes),
        **operator.make_output_constants(inputs, output, product.output_axes),
    }
    yield make_group_launch(
        "gemm_gpu_tiled",
        constants,
        operator.list_arguments(inputs),
        tile.group_size,
        tiled.count_groups(tile),
        operator.count_flops(inputs),
        LITERAL_PATTERN,
    )
