"""Send Python objects through a pipe. Arrays are written and read in place, with no extra copy."""

import os
import pickle
import socket
import sys
from io import BufferedReader, BufferedWriter
from typing import IO

import numpy as np


def create_pipe() -> tuple[BufferedReader, BufferedWriter]:
    """Return both ends. On Linux, a socket pair moves large arrays twice as fast as a pipe."""
    if sys.platform == "linux":
        sockets = socket.socketpair()
        for end in sockets:
            end.setblocking(True)  # whatever socket.setdefaulttimeout was given
        read_descriptor, write_descriptor = (end.detach() for end in sockets)
    else:
        read_descriptor, write_descriptor = os.pipe()
    return os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb")


def send_message(pipe: IO[bytes], message: object) -> int:
    """Write `message`, and return the size of its arrays in bytes."""
    buffers: list[pickle.PickleBuffer] = []
    header = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    sizes = [buffer.raw().nbytes for buffer in buffers]
    pickle.dump((header, sizes), pipe)
    pipe.writelines(buffer.raw() for buffer in buffers)
    pipe.flush()
    return sum(sizes)


def receive_message(pipe: BufferedReader) -> object:
    """Return the next message. Raise EOFError once the other end is closed."""
    try:
        header, sizes = pickle.load(pipe)
    except pickle.UnpicklingError:
        raise EOFError from None
    buffers = [np.empty(size, np.uint8) for size in sizes]
    if any(pipe.readinto(buffer.data) < len(buffer) for buffer in buffers):
        raise EOFError
    return pickle.loads(header, buffers=buffers)
