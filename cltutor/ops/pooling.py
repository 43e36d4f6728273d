"""pooling: ONNX's MaxPool and AveragePool, over one to three spatial axes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from cltutor.core import validation
from cltutor.core.descriptor import BLOCK, BLOCKED, Desc, LayoutKind, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError
from cltutor.core.implementation import Constraint, Preference
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, Example, OperatorRequest
from cltutor.ops import lanes
from cltutor.ops.eager import call_primitive, promote_types, to_operands
from cltutor.ops.indexing import Constants, make_index_constants, make_size_constants
from cltutor.ops.primitive import FLOAT_TYPES, PlainCall, Primitive
from cltutor.ops.window import Window, expand_integers, parse_window
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor

MODES = ("max", "average")
MIN_REORDERED_SIZE = 2**14  # elements


@dataclass(frozen=True)
class Pooling(Primitive):
    mode: str
    window: Window
    count_include_pad: bool = False  # whether the divisor of an average counts the pads

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mode", validation.to_choice(self.mode, "mode", MODES))

    def infer_value(self, inputs: Descs) -> Desc:
        sizes = self.window.compute_output_sizes(inputs[0])
        return describe((*inputs[0].shape[:2], *sizes), inputs[0].dtype)

    def count_value_flops(self, inputs: Descs, output: Desc) -> int:
        return output.size * math.prod(self.window.shape)

    def describe_plain_call(self, inputs: Descs, output: Desc) -> PlainCall:
        sizes, positions = self.window.describe_plain_call(inputs[0], output)
        return sizes, (*positions, math.prod(output.shape[:2]))

    def make_constants(self, inputs: Descs, lane_axis: str = "") -> Constants:
        """Return the constants of the mode, the window and the input."""
        return {
            "MAX_POOLING": self.mode == "max",
            "COUNT_INCLUDE_PAD": bool(self.count_include_pad),
            **self.window.make_constants(inputs[0]),
            **make_size_constants("INPUT0", inputs[0].shape, self.window.axes),
            **make_index_constants("INPUT0", inputs[0], self.window.axes, lane_axis),
        }


@Pooling.register_kernel("pooling_gpu_ref", dtypes=FLOAT_TYPES)
def plan_reference(
    operator: Pooling, inputs: Descs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (output,) = outputs
    constants = operator.make_constants(inputs)
    constants |= operator.make_output_constants(inputs, output, operator.window.axes)
    yield operator.make_reference_launch("pooling_gpu_ref", inputs, constants, output.size, device)


def _prefer_blocked(request: OperatorRequest) -> Preference | None:
    """Two reorders and the vector kernel beat the reference, unless there is little to do."""
    source = request.inputs[0]
    assert source
    if len(source.shape) > 4 or source.shape[1] < BLOCK // 2 or source.size < MIN_REORDERED_SIZE:
        return None
    return Preference(BLOCKED, ((0, 0),) * len(source.shape), BLOCKED)


def _decline_blocked(request: OperatorRequest, device: Device) -> str | None:
    source, axes = request.inputs[0], request.operator.window.axes
    if len(axes) > 4:
        return "it handles 1 or 2 spatial axes"
    return lanes.decline_lanes(request, "f", axes, [(source, axes)])


@Pooling.register_kernel(
    "pooling_cpu_blocked",
    {"input": Constraint(FLOAT_TYPES, (LayoutKind.BLOCKED,))},
    declines=_decline_blocked,
    prefers=_prefer_blocked,
    **lanes.CPU_OPTIONS,
)
def plan_blocked(
    operator: Pooling, inputs: Descs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (output,) = outputs
    constants = operator.make_constants(inputs, "f")
    constants |= operator.make_output_constants(inputs, output, operator.window.axes, "f")
    job_counts = lanes.split_image(output, math.prod(operator.window.shape), device)
    buffers = operator.list_arguments(inputs)
    yield lanes.make_cpu_launch("pooling_cpu_blocked", constants, buffers, job_counts)


@Op
def pool(
    x: ArrayLike,
    mode: str = "max",
    window: ArrayLike | None = None,
    stride: ArrayLike | None = None,
    padding: Any = 0,
    dilation: ArrayLike = 1,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    kernel: str | None = None,
) -> Call[Tensor]:
    """Take the "max" or the "average" of each window of `x`, (batch, features, *spatial).

    The default `window` is the whole image, and the default `stride` is the window.
    """
    operands = to_operands(x=x)
    if not (sizes := operands[0].shape[2:]):
        raise ArgumentError(f"x must be (batch, features, *spatial); got {operands[0].shape}")
    shape = sizes if window is None else expand_integers(window, len(sizes), "window")
    parsed = parse_window(shape, shape if stride is None else stride, padding, dilation, ceil_mode)
    operator = Pooling.intern(
        validation.to_choice(mode, "mode", MODES), parsed, bool(count_include_pad)
    )
    return call_primitive(operator, operands, promote_types(*operands, needs_float=True), kernel)


@Pooling.register_example
def make_example(size: int) -> Example:
    return Example(pool, {"x": (1, 16, size, size)}, {"window": 3, "stride": 2, "padding": 1})
