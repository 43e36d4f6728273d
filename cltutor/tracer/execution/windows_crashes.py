"""Make a crash end the worker at once on Windows, as a signal does on other systems."""

import contextlib
import ctypes
import sys
from collections.abc import Iterator

FAULT_CODES = range(0xC0000000, 0xC0010000)  # access violation, illegal instruction and the like
CONTINUE_SEARCH = 0

if sys.platform == "win32":
    import msvcrt

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.AddVectoredExceptionHandler.restype = ctypes.c_void_p

    # The argument points to a pointer to an EXCEPTION_RECORD, whose first field is the code.
    @ctypes.WINFUNCTYPE(ctypes.c_long, ctypes.POINTER(ctypes.POINTER(ctypes.c_ulong)))
    def _handle_exception(pointers: list[list[int]]) -> int:
        if (code := pointers[0][0]) in FAULT_CODES:
            current_process = ctypes.c_void_p(-1)
            _kernel32.TerminateProcess(current_process, ctypes.c_ulong(code))
        return CONTINUE_SEARCH


def disable_crash_dialog() -> None:
    """Windows keeps a crashed process alive while it shows a dialog or starts a debugger."""
    if sys.platform == "win32":
        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)


@contextlib.contextmanager
def exit_on_fault() -> Iterator[None]:
    """Exit with the code of a fault on any thread, before the system unwinds that thread's stack.

    A kernel's machine code has no unwind tables. Under Wine, unwinding it ends only the thread,
    and the launch never finishes.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            handle = _kernel32.AddVectoredExceptionHandler(True, _handle_exception)
            stack.callback(_kernel32.RemoveVectoredExceptionHandler, ctypes.c_void_p(handle))
        yield
