"""The lengths of a batch of sequences, validated without touching the device while planning."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core.errors import ArgumentError
from cltutor.opencl import drivers
from cltutor.opencl.context import Context
from cltutor.runtime.executor import Value
from cltutor.runtime.tensors import Tensor, operand, tensor


def prepare_lengths(lengths: ArrayLike | None, batch_size: int, step_count: int) -> Value:
    """Return `lengths` as int32 (B,), or a function that does so when the call runs."""
    if lengths is None:
        return lambda: _get_full_lengths(batch_size, step_count, drivers.get_context())
    if isinstance(lengths, tuple) and any(len(getattr(item, "shape", ())) == 3 for item in lengths):
        raise ArgumentError("the second argument is lengths; pass states as hidden= and cell=")
    given = operand(lengths, "lengths")
    if (given.shape or (1,)) != (batch_size,):
        raise ArgumentError(f"lengths must have shape (B,) = ({batch_size},), not {given.shape}")
    if isinstance(given, Tensor):
        return lambda: _check_values(given.numpy(), step_count)
    return _check_values(given, step_count)


@lru_cache(maxsize=16)
def _get_full_lengths(batch_size: int, step_count: int, context: Context) -> Tensor:
    """Cached for each `context`: on a GPU, even the smallest upload takes as long as a launch."""
    return tensor(np.full(batch_size, step_count, np.int32))


def _check_values(lengths: np.ndarray, step_count: int) -> np.ndarray:
    lengths = lengths.reshape(-1)
    if lengths.size and lengths.dtype.kind == "i":  # the usual case, in a quarter of the time
        lowest, highest = lengths.item(lengths.argmin()), lengths.item(lengths.argmax())
        if lowest >= 0 and highest <= step_count:
            return lengths.astype(np.int32)
    is_valid = (lengths >= 0) & (lengths <= step_count) & (lengths == np.floor(lengths))
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise ArgumentError(
            f"lengths[{index}] is {lengths[index]}, but it must be a whole number from 0 to "
            f"T = {step_count}"
        )
    return lengths.astype(np.int32)
