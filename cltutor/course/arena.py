"""Lesson 19's tools for a memory planner: a plan's lifetimes, and a run on the planned offsets."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cltutor.core import validation
from cltutor.core.composition import ARENA, compute_lifetimes
from cltutor.core.descriptor import describe
from cltutor.core.errors import ArgumentError
from cltutor.core.launch import Access, Launch
from cltutor.core.plan import Buffer, BufferKind, Plan
from cltutor.display.memory_diagram import draw_memory_plan
from cltutor.display.picture import Picture
from cltutor.graph.compiled import Results
from cltutor.graph.network import Inputs, Network
from cltutor.runtime.checked_run import launch_safely
from cltutor.runtime.executor import run_call
from cltutor.runtime.tensors import Tensor


class Lifetime(NamedTuple):
    """A buffer of `size` bytes, which is live from launch `first` to launch `last`, inclusive."""

    size: int
    first: int
    last: int


def compute_peak_bytes(buffers: Sequence[Lifetime]) -> int:
    """Return the most bytes that are live during one launch. No arena can be smaller."""
    live_bytes = (sum(b.size for b in buffers if b.first <= a.first <= b.last) for a in buffers)
    return max(live_bytes, default=0)


def compute_arena_size(buffers: Sequence[Lifetime], offsets: Sequence[int]) -> int:
    return max((o + b.size for b, o in zip(buffers, offsets, strict=True)), default=0)


def find_conflict(buffers: Sequence[Lifetime], offsets: Sequence[int]) -> tuple[int, int] | None:
    """Return the indices of two buffers that share a byte while both are live."""
    for (i, a), (j, b) in itertools.combinations(enumerate(buffers), 2):
        shares_bytes = offsets[i] < offsets[j] + b.size and offsets[j] < offsets[i] + a.size
        if shares_bytes and a.first <= b.last and b.first <= a.last:
            return i, j
    return None


def check_offsets(buffers: Sequence[Lifetime], offsets: object) -> list[int]:
    """Return `offsets` as a list, or raise an error unless it has a byte offset for each buffer."""
    if not isinstance(offsets, list | tuple | np.ndarray) or len(offsets) != len(buffers):
        raise ArgumentError(
            f"the offsets must be a list of {len(buffers)} integers, one for each buffer; "
            f"got {offsets!r:.80}"
        )
    integers = [validation.to_integer(offset, "an offset") for offset in offsets]
    if min(integers, default=0) < 0:
        raise ArgumentError(f"an offset cannot be negative; got {min(integers)}")
    return integers


class ArenaProblem:
    """The intermediate buffers of `network` for these `inputs`, without the engine's offsets."""

    def __init__(self, network: Network, inputs: Inputs) -> None:
        call = network.prepare(inputs)
        buffers = {n: replace(b, arena=None) for n, b in call.plan.buffers.items() if n != ARENA}
        plan = replace(call.plan, buffers=buffers)
        self._call = replace(call, plan=plan)
        spans = compute_lifetimes(plan)
        self.names = [name for name, span in spans.items() if span.stop <= len(plan.launches)]
        self.buffers = [
            Lifetime(plan.buffers[name].desc.nbytes, spans[name][0], spans[name][-1])
            for name in self.names
        ]

    def draw_offsets(self, offsets: Sequence[int]) -> Picture:
        offsets, plan = check_offsets(self.buffers, offsets), self._call.plan
        size = compute_arena_size(self.buffers, offsets)
        buffers = {ARENA: Buffer(ARENA, BufferKind.SCRATCH, describe(size, "uint8"))}
        buffers |= plan.buffers
        for name, offset in zip(self.names, offsets, strict=True):
            buffers[name] = replace(buffers[name], arena=ARENA, byte_offset=offset)
        return draw_memory_plan(replace(plan, buffers=buffers), None, {}, height=200)

    def run_offsets(self, offsets: Sequence[int]) -> Results:
        """Run the network with each buffer stored at its offset between launches.

        The arena is on the host, so that offsets need no alignment and cannot crash a driver.
        """
        offsets, plan = check_offsets(self.buffers, offsets), self._call.plan
        arena = np.zeros(compute_arena_size(self.buffers, offsets), np.uint8)
        parts = {
            name: arena[offset : offset + buffer.size]
            for name, buffer, offset in zip(self.names, self.buffers, offsets, strict=True)
        }
        stored: set[str] = set()

        def launch_from_arena(launch: Launch, tensors: Mapping[str, Tensor]) -> None:
            for name in stored & plan.list_bases(launch):
                tensors[name].context.upload(parts[name], tensors[name].buffer)
            launch_safely(launch, tensors)
            for name in parts.keys() & _list_written_buffers(plan, launch):
                parts[name][:] = tensors[name].memory().view(np.uint8)
                stored.add(name)

        return run_call(self._call, launch_from_arena)


def _list_written_buffers(plan: Plan, launch: Launch) -> set[str]:
    written = (argument for argument in launch.buffer_arguments if Access.WRITE in argument.access)
    return {plan.get_base(str(argument.buffer)) for argument in written}
