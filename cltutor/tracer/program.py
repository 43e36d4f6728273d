"""Plain data about a kernel, which passes between the notebook and the worker."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cltutor.tracer.errors import Diagnostic
from cltutor.tracer.frontend.source import Source as Source
from cltutor.tracer.frontend.variables import Variable as Variable


@dataclass(frozen=True)
class Barrier:
    """One barrier, as reached through one path of calls."""

    line: int
    depth: int = 0  # the number of branches and loops around it
    loop_lines: range = range(0)  # of the outermost loop around it, in its innermost function


@dataclass(frozen=True)
class Program:
    """One kernel, instrumented."""

    source: Source
    name: str
    parameters: tuple[Variable, ...]
    buffers: tuple[Variable, ...]  # number n is at n - 1; the pointer parameters come first
    warnings: tuple[Diagnostic, ...]
    barriers: tuple[Barrier, ...]  # id n is at n - 1
    site_variables: tuple[Variable | None, ...]  # for each check: the variable with a lane mask
    private_shadow_starts: dict[int, int]  # by buffer number, for those with no initializer
    level_count: int  # of kernels/tracer/shadow.cl, without the level of groups
    uses_sub_groups: bool
    has_branch_checks: bool  # of instrumentation/branches.py
    max_access_bytes: int
    instrumented: str

    def pair_buffers(self, job: Job) -> list[tuple[Variable, np.ndarray | LocalMemory | None]]:
        """Return each buffer with its argument, which is None if it is null or no parameter."""
        values = [value for value in job.values if not isinstance(value, bytes | Image | Sampler)]
        return list(itertools.zip_longest(self.buffers, values))


@dataclass(frozen=True)
class LocalMemory:
    """The argument for a `__local` pointer: this many bytes for each work-group."""

    size: int

    @property
    def nbytes(self) -> int:
        return self.size


class Image(NamedTuple):
    """The argument for an image parameter. Its numbers are OpenCL's constants."""

    type: int
    channels: tuple[int, int]  # their order and data type
    extents: tuple[int, int, int, int]  # width, height, depth and array size; 0 where absent
    pixels: np.ndarray  # as bytes


class Sampler(NamedTuple):
    normalized_coords: bool
    addressing_mode: int
    filter_mode: int


# A flat array, a scalar as bytes, or None for a null buffer. Images and samplers are never checked.
type Value = np.ndarray | bytes | LocalMemory | Image | Sampler | None


@dataclass(frozen=True)
class Job:
    """One launch. An array that is passed twice is the same object twice."""

    values: tuple[Value, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    timeout: float
    global_offset: tuple[int, ...] | None = None
    groups: tuple[int, ...] | None = None  # flat ids of the work-groups to log
    iteration_limit: int | None = None  # loop iterations of one work-item; default from `timeout`

    @property
    def nbytes(self) -> int:
        """The size of its arrays, each counted once."""
        return sum({id(v): v.nbytes for v in self.values if isinstance(v, np.ndarray)}.values())


@dataclass(frozen=True)
class Recording:
    """What one launch did."""

    findings: np.ndarray  # of records.FINDING, from the whole launch, lowest work-item first
    finding_counts: np.ndarray  # for each, the work-items that failed its check at its site
    records: np.ndarray  # of records.RECORD, in order of work-item and then of time
    logged_groups: np.ndarray  # the flat ids of the work-groups that `records` covers, sorted
    is_truncated: bool  # whether `records` ends early for some of their work-items
    is_abandoned: bool  # whether the check ended early, with very many work-items out of bounds
    local_size: tuple[int, ...]
    changed: dict[int, np.ndarray]  # by parameter index: the bytes of each array that changed
