"""reduce: the sum, mean, product or extreme value along some axes, or the extreme's index."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core import jit, validation
from cltutor.core.descriptor import Desc, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, Example, OperatorRequest
from cltutor.ops import lanes
from cltutor.ops.eager import call_primitive, promote_types, to_operands
from cltutor.ops.fusion.generator import get_register_type
from cltutor.ops.indexing import (
    Constants,
    get_blocked_letter,
    get_pitches,
    get_trailing_axes,
    make_size_constants,
    normalize_axes,
    parse_axes,
)
from cltutor.ops.primitive import ARITHMETIC_TYPES, PlainCall, Primitive
from cltutor.ops.reduction import (
    count_rows,
    describe_plain_reduction,
    make_reduction_constants,
    split_shape,
)
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor, desc_of

MODES = ("sum", "mean", "prod", "max", "min", "argmax", "argmin")


@dataclass(frozen=True)
class Reduce(Primitive):
    mode: str
    axes: tuple[int, ...]
    keepdims: bool = True
    select_last_index: bool = False  # which of equal extremes argmax and argmin return
    dtype: str | None = None  # of a sum, mean or product; the default is the input's

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mode", validation.to_choice(self.mode, "mode", MODES))

    @property
    def returns_index(self) -> bool:
        return self.mode.startswith("arg")

    def list_output_axes(self, source: Desc) -> list[int]:
        """Return the axes of `source` that the output has."""
        reduced = normalize_axes(self.axes, source)
        return [axis for axis in range(len(source.shape)) if self.keepdims or axis not in reduced]

    def infer_value(self, inputs: Descs) -> Desc:
        source = inputs[0]
        kept_shape, reduced_shape = split_shape(source, self.axes)
        if self.returns_index and 0 in reduced_shape:
            raise ArgumentError(f"{self.mode} has no result on an empty axis of {source.shape}")
        shape = [kept_shape[axis] for axis in self.list_output_axes(source)]
        return describe(shape, np.int64 if self.returns_index else self.dtype or source.dtype)

    def count_value_flops(self, inputs: Descs, output: Desc) -> int:
        return inputs[0].size

    def describe_plain_call(self, inputs: Descs, output: Desc) -> PlainCall:
        return describe_plain_reduction(inputs[0], self.axes)

    def get_output_letters(self, source: Desc) -> str:
        return "".join(get_trailing_axes(source)[axis] for axis in self.list_output_axes(source))

    def make_constants(self, inputs: Descs, output: Desc, lane_axis: str = "") -> Constants:
        source, mode = inputs[0], self.mode.removeprefix("arg")
        return {
            **{
                f"REDUCE_{name.upper()}_MODE": mode == name
                for name in ("mean", "prod", "max", "min")
            },
            **make_reduction_constants(source, self.axes, lane_axis),
            **self.make_output_constants(
                inputs, output, self.get_output_letters(source), lane_axis
            ),
        }


def _describe_accumulator(mode: str, dtype: np.dtype) -> tuple[str, str]:
    """Return the accumulator's C type, and its value before the first element."""
    if mode not in ("max", "min"):
        c_type = {"f": "float", "i": "long" if mode == "mean" else "ulong"}.get(dtype.kind, "ulong")
        return c_type, "1" if mode == "prod" else "0"
    c_type = get_register_type(dtype)
    lowest, highest = {
        "f": ("(-INFINITY)", "INFINITY"),
        "b": ("0", "1"),
        "u": ("0", f"{c_type.upper()}_MAX".replace("SHORT", "SHRT")),
        "i": (f"{c_type.upper()}_{end}".replace("SHORT", "SHRT") for end in ("MIN", "MAX")),
    }[dtype.kind]
    return c_type, lowest if mode == "max" else highest


@Reduce.register_kernel("reduce_ref", dtypes=ARITHMETIC_TYPES)
def plan_reference(
    operator: Reduce, inputs: Descs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    source, mode = inputs[0], operator.mode.removeprefix("arg")
    dtype = np.dtype(operator.dtype or source.dtype)
    accumulator_type, initial_value = _describe_accumulator(mode, dtype)
    constants = {
        "RETURNS_INDEX": operator.returns_index,
        "SELECT_LAST_INDEX": bool(operator.select_last_index),
        "IS_FLOAT": dtype.kind == "f",
        "ACCUMULATOR_TYPE": accumulator_type,
        "INITIAL_VALUE": initial_value,
        **operator.make_constants(inputs, outputs[0]),
    }
    row_count = count_rows(source, operator.axes)
    yield operator.make_reference_launch("reduce_ref", inputs, constants, row_count, device)


def _choose_lane_axis(operator: Reduce, source: Desc) -> str:
    """Return "f" if a block of 16 features gives 16 results, and else "x"."""
    is_blocked = get_blocked_letter(source, get_trailing_axes(source)) == "f"
    return "f" if is_blocked and 1 not in normalize_axes(operator.axes, source) else "x"


def decline_mode(operator: Reduce) -> str | None:
    """State the modes that the fast kernels have."""
    if operator.mode not in ("sum", "mean", "max", "min"):
        return f"it computes a sum, mean, max or min, not {operator.mode}"
    return None


def _decline_vector(request: OperatorRequest, device: Device) -> str | None:
    operator, source = request.operator, request.inputs[0]
    assert source
    if cause := decline_mode(operator):
        return cause
    lane_axis, others = _choose_lane_axis(operator, source), [(source, get_trailing_axes(source))]
    return lanes.decline_lanes(request, lane_axis, operator.get_output_letters(source), others)


@Reduce.register_kernel("reduce_cpu_vector", declines=_decline_vector, **lanes.CPU_OPTIONS)
def plan_vector(
    operator: Reduce, inputs: Descs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    source, axes = inputs[0], get_trailing_axes(inputs[0])
    lane_axis, (kept, reduced) = (
        _choose_lane_axis(operator, source),
        split_shape(source, operator.axes),
    )
    vectors = tuple(
        lanes.count_vectors(n) if x == lane_axis else n for x, n in zip(axes, kept, strict=True)
    )
    constants = {
        "LANES_ALONG_F": lane_axis == "f",
        "COMBINES_LANES": lane_axis == "x" and reduced[-1:] > (1,),
        **make_size_constants("VECTORS", vectors, axes),
        **operator.make_constants(inputs, outputs[0], lane_axis),
    }
    pitches = get_pitches(source, axes)
    reduces_rows = not source.blocked and len(reduced) > 1 and min(reduced[-2:]) > 1
    if reduces_rows and pitches["y"] == reduced[-1] * pitches["x"]:  # they join into one long row
        constants |= {"REDUCED_SIZE_X": math.prod(reduced[-2:]), "REDUCED_SIZE_Y": 1}
    for letter in "bfy":  # a loop of one iteration costs as much as a short row
        if constants[name := f"REDUCED_{jit.SIZE_NAMES[letter]}"] == 1:
            constants[name] = jit.Fixed(1)
    operation_count = source.size // lanes.LANES * (1 + lanes.ACCESS_OPERATIONS)
    job_count = min(math.prod(vectors), lanes.count_jobs(operation_count, device))
    buffers = operator.list_arguments(inputs)
    yield lanes.make_cpu_launch("reduce_cpu_vector", constants, buffers, (job_count,))


@Op
def reduce(
    x: ArrayLike,
    mode: str = "sum",
    axis: int | str | Sequence[int | str] | None = None,
    keepdims: bool = False,
    *,
    kernel: str | None = None,
) -> Call[Tensor]:
    """NumPy's "sum", "mean", "prod", "max", "min", "argmax" or "argmin" of `x` along `axis`."""
    operands, mode = to_operands(x=x), validation.to_choice(mode, "mode", MODES)
    source, dtype = desc_of(operands[0]), promote_types(*operands)
    axes = parse_axes(axis, source)
    if mode in ("max", "min") and 0 in split_shape(source, axes)[1]:
        raise ArgumentError(f"{mode} has no result on an empty axis of {source.shape}")
    result_dtype = None
    if dtype.kind != "f" and mode in ("sum", "prod", "mean"):
        result_dtype = "float32" if mode == "mean" else "uint64" if dtype.kind == "u" else "int64"
    operator = Reduce.intern(mode, axes, bool(keepdims), False, result_dtype)
    return call_primitive(operator, operands, dtype, kernel)


@Reduce.register_example
def make_example(size: int) -> Example:
    return Example(reduce, {"x": (1, 16, size, size)}, {"mode": "mean", "axis": (2, 3)})
