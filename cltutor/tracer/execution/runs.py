"""One run of an instrumented kernel, on fresh copies of its arguments.

A run is enqueued in batches of work-groups. Only the groups of one batch need shadow words for
their local memory, and between batches the host sees the progress on any device.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from cltutor.core.device import DeviceKind
from cltutor.core.errors import KernelError, KernelErrorKind, LimitError
from cltutor.opencl.context import BuiltKernel, Context, DeviceBuffer
from cltutor.tracer import records
from cltutor.tracer.execution import launching
from cltutor.tracer.execution.launching import SharedArray
from cltutor.tracer.execution.shadow_layout import ShadowLayout
from cltutor.tracer.grid import Grid
from cltutor.tracer.program import Job, Program
from cltutor.tracer.records import Check, StopReason

# A work-item's loop iterations for each second of timeout. A GPU's thread is slower than a core.
CPU_ITERATIONS, GPU_ITERATIONS = 30_000_000, 1_000_000
FIRST_BATCH_ITEMS, MAX_BATCH_ITEMS = 2**12, 2**30
# With more work-items left than this, a check ends once TALLY_LIMIT of them were out of bounds.
ABANDON_ITEMS = 2**26
BATCH_SECONDS = 0.03  # a batch that is faster than this is followed by a larger one
CPU_BATCH_BYTES, GPU_BATCH_BYTES = 2**20, 2**26  # of shadow words for local memory


class WorkCapError(Exception):
    """The launch needs a faster build of its kernel."""


@dataclass(frozen=True)
class CheckedLaunch:
    """What all runs of one launch share."""

    context: Context
    kernel: BuiltKernel
    program: Program
    job: Job
    grid: Grid
    work_cap: int | None  # the loop iterations of one work-item that raise WorkCapError


class Run:
    """It is also the LaunchMonitor of its own execution."""

    def __init__(
        self,
        launch: CheckedLaunch,
        layout: ShadowLayout,
        compares_values: bool,
        groups: np.ndarray | None = None,  # the flat ids of those to run; None for all
        is_counting: bool = False,  # whether to count the records of each work-item
        is_checking: bool = True,  # False if only the counts or the log are needed
    ) -> None:
        context, program, job, grid = launch.context, launch.program, launch.job, launch.grid
        self._launch, self._layout, self._groups = launch, layout, groups
        self.is_checking = is_checking
        self.is_visible = context.device.kind == DeviceKind.CPU
        self.group_count = grid.group_count if groups is None else len(groups)
        self._finished_count = 0
        self.is_abandoned = False
        self._copies: dict[int, SharedArray] = {}  # by the id of the job's array
        self._arguments = launching.upload_arguments(context, job, self._copy_array)
        self.ranges = SharedArray(
            context, self.group_count * grid.group_size * is_counting, records.RANGE
        )
        self._records = SharedArray(context, 0, records.RECORD)

        self._shared = SharedArray(context, 1, records.make_run_dtype(len(program.site_variables)))
        self.buffers = self._shared.array["buffers"][0, : len(layout.buffers)]
        self.buffers[:] = layout.buffers
        self.header = header = self._shared.array["header"][0]
        rate, cap = CPU_ITERATIONS if self.is_visible else GPU_ITERATIONS, launch.work_cap
        header["iteration_limit"] = min(job.iteration_limit or job.timeout * rate, cap or 2**63)
        header["barrier_work"] = 0 if cap else 2 * grid.group_size  # it waits for the whole group
        header["group_word_count"] = layout.group_word_count
        header["global_offset"] = (*(job.global_offset or ()), 0, 0, 0, 0)[:4]
        header["group_counts"] = (*grid.group_counts, 1, 1, 1)[:4]
        header["has_group_list"] = groups is not None
        header["owner_bits"] = (grid.group_size - 1).bit_length() + program.level_count - 1
        header["is_counting"], header["compares_values"] = is_counting, compares_values

    def enable_logging(self, items: np.ndarray, capacities: np.ndarray, overflow: int) -> None:
        """Reserve `capacities` records for `items`, and `overflow` more that they all share."""
        order, ranges = np.argsort(items, kind="stable"), self.ranges.array
        ends = np.cumsum(capacities[order])
        ranges["capacity"] = capacities
        ranges["start"][order] = ends - capacities[order]
        self.header["is_logging"] = True
        self.header["overflow_start"], self.header["overflow_capacity"] = ends[-1], overflow
        self._records = SharedArray(self._launch.context, int(ends[-1]) + overflow, records.RECORD)

    def execute(self) -> None:
        """Run the work-groups. A checking run ends early once the rest could not be checked."""
        context, grid, word_count = (
            self._launch.context,
            self._launch.grid,
            self._layout.group_word_count,
        )
        min_count = 4 * context.device.compute_units
        batch_bytes = CPU_BATCH_BYTES if self.is_visible else GPU_BATCH_BYTES
        max_count = batch_bytes // (4 * word_count) if word_count else self.group_count
        max_count = min(max(max_count, min_count), MAX_BATCH_ITEMS // grid.group_size)
        group_shadows = self._allocate_shadow(min(max_count, self.group_count) * word_count)
        global_shadow = self._allocate_shadow(self._layout.global_word_count)
        groups = None if self._groups is None else context.upload(self._groups.astype(np.uint32))
        arguments = [global_shadow, group_shadows, groups]
        arguments += [self.ranges.send(), self._records.send(), *self._arguments]

        first, count = 0, max(FIRST_BATCH_ITEMS // grid.group_size, min_count)
        while first < self.group_count and not (first and self._must_end()):
            count = min(count, max_count, self.group_count - first)
            start = time.perf_counter()
            self.header["first_group"] = first
            context.fill(group_shadows, 4 * count * word_count * bool(first), 0)
            size = (count * grid.local_size[0], *grid.local_size[1:])
            kernel, shared = self._launch.kernel, self._shared.send()
            with launching.select_work_group_method(self._launch.program, context.device):
                launching.enqueue_kernel(
                    context, kernel, [shared, *arguments], size, grid.local_size
                )
                self._shared.receive()
            if self._launch.program.has_branch_checks and self._groups is None:
                self._check_finished_items(group_shadows, first, count)
            self._finished_count = first = first + count
            self.header["has_progressed"] = False
            count *= 4 if time.perf_counter() - start < BATCH_SECONDS else 1

    def has_started(self) -> bool:
        return bool(self.header["has_started"])

    def get_finished_group_count(self) -> int:
        """Return a lower bound, which grows whenever a work-group has finished since last asked."""
        if self.header["has_progressed"]:
            self.header["has_progressed"] = False
            self._finished_count += 1
        return min(self._finished_count, self.group_count)

    def request_stop(self) -> None:
        self.header["stop_reason"] = self.header["stop_reason"] or StopReason.TIMEOUT

    def has_found(self, check: Check) -> bool:
        findings = self._shared.array["findings"][0]
        return bool(((findings["check"] == check) & (findings["flags"] != 0)).any())

    def needs_values(self) -> bool:
        """Return whether writes have raced, and the run must be repeated to compare them."""
        return not self.header["compares_values"] and self.has_found(Check.WRITE_RACE)

    def get_findings(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest work-item's finding for each tally, and the count of that tally."""
        findings = self._shared.array["findings"][0]
        findings = findings[np.flatnonzero(findings["flags"])]
        if not len(findings):
            return findings, np.zeros(0, int)
        checks, numbers = findings["check"], findings["location"] & 255
        # Whether a racing read comes before the first write depends on the schedule.
        raced_numbers = np.flatnonzero(self.buffers["has_race"])
        findings = findings[(checks != Check.UNSET) | ~np.isin(numbers, raced_numbers)]
        findings = findings[np.lexsort((findings["site"], findings["item"]))]
        per_site = records.CHECKS_PER_SITE
        tallies = findings["site"] * per_site + findings["check"] % per_site
        firsts = np.sort(np.unique(tallies, return_index=True)[1])
        return findings[firsts], self._shared.array["tallies"]["count"][0, tallies[firsts]]

    def get_records(self) -> np.ndarray | None:
        """Return the log, or None if it did not fit."""
        header, ranges = self.header, self.ranges.receive()
        if 0 < header["overflow_capacity"] <= header["overflow_count"]:
            return None
        log = self._records.receive()[: header["overflow_start"] + header["overflow_count"]]
        if header["overflow_count"] or (ranges["count"] < ranges["capacity"]).any():
            log = log[log["flags"] != 0]
            log = log[np.argsort(log["item"], kind="stable")]
        return log

    def get_changed_arrays(self) -> dict[int, np.ndarray]:
        """Return the bytes of each array that the kernel changed, by parameter index."""
        program, changed = self._launch.program, {}
        for index, before in enumerate(self._launch.job.values):
            if not isinstance(before, np.ndarray):
                continue
            number = program.buffers.index(program.parameters[index]) + 1
            if self.buffers["is_tracked"][number] or self.buffers["misfits"].any():
                after = self._copies[id(before)].receive()
                if launching.has_changed(before, after):
                    changed[index] = after
        return changed

    def raise_if_stopped(self) -> None:
        reason, line = self.header["stop_reason"], int(self.header["loop_line"])
        job, grid, source = self._launch.job, self._launch.grid, self._launch.program.source.text
        advice = "If the kernel really needs longer, pass a larger timeout="
        if reason and self._launch.work_cap:
            raise WorkCapError
        if reason == StopReason.ITERATION_LIMIT:
            message = (
                f"this loop seems endless: one work-item used up its budget of "
                f"{self.header['iteration_limit']:,} iterations. Check its condition and step"
            )
            message += "" if job.iteration_limit else f". {advice}"
            raise KernelError.at_line(KernelErrorKind.LOOP, message, source, line)
        if reason == StopReason.TIMEOUT:
            event = "this loop was still running at" if line else "the kernel was stopped by"
            message = f"{event} the timeout of {job.timeout:g} s, in which no work-group finished"
            raise KernelError.at_line(KernelErrorKind.TIMEOUT, f"{message}. {advice}", source, line)
        if reason == StopReason.BARRIER_LIMIT:
            limit = 2 ** (records.STAMP_BITS - int(self.header["owner_bits"]))
            message = (
                f"races cannot be checked once a group of {grid.group_size} work-items has passed "
                f"{limit:,} barriers. If this loop is not endless, split its work between launches"
            )
            raise KernelError.at_line(KernelErrorKind.LIMIT, message, source, line)

    def _must_end(self) -> bool:
        if self.header["stop_reason"] or not self.is_checking:
            return bool(self.header["stop_reason"])
        remaining_items = (self.group_count - self._finished_count) * self._launch.grid.group_size
        bounds_tallies = self._shared.array["tallies"]["count"][0, :: records.CHECKS_PER_SITE]
        if remaining_items > ABANDON_ITEMS and bounds_tallies.max() >= records.TALLY_LIMIT:
            self.is_abandoned = True
            return True
        return (
            bool(self.buffers["misfits"].any())
            or self.needs_values()
            or self.has_found(Check.DIVERGENCE)
        )

    def _check_finished_items(self, group_shadows: DeviceBuffer, first: int, count: int) -> None:
        """Add a divergence if one of `count` groups from `first` has too few finished items."""
        grid, length = self._launch.grid, count * self._layout.group_word_count
        words = self._launch.context.download(group_shadows, length, np.dtype(np.uint32))
        words = words.reshape(count, -1)
        diverged = np.flatnonzero(words[:, records.FINISHED_ITEMS_WORD] != grid.group_size)
        if (
            len(diverged)
            and not self.header["stop_reason"]
            and not self.has_found(Check.DIVERGENCE)
        ):
            finding = self._shared.array["findings"][0, Check.DIVERGENCE % records.CHECKS_PER_SITE]
            finding["check"], finding["flags"] = Check.DIVERGENCE, records.REFUSED
            finding["item"] = grid.get_group_items(first + diverged[:1]).min()
            finding["location"] = int(words[diverged[0], records.LAST_BARRIER_WORD]) << 8

    def _copy_array(self, array: np.ndarray) -> DeviceBuffer:
        copy = SharedArray(self._launch.context, array.nbytes, np.dtype(np.uint8))
        copy.array[:] = array.view(np.uint8)
        self._copies[id(array)] = copy
        return copy.send()

    def _allocate_shadow(self, word_count: int) -> DeviceBuffer:
        """Return a zeroed buffer."""
        context, device = self._launch.context, self._launch.context.device
        try:
            context.check_capacity(4 * word_count, 4 * word_count)
            if self.is_visible:
                return SharedArray(context, word_count, np.dtype(np.uint32)).send()
            return context.allocate(4 * word_count, zeroed=True)
        except LimitError:
            message = (
                f"races cannot be checked: that needs {4 * word_count:,} bytes of shadow memory, "
                f"and {device.name} allows at most {device.max_allocation:,} in one buffer. Use "
                "smaller arrays"
            )
            raise KernelError(message, KernelErrorKind.LIMIT) from None
