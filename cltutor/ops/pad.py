"""pad: ONNX's Pad. Unlike a descriptor's padding, the new elements belong to the tensor."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core import jit, validation
from cltutor.core.descriptor import Desc, Padding, describe
from cltutor.core.device import Device, DeviceKind
from cltutor.core.errors import ArgumentError
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, Example, OperatorRequest
from cltutor.ops.eager import call_primitive, to_operands
from cltutor.ops.indexing import (
    Constants,
    get_trailing_axes,
    make_index_constants,
    make_size_constants,
)
from cltutor.ops.lanes import LANES, count_jobs, make_cpu_launch
from cltutor.ops.primitive import PlainCall, Primitive, get_common_dtype, make_flat_launch
from cltutor.ops.window import parse_pads
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor

MODES = ("constant", "reflect", "edge", "wrap")

Inputs = tuple[Desc, Desc | None]


@dataclass(frozen=True)
class Pad(Primitive, is_exact=True):
    pads: Padding  # (before, after) for each axis. Negative pads crop, before the others extend
    mode: str = "constant"

    operand_names = ("input", "value")
    accepts_fused_ops = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mode", validation.to_choice(self.mode, "mode", MODES))

    def infer_value(self, inputs: Inputs) -> Desc:
        source, value = inputs
        if len(self.pads) != len(source.shape):
            raise ArgumentError(
                f"shape {source.shape} needs one pair of pads for each axis; got {self.pads}"
            )
        if value and value.size != 1:
            raise ArgumentError(f"value must be one number; got shape {value.shape}")
        shape = [size + sum(sides) for size, sides in zip(source.shape, self.pads, strict=True)]
        kept_shape = self.compute_cropped_shape(source)
        is_extendable = self.mode == "constant" or 0 in shape or 0 not in kept_shape
        if min(shape, default=0) < 0 or not is_extendable:
            raise ArgumentError(
                f"pads {self.pads} leave no element of shape {source.shape} for mode {self.mode!r}"
            )
        return describe(shape, get_common_dtype({"input": source, "value": value}))

    def compute_cropped_shape(self, source: Desc) -> tuple[int, ...]:
        """Return the shape that is left after the negative pads."""
        axes = zip(source.shape, self.pads, strict=True)
        return tuple(
            max(0, size + min(before, 0) + min(after, 0)) for size, (before, after) in axes
        )

    def describe_plain_call(self, inputs: Inputs, output: Desc) -> PlainCall:
        scalars: dict[str, int] = {}
        for axis, (before, after) in enumerate(self.pads):
            scalars |= {
                f"size{axis}": inputs[0].shape[axis],
                f"before{axis}": before,
                f"after{axis}": after,
            }
        return scalars, (output.size,)


def _make_constants(operator: Pad, inputs: Inputs, output: Desc, axes: str) -> Constants:
    source, value = inputs
    # The kernel sees the cropped input, as a view whose padding holds the cropped elements.
    shape, padding = operator.compute_cropped_shape(source), {}
    for axis, (lower, upper) in enumerate(source.padding):
        skipped = min(max(-operator.pads[axis][0], 0), source.shape[axis])
        padding[axis] = lower + skipped, upper + source.shape[axis] - shape[axis] - skipped
    cropped = describe(shape, source.dtype, source.layout, padding)
    begins = {axis: max(before, 0) for axis, (before, _) in zip(axes, operator.pads, strict=True)}
    constants: Constants = {
        "UNIT_TYPE": jit.get_bits_type(source),
        **{f"BORDER_TYPE_{mode.upper()}": operator.mode == mode for mode in MODES},
        **{f"BEGIN_{name}": begins.get(axis, 0) for axis, name in jit.SIZE_NAMES.items()},
        "VALUE_TERM": bool(value),
        "VALUE_OFFSET": value.offset if value else 0,
    }
    for prefix, desc in (("INPUT0", cropped), ("OUTPUT", output)):
        constants |= make_size_constants(prefix, desc.shape, axes)
        constants |= make_index_constants(prefix, desc, axes)
    return constants


@Pad.register_kernel("border_gpu_ref")
def plan_reference(
    operator: Pad, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (output,), arguments = outputs, operator.list_arguments(inputs)
    constants = _make_constants(operator, inputs, output, output.axes)
    yield make_flat_launch("border_gpu_ref", constants, arguments, output.size, output.size, device)


def _decline_rows(request: OperatorRequest, device: Device) -> str | None:
    source, output = request.tensors[0], request.tensors[-1]
    assert source and output
    if not output.size or request.operator.compute_cropped_shape(source)[-1:] < (LANES,):
        return f"it needs rows of at least {LANES} elements"
    if any(desc.blocked or desc.pitches[desc.axes[-1]] != 1 for desc in (source, output)):
        return "the last axis must be the fastest in memory"
    return None


@Pad.register_kernel(
    "border_cpu_rows", priority=3, tuned_for=DeviceKind.CPU, declines=_decline_rows
)
def plan_rows(operator: Pad, inputs: Inputs, outputs: Descs, device: Device) -> Iterator[Launch]:
    (output,), axes = outputs, get_trailing_axes(outputs[0])
    constants = _make_constants(operator, inputs, output, axes)
    constants |= make_size_constants("ROWS", (*output.shape[:-1], 1), axes)
    job_count = min(count_jobs(output.size // LANES, device), output.size // output.shape[-1])
    yield make_cpu_launch(
        "border_cpu_rows", constants, operator.list_arguments(inputs), (job_count,)
    )


@Op
def pad(
    x: ArrayLike,
    pads: Any,
    mode: str = "constant",
    value: ArrayLike | None = None,
    *,
    kernel: str | None = None,
) -> Call[Tensor]:
    """`np.pad(x, pads, mode)` for "constant", "reflect", "edge" and "wrap". Negative pads crop."""
    operands = to_operands(x=x) + to_operands(is_optional=True, value=value)
    entries = validation.to_list(pads)
    if len(entries) == 2 and not any(map(np.ndim, entries)):
        entries = [entries]  # as in NumPy, two numbers are (before, after) for every axis
    operator = Pad(parse_pads(entries, len(operands[0].shape), "pads"), mode)
    return call_primitive(operator, operands, operands[0].dtype, kernel)


@Pad.register_example
def make_example(size: int, *, value: bool = False) -> Example:
    shapes = {"x": (1, 4, size, size), **({"value": (1,)} if value else {})}
    return Example(pad, shapes, {"pads": [(0, 0), (0, 0), (1, 1), (1, 2)]})
