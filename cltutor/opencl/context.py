"""One opened device. Every build, allocation, copy and launch goes through its Context."""

import math
import re
import threading
import warnings
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from cltutor.core.device import Device, DeviceKind
from cltutor.core.errors import (
    DriverError,
    GroupSizeError,
    KernelError,
    KernelErrorKind,
    LimitError,
)
from cltutor.core.launch import Launch
from cltutor.opencl.binding import cl
from cltutor.opencl.host_memory import HostMemory, find_host_address

KERNEL_CACHE_SIZE = 256  # the least recently used kernel is evicted first
MAX_IDLE_BYTES = 2**30  # freed memory that the pool may keep for reuse
MAX_ASYNC_UPLOAD_BYTES = 2**16
MAX_HOST_UPLOAD_BYTES = 2**22  # a CPU's driver copies a larger array faster, on all cores
# With this Intel extension and queue property, the thread that enqueues a kernel also runs it.
_INLINE_EXTENSION = "cl_intel_exec_by_local_thread"
_INLINE_PROPERTY: Any = 1 << 31

DeviceBuffer = Any  # a pyopencl Buffer or PooledBuffer

_BYTES = np.arange(256, dtype=np.uint8)
_SCALAR_DTYPES = {"int": np.int32, "long": np.int64, "float": np.float32}
_PROBE = """__kernel void probe(__global uint* out)
{ const uint i = get_global_id(0); out[i] = i < 4 ? 7 * i : (uint)(size_t)out; }"""


@dataclass
class BuiltKernel:
    name: str
    program: cl.Program
    handle: cl.Kernel
    max_group_size: int  # this kernel's own limit, which may be below the device's
    required_group_size: tuple[int, ...] | None  # from reqd_work_group_size
    argument_types: tuple[str | None, ...] = ()  # the C type of each scalar; None for a buffer
    scalars: tuple[Any, ...] | None = ()  # the values last set, which OpenCL keeps


def _create_kernel(
    program: cl.Program, name: str, argument_types: Sequence[str | None]
) -> cl.Kernel:
    kernel = cl.Kernel(program, name)
    if any(argument_types):  # lets set_args pack the scalars quickly
        kernel.set_scalar_arg_dtypes(
            [_SCALAR_DTYPES.get(c_type or "") for c_type in argument_types]
        )
    return kernel


class Context:
    """Commands run in submission order, so a buffer can be reused as soon as Python drops it."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.handle = cl.Context([device.handle])
        self._queue = cl.CommandQueue(self.handle)
        # Each use of the queue makes a new version, so that `wait` can skip an idle one.
        self._queue_version = self._finished_version = object()
        self.host_memory: HostMemory | None = None  # `probe` sets it
        self._inline_queue: cl.CommandQueue | None = None
        if device.kind is DeviceKind.CPU and _INLINE_EXTENSION in device.handle.extensions:
            self._inline_queue = cl.CommandQueue(self.handle, properties=_INLINE_PROPERTY)
        self.pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(self.queue))
        self.get_kernel = lru_cache(KERNEL_CACHE_SIZE)(self.build_kernel)
        # A Launch hashes by identity, which is faster than by its argument types.
        self._get_launch_kernel = lru_cache(KERNEL_CACHE_SIZE)(
            lambda launch: self.get_kernel(launch.source, launch.kernel, launch.argument_types)
        )
        self._pending_uploads: deque[cl.Event] = deque(maxlen=16)  # dropping an event waits for it
        # Threads share a kernel's arguments, and NVIDIA's driver can crash if they share a queue.
        self._queue_lock = threading.Lock()

    @property
    def queue(self) -> cl.CommandQueue:
        self._mark_queue_used()
        return self._queue

    def _mark_queue_used(self) -> None:
        """Call this after a command too, since another thread may wait just before it."""
        self._queue_version = object()

    def build_kernel(
        self,
        source: str,
        name: str,
        argument_types: tuple[str | None, ...] = (),
        options: Sequence[str] = (),
        use_disk_cache: bool = True,
    ) -> BuiltKernel:
        """Compile `source`, or raise KernelError with the log. `get_kernel` memoizes this."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pyopencl warns of any log, and of a cache miss
            try:
                program: Any = cl.Program(self.handle, source)
                program.build(["-w", *options], cache_dir=None if use_disk_cache else False)
                kernel = _create_kernel(program, name, argument_types)
            except cl.Error as error:
                location = re.search(r":(\d+):\d+: error", str(error))  # in the compiler's log
                message = f"{name} did not build on {self.device}:\n{error}"
                line = int(location[1]) if location else None
                raise KernelError(message, KernelErrorKind.BUILD, line=line) from None
        get_info: Any = kernel.get_work_group_info
        limit = get_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device.handle)
        required = get_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, self.device.handle)
        return BuiltKernel(
            name, program, kernel, limit, tuple(required) if any(required) else None, argument_types
        )

    def copy_kernel(self, kernel: BuiltKernel) -> BuiltKernel:
        """Return the same compiled code with an argument list of its own."""
        handle = _create_kernel(kernel.program, kernel.name, kernel.argument_types)
        return replace(kernel, handle=handle, scalars=())

    def check_capacity(self, largest_bytes: int, total_bytes: int) -> None:
        """Refuse a job whose buffers cannot fit, before any memory is allocated."""
        device = self.device
        if largest_bytes > device.max_allocation:
            demand, limit = f"{largest_bytes:,} bytes in one buffer", device.max_allocation
        elif total_bytes > device.global_memory:
            demand, limit = f"{total_bytes:,} bytes in total", device.global_memory
        else:
            return
        raise LimitError(
            f"this needs {demand}, but {device.name} allows {limit:,}; split the tensor into "
            "parts or use a smaller type"
        )

    def allocate(self, nbytes: int, zeroed: bool = False) -> DeviceBuffer:
        pool = self.pool
        if pool.managed_bytes > MAX_IDLE_BYTES:
            idle_bytes = pool.managed_bytes - pool.active_bytes
            if idle_bytes > max(MAX_IDLE_BYTES, 4 * nbytes):
                self.release_idle_memory()
        try:
            buffer = pool.allocate(nbytes if nbytes > 8 else 8)  # OpenCL has no empty buffers
        except cl.Error as error:
            raise LimitError(
                f"allocation of {nbytes:,} bytes failed on {self.device.name} ({error}); "
                "delete Tensors that you no longer need, or work in parts"
            ) from None
        if zeroed:
            self.fill(buffer, nbytes, 0)
        return buffer

    def release_idle_memory(self) -> None:
        """Return the pool's unused buffers to the driver."""
        if self.host_memory:
            self.host_memory.release_views()
        self.pool.free_held()

    def make_sub_buffer(self, buffer: DeviceBuffer, offset: int, nbytes: int) -> DeviceBuffer:
        parent: Any = cl.Buffer.from_int_ptr(buffer.int_ptr)  # a pooled buffer lacks the method
        return parent.get_sub_region(offset, nbytes)

    def fill(self, buffer: DeviceBuffer, nbytes: int, byte: int) -> None:
        if nbytes:
            with self._queue_lock:
                cl.enqueue_fill_buffer(self.queue, buffer, _BYTES[byte : byte + 1], 0, nbytes)
            self._mark_queue_used()

    def upload(self, array: np.ndarray, buffer: DeviceBuffer | None = None) -> DeviceBuffer:
        """Copy `array` to the start of `buffer`, or to a new buffer, and return that."""
        if buffer is None:
            buffer = self.allocate(array.nbytes)
        if self.host_memory and 0 < array.nbytes <= MAX_HOST_UPLOAD_BYTES:
            self.wait()
            self.host_memory.get_view(buffer, array.shape, array.dtype)[...] = array
        elif array.nbytes > MAX_ASYNC_UPLOAD_BYTES:
            with self._queue_lock:
                cl.enqueue_copy(self.queue, buffer, np.ascontiguousarray(array))
        elif array.size:  # copying the array is faster than waiting for the device to read it
            with self._queue_lock:
                event = cl.enqueue_copy(self.queue, buffer, array.copy(), is_blocking=False)
                self._pending_uploads.append(event)
            self._mark_queue_used()
        return buffer

    def download(
        self, buffer: DeviceBuffer, shape: int | tuple[int, ...], dtype: np.dtype
    ) -> np.ndarray:
        """Return a copy of the start of `buffer`."""
        if self.host_memory:
            self.wait()
            return self.host_memory.get_view(buffer, shape, dtype).copy()
        array = np.empty(shape, dtype)
        if array.size:
            self.wait()  # on NVIDIA's driver, a copy that must itself wait takes up to 80 µs longer
            with self._queue_lock:
                cl.enqueue_copy(self.queue, array, buffer)
        return array

    def enqueue_kernel(
        self,
        kernel: BuiltKernel,
        arguments: Sequence[Any],
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        global_offset: tuple[int, ...] | None = None,
        scalars: tuple[Any, ...] = (),
        is_inline: bool = False,
    ) -> cl.Event:
        """Start a kernel. `scalars` follow `arguments`, and are set only when they change.

        With `is_inline`, the calling thread runs the whole kernel if the driver allows that,
        which saves the handover to the driver's threads.
        """
        handle, inline_queue = kernel.handle, self._inline_queue if is_inline else None
        try:
            if inline_queue:
                self.wait()
            with self._queue_lock:
                if scalars is kernel.scalars:  # not ==, for which 0.0 equals -0.0
                    for index, argument in enumerate(arguments):
                        handle.set_arg(index, argument)
                else:
                    kernel.scalars = None  # an interrupt may leave only some of them set
                    handle.set_args(*arguments, *scalars)
                    kernel.scalars = scalars
                event = cl.enqueue_nd_range_kernel(
                    inline_queue or self.queue, handle, global_size, local_size, global_offset
                )
            if not inline_queue:
                self._mark_queue_used()
            return event
        except cl.Error as error:
            if math.prod(local_size or ()) > kernel.max_group_size:
                raise GroupSizeError(
                    f"local_size {local_size} is too large: {self.device.name} allows "
                    f"{kernel.name} at most {kernel.max_group_size} work-items in a group",
                    kernel.max_group_size,
                ) from None
            raise DriverError(f"{self.device} could not launch {kernel.name}: {error}") from None

    def run_launch(
        self, launch: Launch, buffers: Mapping[Any, DeviceBuffer], is_inline: bool = False
    ) -> None:
        """Build and enqueue a Launch, given the device buffer for each buffer name."""
        kernel = self._get_launch_kernel(launch)
        arguments = [buffers[argument.buffer] for argument in launch.buffer_arguments]
        for row in launch.scalar_rows:
            self.enqueue_kernel(
                kernel, arguments, launch.global_size, launch.local_size, None, row, is_inline
            )

    def wait(self) -> None:
        if (version := self._queue_version) is not self._finished_version:
            with self._queue_lock:
                self._queue.finish()
            self._finished_version = version

    def probe(self) -> None:
        """Build and launch a tiny kernel: some drivers list a device that can do neither.

        It also reports the low bits of its buffer's address, which shows if the host shares it.
        """
        buffer = self.allocate(20)
        self.enqueue_kernel(self.get_kernel(_PROBE, "probe"), [buffer], (5,), None)
        *values, address = self.download(buffer, 5, np.dtype(np.uint32)).tolist()
        if values != [0, 7, 14, 21]:
            raise DriverError("a test kernel gave a wrong result")
        is_cpu = self.device.kind is DeviceKind.CPU
        if is_cpu and address == find_host_address(self.queue, buffer) % 2**32:
            self.host_memory = HostMemory(self.queue)
