"""Check a launch against the device's limits and start it, with errors that name the way out."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cltutor.core.device import Device
from cltutor.core.errors import DriverError, GroupSizeError, KernelError, SignatureError
from cltutor.opencl.binding import cl
from cltutor.opencl.context import BuiltKernel, Context
from cltutor.tracer.program import Job, LocalMemory, Program

PAGE_BYTES = 4096
CHUNK_BYTES = 2**18  # fits in the L2 cache
MAX_DEFAULT_GROUP_SIZE = 256
POCL_METHOD_VARIABLE = "POCL_WORK_GROUP_METHOD"


def build_kernel(
    context: Context, text: str, name: str, options: Sequence[str] = ()
) -> BuiltKernel:
    """Build a user's source, which no disk cache may keep."""
    return context.build_kernel(text, name, options=options, use_disk_cache=False)


def is_nvidia(device: Device) -> bool:
    return "cl_nv_compiler_options" in device.handle.extensions


def is_pocl(device: Device) -> bool:
    return "Portable" in device.platform


@contextlib.contextmanager
def select_work_group_method(program: Program, device: Device) -> Iterator[None]:
    """Wrap each build and launch of `program`, since PoCL compiles at both.

    Where a function calls another that has barriers, PoCL 7's default method can abort, or move a
    diverged work-item to any branch. The method "cbs", from PoCL 4, runs each to its own barrier.
    """
    if not program.has_branch_checks or device.driver_version.startswith(("1.", "3.")):
        yield
        return
    previous = os.environ.get(POCL_METHOD_VARIABLE)
    os.environ[POCL_METHOD_VARIABLE] = "cbs"
    try:
        yield
    finally:
        del os.environ[POCL_METHOD_VARIABLE]
        os.environ.update({POCL_METHOD_VARIABLE: previous} if previous else {})


def choose_group_size(kernel: BuiltKernel, job: Job, device: Device) -> tuple[int, ...]:
    """Return the work-group size. The default is ours, and so the same on every driver."""
    required = kernel.required_group_size
    size = job.local_size or (required and required[: len(job.global_size)])
    if not size:
        return _choose_group_size(job.global_size, kernel.max_group_size, device)
    if required and (*size, 1, 1)[:3] != required:
        raise SignatureError(f"local_size is {size}, but reqd_work_group_size demands {required}")
    for dimension, (total, length) in enumerate(zip(job.global_size, size, strict=True)):
        if total % length:
            raise SignatureError(
                f"global_size {total} is not a multiple of local_size {length}. Round it up to "
                f"{total + -total % length}, and guard the extra work-items with an `if`"
            )
        if length > (limit := device.max_item_sizes[dimension]):
            raise SignatureError(
                f"local_size {size} is too large: {device.name} allows {limit} work-items along "
                f"dimension {dimension} of a group (CL_DEVICE_MAX_WORK_ITEM_SIZES)"
            )
    if math.prod(size) > device.max_group_size:
        raise SignatureError(
            f"local_size {size} is too large: {device.name} allows {device.max_group_size} "
            "work-items in a group (CL_DEVICE_MAX_WORK_GROUP_SIZE)"
        )
    # NVIDIA's driver reports 256 for kernels that can run more, so there the launch decides.
    if math.prod(size) > kernel.max_group_size and not is_nvidia(device):
        raise _make_group_size_error(kernel, size, device)
    return size


def _choose_group_size(global_size: tuple[int, ...], limit: int, device: Device) -> tuple[int, ...]:
    limit = min(MAX_DEFAULT_GROUP_SIZE, device.max_group_size, limit)
    pairs = zip(global_size, device.max_item_sizes, strict=False)
    if math.prod(global_size) <= limit and all(size <= most for size, most in pairs):
        return global_size
    return replace(device, max_group_size=limit).local_size(global_size)


def _make_group_size_error(kernel: BuiltKernel, size: Sequence[int], device: Device) -> KernelError:
    return SignatureError(
        f"local_size {size} is too large: {device.name} allows {kernel.name} "
        f"{kernel.max_group_size} work-items in a group (CL_KERNEL_WORK_GROUP_SIZE)"
    )


def check_memory_limits(program: Program, job: Job, device: Device) -> None:
    """Refuse a job that needs more local or constant memory than `device` has."""
    local_bytes = 0
    for variable, value in program.pair_buffers(job):
        nbytes = (variable if value is None else value).nbytes
        local_bytes += nbytes * (variable.space == "local")
        if variable.space == "constant" and nbytes > device.handle.max_constant_buffer_size:
            raise SignatureError(
                f"{variable.name} needs {nbytes:,} bytes of constant memory, but {device.name} "
                f"allows {device.handle.max_constant_buffer_size:,} "
                "(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE). Pass it as a `__global const` pointer"
            )
    if local_bytes > device.local_memory:
        raise SignatureError(
            f"each work-group needs {local_bytes:,} bytes of local memory, but {device.name} has "
            f"{device.local_memory:,} (CL_DEVICE_LOCAL_MEM_SIZE). Use smaller tiles"
        )


def upload_arguments(context: Context, job: Job, upload: Callable[[np.ndarray], Any]) -> list[Any]:
    """Return the job's values as kernel arguments. `upload` copies an array to a new buffer."""
    buffers: dict[int, Any] = {}
    for value in job.values:
        if isinstance(value, np.ndarray) and id(value) not in buffers:
            context.check_capacity(value.nbytes, value.nbytes)
            buffers[id(value)] = upload(value)
    return [
        cl.LocalMemory(value.nbytes)
        if isinstance(value, LocalMemory)
        else buffers.get(id(value), value)
        for value in job.values
    ]


def has_changed(before: np.ndarray, after: np.ndarray) -> bool:
    """Compare `before` with the bytes `after`, and stop at the first chunk that differs."""
    chunks = (slice(start, start + CHUNK_BYTES) for start in range(0, len(after), CHUNK_BYTES))
    return any((before.view(np.uint8)[chunk] != after[chunk]).any() for chunk in chunks)


def enqueue_kernel(
    context: Context,
    kernel: BuiltKernel,
    arguments: Sequence[Any],
    global_size: tuple[int, ...],
    local_size: tuple[int, ...],
    global_offset: tuple[int, ...] | None = None,
) -> cl.Event:
    """Like Context.enqueue_kernel, but a failure is the kernel's own."""
    try:
        return context.enqueue_kernel(kernel, arguments, global_size, local_size, global_offset)
    except GroupSizeError:
        raise _make_group_size_error(kernel, local_size, context.device) from None
    except DriverError as error:
        raise KernelError(str(error)) from None


class SharedArray:
    """A zeroed array that a kernel works on. On a CPU device it is the very same memory.

    NumPy requests huge pages, so a large one has far fewer page faults than a driver's own buffer.
    """

    def __init__(self, context: Context, length: int, dtype: np.dtype) -> None:
        nbytes = max(length, 1) * dtype.itemsize
        memory = np.zeros(nbytes + PAGE_BYTES, np.uint8)
        start = -memory.ctypes.data % PAGE_BYTES  # a driver shares only memory that is aligned
        self._bytes = memory[start : start + nbytes]
        self._context = context
        self._buffer: Any = None
        self.array = self._bytes.view(dtype)[:length]

    def send(self) -> cl.Buffer:
        """Return a device buffer with the array's present contents."""
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        self._buffer = cl.Buffer(self._context.handle, flags, hostbuf=self._bytes)
        return self._buffer

    def receive(self) -> np.ndarray:
        """Wait for the device, and return the array with the device's changes."""
        queue, flags = self._context.queue, cl.map_flags.READ
        shape, dtype = self._bytes.shape, self._bytes.dtype
        try:
            mapped: Any = cl.enqueue_map_buffer(queue, self._buffer, flags, 0, shape, dtype)
        except cl.Error as error:
            raise KernelError(f"the kernel crashed on {self._context.device}: {error}") from None
        mapped[0].base.release(queue).wait()
        return self.array
