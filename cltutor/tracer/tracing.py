"""`trace`: run a user's Kernel or any op, and record what its work-items do."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cltutor.core.errors import KernelError, KernelErrorKind
from cltutor.core.launch import Launch
from cltutor.opencl import drivers
from cltutor.runtime import checked_run, dispatch, executor
from cltutor.runtime.checked_run import Launcher
from cltutor.runtime.tensors import Tensor
from cltutor.tracer import checked_runner
from cltutor.tracer.analysis.findings import Fault, FaultCause, FaultKind
from cltutor.tracer.analysis.launches import TracedLaunch
from cltutor.tracer.analysis.traces import Trace
from cltutor.tracer.execution.arguments import convert_groups
from cltutor.tracer.execution.messages import Action
from cltutor.tracer.execution.worker import call_worker
from cltutor.tracer.kernels import Kernel, record_in_worker
from cltutor.tracer.program import Job, Program, Recording
from cltutor.tracer.records import ACCESS_LIMIT

# Past either of these, an op's remaining launches are checked but not logged.
MAX_LOGGED_ACCESSES = 2 * ACCESS_LIMIT
MAX_LOGGED_BYTES = 2**29  # of the buffers' contents after each launch
# A built-in kernel with more data than this runs in the worker too, which shows its progress.
MAX_IN_PROCESS_BYTES = 2**22


def trace(target: Callable[..., object], /, *args: Any, **kwargs: Any) -> Trace:
    """Trace `target(*args, **kwargs)`, where `target` is a Kernel, an op or an LSTM.

    `groups=` lists the flat ids of the work-groups to log, unless the op has such a parameter.
    """
    if isinstance(target, Kernel):
        return target.trace(*args, **kwargs)
    groups = None
    if "groups" in kwargs and "groups" not in _get_parameter_names(target):
        groups = None if (ids := kwargs.pop("groups")) is None else convert_groups(ids)
    return trace_call(dispatch.prepare_call(target, *args, **kwargs), groups)


def trace_call(call: executor.Call[Any], groups: tuple[int, ...] | None) -> Trace:
    if call.plan.has_user_kernels:
        return _trace_user_call(call, groups)
    tracer = _PlanTracer(groups)
    # Outputs start as zeros, or a picture would show the values that a pooled buffer last held.
    execute = partial(executor.run_call, call)
    result, _ = checked_run.execute_with_poison(call.plan, execute, tracer.trace_launch, poison=0)
    return tracer.make_trace(result, call)


def _get_parameter_names(op: object) -> Iterable[str]:
    return inspect.signature(op.prepare).parameters if hasattr(op, "prepare") else ()


def _trace_user_call(call: executor.Call[Any], groups: tuple[int, ...] | None) -> Trace:
    """Trace with poisoned outputs, so that an element which no kernel writes becomes a fault."""
    traces: list[Trace] = []
    tracer = _PlanTracer(groups)

    def execute_call(launcher: Launcher) -> None:
        nonlocal tracer
        result = executor.run_call(call.copy_inputs(), launcher)
        if not traces:
            traces.append(tracer.make_trace(result, call))
        tracer = _PlanTracer(groups, must_log=False)  # for the run with the second poison value

    try:
        checked_run.run_poisoned(call.plan, execute_call, lambda *args: tracer.trace_launch(*args))
    except KernelError as error:
        if error.kind is not KernelErrorKind.FAULT or not traces:
            raise
        fault = Fault(FaultKind.UNINITIALIZED, 0, str(error), (), (), cause=FaultCause.UNWRITTEN)
        traces[0].faults.append(replace(fault, launch=len(traces[0].launches) - 1))
    return traces[0]


class _PlanTracer:
    """Replaces each launch of a plan with a checked one, and keeps the logs."""

    def __init__(self, groups: tuple[int, ...] | None, must_log: bool = True) -> None:
        self._groups, self._must_log = groups, must_log
        self._launches: list[TracedLaunch] = []
        self._unlogged_count = self._access_count = self._logged_bytes = 0
        self._contents: dict[str, np.ndarray] = {}  # shared by launches until a buffer changes

    def make_trace(self, result: object, call: executor.Call[Any]) -> Trace:
        return Trace(self._launches, result, call.plan, self._unlogged_count)

    def trace_launch(self, launch: Launch, tensors: Mapping[str, Tensor]) -> None:
        launch = launch.generalize()  # so that one build serves every shape
        memory = self._read_buffers(launch, tensors)
        program, job, recording = self._record_launch(launch, memory)
        for index, changed in recording.changed.items():
            self._write_buffer(str(launch.arguments[index].buffer), changed, tensors)

        plan_buffers = checked_runner.get_plan_buffers(program, launch)
        traced = TracedLaunch(program, job, recording, {}, plan_buffers)
        if self._must_log or traced.explain_faults():
            self._launches.append(traced)
            self._access_count += len(traced.records)
            self._logged_bytes += sum(changed.nbytes for changed in recording.changed.values())
        else:
            self._unlogged_count += 1
        if self._access_count > MAX_LOGGED_ACCESSES or self._logged_bytes > MAX_LOGGED_BYTES:
            self._must_log = False

    def _record_launch(
        self, launch: Launch, memory: Mapping[str, np.ndarray]
    ) -> tuple[Program, Job, Recording]:
        from cltutor.tracer.execution import recorder  # loads libclang, which a Kernel never needs

        context, source = drivers.get_context(), checked_runner.make_launch_source(launch)
        is_small = sum(array.nbytes for array in memory.values()) <= MAX_IN_PROCESS_BYTES
        if launch.is_user_kernel:
            program, device = checked_runner.bind_user_launch(launch, memory).program, None
        elif is_small:
            program = recorder.load_recorder(context, source).program
        else:
            device = context.device  # the one that the kernel was planned for
            program = call_worker(Action.BUILD, source, device=device)

        values = tuple(
            memory[argument.buffer]
            if argument.buffer
            else np.array(argument.value, parameter.dtype).tobytes()
            for parameter, argument in zip(program.parameters, launch.arguments, strict=True)
        )
        timeout = checked_runner.get_timeout(memory)
        job = Job(values, launch.global_size, launch.local_size, timeout, groups=self._groups)
        if is_small and not launch.is_user_kernel:
            return program, job, recorder.load_recorder(context, source).record(job, self._must_log)
        return program, job, record_in_worker(program, job, self._must_log, device=device)

    def _read_buffers(self, launch: Launch, tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
        names = {str(argument.buffer) for argument in launch.buffer_arguments}
        if len({id(tensors[name].buffer) for name in names}) < len(names):  # some are aliased
            return checked_run.download_arguments(launch, tensors)
        for name in names - self._contents.keys():
            self._contents[name] = tensors[name].memory()
        return {name: self._contents[name] for name in names}

    def _write_buffer(self, name: str, changed: np.ndarray, tensors: Mapping[str, Tensor]) -> None:
        tensor = tensors[name]
        tensor.context.upload(changed, tensor.buffer)
        for other in list(self._contents):  # a view, or a buffer that reuses this memory
            if tensors[other].buffer is tensor.buffer:
                del self._contents[other]
        self._contents[name] = changed.view(tensor.dtype)[: tensor.desc.length]
