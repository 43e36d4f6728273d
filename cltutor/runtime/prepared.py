"""A plan that keeps its buffers and its kernels' scalars, so a run is little more than enqueues."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from cltutor.core.launch import Launch
from cltutor.core.plan import BufferKind
from cltutor.core.progress import PROGRESS_DELAY_SECONDS, make_progress_bar
from cltutor.opencl import drivers
from cltutor.opencl.context import DeviceBuffer
from cltutor.runtime.executor import Call, Value, borrow_inputs, provide_tensor
from cltutor.runtime.tensors import Tensor


class PreparedPlan:
    """Inputs and results get new buffers in each run, so no run alters an earlier result."""

    def __init__(self, call: Call[Any]) -> None:
        self._plan, self._context = call.plan, drivers.get_context()
        self._lock = threading.Lock()
        plan = call.plan
        self._context.check_capacity(*plan.allocation_bytes)
        bases = {plan.get_base(name) for name in plan.results if name}
        bases |= {name for name, b in plan.buffers.items() if b.kind is BufferKind.INPUT}
        self._renewed = {n: b for n, b in plan.buffers.items() if plan.get_base(n) in bases}
        self._kept: dict[str, Tensor] = {}
        for name, buffer in plan.buffers.items():
            if name not in self._renewed:
                self._kept[name] = provide_tensor(buffer, call, self._kept, self._context)
        if any(buffer.recipe for buffer in plan.constants):  # the unpacked weights are now unused
            self._context.release_idle_memory()
        self._commands: list[Callable[[], object]] = []
        self._bindings: list[tuple[list[DeviceBuffer], int, str]] = []  # the arguments that change
        self._fixed_arguments: list[list[DeviceBuffer]] = []  # of launches in which none does
        bar = make_progress_bar(
            "building", plan.launches, unit="kernel", delay=PROGRESS_DELAY_SECONDS
        )
        for index, launch in enumerate(bar):
            for name in plan.zero_fills.get(index, ()):
                tensor = self._kept[name]
                if any(map(any, tensor.desc.padding)):  # a block's spare lanes reach no result
                    self._commands.append(
                        partial(self._context.fill, tensor.buffer, tensor.desc.nbytes, 0)
                    )
            self._prepare_launch(launch)

    def _prepare_launch(self, launch: Launch) -> None:
        context = self._context
        kernel = context.copy_kernel(
            context.get_kernel(launch.source, launch.kernel, launch.argument_types)
        )
        names = [str(argument.buffer) for argument in launch.buffer_arguments]
        arguments = [self._kept[name].buffer if name in self._kept else None for name in names]
        self._bindings += [(arguments, i, n) for i, n in enumerate(names) if n not in self._kept]
        if not launch.loop and all(name in self._kept for name in names):
            self._fixed_arguments.append(arguments)
        sizes = launch.global_size, launch.local_size
        is_inline = launch in self._plan.inline_launches
        for row in launch.scalar_rows:
            self._commands.append(
                partial(context.enqueue_kernel, kernel, arguments, *sizes, None, row, is_inline)
            )

    def run(self, inputs: Mapping[str, Value]) -> list[Tensor | None]:
        """Return the plan's results for these values of its inputs."""
        call: Call[Any] = Call(self._plan, inputs)
        borrowed = borrow_inputs(call, self._context)
        tensors = dict(borrowed)
        for name, buffer in self._renewed.items():
            if name not in borrowed:
                tensors[name] = provide_tensor(buffer, call, tensors, self._context)
        try:
            self._enqueue_commands(tensors)
        finally:
            if borrowed:
                self._context.wait()
        return [tensors[name] if name else None for name in call.plan.results]

    def _enqueue_commands(self, tensors: Mapping[str, Tensor]) -> None:
        with self._lock:  # the queue is in order, so runs that are enqueued in turn cannot overlap
            for arguments, index, name in self._bindings:
                arguments[index] = tensors[name].buffer
            for command in self._commands:
                command()
            for arguments, index, _ in self._bindings:  # the caller owns these buffers
                arguments[index] = None
            while self._fixed_arguments:  # OpenCL keeps them from the first run on
                self._fixed_arguments.pop().clear()
