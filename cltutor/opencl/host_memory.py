"""On a CPU device, the host and the kernels address the same memory.

A command in the queue takes 10 µs or more, so it is faster to copy to and from a buffer with NumPy,
and to let a kernel read an array in place.
"""

import ctypes
from contextlib import suppress
from typing import Any

import numpy as np

from cltutor.opencl.binding import cl

MAX_VIEW_COUNT = 256
BYTE = np.dtype(np.uint8)
WORD_BYTES = 16  # the largest alignment that a kernel may assume of an input


def find_host_address(queue: cl.CommandQueue, buffer: Any) -> int:
    """Return the address at which the driver maps `buffer`."""
    mapped: Any = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, (1,), BYTE)[0]
    address: int = mapped.ctypes.data
    mapped.base.release(queue).wait()
    return address


class HostMemory:
    """For a device whose kernels see a buffer at the address that `find_host_address` returns."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._context = queue, queue.context
        # By the buffer's handle. The entry retains the buffer, so the view cannot outlive it.
        self._views: dict[int, tuple[np.ndarray, cl.MemoryObjectHolder]] = {}
        self._accepts_pointers = False
        with suppress(cl.Error, AttributeError):  # OpenCL 1.2 has no such query
            system_memory = cl.device_svm_capabilities.FINE_GRAIN_SYSTEM
            self._accepts_pointers = bool(queue.device.svm_capabilities & system_memory)

    def get_view(self, buffer: Any, shape: Any, dtype: np.dtype) -> np.ndarray:
        """Return an array over the start of `buffer`, which no queued command may be using."""
        if (entry := self._views.get(buffer.int_ptr)) is None:
            if len(self._views) >= MAX_VIEW_COUNT:
                self.release_views()
            retained: Any = cl.Buffer.from_int_ptr(buffer.int_ptr)
            address = find_host_address(self._queue, retained)
            memory = np.frombuffer((ctypes.c_byte * retained.size).from_address(address), BYTE)
            entry = self._views[buffer.int_ptr] = memory, retained
        return np.ndarray(shape, dtype, entry[0])

    def release_views(self) -> None:
        self._views.clear()

    def borrow_array(self, array: np.ndarray) -> Any:
        """Return a kernel argument through which `array` is read in place, or else None."""
        if not array.flags.c_contiguous or array.ctypes.data % WORD_BYTES:
            return None
        if self._accepts_pointers:  # Intel's driver would copy the array into an aligned buffer
            return cl.SVM(array) if array.flags.writeable else None
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
        return cl.Buffer(self._context, flags, hostbuf=array)
