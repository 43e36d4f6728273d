"""eltwise: a chain of element-wise functions, with NumPy's broadcasting."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cltutor.core import validation
from cltutor.core.descriptor import C_TYPES, Desc, describe
from cltutor.core.device import Device
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, Example, OperatorRequest
from cltutor.ops import lanes
from cltutor.ops.eager import call_primitive, promote_types
from cltutor.ops.fusion.chain import FLOAT32, FusedOp, Input, Scalar
from cltutor.ops.fusion.functions import FUNCTIONS
from cltutor.ops.indexing import (
    broadcast_shapes,
    get_blocked_letter,
    get_trailing_axes,
    make_size_constants,
)
from cltutor.ops.plain_signature import describe_repeats
from cltutor.ops.primitive import ARITHMETIC_TYPES, PlainCall, Primitive
from cltutor.runtime.dispatch import Op
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor, operand

TENSOR = None  # in `Eltwise.of`, an argument that is the operator's next input


@dataclass(frozen=True)
class Eltwise(Primitive):
    """All its work is in `fused_ops`, and all its inputs are theirs."""

    shape: tuple[int, ...] = ()  # the result is also broadcast to this shape

    operand_names = ()

    @classmethod
    def of(
        cls,
        function: str,
        *arguments: float | np.generic | None,
        dtype: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
    ) -> Self:
        """Return one function of `arguments`, each TENSOR or a number. The default is tensors."""
        function = validation.to_choice(function, "function", FUNCTIONS)
        inputs = map(Input, itertools.count())
        sources = tuple(
            next(inputs) if value is TENSOR else Scalar(np.asarray(value).item())
            for value in arguments or (TENSOR,) * FUNCTIONS[function].argument_count
        )
        dtype_name = None if dtype is None else np.dtype(dtype).name
        return cls(tuple(shape or ()), fused_ops=(FusedOp(function, sources, dtype_name),))

    def fuse(self, eltwise: Any, reads_result: Sequence[bool]) -> Self:
        shape = broadcast_shapes(self.shape, eltwise.shape)
        return replace(super().fuse(eltwise, reads_result), shape=shape)

    def infer_value(self, inputs: Descs) -> Desc:
        return describe(broadcast_shapes(self.shape, *(desc.shape for desc in inputs)), FLOAT32)

    def describe_plain_call(self, inputs: Descs, output: Desc) -> PlainCall:
        broadcast = {
            name: desc
            for name, desc in zip(self.input_names, inputs, strict=True)
            if desc.size != output.size
        }
        scalars: dict[str, int | float] = {"length": output.size}
        scalars |= describe_repeats(broadcast, output)
        sources = (source for op in self.fused_ops for source in op.arguments)
        is_float = any(desc.dtype.kind == "f" for desc in (*inputs, output))
        for index, scalar in enumerate(s for s in sources if isinstance(s, Scalar)):
            scalars[f"scalar{index}"] = float(scalar.value) if is_float else scalar.value + 0
        return scalars, (output.size,)


@Eltwise.register_kernel("generic_eltwise_ref", dtypes=ARITHMETIC_TYPES)
def plan_reference(
    operator: Eltwise, inputs: Descs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    (output,) = outputs
    constants = operator.make_output_constants(inputs, output, output.axes)
    yield operator.make_reference_launch(
        "generic_eltwise_ref", inputs, constants, output.size, device
    )


def _choose_axes(output: Desc) -> tuple[str, str]:
    """Return the letter of the lanes' axis, and those of all the output's axes."""
    rank = len(output.shape)
    if get_blocked_letter(output, output.axes):
        return "f", "bf" + "yx"[4 - rank :]
    return "x", get_trailing_axes(output)


def _merge_axes(descs: Descs) -> Descs:
    """Merge the adjacent axes that each of these dense tensors either has or broadcasts."""
    rank = len(descs[-1].shape)
    shapes = [(1,) * (rank - len(desc.shape)) + desc.shape for desc in descs]
    axes = [sizes for sizes in zip(*shapes, strict=True) if max(sizes) > 1]
    groups = [list(run) for _, run in itertools.groupby(axes, lambda sizes: [n > 1 for n in sizes])]
    return tuple(
        describe([math.prod(sizes[index] for sizes in group) for group in groups], desc.dtype)
        for index, desc in enumerate(descs)
    )


def _decline_vector(request: OperatorRequest, device: Device) -> str | None:
    assert request.outputs[0]
    return lanes.decline_lanes(request, *_choose_axes(request.outputs[0]))


@Eltwise.register_kernel("eltwise_cpu_vector", declines=_decline_vector, **lanes.CPU_OPTIONS)
def plan_vector(
    operator: Eltwise, inputs: Descs, outputs: Descs, device: Device
) -> Iterator[Launch]:
    descs = inputs + outputs
    if all(desc.dense for desc in descs):
        operator, descs = replace(operator, shape=()), _merge_axes(descs)
    inputs, output = descs[:-1], descs[-1]
    lane_axis, axes = _choose_axes(output)
    sizes = {"y": 1, "x": 1} | dict(zip(axes, output.shape, strict=True))
    sizes[lane_axis] = lanes.count_vectors(sizes[lane_axis])
    operation_count = len(operator.fused_ops) + lanes.ACCESS_OPERATIONS * len(descs)
    job_count = lanes.count_jobs(math.prod(sizes.values()) * operation_count, device)
    column_count, row_count = sizes.pop("x"), sizes.pop("y")
    row_jobs, plane_jobs = lanes.split_grid(row_count, math.prod(sizes.values()), job_count)
    column_jobs = min(column_count, job_count // plane_jobs // row_jobs)
    constants = {
        "IS_BLOCKED": lane_axis == "f",
        **make_size_constants("PLANES", tuple(sizes.values()), "".join(sizes)),
        **operator.make_output_constants(inputs, output, axes, lane_axis),
    }
    buffers, job_counts = operator.list_arguments(inputs), (column_jobs, row_jobs, plane_jobs)
    yield lanes.make_cpu_launch("eltwise_cpu_vector", constants, buffers, job_counts)


@Op
def eltwise(
    function: str,
    x: ArrayLike,
    y: ArrayLike | None = None,
    z: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    kernel: str | None = None,
) -> Call[Tensor]:
    """Apply a function such as "add", "relu" or "where", with NumPy's broadcasting and types.

    `dtype` is the type of the result, which "cast" needs.
    """
    arguments: list[Any] = []
    operands: list[Any] = []
    for name, value in zip("xyz", (x, y, z), strict=True):
        if type(value) in (bool, int, float):
            arguments.append(value)
        elif value is not None or name == "x":
            arguments.append(TENSOR)
            operands.append(operand(value, name))
    dtype_name = None if dtype is None else validation.to_choice(dtype, "dtype", C_TYPES)
    operator = _intern_eltwise(function, repr(arguments), tuple(arguments), dtype_name)
    return call_primitive(operator, operands, [promote_types(x) for x in operands], kernel)


@functools.lru_cache(maxsize=1024)
def _intern_eltwise(
    function: str, key: str, arguments: tuple[Any, ...], dtype: str | None
) -> Eltwise:
    """`key` tells the arguments 1 and 1.0 apart, and 0.0 and -0.0."""
    return Eltwise.of(function, *arguments, dtype=FLOAT32 if dtype == "float64" else dtype)


@Eltwise.register_example
def make_example(size: int) -> Example:
    shape = (1, 16, size, size)
    return Example(eltwise, {"x": shape, "y": shape}, {"function": "add"})
