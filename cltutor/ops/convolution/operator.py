"""convolution: ONNX's Conv, over one to three spatial axes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from cltutor.core import validation
from cltutor.core.descriptor import Desc, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, Example
from cltutor.ops.eager import call_primitive, promote_types, to_operands
from cltutor.ops.indexing import (
    Constants,
    make_index_constants,
    make_optional_constants,
    make_size_constants,
)
from cltutor.ops.primitive import FLOAT_TYPES, PlainCall, Primitive, get_common_dtype
from cltutor.ops.window import Window, parse_window
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor

Inputs = tuple[Desc, Desc, Desc | None, *tuple[Desc, ...]]


@dataclass(frozen=True)
class Convolution(Primitive):
    """The weights are (output features, input features / groups, *window.shape)."""

    window: Window
    groups: int = 1

    operand_names = ("input", "weights", "bias")

    def infer_value(self, inputs: Inputs) -> Desc:
        source, weights, bias, *_ = inputs
        sizes = self.window.compute_output_sizes(source)
        batch, features = source.shape[:2]
        if weights.shape[2:] != self.window.shape:
            raise ArgumentError(
                f"weights of shape {weights.shape} do not end in the window's {self.window.shape}"
            )
        output_features, group_features = weights.shape[:2]
        if self.groups < 1 or output_features % self.groups:
            raise ArgumentError(
                f"groups must divide the {output_features} output features; got {self.groups}"
            )
        if group_features * self.groups != features:
            raise ArgumentError(
                f"weights of shape {weights.shape} with groups={self.groups} need an input of "
                f"{group_features * self.groups} features on axis 1; got shape {source.shape}"
            )
        if bias and bias.shape != (output_features,):
            raise ArgumentError(f"bias must have shape ({output_features},); got {bias.shape}")
        dtype = get_common_dtype({"input": source, "weights": weights, "bias": bias})
        return describe((batch, output_features, *sizes), dtype)

    def count_value_flops(self, inputs: Inputs, output: Desc) -> int:
        return 2 * output.size * math.prod(inputs[1].shape[1:])

    def describe_plain_call(self, inputs: Inputs, output: Desc) -> PlainCall:
        batch, features = inputs[0].shape[:2]
        sizes, positions = self.window.describe_plain_call(inputs[0], output)
        counts = {"in_features": features, "out_features": output.shape[1], "groups": self.groups}
        return counts | sizes, (*positions, batch * output.shape[1])

    def make_constants(self, inputs: Inputs, lane_axis: str = "") -> Constants:
        """Return the constants of the window, the input and the bias."""
        source, weights, bias, *_ = inputs
        return {
            **self.window.make_constants(source),
            **make_size_constants("INPUT0", source.shape, self.window.axes),
            **make_index_constants("INPUT0", source, self.window.axes, lane_axis),
            **make_optional_constants("BIAS", bias, "f", lane_axis),
            "FILTER_IFM_NUM": weights.shape[1],
        }


@Convolution.register_kernel("convolution_gpu_ref", dtypes=FLOAT_TYPES)
def plan_reference(
    operator: Convolution, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    weights, (output,), axes = inputs[1], outputs, operator.window.axes
    constants = {
        **operator.make_constants(inputs),
        "FILTER_OFM_NUM": weights.shape[0] // operator.groups,
        **make_index_constants("FILTER", weights, axes),
        **operator.make_output_constants(inputs, output, axes),
    }
    yield operator.make_reference_launch(
        "convolution_gpu_ref", inputs, constants, output.size, device
    )


@Op
def convolution(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    stride: ArrayLike = 1,
    padding: Any = 0,
    dilation: ArrayLike = 1,
    groups: int = 1,
    *,
    kernel: str | None = None,
) -> Call[Tensor]:
    """Convolve `x`, (batch, features, *spatial), as ONNX's Conv and PyTorch's conv2d do.

    `padding` is a number, a number or a pair (before, after) for each axis, or "same".
    """
    operands = to_operands(x=x, weights=weights) + to_operands(is_optional=True, bias=bias)
    if not 3 <= len(shape := operands[1].shape) <= 5:
        raise ArgumentError(
            f"weights must be (output features, input features / groups, *window); got {shape}"
        )
    window = parse_window(shape[2:], stride, padding, dilation)
    operator = Convolution.intern(window, validation.to_integer(groups, "groups"))
    dtype = promote_types(*operands, needs_float=True)
    return call_primitive(operator, operands, dtype, kernel, weights_name="weights")


@Convolution.register_example
def make_example(size: int, *, bias: bool = True, depthwise: bool = False) -> Example:
    shapes = {"x": (1, 16, size + 2, size + 2), "weights": (16, 1 if depthwise else 16, 3, 3)}
    options = {"groups": 16} if depthwise else {}
    return Example(convolution, shapes | ({"bias": (16,)} if bias else {}), options)
