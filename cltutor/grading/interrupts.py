"""Make an interrupt of a notebook cell short to read and safe to recover from."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class CellInterrupt(KeyboardInterrupt):
    def _render_traceback_(self) -> list[str]:
        """Replace IPython's traceback with one line."""
        return ["Interrupted. Run the cell again when you are ready."]


@contextlib.contextmanager
def shorten_interrupt() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise CellInterrupt from None


@contextlib.contextmanager
def defer_interrupt() -> Iterator[None]:
    """Deliver an interrupt only when the block ends: a half-imported module cannot be recovered."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    received = []
    previous_handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if received:
        with shorten_interrupt():
            signal.raise_signal(signal.SIGINT)
