"""gemm: the matrix product, as ONNX's Gemm and NumPy's matmul."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from cltutor.core.descriptor import Desc, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError
from cltutor.core.jit import Fixed
from cltutor.core.launch import Launch, arguments
from cltutor.core.operator import Descs, Example, OperatorRequest
from cltutor.core.plan import Buffer, BufferKind, Step
from cltutor.ops import lanes
from cltutor.ops.eager import call_primitive, promote_types, to_operands
from cltutor.ops.indexing import (
    Constants,
    broadcast_shapes,
    check_broadcast,
    get_batch_axes,
    get_blocked_letter,
    get_pitches,
    make_index_constants,
    make_optional_constants,
    make_size_constants,
)
from cltutor.ops.plain_signature import describe_matrix_pitches
from cltutor.ops.primitive import ARITHMETIC_TYPES, PlainCall, Primitive, get_common_dtype
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor

Inputs = tuple[Desc, Desc, Desc | None, *tuple[Desc, ...]]


class Product(NamedTuple):
    """The sizes of (*batch, M, K) @ (*batch, K, N), and the kernels' letters for each axis."""

    batch_shape: tuple[int, ...]
    row_count: int
    column_count: int
    depth: int
    a_axes: str  # y is the row and x the column, after any transposition
    b_axes: str
    output_axes: str


@dataclass(frozen=True)
class Gemm(Primitive):
    """alpha * a @ b + beta * c. Leading axes broadcast, and a vector is one row or one column."""

    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0

    operand_names = ("a", "b", "c")

    def describe_product(self, inputs: Inputs) -> Product:
        a, b = inputs[0].shape, inputs[1].shape
        if not a or not b:
            raise ArgumentError(f"a and b need at least one axis; got shapes {a} and {b}")
        a_axes = "x" if len(a) == 1 else "xy" if self.transpose_a else "yx"
        b_axes = "y" if len(b) == 1 else "xy" if self.transpose_b else "yx"
        a_sizes = dict(zip(a_axes, a[-2:], strict=True))
        b_sizes = dict(zip(b_axes, b[-2:], strict=True))
        if a_sizes["x"] != b_sizes["y"]:
            raise ArgumentError(
                f"a has {a_sizes['x']} columns, but b has {b_sizes['y']} rows; "
                f"their shapes are {a} and {b}"
            )
        batch_shape = broadcast_shapes(a[:-2], b[:-2])
        batch_axes = get_batch_axes(batch_shape)
        output_axes = batch_axes + "y" * (len(a) > 1) + "x" * (len(b) > 1)
        sizes = a_sizes.get("y", 1), b_sizes.get("x", 1), a_sizes["x"]
        return Product(batch_shape, *sizes, batch_axes + a_axes, batch_axes + b_axes, output_axes)

    def infer_value(self, inputs: Inputs) -> Desc:
        product, (a, b, c, *_) = self.describe_product(inputs), inputs
        sizes = {"y": product.row_count, "x": product.column_count}
        shape = (*product.batch_shape, *(n for x, n in sizes.items() if x in product.output_axes))
        check_broadcast("c", c, shape)
        dtype = get_common_dtype({"a": a, "b": b, "c": c})
        if dtype.kind != "f" and (self.alpha % 1 or self.beta % 1):
            raise ArgumentError(
                f"{dtype} needs whole alpha and beta; got {self.alpha}, {self.beta}"
            )
        return describe(shape, dtype)

    def count_value_flops(self, inputs: Inputs, output: Desc) -> int:
        return 2 * output.size * self.describe_product(inputs).depth

    def describe_plain_call(self, inputs: Inputs, output: Desc) -> PlainCall:
        """Each operand has a batch, row and column pitch, which transpose or broadcast it."""
        product = self.describe_product(inputs)
        scalars: dict[str, int | float] = {
            "M": product.row_count,
            "N": product.column_count,
            "K": product.depth,
        }
        axes = product.a_axes, product.b_axes, product.output_axes
        for name, desc, letters in zip("abc", inputs, axes, strict=False):
            if desc:
                scalars |= describe_matrix_pitches(name, desc, letters, product.batch_shape)
        scalars |= {"alpha": float(self.alpha), "beta": float(self.beta)}
        return scalars, (product.column_count, product.row_count, math.prod(product.batch_shape))

    def make_constants(self, inputs: Inputs, output: Desc, lane_axis: str = "") -> Constants:
        """Return the constants of a, c, alpha and beta."""
        product = self.describe_product(inputs)
        to_number = float if output.dtype.kind == "f" else int
        return {
            "K": product.depth,
            "ALPHA": to_number(self.alpha),
            "BETA": to_number(self.beta),
            **make_index_constants("INPUT0", inputs[0], product.a_axes, lane_axis),
            **make_optional_constants("INPUT2", inputs[2], product.output_axes, lane_axis),
        }


@Gemm.register_kernel("gemm_ref", dtypes=[name for name in ARITHMETIC_TYPES if name != "bool"])
def plan_reference(
    operator: Gemm, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    product, (output,) = operator.describe_product(inputs), outputs
    constants = {
        "ACCUMULATOR_TYPE": "float" if output.dtype.kind == "f" else "ulong",
        **operator.make_constants(inputs, output),
        **make_index_constants("INPUT1", inputs[1], product.b_axes),
        **operator.make_output_constants(inputs, output, product.output_axes),
    }
    yield operator.make_reference_launch("gemm_ref", inputs, constants, output.size, device)


def _decline_tiled(request: OperatorRequest, device: Device) -> str | None:
    product, (a, b, c, *_) = request.operator.describe_product(request.inputs), request.inputs
    if a and get_blocked_letter(a, product.a_axes) == "x":
        return "the rows of a must have a single pitch, but they are cut into blocks"
    others = [(b, product.b_axes), (c, product.output_axes)]
    return lanes.decline_lanes(request, "x", product.output_axes, others)


@Gemm.register_kernel("gemm_cpu_tiled", declines=_decline_tiled, **lanes.CPU_OPTIONS)
def plan_tiled(operator: Gemm, inputs: Inputs, outputs: Descs, device: Device) -> Iterator[Step]:
    product, b, (output,) = operator.describe_product(inputs), inputs[1], outputs
    batch_axes, depth = get_batch_axes(product.batch_shape), product.depth
    matrices, panel_count = (
        describe(b.shape[:-2], "int32"),
        lanes.count_vectors(product.column_count),
    )

    packed_desc = describe((matrices.size, panel_count, depth, lanes.LANES), "float32")
    packed = Buffer("packed_b", BufferKind.SCRATCH, packed_desc)
    constants = {
        "K": depth,
        "N": product.column_count,
        **make_size_constants(
            "MATRICES", matrices.shape, batch_axes[len(batch_axes) - len(matrices.shape) :]
        ),
        **make_index_constants("INPUT1", b, product.b_axes, "x"),
    }
    job_count = math.ceil(lanes.count_jobs(packed_desc.size // 4, device) / matrices.size)
    buffers = arguments(("INPUT", "input1", "b"), ("OUTPUT", "packed", packed.name))
    launch = lanes.make_cpu_launch("gemm_pack", constants, buffers, (job_count, matrices.size))
    yield from lanes.plan_packing(operator, "b", b, packed, launch)

    rows_shape = (*product.batch_shape, product.row_count)
    matrix_count = 1 if matrices.size == 1 else math.prod(product.batch_shape)
    row_count = math.prod(rows_shape) // matrix_count
    span_panels = lanes.count_span_panels(row_count, panel_count, device)
    has_runs = depth % lanes.RUN_LENGTH == 0 and get_pitches(inputs[0], product.a_axes)["x"] == 1
    constants = {
        "ROW_COUNT": row_count,
        "RUN_LENGTH": Fixed(lanes.RUN_LENGTH if has_runs else 1),
        **make_size_constants("ROWS", rows_shape, batch_axes + "y"),
        **make_index_constants("MATRIX", matrices, batch_axes),
        **lanes.make_product_constants(row_count, span_panels, device),
        **operator.make_constants(inputs, output, "x"),
        **operator.make_output_constants(inputs, output, product.output_axes, "x"),
    }
    job_count = lanes.count_jobs(matrix_count * row_count * panel_count * depth, device)
    span_count, span_size = math.ceil(panel_count / span_panels), span_panels * depth
    job_counts = lanes.split_product(
        row_count, span_count, span_size, depth, math.ceil(job_count / matrix_count), device
    )
    buffers = lanes.list_packed_arguments(operator, inputs, "b", packed)
    yield lanes.make_cpu_launch("gemm_cpu_tiled", constants, buffers, (*job_counts, matrix_count))


@Op
def matmul(
    a: ArrayLike, b: ArrayLike, bias: ArrayLike | None = None, *, kernel: str | None = None
) -> Call[Tensor]:
    """`a @ b + bias`, with the meaning that NumPy gives it."""
    operands = to_operands(a=a, b=b) + to_operands(is_optional=True, bias=bias)
    return call_primitive(
        Gemm.intern(), operands, promote_types(*operands), kernel, weights_name="b"
    )


@Gemm.register_example
def make_example(size: int, *, bias: bool = True) -> Example:
    shapes = {"a": (2, size, size + 3), "b": (size + 3, 2 * size)}
    return Example(matmul, shapes | ({"bias": (2 * size,)} if bias else {}))
