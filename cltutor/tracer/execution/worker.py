"""The notebook's end of the worker: the process in which users' kernels are built and run.

Whatever a kernel does there, the notebook sees only a reply or a process that has exited. What the
kernel caused is raised as a KernelError, and every other failure as a WorkerError.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

from cltutor.core.device import Device
from cltutor.core.errors import DriverError, Error, KernelError, KernelErrorKind
from cltutor.core.progress import PROGRESS_DELAY_SECONDS, make_progress_bar
from cltutor.opencl import drivers
from cltutor.tracer.errors import WorkerError, WorkerFailure
from cltutor.tracer.execution import environment, pipes
from cltutor.tracer.execution.environment import DriverSet
from cltutor.tracer.execution.messages import (
    CPU_KINDS,
    TIMEOUT_EXIT_STATUS,
    Action,
    DeviceKey,
    Progress,
    Ready,
    Reply,
    Request,
)

BUILD_CPU_SECONDS = 60  # limits everything but a launch, which has its own timeout
UNRESPONSIVE_SECONDS = 60  # of wall-clock time with no message and less CPU time than
MIN_ACTIVE_CPU_SECONDS = 1
BASE_MEMORY_BYTES = 2 * 2**30  # the memory limit is this,
MEMORY_BYTES_PER_ARRAY_BYTE = 24  # plus the arrays' copies and shadow memory
POLL_SECONDS = 0.1  # a wait must be short, or Windows misses Ctrl-C
STDERR_TAIL_LENGTH = 2000

# The notebook handles Ctrl-C. The worker imports this very cltutor, whatever is installed.
# With -u, the C library does not hold back what a kernel prints.
BOOTSTRAP = """
import pathlib, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path.insert(0, sys.argv[1])
from cltutor.tracer.execution import server
server.serve_requests(server.DriverSet[sys.argv[2]], pathlib.Path(sys.argv[3]))
"""


class Worker:
    """One worker process. After any exception from `send_request`, it must be stopped."""

    def __init__(self, driver_set: DriverSet) -> None:
        self.driver_set = driver_set
        self.is_ready = False
        with contextlib.ExitStack() as resources:
            self.directory = Path(tempfile.mkdtemp(prefix="cltutor-worker-"))
            resources.callback(shutil.rmtree, self.directory, ignore_errors=True)
            self._stderr = resources.enter_context(tempfile.TemporaryFile())
            arguments = [Path(__file__).parents[3], driver_set.name, self.directory]
            worker_stdin, self._stdin = pipes.create_pipe()
            self._stdout, worker_stdout = pipes.create_pipe()
            with worker_stdin, worker_stdout, contextlib.ExitStack() as on_failure:
                on_failure.enter_context(self._stdin)
                on_failure.enter_context(self._stdout)
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-u", "-c", BOOTSTRAP, *map(str, arguments)],
                    stdin=worker_stdin,
                    stdout=worker_stdout,
                    stderr=self._stderr,
                    cwd=self.directory,
                    env=environment.make_environment(self.directory),
                )
                on_failure.pop_all()
            self._resources = resources.pop_all()
        self.pid = self.process.pid
        self._messages: queue.SimpleQueue[object] = queue.SimpleQueue()
        threading.Thread(target=self._read_messages, daemon=True).start()

    def send_request(self, request: Request, timeout: float) -> Reply:
        """Return the reply to `request`. `timeout` is only quoted in the error for a timeout."""
        array_bytes = 0
        with contextlib.suppress(OSError):  # if the process has exited, the reader reports it
            array_bytes = pipes.send_message(self._stdin, request)
        limits = _ResourceLimits(BASE_MEMORY_BYTES + MEMORY_BYTES_PER_ARRAY_BYTE * array_bytes)
        with contextlib.closing(_ProgressBar()) as progress_bar:
            while True:
                try:
                    message = self._messages.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    limits.check_usage(self._find_interpreter_pid(), has_progressed=False)
                    continue
                match message:
                    case Reply():
                        return message
                    case Ready():
                        self.is_ready, self.pid = True, message.pid
                    case Progress():
                        progress_bar.show_progress(message)
                        limits.check_usage(self.pid, has_progressed=True)
                    case _:
                        raise self._make_exit_error(timeout)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self._stdin.close()
        self._resources.close()

    def _find_interpreter_pid(self) -> int:
        """On Windows, a virtual environment's python.exe is an idle parent of the interpreter."""
        if sys.platform == "win32" and not self.is_ready:
            with contextlib.suppress(psutil.Error):
                launcher = psutil.Process(self.pid)
                return max([launcher, *launcher.children()], key=lambda p: p.memory_info().rss).pid
        return self.pid

    def _read_messages(self) -> None:
        try:
            with self._stdout, contextlib.suppress(EOFError):
                while True:
                    self._messages.put(pipes.receive_message(self._stdout))
        finally:
            self._messages.put(None)

    def _make_exit_error(self, timeout: float) -> Error:
        try:
            status = self.process.wait(UNRESPONSIVE_SECONDS)
        except subprocess.TimeoutExpired:
            return WorkerError("the worker's reply could not be read", WorkerFailure.INTERNAL)
        if status == TIMEOUT_EXIT_STATUS:
            return KernelError(
                f"the kernel was stopped by the timeout of {timeout:g} s. If it really needs "
                "longer, pass a larger timeout=",
                KernelErrorKind.TIMEOUT,
            )
        self._stderr.seek(0)
        stderr = self._stderr.read().decode(errors="replace")[-STDERR_TAIL_LENGTH:].strip()
        log = stderr and f"\nworker stderr (last {STDERR_TAIL_LENGTH} characters): {stderr}"
        reason = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        if not self.is_ready:
            message = f"the worker process failed to start ({reason}). Run `cltutor doctor`"
            return WorkerError(message + log, WorkerFailure.START)
        if not _is_crash_status(status):
            message = f"the worker process was killed from outside ({reason}). Repeat the call"
            return WorkerError(message + log, WorkerFailure.KILLED)
        message = f"the kernel crashed its worker process ({reason}); your arrays are unchanged"
        return KernelError(message + log, KernelErrorKind.CRASH)


def _is_crash_status(status: int) -> bool:
    """Return whether a process that exits with `status` has ended by an error of its own."""
    if sys.platform == "win32":
        return status == 3 or status >= 0x80000000  # abort(), or an unhandled exception
    faults = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGABRT")
    return status > 0 or any(-status == signal.Signals[name] for name in faults)


class _ResourceLimits:
    """The limits on one request. Times count from its latest Progress message."""

    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._start_cpu_seconds: float | None = None
        self._active_cpu_seconds = self._inactive_seconds = 0.0

    def check_usage(self, pid: int, has_progressed: bool) -> None:
        try:
            process = psutil.Process(pid)
            cpu_seconds, memory_bytes = sum(process.cpu_times()[:2]), process.memory_info().rss
        except psutil.Error:  # it has exited, which the reader reports
            return
        if has_progressed or self._start_cpu_seconds is None:
            self._start_cpu_seconds = cpu_seconds
        # Polls are counted, so that the time for which a laptop is suspended is not.
        self._inactive_seconds += POLL_SECONDS
        if has_progressed or cpu_seconds - self._active_cpu_seconds > MIN_ACTIVE_CPU_SECONDS:
            self._active_cpu_seconds, self._inactive_seconds = cpu_seconds, 0

        if memory_bytes > self._memory_bytes:
            raise KernelError(
                f"the kernel was stopped: building or running it took more than the limit of "
                f"{self._memory_bytes:,} bytes of memory. Look for a huge array or macro",
                KernelErrorKind.LIMIT,
            )
        if cpu_seconds - self._start_cpu_seconds > BUILD_CPU_SECONDS:
            raise KernelError(
                f"the kernel was stopped: building it took more than the limit of "
                f"{BUILD_CPU_SECONDS} s of CPU time. Look for a huge array, macro or unrolled loop",
                KernelErrorKind.LIMIT,
            )
        if self._inactive_seconds > UNRESPONSIVE_SECONDS:
            raise WorkerError(
                f"the worker process did not run for {UNRESPONSIVE_SECONDS} s. Repeat the call",
                WorkerFailure.UNRESPONSIVE,
            )


class _ProgressBar:
    """A bar that appears once a request has run for PROGRESS_DELAY_SECONDS."""

    def __init__(self) -> None:
        self._start_time = time.monotonic()
        self._bar: tqdm[Any] | None = None

    def show_progress(self, progress: Progress) -> None:
        count, total = progress.finished_group_count, progress.group_count
        if self._bar is not None:
            self._bar.total = total
            self._bar.update(count - self._bar.n)
        elif count and time.monotonic() - self._start_time > PROGRESS_DELAY_SECONDS:
            self._bar = make_progress_bar("checking", total=total, initial=count, unit=" groups")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


_lock = threading.RLock()
_worker: Worker | None = None


def ensure_worker_started(driver_set: DriverSet | None = None) -> Worker:
    """Return the running worker. A new one is started without waiting for it."""
    global _worker
    with _lock:
        if _worker and _worker.process.poll() is not None:
            stop_worker()
        if _worker is None:
            driver_set = driver_set or environment.choose_drivers(_get_checking_device())
            try:
                _worker = Worker(driver_set)
            except OSError as error:
                message = f"the worker process could not be started: {error}"
                raise WorkerError(message, WorkerFailure.SYSTEM) from error
        return _worker


@atexit.register
def stop_worker() -> None:
    global _worker
    worker, _worker = _worker, None
    if worker:
        worker.stop()


def call_worker(
    action: Action, *arguments: object, timeout: float = 0, device: Device | None = None
) -> Any:
    """Return the result of `action` in the worker, on `device` or else on a CPU device."""
    device = device or _get_checking_device()
    request = Request(action, arguments, DeviceKey.from_device(device) if device else None)
    with _lock:
        try:
            reply = _send_request(request, timeout)
        except KernelError as error:
            if error.kind is KernelErrorKind.CRASH and action is not Action.TEST_DRIVER:
                _test_driver(device)
            raise
    print(reply.printed, end="")
    if isinstance(reply.result, Exception):
        raise reply.result
    return reply.result


def _get_checking_device() -> Device | None:
    """Return the notebook's device, unless that is a GPU: a display's GPU must never hang."""
    device = drivers.get_selected_device()
    return device if device and device.kind in CPU_KINDS else None


def _send_request(request: Request, timeout: float) -> Reply:
    worker = ensure_worker_started()
    try:
        reply = worker.send_request(request, timeout)
    except BaseException:  # Ctrl-C too: the kernel may still be running
        _restart_worker(worker.driver_set)
        raise
    if isinstance(reply.result, DriverError) and worker.driver_set is not DriverSet.ALL:
        stop_worker()
        ensure_worker_started(DriverSet.ALL)
        return _send_request(request, timeout)
    if reply.needs_restart or isinstance(reply.result, WorkerError):
        _restart_worker(worker.driver_set)
    return reply


def _restart_worker(driver_set: DriverSet) -> None:
    stop_worker()
    with contextlib.suppress(WorkerError):  # the next call raises it
        ensure_worker_started(driver_set)


def _test_driver(device: Device | None) -> None:
    """Raise WorkerError if a trivial kernel fails too, as it does on PoCL with a full disk."""
    try:
        call_worker(Action.TEST_DRIVER, device=device)
    except KernelError as error:
        message = f"the driver fails on a trivial kernel: {error}"
        raise WorkerError(message, WorkerFailure.DRIVER) from None


def _discard_inherited_worker() -> None:
    """A forked child needs a worker of its own, and must not stop its parent's."""
    global _lock, _worker
    _lock, _worker = threading.RLock(), None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_discard_inherited_worker)
