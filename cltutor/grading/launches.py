"""One launch of a Case: which kernel runs, on how many work-items, and with which arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cltutor.core.errors import ArgumentTypeError

type WorkSize = int | Sequence[int]


class KernelLaunch:
    """The keywords are the kernel's arguments, in order: numbers, or names of the Case's arguments.

    With no `local_size` the groups are small and several, so a local id cannot pass for a global.
    A `kernel_name` of None stands for the only kernel of the answer.
    """

    def __init__(
        self,
        kernel_name: str | None,
        global_size: WorkSize,
        /,
        local_size: WorkSize | None = None,
        **arguments: str | float,
    ) -> None:
        self.kernel_name = kernel_name
        self.global_size: tuple[int, ...] = tuple(np.atleast_1d(global_size).tolist())
        if local_size is None:
            local_size = [_choose_local_size(size) for size in self.global_size]
        self.local_size: tuple[int, ...] = tuple(np.atleast_1d(local_size).tolist())
        for name, value in arguments.items():
            if not isinstance(value, str | int | float | np.number | np.bool):
                raise ArgumentTypeError(
                    f"argument {name} of a KernelLaunch must be a number or the name of one of the "
                    f"Case's arguments, not {type(value).__name__}. Pass it to the Case instead"
                )
        self.arguments: dict[str, str | float] = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in arguments.items()
        }

    @property
    def work_sizes(self) -> dict[str, Any]:
        return {"global_size": self.global_size, "local_size": self.local_size}

    def select_arguments(self, values: Mapping[str, object]) -> list[Any]:
        """Return the kernel's arguments, given the `values` of the Case's."""
        return [values[a] if isinstance(a, str) else a for a in self.arguments.values()]

    def __repr__(self) -> str:
        global_size, local_size = (" × ".join(map(str, size)) for size in self.work_sizes.values())
        subject = f"{self.kernel_name} over" if self.kernel_name else "a launch of"
        return f"{subject} {global_size} in groups of {local_size}"


def _choose_local_size(global_size: int) -> int:
    return next((size for size in (4, 3, 2) if global_size % size == 0 and global_size > size), 1)
