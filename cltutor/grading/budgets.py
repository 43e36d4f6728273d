"""Limits on a kernel's memory accesses, for exercises in which they are the lesson."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cltutor.core.errors import ArgumentError


class Measure(StrEnum):
    READS = "reads"  # elements
    WRITES = "writes"
    LOADS = "loads"  # instructions: a vector counts as one
    STORES = "stores"
    BUSIEST = "busiest"  # the most accesses of any one work-item
    SHARE = "share"  # the most distinct elements that any one work-item writes
    SEGMENTS = "segments"  # of global memory, summed over the requests of every 32 work-items
    CONFLICTS = "conflicts"  # the ways of the worst bank conflict in local memory; 1 is none
    LOCAL = "local"  # accesses to local memory


_DESCRIPTIONS = {
    Measure.READS: "reads {usage:,} values from {buffer}",
    Measure.WRITES: "writes {usage:,} values to {buffer}",
    Measure.LOADS: "takes {usage:,} loads to read {buffer}",
    Measure.STORES: "takes {usage:,} stores to write {buffer}",
    Measure.BUSIEST: "has a work-item that makes {usage:,} accesses to {buffer}",
    Measure.SHARE: "has a work-item that writes {usage:,} elements of {buffer}",
    Measure.SEGMENTS: "touches {usage:,} segments of {buffer}, over all its requests",
    Measure.CONFLICTS: "has {usage:,}-way bank conflicts in {buffer}",
    Measure.LOCAL: "makes {usage:,} accesses to {buffer}",
}
_SPACES = {
    Measure.SEGMENTS: ("global", "constant"),
    Measure.CONFLICTS: ("local",),
    Measure.LOCAL: ("local",),
}


@dataclass(frozen=True)
class Budget:
    """A `limit` on one Measure of `buffer`, or with None, of all the memory in `spaces`."""

    measure: Measure | str
    buffer: str | None
    limit: int
    advice: str

    def __post_init__(self) -> None:
        if self.measure not in list(Measure):
            raise ArgumentError(
                f"measure must be one of {', '.join(Measure)}; got {self.measure!r}"
            )
        if self.measure == Measure.SHARE and self.buffer is None:
            raise ArgumentError('the measure "share" needs the name of a buffer; got None')
        if self.measure == Measure.CONFLICTS and self.limit < 1:
            raise ArgumentError(
                f'a limit of 1 on "conflicts" allows no bank conflict; got limit={self.limit}'
            )

    @property
    def spaces(self) -> tuple[str, ...]:
        return _SPACES.get(Measure(self.measure), ("global", "constant", "local"))

    @property
    def counts_requests(self) -> bool:
        """Whether it counts rows of `Trace.requests`, and not of `Trace.accesses`."""
        return self.measure in (Measure.SEGMENTS, Measure.CONFLICTS)

    def check_buffer(self, arguments: Mapping[str, object]) -> None:
        """Raise ArgumentError if the measure would be 0 for any kernel with these `arguments`."""
        if self.buffer is None:
            return
        if self.buffer not in arguments:
            raise ArgumentError(
                f"a Budget's buffer must be one of {list(arguments)}; got {self.buffer!r}"
            )
        is_array = isinstance(arguments[self.buffer], np.ndarray)
        if ("global" if is_array else "local") not in self.spaces:
            raise ArgumentError(
                f'the measure "{self.measure}" applies to {self.spaces[0]} memory, which '
                f"{self.buffer!r} is not. None stands for all {self.spaces[0]} memory"
            )

    def count_usage(self, rows: np.ndarray) -> int:
        """Return the measure of these rows, summed or at its worst over the launches."""
        if self.measure == Measure.SEGMENTS:
            return int(rows["segments"].sum())
        if self.measure == Measure.CONFLICTS:
            return int(rows["conflicts"].max(initial=1))
        if self.measure == Measure.LOCAL:
            return len(rows)
        starts = np.flatnonzero(np.diff(rows["launch"])) + 1
        usages = map(self._count_in_launch, np.split(rows, starts))
        return max(usages) if self.measure in (Measure.BUSIEST, Measure.SHARE) else sum(usages)

    def _count_in_launch(self, accesses: np.ndarray) -> int:
        if self.measure == Measure.BUSIEST:
            return int(np.bincount(accesses["item"]).max(initial=0))
        rows = accesses[accesses["write"] != (self.measure in (Measure.READS, Measure.LOADS))]
        if self.measure in (Measure.READS, Measure.WRITES):
            return len(rows)
        items = rows["item"].astype(np.int64)
        if self.measure != Measure.SHARE:
            return len(np.unique(items << 32 | rows["step"]))
        return int(np.bincount(np.unique(items << 32 | rows["index"]) >> 32).max(initial=0))

    def describe_excess(self, usage: int) -> str:
        measure = Measure(self.measure)
        memory = f"{self.spaces[0]} memory" if measure in _SPACES else "memory"
        excess = _DESCRIPTIONS[measure].format(usage=usage, buffer=self.buffer or memory)
        return f"The result is right, but the kernel {excess}. The budget is {self.limit:,}."
