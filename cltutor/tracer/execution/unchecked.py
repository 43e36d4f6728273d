"""Run and time a kernel's unaltered source. This happens only in the worker."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cltutor.core.device import DeviceKind
from cltutor.core.errors import KernelError
from cltutor.opencl.binding import cl
from cltutor.opencl.context import BuiltKernel, Context, DeviceBuffer
from cltutor.tracer.execution import images, launching
from cltutor.tracer.execution.watchdog import LaunchMonitor
from cltutor.tracer.frontend.parser import convert_driver_log
from cltutor.tracer.frontend.source import Source
from cltutor.tracer.frontend.syntax import Tree
from cltutor.tracer.frontend.variables import Signature
from cltutor.tracer.program import Image, Job, Sampler

TIMING_SECONDS = 0.2
MIN_TIMED_RUNS, MAX_TIMED_RUNS = 3, 100

type Guard = Callable[[LaunchMonitor, float], AbstractContextManager[None]]


@dataclass
class _EventMonitor:
    """A LaunchMonitor for a kernel that reports nothing, so the launch counts as one group."""

    is_visible: bool
    event: cl.Event | None = None
    group_count = 1
    is_checking = True

    def has_started(self) -> bool:
        running = cl.command_execution_status.RUNNING
        return self.event is not None and self.event.command_execution_status <= running

    def get_finished_group_count(self) -> int:
        return 0

    def request_stop(self) -> None:
        """An unaltered kernel cannot be asked to stop."""


@dataclass(frozen=True)
class UncheckedKernel:
    context: Context
    signature: Signature
    built: BuiltKernel

    def run_job(self, job: Job, guard: Guard) -> dict[int, np.ndarray]:
        """Return the bytes of each array that the kernel changed, by parameter index."""
        arguments = self._upload_arguments(job)
        self._time_launch(job, arguments, guard)
        changed = {}
        for index, value in enumerate(job.values):
            if isinstance(value, Image):
                before, after = value.pixels, images.read_image(arguments[index]).pixels
            elif isinstance(value, np.ndarray):
                before = value
                after = self.context.download(arguments[index], value.nbytes, np.dtype(np.uint8))
            else:
                continue
            if launching.has_changed(before, after):
                changed[index] = after
        return changed

    def measure_job(self, job: Job, guard: Guard) -> float:
        """Return the median seconds of several runs, each from the job's own contents."""
        self._time_launch(job, self._upload_arguments(job), guard)  # warms up
        times: list[float] = []
        deadline = time.perf_counter() + TIMING_SECONDS
        while len(times) < (MAX_TIMED_RUNS if time.perf_counter() < deadline else MIN_TIMED_RUNS):
            times.append(self._time_launch(job, self._upload_arguments(job), guard))
        return statistics.median(times)

    def _upload_arguments(self, job: Job) -> list[DeviceBuffer]:
        context = self.context
        values = launching.upload_arguments(
            context, job, lambda a: context.upload(a.view(np.uint8))
        )
        return [
            images.create_object(context, value) if isinstance(value, Image | Sampler) else value
            for value in values
        ]

    def _time_launch(self, job: Job, arguments: list[DeviceBuffer], guard: Guard) -> float:
        context = self.context
        local_size = launching.choose_group_size(self.built, job, context.device)
        monitor = _EventMonitor(is_visible=context.device.kind is DeviceKind.CPU)
        context.wait()  # for the uploads
        with guard(monitor, job.timeout):
            start = time.perf_counter()
            monitor.event = launching.enqueue_kernel(
                context, self.built, arguments, job.global_size, local_size, job.global_offset
            )
            try:
                monitor.event.wait()
            except cl.Error as error:
                raise KernelError(f"the kernel crashed on {context.device}: {error}") from None
            return time.perf_counter() - start


@lru_cache(4)
def build_unchecked(context: Context, source: Source) -> UncheckedKernel:
    """The driver judges the source. The parser only has to read the kernel's parameters."""
    tree = Tree(source, context, is_checked=False)
    try:
        signature = tree.get_signature()
    except KernelError:
        tree.raise_errors()
        raise
    try:
        built = context.build_kernel(
            tree.unaltered_text, signature.name, options=tree.build_options, use_disk_cache=False
        )
    except KernelError as error:
        tree.raise_errors()  # they are clearer than the driver's log
        raise convert_driver_log(str(error), tree.unaltered_text, source) from None
    return UncheckedKernel(context, signature, built)
