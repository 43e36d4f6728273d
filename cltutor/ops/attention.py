"""attention: softmax(scale * query @ key^T + mask) @ value, without a score matrix in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from numpy.typing import ArrayLike

from cltutor.core.descriptor import Desc, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.core.implementation import Constraint
from cltutor.core.jit import Fixed
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, Example, OperatorRequest
from cltutor.ops import lanes
from cltutor.ops.eager import call_primitive, promote_types, to_float, to_operands
from cltutor.ops.fusion.chain import BOOL
from cltutor.ops.indexing import (
    Constants,
    broadcast_shapes,
    check_broadcast,
    get_batch_axes,
    make_index_constants,
    make_optional_constants,
    make_size_constants,
)
from cltutor.ops.plain_signature import describe_repeats
from cltutor.ops.primitive import FLOAT_TYPES, PlainCall, Primitive, get_common_dtype
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor

Inputs = tuple[Desc, Desc, Desc, Desc | None]

CHUNK_SIZE = 64  # the columns of the output that one work-item of the reference kernel computes
MAX_HEAD_SIZE = 256  # the CPU kernels keep the queries and the sums in private memory
MAX_TILE_ROWS = 8  # it has a pointer for each row, and x86 has only 16 registers for those
MAX_ROW_QUERIES = 4  # more are faster in the lanes of one vector than one by one
MASK_CONSTRAINT = {"mask": Constraint((*FLOAT_TYPES, "bool"))}


@dataclass(frozen=True)
class Attention(Primitive):
    """The last two axes of each operand are (tokens, features). Leading axes broadcast."""

    scale: float | None = None  # the default is 1 / sqrt(features of the query)
    is_causal: bool = False  # whether query i sees only the keys 0 to i
    zeroes_masked_rows: bool = False  # whether a query that sees no key gives 0 instead of NaN

    operand_names = ("query", "key", "value", "mask")
    accepts_fused_ops = False

    def infer_value(self, inputs: Inputs) -> Desc:
        query, key, value = (desc.shape for desc in inputs[:3])
        if min(map(len, (query, key, value))) < 2 or query[-1] != key[-1] or key[-2] != value[-2]:
            raise ArgumentError(
                "query, key and value must be (..., queries, D), (..., keys, D) and "
                f"(..., keys, E); got shapes {query}, {key} and {value}"
            )
        batch_shape = broadcast_shapes(query[:-2], key[:-2], value[:-2])
        check_broadcast("mask", inputs[3], (*batch_shape, query[-2], key[-2]))
        dtype = get_common_dtype(dict(zip(self.operand_names, inputs[:3], strict=False)))
        return describe((*batch_shape, query[-2], value[-1]), dtype)

    def count_value_flops(self, inputs: Inputs, output: Desc) -> int:
        key_count, head_size = inputs[1].shape[-2:]
        score_count = math.prod(output.shape[:-1]) * key_count
        return score_count * (2 * head_size + 5 + 2 * output.shape[-1])

    def get_scale(self, query: Desc) -> float:
        return max(query.shape[-1], 1) ** -0.5 if self.scale is None else float(self.scale)

    def describe_plain_call(self, inputs: Inputs, output: Desc) -> PlainCall:
        query, key, _, mask = inputs
        *batch_shape, query_count, value_size = output.shape
        key_count, head_size = key.shape[-2:]
        if any(math.prod(desc.shape[:-2]) != math.prod(batch_shape) for desc in inputs[:3]):
            raise ArgumentError(
                "a plain signature needs equal leading axes in query, key and value"
            )
        scalars: dict[str, int | float] = {
            "query_count": query_count,
            "key_count": key_count,
            "head_size": head_size,
            "value_size": value_size,
            "scale": self.get_scale(query),
            "is_causal": int(self.is_causal),
        }
        if mask:
            shape = (1, 1, *mask.shape)
            matrices = describe(shape[2:-2], mask.dtype), describe(batch_shape, mask.dtype)
            scalars |= describe_repeats({"mask": matrices[0]}, matrices[1])
            scalars |= {"mask_rows": shape[-2], "mask_columns": shape[-1]}
        return scalars, (query_count, math.prod(batch_shape))

    def make_constants(self, inputs: Inputs, output: Desc, lane_axis: str = "") -> Constants:
        """Return the constants of the attributes and the operands."""
        query, key, value, mask = inputs
        axes = get_batch_axes(output.shape[:-2]) + "yx"
        return {
            "KEY_COUNT": key.shape[-2],
            "HEAD_SIZE": key.shape[-1],
            "SCALE": self.get_scale(query),
            "IS_CAUSAL": bool(self.is_causal),
            "ZEROES_MASKED_ROWS": bool(self.zeroes_masked_rows) or key.shape[-2] == 0,
            "IS_BOOL_MASK": mask is not None and mask.dtype == BOOL,
            **make_index_constants("QUERY", query, axes, lane_axis),
            **make_index_constants("KEY", key, axes),
            **make_index_constants("VALUE", value, axes),
            **make_optional_constants("MASK", mask, axes, lane_axis),
            **self.make_output_constants(inputs, output, axes, lane_axis),
        }


@Attention.register_kernel("sdpa_ref", MASK_CONSTRAINT, dtypes=FLOAT_TYPES)
def plan_reference(
    operator: Attention, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (output,) = outputs
    axes = get_batch_axes(output.shape[:-2]) + "yx"
    rows = (*output.shape[:-1], math.ceil(output.shape[-1] / CHUNK_SIZE))
    constants = {
        "CHUNK_SIZE": Fixed(CHUNK_SIZE),
        **make_size_constants("ROWS", rows, axes),
        **operator.make_constants(inputs, output),
    }
    yield operator.make_reference_launch("sdpa_ref", inputs, constants, math.prod(rows), device)


def _decline_lanes(request: OperatorRequest, device: Device, lane_axis: str) -> str | None:
    (query, key, value, mask), (output,) = request.inputs, request.outputs
    assert query and key and value and output
    if key.blocked or value.blocked:
        return "key and value must have a single pitch along each axis, so they cannot be blocked"
    if max(key.shape[-1], value.shape[-1]) > MAX_HEAD_SIZE:
        return f"it handles at most {MAX_HEAD_SIZE} features in a key or a value"
    axes = get_batch_axes(output.shape[:-2]) + "yx"
    return lanes.decline_lanes(request, lane_axis, axes, [(query, axes), (mask, axes)])


@Attention.register_kernel(
    "sdpa_cpu_tiled",
    MASK_CONSTRAINT,
    declines=partial(_decline_lanes, lane_axis="y"),
    **lanes.CPU_OPTIONS,
)
def plan_tiled(
    operator: Attention, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (output,) = outputs
    vectors = (*output.shape[:-2], lanes.count_vectors(output.shape[-2]))
    constants = {
        "MAX_HEAD_SIZE": Fixed(MAX_HEAD_SIZE),
        **lanes.make_tile_constants(device),
        "TILE_ROWS": Fixed(min(lanes.get_tile_rows(device), MAX_TILE_ROWS)),
        **make_size_constants("VECTORS", vectors, get_batch_axes(output.shape[:-2]) + "y"),
        **operator.make_constants(inputs, output, "y"),
    }
    job_count = min(
        math.prod(vectors), lanes.count_jobs(operator.count_flops(inputs) // 32, device)
    )
    buffers = operator.list_arguments(inputs)
    yield lanes.make_cpu_launch("sdpa_cpu_tiled", constants, buffers, (job_count,))


def _avoid_rows(request: OperatorRequest, device: Device) -> str | None:
    query, key, value, _ = request.inputs
    assert query and key and value
    if query.shape[-2] > MAX_ROW_QUERIES:
        return f"it is for at most {MAX_ROW_QUERIES} queries, not {query.shape[-2]}"
    if any(desc.pitches[desc.axes[-1]] > 1 for desc in (key, value)):
        return "the features of a key or a value are not adjacent in memory"
    return None


@Attention.register_kernel(
    "sdpa_cpu_rows",
    MASK_CONSTRAINT,
    declines=partial(_decline_lanes, lane_axis="x"),
    avoids=_avoid_rows,
    **lanes.CPU_OPTIONS | {"priority": 2},
)
def plan_rows(
    operator: Attention, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (_, key, value, _), (output,) = inputs, outputs
    axes, row_count = get_batch_axes(output.shape[:-2]) + "yx", math.prod(output.shape[:-1])
    constants = {
        "MAX_HEAD_SIZE": Fixed(MAX_HEAD_SIZE),
        **make_size_constants("ROWS", output.shape[:-1], axes[:-1]),
        **operator.make_constants(inputs, output, "x"),
        **make_index_constants("KEY", key, axes, "x"),
        **make_index_constants("VALUE", value, axes, "x"),
        "HAS_PARTIAL_VECTOR": any(desc.shape[-1] % lanes.LANES for desc in (key, value)),
    }
    job_count = min(row_count, lanes.count_jobs(operator.count_flops(inputs) // 16, device))
    buffers = operator.list_arguments(inputs)
    yield lanes.make_cpu_launch("sdpa_cpu_rows", constants, buffers, (job_count,))


@Op
def attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    kernel: str | None = None,
) -> Call[Tensor]:
    """`softmax(scale * query @ key^T + mask) @ value`, as PyTorch's scaled_dot_product_attention.

    A bool `mask` is True where a query sees a key. A query that sees no key gives zeros.
    """
    operands = to_operands(query=query, key=key, value=value)
    dtypes = [promote_types(*operands, needs_float=True)] * 4
    operands += to_operands(is_optional=True, mask=mask)
    if mask is not None:
        if operands[3].dtype.kind in "iu":
            raise ArgumentTypeError(
                f"a mask of {operands[3].dtype} is ambiguous; pass `mask != 0` to select keys, "
                "or floats to add to the scores"
            )
        dtypes[3] = promote_types(operands[3])
    scale = None if scale is None else to_float(scale, "scale")
    return call_primitive(Attention.intern(scale, bool(is_causal), True), operands, dtypes, kernel)


@Attention.register_example
def make_example(size: int, *, mask: bool = True) -> Example:
    shapes = dict.fromkeys(("query", "key", "value"), (1, 2, size, 16))
    return Example(attention, {**shapes, **({"mask": (size, size)} if mask else {})})
