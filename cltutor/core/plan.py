"""A Plan states, as frozen data, everything that an op does on the device.

Ops only write plans. Running, explaining, tracing, tuning and drawing all read them.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from cltutor.core.candidate import Candidate
from cltutor.core.descriptor import Desc
from cltutor.core.errors import ArgumentError, KernelError, KernelErrorKind
from cltutor.core.launch import Access, Launch

MAX_INLINE_BYTES = 2**20  # of a launch's buffers; Python's other threads wait for an inline launch
MIN_BORROWED_BYTES = 2**18  # a smaller input is faster to copy than to read in place


class BufferKind(StrEnum):
    INPUT = "input"
    CONSTANT = "constant"  # uploaded once, and kept on the device between calls
    SCRATCH = "scratch"
    OUTPUT = "output"


@dataclass(frozen=True)
class Buffer:
    name: str  # unique in its plan
    kind: BufferKind
    desc: Desc
    recipe: Plan | None = None  # computes a constant from other constants
    view_of: str | None = None  # an earlier buffer whose elements it shares
    arena: str | None = None  # an earlier buffer in which it occupies a range while it is live,
    byte_offset: int = 0  # and the start
    byte_count: int = 0  # and size of that range
    holds_indices: bool = False  # indices or lengths, for which the tuner generates no values

    def __post_init__(self) -> None:
        if self.kind not in BufferKind:
            raise ArgumentError(f"kind must be one of {', '.join(BufferKind)}; got {self.kind!r}")
        object.__setattr__(self, "kind", BufferKind(self.kind))

    @cached_property
    def is_computed(self) -> bool:
        """Whether the plan's launches produce its values."""
        return self.kind in (BufferKind.SCRATCH, BufferKind.OUTPUT)

    @cached_property
    def needs_zero_fill(self) -> bool:
        """Whether it has padding, which holds zeros and which no kernel writes."""
        return self.desc.length > self.desc.size


Step = Buffer | Candidate | Launch


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    buffers: Mapping[str, Buffer]
    launches: tuple[Launch, ...]
    candidates: tuple[Candidate, ...]
    results: tuple[str | None, ...]  # the buffers that the op returns; None for an omitted one

    @classmethod
    def of(cls, steps: Iterable[Step], results: tuple[str | None, ...] = ("output",)) -> Plan:
        """Sort `steps` into a plan. A launch of zero work-items is dropped."""
        steps = list(steps)
        buffers: dict[str, Buffer] = {}
        for step in steps:
            if isinstance(step, Buffer) and buffers.setdefault(step.name, step) != step:
                raise ArgumentError(f"the plan has two different buffers named {step.name!r}")
        launches = tuple(s for s in steps if isinstance(s, Launch) and all(s.global_size))
        users = {a.buffer: launch.kernel for launch in launches for a in launch.buffer_arguments}
        for name, user in (users | dict.fromkeys(results, "the plan's result")).items():
            if name and name not in buffers:
                raise ArgumentError(
                    f"{user} needs a buffer named {name!r}, but the plan's buffers are "
                    f"{', '.join(buffers)}; use one of those names, or add a Buffer"
                )
        candidates = dict.fromkeys(step for step in steps if isinstance(step, Candidate))
        plan = cls(buffers, launches, tuple(candidates), results)
        used = set().union(*map(plan.list_bases, launches))
        for name in filter(None, results):
            base = plan.get_base(name)
            if buffers[name].desc.size and buffers[base].is_computed and base not in used:
                raise KernelError(
                    f"every element of {name} is left unwritten, because no launch of at least "
                    "one work-item gets that buffer; check global_size and the argument list",
                    KernelErrorKind.FAULT,
                )
        return plan

    @cached_property
    def has_user_kernels(self) -> bool:
        return any(launch.is_user_kernel for launch in self.launches)

    def get_base(self, name: str) -> str:
        """Return the buffer that holds the elements of `name`: itself, unless it is a view."""
        while base := self.buffers[name].view_of:
            name = base
        return name

    @cached_property
    def constants(self) -> list[Buffer]:
        return [b for b in self.buffers.values() if b.kind is BufferKind.CONSTANT]

    @cached_property
    def zero_fills(self) -> dict[int, list[str]]:
        """By launch index, the padded buffers in an arena, which are cleared before first use."""
        pending = {name for name, b in self.buffers.items() if b.arena and b.needs_zero_fill}
        fills: dict[int, list[str]] = {}
        for index, launch in enumerate(self.launches if pending else ()):
            for name in pending & self.list_bases(launch):
                pending.remove(name)
                fills.setdefault(index, []).append(name)
        return fills

    @cached_property
    def activation_bytes(self) -> int:
        """The memory allocated for the buffers that the launches compute."""
        owners = (b for b in self.buffers.values() if not (b.view_of or b.arena))
        return sum(buffer.desc.nbytes for buffer in owners if buffer.is_computed)

    @cached_property
    def inline_launches(self) -> frozenset[Launch]:
        """The first small launches of one work-group, which gain nothing from a CPU's other cores.

        After a launch that is queued, an inline one would have to wait for the queue.
        """

        def is_small(launch: Launch) -> bool:
            byte_count = sum(self.buffers[name].desc.nbytes for name in self.list_bases(launch))
            is_one_group = math.prod(launch.global_size) == math.prod(launch.local_size or ())
            return is_one_group and byte_count <= MAX_INLINE_BYTES

        return frozenset(itertools.takewhile(is_small, self.launches))

    @cached_property
    def borrowable_inputs(self) -> list[Buffer]:
        """The large inputs that a CPU may read in place: no launch writes or returns them."""
        arguments = (a for launch in self.launches for a in launch.buffer_arguments)
        written = (a.buffer for a in arguments if Access.WRITE in a.access)
        excluded = {self.get_base(name) for name in (*written, *self.results) if name}
        return [
            b
            for name, b in self.buffers.items()
            if b.kind is BufferKind.INPUT and name not in excluded
            if b.desc.dense and b.desc.nbytes >= MIN_BORROWED_BYTES
        ]

    def list_bases(self, launch: Launch) -> set[str]:
        return {self.get_base(str(argument.buffer)) for argument in launch.buffer_arguments}

    def uses_buffer(self, launch: Launch, name: str) -> bool:
        """Return whether `launch` gets the buffer `name`, or another view of its elements."""
        return self.get_base(name) in self.list_bases(launch)

    @cached_property
    def allocation_bytes(self) -> tuple[int, int]:
        """The size of the largest allocation, and of all allocations together."""
        sizes = [b.desc.nbytes for b in self.buffers.values() if not (b.view_of or b.arena)]
        return max(sizes, default=0), sum(sizes)

    def with_flops(self, flop_count: int) -> Plan:
        """Return the plan with `flop_count` attributed to its last launch."""
        if not (flop_count and self.launches):
            return self
        *earlier, last = self.launches
        return replace(self, launches=(*earlier, replace(last, flop_count=flop_count)))

    def unroll_launches(self) -> Iterator[Launch]:
        """Yield the launches in order, with one for each iteration of a loop."""
        for launch in self.launches:
            yield from launch.unroll()

    def generalize(self) -> Plan:
        return replace(self, launches=tuple(launch.generalize() for launch in self.launches))

    def __repr__(self) -> str:
        return f"Plan({'; '.join(map(repr, self.launches)) or 'nothing to launch'})"
