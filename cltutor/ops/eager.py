"""What the primitives' eager functions share: type conversion, and reorders around a kernel."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cltutor.core.composition import PlanBuilder
from cltutor.core.descriptor import Desc, describe_dense
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentTypeError
from cltutor.core.operator import plan_operator
from cltutor.core.plan import Plan
from cltutor.core.selector import ForcedKernels, kernel_name, planner
from cltutor.opencl import drivers
from cltutor.ops.fusion.chain import FLOAT32
from cltutor.ops.primitive import Primitive
from cltutor.ops.reorder import Reorder
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Operand, Tensor, desc_of, operand

REORDERED_INPUT = "reordered_input"  # the buffer that the kernel reads in place of its first input


def to_operands(is_optional: bool = False, **values: Any) -> list[Any]:
    """Return each keyword's value as a Tensor or an array. An optional one may be None."""
    return [None if is_optional and x is None else operand(x, name) for name, x in values.items()]


def to_float(value: Any, name: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ArgumentTypeError(f"{name} must be a number, not {value!r}") from None


def promote_types(*operands: Operand | None, needs_float: bool = False) -> np.dtype:
    """Return NumPy's result type, with float32 in place of float64."""
    return _promote_dtypes(needs_float, *[value.dtype for value in operands if value is not None])


@functools.cache
def _promote_dtypes(needs_float: bool, *dtypes: np.dtype) -> np.dtype:
    dtype = np.result_type(*dtypes)
    return FLOAT32 if dtype == np.float64 or (needs_float and dtype.kind != "f") else dtype


def describe_as(value: Operand | None, dtype: np.dtype) -> Desc | None:
    """Return the descriptor of `value` as `dtype`. The executor converts it when it uploads it."""
    if value is None:
        return None
    return desc_of(value) if value.dtype == dtype else describe_dense(value.shape, dtype)


def call_primitive(
    operator: Primitive,
    operands: Sequence[Operand | None],
    dtypes: np.dtype | list[np.dtype],
    kernel: str | None,
    weights_name: str | None = None,
) -> Call[Tensor]:
    """Return the Call that runs `operator` on `operands`, converted to `dtypes`.

    If the input `weights_name` is a Tensor, it keeps its packed form until its values change.
    """
    dtypes = dtypes if isinstance(dtypes, list) else [dtypes] * len(operands)
    inputs = tuple(map(describe_as, operands, dtypes))
    forced = None if kernel is None else kernel_name(kernel, operator.stage)
    values = {
        name: x for name, x in zip(operator.input_names, operands, strict=True) if x is not None
    }
    device, weights = drivers.current_device(), values.get(weights_name or "")
    if not isinstance(weights, Tensor):
        return Call(_plan_call(operator, inputs, device, forced, None), values)
    plan = _plan_call(operator, inputs, device, forced, weights_name)
    return Call(plan, values, weights.get_derived_values())


@planner
def _plan_call(
    operator: Primitive,
    inputs: Any,
    device: Device,
    kernel: ForcedKernels,
    weights_name: str | None,
) -> Plan:
    """Return the operator's plan, between the reorders that its kernel's preference needs."""
    preference = operator.find_preference(inputs, device, kernel)
    builder = PlanBuilder()
    names: dict[str, str] = {}
    if preference and not preference.is_met_by(inputs[0]):
        first_name = operator.input_names[0]
        reorder = plan_operator(Reorder(preference.layout, preference.padding), inputs[:1], device)
        names[first_name] = REORDERED_INPUT
        builder.add_plan(reorder, names={"input": first_name, "output": REORDERED_INPUT})
    needs_reorder = preference and not inputs[0].blocked  # a blocked input gives a blocked result
    if preference:
        operator = operator.with_output(preference.output_layout)
        inputs = builder.buffers[REORDERED_INPUT].desc if names else inputs[0], *inputs[1:]
    if needs_reorder:
        names["output"] = "blocked_output"

    plan = plan_operator(
        operator.with_constants(filter(None, [weights_name])), inputs, device, kernel
    )
    if weights_name in plan.buffers:  # the kernel reads the weights as they are
        plan = plan_operator(operator, inputs, device, kernel)
    if not names:
        return plan
    builder.add_plan(plan, names=names)
    if needs_reorder:
        reorder = plan_operator(Reorder(), (plan.buffers["output"].desc,), device)
        builder.add_plan(reorder, names={"input": "blocked_output"})
    return builder.build("output")
