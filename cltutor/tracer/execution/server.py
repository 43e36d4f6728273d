"""The worker process: it answers the requests that worker.py writes to its standard input."""

from __future__ import annotations

import contextlib
import ctypes
import os
import queue
import shutil
import sys
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import cast

import numpy as np
import psutil

from cltutor.core.device import DeviceKind
from cltutor.core.errors import DriverError, Error, KernelError, KernelErrorKind
from cltutor.opencl import drivers
from cltutor.opencl.context import Context
from cltutor.tracer.errors import BuildError, WorkerError, WorkerFailure
from cltutor.tracer.execution import advice, pipes, recorder, step_recorder, watchdog
from cltutor.tracer.execution.environment import DriverSet, hide_other_drivers
from cltutor.tracer.execution.messages import CPU_KINDS, Action, DeviceKey, Ready, Reply, Request
from cltutor.tracer.execution.unchecked import build_unchecked
from cltutor.tracer.execution.windows_crashes import disable_crash_dialog, exit_on_fault
from cltutor.tracer.frontend.parser import parse_source
from cltutor.tracer.frontend.source import Source
from cltutor.tracer.frontend.variables import Signature
from cltutor.tracer.program import Job, Program, Recording
from cltutor.tracer.sites import StepRecording

MAX_PRINTED_BYTES = 100_000  # of printf's output that are passed on
MAX_FILE_BYTES = 2**28
MAX_POOL_BYTES = 2**23  # of device buffers that are kept between requests
# Drivers leak with every build, so the worker is replaced once it is larger than both of these.
MEMORY_BUDGET_BYTES = 370 * 2**20
MIN_MEMORY_GROWTH_BYTES = 60 * 2**20  # since its first build, or its first on a GPU
PARSE_ONLY_ACTIONS = (Action.READ_INCLUDES, Action.LIST_KERNELS)


class Server:
    """Each Action is one method, which takes the device's Context and the request's arguments."""

    def __init__(self, driver_set: DriverSet) -> None:
        self._driver_set = driver_set
        self._replies = os.fdopen(os.dup(1), "wb")
        self._stdout = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (open until exit)
        os.dup2(self._stdout.fileno(), 1)  # a kernel's printf writes there
        self._printed = ""
        self._memory_budget = MEMORY_BUDGET_BYTES
        self._needs_memory_baseline = True
        self._get_context = cache(self._open_context)
        self._actions: dict[Action, Callable[..., object]] = {
            Action.TEST_DRIVER: self.test_driver,
            Action.READ_INCLUDES: self.read_includes,
            Action.LIST_KERNELS: self.list_kernels,
            Action.READ_SIGNATURE: self.read_signature,
            Action.BUILD: self.build_program,
            Action.RECORD: self.record_job,
            Action.RECORD_STEPS: self.record_steps,
            Action.FIND_WRITERS: self.find_writers,
            Action.FIND_GROUP_SIZE: self.find_group_size,
            Action.RUN_UNCHECKED: self.run_unchecked,
            Action.MEASURE: self.measure_job,
        }

    def test_driver(self, context: Context) -> None:
        """Build a trivial kernel that no cache can hold."""
        name = f"test_{uuid.uuid4().hex}"
        try:
            context.build_kernel(f"__kernel void {name}() {{}}", name, use_disk_cache=False)
        except KernelError as error:
            message = f"the driver fails on a trivial kernel. Is the disk full? {error}"
            raise WorkerError(message, WorkerFailure.DRIVER) from None

    def read_includes(self, context: Context, source: Source) -> Source:
        return replace(source, includes=parse_source(source, context).expanded.includes)

    def list_kernels(self, context: Context, source: Source) -> list[str]:
        return list(recorder.parse_tree(context, source).list_kernels())

    def read_signature(self, context: Context, source: Source) -> Signature:
        return build_unchecked(context, source).signature

    def build_program(self, context: Context, source: Source) -> Program:
        program = recorder.load_recorder(context, source).program
        return replace(program, warnings=advice.explain_warnings(program.warnings, source.text))

    def record_job(self, context: Context, source: Source, job: Job, must_log: bool) -> Recording:
        return recorder.load_recorder(context, source).record(job, must_log, self._guard_launch)

    def record_steps(
        self, context: Context, source: Source, job: Job, capacities: np.ndarray
    ) -> StepRecording:
        return step_recorder.load(context, source).record_steps(job, capacities, self._guard_launch)

    def find_writers(self, context: Context, source: Source, job: Job, number: int) -> np.ndarray:
        return step_recorder.load(context, source).find_writers(job, number, self._guard_launch)

    def find_group_size(self, context: Context, source: Source, job: Job) -> tuple[int, ...]:
        return step_recorder.load(context, source).find_group_size(job)

    def run_unchecked(self, context: Context, source: Source, job: Job) -> dict[int, np.ndarray]:
        return build_unchecked(context, source).run_job(job, self._guard_launch)

    def measure_job(self, context: Context, source: Source, job: Job) -> tuple[float, str]:
        """Return the median seconds of the unaltered source, and a description of the device."""
        seconds = build_unchecked(context, source).measure_job(job, self._guard_launch)
        self._printed = ""
        return seconds, str(context.device)

    def handle_request(self, request: Request) -> None:
        self._printed = ""
        needs_restart = not self._needs_memory_baseline and self._exceeds_memory_budget(request)
        try:
            result = self._run_action(request)
        except BuildError as error:
            result = advice.explain_build_error(error)
        except Error as error:
            result = error
        except RecursionError:
            message = "the tracer cannot follow code that is nested this deeply"
            result = KernelError(message, KernelErrorKind.REFUSED)
        except (OSError, MemoryError) as error:
            result = WorkerError(f"the worker failed: {error!r}", WorkerFailure.SYSTEM)
        except Exception:
            message = f"cltutor failed on this kernel; please report it:\n{traceback.format_exc()}"
            result = WorkerError(message, WorkerFailure.INTERNAL)
        # After a crash on a GPU, the context is unusable.
        needs_restart |= isinstance(result, KernelError) and result.kind is KernelErrorKind.CRASH
        self._send_message(Reply(result, self._printed, needs_restart))

    def _run_action(self, request: Request) -> object:
        context = self._get_context(request.device)
        try:
            result = self._actions[request.action](context, *request.arguments)
        except KernelError as error:
            kinds = (KernelErrorKind.BUILD, KernelErrorKind.REFUSED)
            if error.kind in kinds and not isinstance(error, BuildError):  # the driver's verdict
                self.test_driver(context)
            raise
        finally:
            if context.pool.managed_bytes > MAX_POOL_BYTES:
                context.release_idle_memory()
        if self._needs_memory_baseline and request.action not in PARSE_ONLY_ACTIONS:
            # Only now are both compilers resident. Under Wine, they alone exceed the budget.
            memory_bytes = psutil.Process().memory_info().rss
            self._memory_budget = max(self._memory_budget, memory_bytes + MIN_MEMORY_GROWTH_BYTES)
            self._needs_memory_baseline = False
        return result

    def _open_context(self, key: DeviceKey | None) -> Context:
        context = _open_device(key) if key else _open_default_cpu(self._driver_set)
        if context.device.kind is DeviceKind.GPU:
            self._needs_memory_baseline = True
        self._send_message(Ready(os.getpid()))
        return context

    def _exceeds_memory_budget(self, request: Request) -> bool:
        """The arrays of `request` do not count, since they are freed after its reply."""
        array_bytes = sum(job.nbytes for job in request.arguments if isinstance(job, Job))
        process, limit = psutil.Process(), self._memory_budget + array_bytes
        if process.memory_info().rss <= limit:
            return False
        if sys.platform == "linux":
            with contextlib.suppress(AttributeError):  # only glibc has it
                ctypes.CDLL(None).malloc_trim(0)
        return process.memory_info().rss > limit

    @contextlib.contextmanager
    def _guard_launch(self, monitor: watchdog.LaunchMonitor, timeout: float) -> Iterator[None]:
        """Watch one run. Of a launch's several runs, only the one that checks it is printed."""
        self._stdout.seek(0)
        self._stdout.truncate()
        with watchdog.watch_launch(monitor, timeout, self._send_message), exit_on_fault():
            yield
        if monitor.is_checking:
            self._stdout.seek(0)
            text = self._stdout.read(MAX_PRINTED_BYTES).decode(errors="replace")
            self._printed = text + "\n[further output was cut]\n" * bool(self._stdout.read(1))

    def _send_message(self, message: object) -> None:
        pipes.send_message(self._replies, message)


def _open_device(key: DeviceKey) -> Context:
    for device in drivers.devices():
        if DeviceKey.from_device(device) == key:
            return drivers.open_device(device)
    raise DriverError(f"the worker process does not find {key.name} on the platform {key.platform}")


def _open_default_cpu(driver_set: DriverSet) -> Context:
    """Open the device that PYOPENCL_CTX names, unless that is a GPU and there is a CPU device."""
    if os.environ.get("PYOPENCL_CTX") and drivers.current_device().kind in CPU_KINDS:
        return drivers.get_context()
    try:
        return drivers.open_first_working_device((DeviceKind.CPU,))
    except DriverError:
        if driver_set is not DriverSet.ALL:  # a hidden driver may have one
            raise
        return drivers.get_context()


def _detach_request_pipe() -> BufferedReader:
    """Replace the standard input with the null device, and return the pipe that it was.

    On Windows, a library that inspects the standard input as it loads waits for any pending read.
    """
    pipe = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as null_device:
        os.dup2(null_device.fileno(), 0)
    return pipe


def _read_requests(
    pipe: BufferedReader, requests: queue.SimpleQueue[Request], directory: Path
) -> None:
    """The pipe closes when the notebook ends, however it ends. A running kernel must end too."""
    try:
        while True:
            requests.put(cast(Request, pipes.receive_message(pipe)))
    except EOFError:
        shutil.rmtree(directory, ignore_errors=True)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _limit_file_sizes() -> None:
    """Keep a core dump, or printf in a long loop, from filling the disk."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))


def serve_requests(driver_set: DriverSet, scratch_directory: Path) -> None:
    """Run until the standard input closes, and then delete `scratch_directory`."""
    hide_other_drivers(driver_set)
    _limit_file_sizes()
    disable_crash_dialog()
    sys.setrecursionlimit(5000)  # a long sum is a deep tree
    server = Server(driver_set)
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    arguments = (_detach_request_pipe(), requests, scratch_directory)
    threading.Thread(target=_read_requests, args=arguments, daemon=True).start()
    while True:
        server.handle_request(requests.get())
