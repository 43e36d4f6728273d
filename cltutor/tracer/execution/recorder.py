"""Check a whole launch, and log as much of it as is needed and fits.

The checking run finds every fault. If there is one, or a trace is asked for, a further run writes
the accesses of some or all work-groups into ranges that an earlier run has counted out.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cltutor.core.device import DeviceKind
from cltutor.core.errors import KernelError, KernelErrorKind, SignatureError
from cltutor.opencl.context import BuiltKernel, Context
from cltutor.tracer import records
from cltutor.tracer.execution import launching
from cltutor.tracer.execution.runs import CheckedLaunch, Run, WorkCapError
from cltutor.tracer.execution.shadow_layout import ShadowLayout, refine_cell_sizes
from cltutor.tracer.execution.unchecked import Guard, build_unchecked
from cltutor.tracer.frontend.syntax import Tree
from cltutor.tracer.grid import Grid
from cltutor.tracer.instrumentation.instrument import instrument
from cltutor.tracer.program import Job, Program, Recording, Source
from cltutor.tracer.records import ACCESS_LIMIT, Check

RECORDER_CACHE_SIZE = 16  # a built kernel holds about 3 MB in the driver
SMALL_LAUNCH_ITEMS = 2**16  # a faulty call of at most this many is logged whole, if that fits
SAMPLE_GROUP_COUNT, SAMPLE_RECORD_COUNT = 4, 2**20  # the most, beside groups that have faults
MAX_FAULT_GROUP_COUNT = 16
FIRST_OVERFLOW_CAPACITY = 1024
NO_OPTIMIZATION, INLINE_CHECKS = "-cl-opt-disable", "-D__CLTUTOR_INLINE_CHECKS__"
MAX_INLINED_SITES = 200
UNOPTIMIZED_WORK, ITEM_WORK = 2**20, 16  # in loop iterations or records
RACE_CHECKS = (Check.RACE, Check.WRITE_RACE)


@lru_cache(2)  # a tree is large, and is needed only while its kernels are being built
def parse_tree(context: Context, source: Source) -> Tree:
    return Tree(source, context)


@lru_cache(RECORDER_CACHE_SIZE)
def load_recorder(context: Context, source: Source) -> Recorder:
    tree = parse_tree(context, source)
    program = instrument(tree, launching.is_pocl(context.device))
    return Recorder(context, program, tree.build_options)


def skip_guard(*_: object) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


class Recorder:
    """One instrumented kernel, built for one device.

    Intel's CPU driver builds in less than half the time without optimization, and then checks ten
    times slower. So that build serves until the work done would have paid for the other.
    """

    def __init__(self, context: Context, program: Program, options: Sequence[str]) -> None:
        self.context = context
        self.program = program
        # The checks' registers must not cost a kernel its largest work-groups.
        self._options = ["-cl-nv-maxrregcount=64"] * launching.is_nvidia(context.device)
        self._options += options
        self._cell_sizes: dict[int, int] = {}  # by buffer number, as earlier runs have found
        is_intel_cpu = context.device.kind == DeviceKind.CPU and "Intel" in context.device.platform
        # How much more work the unoptimized build may do; 0 once the kernel is optimized.
        has_choice = NO_OPTIMIZATION not in options and not program.uses_sub_groups
        self._remaining_work = UNOPTIMIZED_WORK * (is_intel_cpu and has_choice)
        is_small = len(program.site_variables) <= MAX_INLINED_SITES
        self._optimizations = [INLINE_CHECKS] * (bool(self._remaining_work) and is_small)
        self._kernel = self._build_kernel()

    def record(self, job: Job, whole: bool, guard: Guard = skip_guard) -> Recording:
        """Check `job`. With `whole`, log it even if it has no fault."""
        device = self.context.device
        launching.check_memory_limits(self.program, job, device)
        grid = Grid(job.global_size, launching.choose_group_size(self._kernel, job, device))
        _check_groups(job, grid)
        if self._remaining_work:
            if grid.items * ITEM_WORK < self._remaining_work:
                with contextlib.suppress(WorkCapError):
                    cap = self._remaining_work // grid.items
                    recording = self._create_session(job, grid, guard, cap).record(whole)
                    work = grid.items * ITEM_WORK + len(recording.records)
                    self._remaining_work = max(self._remaining_work - work, 1)
                    return recording
            self._remaining_work = 0
            self._kernel = self._build_kernel()
        return self._create_session(job, grid, guard, None).record(whole)

    def _create_session(self, job: Job, grid: Grid, guard: Guard, work_cap: int | None) -> _Session:
        launch = CheckedLaunch(self.context, self._kernel, self.program, job, grid, work_cap)
        return _Session(launch, self._cell_sizes, guard)

    def _build_kernel(self) -> BuiltKernel:
        context, program = self.context, self.program
        options = self._options + (
            [NO_OPTIMIZATION] if self._remaining_work else self._optimizations
        )
        try:
            with launching.select_work_group_method(program, context.device):
                return launching.build_kernel(context, program.instrumented, program.name, options)
        except KernelError as error:
            build_unchecked(context, program.source)  # raises if the source itself does not build
            problem = f"the tracer cannot follow {program.name}: its instrumented form"
            message = f"{problem} does not build\n{error}"
            raise KernelError(message, KernelErrorKind.REFUSED, program.source.text) from None


def _check_groups(job: Job, grid: Grid) -> None:
    if grid.group_count >= 2**records.STAMP_BITS:
        message = (
            f"races cannot be checked between {grid.group_count:,} work-groups: the limit is "
            f"{2**records.STAMP_BITS - 1:,}. Pass a larger local_size than {grid.local_size}"
        )
        raise KernelError(message, KernelErrorKind.LIMIT)
    if len(set(job.groups or ())) * grid.group_size > ACCESS_LIMIT:
        message = f"groups has more than the {ACCESS_LIMIT:,} work-items that a trace can hold"
        raise SignatureError(message)


class _Session:
    """The runs of one launch."""

    def __init__(self, launch: CheckedLaunch, cell_sizes: dict[int, int], guard: Guard) -> None:
        self._launch, self._grid, self._job = launch, launch.grid, launch.job
        self._cell_sizes, self._guard = cell_sizes, guard
        self._compares_values = False

    def record(self, must_log: bool) -> Recording:
        grid = self._grid
        item_limit = ACCESS_LIMIT if must_log else SMALL_LAUNCH_ITEMS
        is_counting = self._job.groups is None and grid.items <= item_limit
        result = self._check(is_counting)
        findings, tallies = result.get_findings()
        log, groups, is_truncated = np.zeros(0, records.RECORD), np.zeros(0, int), False
        if must_log or len(findings):
            known_counts = self._get_counts(result) if is_counting else None
            groups, counts = self._select_groups(findings, known_counts)
        if len(groups):
            run, log, is_truncated = self._log_groups(groups, counts)
            # With one source for both, the log's values are those of the result.
            is_whole = len(groups) == grid.group_count and not run.header["stop_reason"]
            if is_whole and not len(findings) and not len(run.get_findings()[0]):
                result = run
        changed = result.get_changed_arrays()
        return Recording(
            findings,
            tallies,
            log,
            groups,
            is_truncated,
            result.is_abandoned,
            grid.local_size,
            changed,
        )

    def _check(self, is_counting: bool) -> Run:
        """Return a run of the whole launch, with shadow memory that fits all its accesses."""
        while True:
            run = self._create_run(None, is_counting, is_checking=True)
            self._execute(run)
            if run.has_found(Check.DIVERGENCE):  # what follows that is undefined
                return run
            run.raise_if_stopped()
            refined = refine_cell_sizes(run.buffers)
            if not refined and not run.needs_values():
                return run
            self._cell_sizes |= refined
            self._compares_values |= run.needs_values()
            del run  # frees its buffers for the next

    def _select_groups(
        self, findings: np.ndarray, counts: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the groups to log, and the record counts of their work-items.

        `counts` holds those of every group, if they are known.
        """
        grid, requested = self._grid, self._job.groups
        if counts is not None and counts.sum() <= ACCESS_LIMIT:
            return np.arange(grid.group_count), counts
        partners = np.where(np.isin(findings["check"], RACE_CHECKS), findings["other"], 0)
        pairs = np.stack([grid.group_of(findings["item"]), partners.astype(int) - 1], axis=1)
        faulty = list(dict.fromkeys(pairs[pairs >= 0].tolist()))[:MAX_FAULT_GROUP_COUNT]
        sample = np.linspace(0, grid.group_count - 1, SAMPLE_GROUP_COUNT).astype(int).tolist()
        existing = [group for group in requested or () if group < grid.group_count]
        required = list(dict.fromkeys([*existing, *faulty[:2]]))
        extra = [*faulty, *(sample if requested is None else ())]
        groups = np.array(list(dict.fromkeys(required + extra)), int)
        if not len(groups):
            return groups, groups
        if counts is None:
            run = self._create_run(groups, is_counting=True, is_checking=False)
            self._execute(run)
            counts = self._get_counts(run)
        else:
            counts = counts[groups]
        limits = np.where(np.isin(groups, faulty), ACCESS_LIMIT, SAMPLE_RECORD_COUNT)
        is_kept = np.cumsum(counts.sum(axis=1)) <= limits
        is_kept[: max(len(required), 1)] = True
        order = np.argsort(groups[is_kept])
        return groups[is_kept][order], counts[is_kept][order]

    def _log_groups(self, groups: np.ndarray, counts: np.ndarray) -> tuple[Run, np.ndarray, bool]:
        """Return the logging run, its records, and whether they are truncated."""
        items, counts = self._grid.get_group_items(groups).ravel(), counts.ravel()
        overflow = FIRST_OVERFLOW_CAPACITY
        while True:
            if is_truncated := bool(counts.sum() > ACCESS_LIMIT or overflow > 4 * ACCESS_LIMIT):
                counts, overflow = _truncate_counts(counts), 0
            run = self._create_run(groups, is_counting=True, is_checking=False)
            run.enable_logging(items, counts, overflow)
            self._execute(run)
            if (log := run.get_records()) is not None:
                return run, log, is_truncated or bool(run.header["stop_reason"])
            # A kernel that shares out its work with atomics does not repeat itself.
            counts = self._get_counts(run).ravel()
            overflow = 4 * overflow + int(counts.sum())

    def _create_run(self, groups: np.ndarray | None, is_counting: bool, is_checking: bool) -> Run:
        launch, compares_values = self._launch, self._compares_values
        layout = ShadowLayout.create(launch.program, self._job, self._cell_sizes, compares_values)
        return Run(launch, layout, compares_values, groups, is_counting, is_checking)

    def _execute(self, run: Run) -> None:
        with self._guard(run, self._job.timeout):
            run.execute()

    def _get_counts(self, run: Run) -> np.ndarray:
        """Return the record count of each work-item, with one row for each group of `run`."""
        return run.ranges.receive()["count"].astype(np.int64).reshape(-1, self._grid.group_size)


def _truncate_counts(counts: np.ndarray) -> np.ndarray:
    """Return `counts`, capped at the largest value that keeps their sum within ACCESS_LIMIT."""
    ascending = np.sort(counts)
    caps = (ACCESS_LIMIT - np.cumsum(ascending) + ascending) // np.arange(len(counts), 0, -1)
    return np.minimum(counts, caps.max())
