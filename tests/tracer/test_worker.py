"""Whatever a kernel does, the caller survives with its arrays intact, and can call again."""

import _thread
import errno
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

import cltutor as ct
from cltutor.tracer import WorkerError, WorkerFailure
from cltutor.tracer.execution import worker
from cltutor.tracer.execution.messages import Action

# With `rounds` large this runs for hours, yet no work-item reaches its iteration limit.
SOURCE = """__kernel void busy(__global float* a, int rounds) {
    float x = 1;
    for (int n = 0; n < rounds; n++) x = sin(x) + 1;
    if (get_global_id(0) == 0) a[0] = x;
}"""
BUSY = ct.Kernel(SOURCE)
HUGE_LAUNCH = {"global_size": 2**24, "local_size": 1}
requires_cpu = pytest.mark.skipif(
    all(device.kind != "cpu" for device in ct.devices()), reason="this must not be done to a GPU"
)

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="it uses POSIX signals")


def assert_recovered(a):
    assert not a.any()
    BUSY(a, 0, global_size=1)
    assert a[0] == 1


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("a[0] = 5;\nwhile (1);", 3),
        ("for (uint n = 3; n >= 0; n--)\nfor (int m = 0; m < 1000; m++) a[0] += 1;", 2),
        ("for (int m = 0; m < 2; m++)\ndo a[0]++; while (m < 2);", 3),
        ("for (int s = 0; s < 8; s *= 2)\nbarrier(CLK_LOCAL_MEM_FENCE);", 2),
        ("again: a[0] = 5;\ngoto again;", 3),
    ],
)
def test_endless_loop_error_names_its_line(body, line):
    kernel, a = ct.Kernel(f"__kernel void k(__global float* a) {{\n{body}\n}}"), np.zeros(1, "f4")
    with pytest.raises(ct.KernelError, match=f"^line {line}: this loop"):
        kernel(a, global_size=4, timeout=0.1)
    assert_recovered(a)


@requires_cpu
@pytest.mark.parametrize(("check", "rounds"), [(True, 2 * 10**6), (False, 2 * 10**9)])
def test_timeout_stops_a_work_group_that_does_not_finish(check, rounds):
    a = np.zeros(1, np.float32)
    with pytest.raises(ct.KernelError, match=r"timeout of 0\.2 s") as caught:
        BUSY(a, rounds, global_size=256, local_size=256, timeout=0.2, check=check)
    assert caught.value.kind == "timeout"
    assert_recovered(a)


@requires_cpu
@requires_posix
def test_timeout_does_not_count_time_without_the_cpu(monkeypatch):
    process = psutil.Process(BUSY.build() and worker.ensure_worker_started().pid)
    pauses = []

    def pause_worker(progress_bar, progress):
        if not pauses:
            pauses.append(process.suspend())
            time.sleep(1.1)
            process.resume()

    monkeypatch.setattr(worker._ProgressBar, "show_progress", pause_worker)
    BUSY(np.zeros(1, np.float32), 10**7, global_size=1, timeout=1)
    assert pauses


@requires_cpu
def test_crash_is_a_kernel_error(trap_crashes_worker):
    if not trap_crashes_worker:
        pytest.skip("a trap does not crash PoCL 7")
    kernel = ct.Kernel("__kernel void k(__global float* a) { *a = 5; __builtin_trap(); }")
    a = np.zeros(1, np.float32)
    with pytest.raises(ct.KernelError) as caught:
        kernel(a, global_size=1)
    assert caught.value.kind == "crash"
    assert_recovered(a)


@requires_cpu
def test_long_check_shows_progress_and_stops_on_ctrl_c(monkeypatch, capsys):
    a = np.zeros(1, np.float32)
    process = BUSY.build() and worker.ensure_worker_started().process
    show_progress = worker._ProgressBar.show_progress

    def show_and_interrupt(progress_bar, progress):
        show_progress(progress_bar, progress)
        if progress.finished_group_count:
            _thread.interrupt_main()

    monkeypatch.setattr(
        worker, "make_progress_bar", partial(worker.make_progress_bar, disable=False)
    )
    monkeypatch.setattr(worker, "PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(worker._ProgressBar, "show_progress", show_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        BUSY(a, 10**5, **HUGE_LAUNCH)
    assert re.search(r"checking: .* \d+/16777216", "".join(capsys.readouterr()))
    assert process.poll() is not None
    assert_recovered(a)


@requires_cpu
@requires_posix
@pytest.mark.parametrize(
    ("signal_name", "cause"),
    [("SIGKILL", WorkerFailure.KILLED), ("SIGSTOP", WorkerFailure.UNRESPONSIVE)],
)
def test_stopped_worker_is_not_the_kernels_fault(signal_name, cause, monkeypatch):
    a = np.zeros(1, np.float32)
    pid = BUSY.build() and worker.ensure_worker_started().pid

    def send_signal(progress_bar, progress):
        os.kill(pid, signal.Signals[signal_name])
        patch.setattr(worker, "UNRESPONSIVE_SECONDS", 0.3 if signal_name == "SIGSTOP" else 60)

    with monkeypatch.context() as patch, pytest.raises(WorkerError) as caught:
        patch.setattr(worker._ProgressBar, "show_progress", send_signal)
        BUSY(a, 10**5, **HUGE_LAUNCH)
    assert caught.value.cause is cause and not isinstance(caught.value, ct.KernelError)
    assert_recovered(a)


def test_internal_exception_is_not_the_kernels_fault():
    with pytest.raises(WorkerError, match="Traceback") as caught:
        worker.call_worker(Action.BUILD, "not a Source")
    assert caught.value.cause is WorkerFailure.INTERNAL


def test_full_disk_is_not_the_kernels_fault(monkeypatch):
    worker.stop_worker()
    monkeypatch.setattr("tempfile.mkdtemp", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    with pytest.raises(WorkerError, match="No space") as caught:
        BUSY(np.zeros(1, np.float32), 0, global_size=1)
    assert caught.value.cause is WorkerFailure.SYSTEM


@requires_posix
def test_worker_has_a_cleared_environment_and_a_scratch_directory(monkeypatch):
    monkeypatch.setenv("GRADEBOOK_PATH", "grades.csv")
    monkeypatch.setattr("fcntl.fcntl", Mock(side_effect=PermissionError))  # no pipe quota is left
    worker.stop_worker()
    assert_recovered(np.zeros(1, np.float32))
    process = psutil.Process(worker.ensure_worker_started().pid)
    environment, directory = process.environ(), Path(process.cwd())
    assert "GRADEBOOK_PATH" not in environment and directory.samefile(environment["HOME"])
    worker.stop_worker()
    assert not directory.exists()


@pytest.mark.parametrize(
    ("limit", "value", "pattern"),
    [("BASE_MEMORY_BYTES", 2**20, "bytes of memory"), ("BUILD_CPU_SECONDS", 0.2, "CPU time")],
)
def test_build_is_limited(limit, value, pattern, monkeypatch):
    macros = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    monkeypatch.setattr(worker, limit, value)
    with pytest.raises(ct.KernelError, match=pattern) as caught:
        ct.Kernel(macros + "M40").build()
    assert caught.value.kind == "limit"


@requires_cpu
@pytest.mark.slow
def test_worker_stays_small_over_hundreds_of_kernels():
    a = np.zeros(1, np.int32)
    for n in range(300):
        ct.Kernel(f"__kernel void k(__global int* a) {{ *a = {n}; }}")(a, global_size=1)
        assert a[0] == n
        assert psutil.Process(worker.ensure_worker_started().pid).memory_info().rss < 400e6


@requires_cpu
def test_worker_is_kept_when_its_compilers_or_one_calls_arrays_exceed_the_budget(monkeypatch):
    lower_budget = "server.MEMORY_BUDGET_BYTES, server.MIN_MEMORY_GROWTH_BYTES = 0, 2**24\n"
    bootstrap = worker.BOOTSTRAP.replace("server.serve", lower_budget + "server.serve")
    monkeypatch.setattr(worker, "BOOTSTRAP", bootstrap)
    worker.stop_worker()
    try:
        started = worker.ensure_worker_started()
        for length in (1, 1, 10**7):
            BUSY(np.zeros(length, np.float32), 1, global_size=1)
        assert worker.ensure_worker_started() is started
    finally:
        worker.stop_worker()


@requires_cpu
def test_a_worker_that_is_busy_starting_is_not_unresponsive(monkeypatch):
    """Its CPU limit ends it, so its CPU time is seen even behind a launcher on Windows."""
    monkeypatch.setattr(worker, "BOOTSTRAP", "while True: pass")
    monkeypatch.setattr(worker, "BUILD_CPU_SECONDS", 0.2)
    worker.stop_worker()
    try:
        with pytest.raises(ct.KernelError, match="CPU time"):
            ct.Kernel(SOURCE).build()
    finally:
        worker.stop_worker()


def test_calls_from_several_threads_are_serialized():
    arrays = np.zeros((8, 1), np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: BUSY(arrays[n], n % 2, global_size=1), range(8)))
    np.testing.assert_allclose(arrays.ravel(), [1, np.sin(1) + 1] * 4, rtol=1e-5)


@requires_cpu
def test_busy_worker_exits_when_the_notebook_is_killed():
    script = f"""
import os, threading, numpy as np, cltutor as ct
from cltutor.tracer.execution import worker
kernel = ct.Kernel({SOURCE!r}).build()
threading.Timer(0.3, print, [worker.ensure_worker_started().process.pid], dict(flush=True)).start()
kernel(np.zeros(1, "f4"), 10**5, **{HUGE_LAUNCH!r}, timeout=60)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as notebook:
        orphan = psutil.Process(int(notebook.stdout.readline()))
        notebook.kill()
    _, alive = psutil.wait_procs([orphan], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
