"""Run a plan: put its inputs on the device, allocate its other buffers, and launch in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cltutor.core.plan import Buffer, BufferKind, Plan
from cltutor.opencl import drivers
from cltutor.opencl.context import Context
from cltutor.runtime.checked_run import Launcher, run_poisoned
from cltutor.runtime.tensors import Operand, Tensor, to_device

# A function stands for a value that needs the device, so that planning does not.
Value = Operand | Callable[[], Operand]


@dataclass(slots=True)
class Call[R]:
    """A plan together with the values of its input and constant buffers. It returns an R."""

    plan: Plan
    values: Mapping[str, Value]
    # The constants that are on the device. An owner of weights passes the same dict each time.
    resident: dict[object, Tensor] = field(default_factory=dict)
    finish: Callable[[list[Any]], R] | None = None  # turns the list of results into an R

    def get_value(self, name: str) -> Operand:
        value = self.values[name]
        return value() if callable(value) else value

    def generalize(self) -> Call[R]:
        return replace(self, plan=self.plan.generalize())

    def copy_inputs(self) -> Call[R]:
        """Return the call with buffers of its own, so that no kernel can alter the caller's."""
        values = {name: np.asarray(self.get_value(name)) for name in self.values}
        return Call(self.plan, values, finish=self.finish)


def run_call[R](call: Call[R], launcher: Launcher | None = None) -> R:
    """Return the plan's result, or a tuple of them. `launcher` replaces each plain launch."""
    context, plan = drivers.get_context(), call.plan
    context.check_capacity(*plan.allocation_bytes)
    if plan.has_user_kernels and not launcher:
        return run_checked(call)
    borrowed = borrow_inputs(call, context) if plan.borrowable_inputs and not launcher else {}
    tensors: dict[str, Tensor] = {}
    device_buffers = {}
    for name, buffer in plan.buffers.items():
        if (tensor := borrowed.get(name)) is None:
            tensor = provide_tensor(buffer, call, tensors, context)
        tensors[name], device_buffers[name] = tensor, tensor.buffer
    try:
        for index, launch in enumerate(plan.launches):
            for name in plan.zero_fills.get(index, ()):
                context.fill(device_buffers[name], tensors[name].desc.nbytes, 0)
            if launcher:
                for iteration in launch.unroll():
                    launcher(iteration, tensors)
            else:
                context.run_launch(launch, device_buffers, launch in plan.inline_launches)
    finally:
        if borrowed:
            context.wait()
    results: Any = [tensors[name] if name else None for name in plan.results]
    if call.finish:
        return call.finish(results)
    return results[0] if len(results) == 1 else tuple(results)  # type: ignore[return-value]


def run_checked[R](call: Call[R]) -> R:
    """Like `run_call`, but raise KernelError for a fault or an unwritten output element."""
    return run_poisoned(call.plan, lambda launcher: run_call(call.copy_inputs(), launcher))


def borrow_inputs(call: Call[Any], context: Context) -> dict[str, Tensor]:
    """Return a Tensor over the memory of each input array that a CPU device can read in place.

    The caller must wait for the device before it returns, since its own caller may then change
    or free those arrays.
    """
    borrowed = {}
    for buffer in call.plan.borrowable_inputs:
        value, desc = call.values[buffer.name], buffer.desc
        if not (context.host_memory and isinstance(value, np.ndarray)):
            continue
        if (value.shape, value.dtype) == (desc.shape, desc.dtype):
            argument = context.host_memory.borrow_array(value)
            if argument is not None:
                borrowed[buffer.name] = Tensor(desc, argument, context)
    return borrowed


def provide_tensor(
    buffer: Buffer, call: Call[Any], earlier: Mapping[str, Tensor], context: Context
) -> Tensor:
    """Return the Tensor of one buffer, given those of the buffers before it."""
    desc = buffer.desc
    if buffer.view_of:
        return Tensor(desc, earlier[buffer.view_of].buffer, context)
    if buffer.arena:
        arena = earlier[buffer.arena].buffer
        return Tensor(
            desc, context.make_sub_buffer(arena, buffer.byte_offset, buffer.byte_count), context
        )
    if buffer.is_computed:
        return Tensor(desc, context.allocate(desc.nbytes, buffer.needs_zero_fill), context)
    if buffer.kind is BufferKind.INPUT:
        value = call.values[buffer.name]
        return to_device(value() if callable(value) else value, desc, context)
    key = (context, buffer.name, desc)
    if (constant := call.resident.get(key)) is None:
        if buffer.recipe:
            constant = run_call(Call(buffer.recipe, call.values, call.resident))
        else:
            constant = to_device(call.get_value(buffer.name), desc, context)
        call.resident[key] = constant
    return constant
