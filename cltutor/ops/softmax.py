"""softmax: exponentials that sum to 1 along some axes, or their logarithms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from cltutor.core.descriptor import Desc, describe
from cltutor.core.jit import Fixed
from cltutor.core.operator import Descs, Example
from cltutor.ops.eager import call_primitive, promote_types, to_operands
from cltutor.ops.indexing import Constants, get_trailing_axes, normalize_axes, parse_axes
from cltutor.ops.primitive import PlainCall, Primitive
from cltutor.ops.reduction import (
    describe_plain_reduction,
    make_reduction_constants,
    register_row_kernels,
)
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor, desc_of

# The CPU kernel keeps a row's exponentials in private memory, in an array of one of these sizes.
SHORT_ROW_LENGTH, MAX_CACHED_COLUMNS = 2**12, 2**16


@dataclass(frozen=True)
class Softmax(Primitive):
    axes: tuple[int, ...] = (-1,)
    is_log: bool = False

    def infer_value(self, inputs: Descs) -> Desc:
        normalize_axes(self.axes, inputs[0])
        return describe(inputs[0].shape, inputs[0].dtype)

    def count_value_flops(self, inputs: Descs, output: Desc) -> int:
        return 5 * output.size  # compare, subtract, exp, add and divide

    def describe_plain_call(self, inputs: Descs, output: Desc) -> PlainCall:
        return describe_plain_reduction(inputs[0], self.axes)

    def make_constants(self, inputs: Descs, output: Desc, lane_axis: str = "") -> Constants:
        is_long = math.prod(output.shape[-1:]) > SHORT_ROW_LENGTH
        cached_columns = Fixed(MAX_CACHED_COLUMNS if is_long else SHORT_ROW_LENGTH)
        return {
            **({"CACHED_COLUMNS": cached_columns} if lane_axis else {}),
            "IS_LOG": bool(self.is_log),
            **make_reduction_constants(inputs[0], self.axes, lane_axis),
            **self.make_output_constants(inputs, output, get_trailing_axes(output), lane_axis),
        }


register_row_kernels(Softmax, "softmax_gpu_ref", "softmax_cpu_vector")


@Op
def softmax(
    x: ArrayLike,
    axis: int | str | Sequence[int | str] = -1,
    *,
    log: bool = False,
    kernel: str | None = None,
) -> Call[Tensor]:
    """`exp(x) / sum(exp(x), axis)`, without overflow; or, with `log=True`, its logarithm."""
    operands = to_operands(x=x)
    operator = Softmax.intern(parse_axes(axis, desc_of(operands[0])), bool(log))
    return call_primitive(operator, operands, promote_types(*operands, needs_float=True), kernel)


@Softmax.register_example
def make_example(size: int) -> Example:
    return Example(softmax, {"x": (2, 4, size)})
