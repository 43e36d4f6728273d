"""Run the build of a kernel that logs its statements: see kernels/tracer/steps.cl."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from cltutor.opencl.context import Context
from cltutor.tracer.execution import launching, recorder
from cltutor.tracer.execution.recorder import Recorder, skip_guard
from cltutor.tracer.execution.runs import CheckedLaunch, Run
from cltutor.tracer.execution.shadow_layout import ShadowLayout
from cltutor.tracer.execution.unchecked import Guard
from cltutor.tracer.grid import Grid
from cltutor.tracer.instrumentation.statements import instrument_statements
from cltutor.tracer.program import Job, Source
from cltutor.tracer.sites import StepRecording

WATCHED_BUFFER_WORD, ENDLESS_ITEM_WORD, FIRST_WRITER_WORD = range(3)
UNOPTIMIZED_RECORDS = 2**10  # of one work-item; a longer run pays for the optimized build


class StepRecorder(Recorder):
    """One kernel that logs its statements, built for one device. Each job has a `local_size`."""

    def __init__(self, context: Context, source: Source) -> None:
        tree = recorder.parse_tree(context, source)
        program, self._table = instrument_statements(tree, launching.is_pocl(context.device))
        super().__init__(context, program, tree.build_options)

    def find_group_size(self, job: Job) -> tuple[int, ...]:
        return launching.choose_group_size(self._kernel, job, self.context.device)

    def record_steps(
        self, job: Job, capacities: np.ndarray, guard: Guard = skip_guard
    ) -> StepRecording:
        """Run `job.groups` alone. `capacities` limits the records of each of their work-items."""
        groups = np.array(job.groups)
        run = self._create_run(job, groups, is_small=capacities.max() <= UNOPTIMIZED_RECORDS)
        items = run.grid.get_group_items(groups).ravel()
        order = np.argsort(items)
        run.enable_logging(items, capacities[np.argsort(order)], overflow=0)
        run.header["iteration_limit"] = capacities.max()
        with guard(run, job.timeout):
            run.execute()
        ranges = run.ranges.receive()[order]
        counts = np.minimum(ranges["count"], ranges["capacity"]).astype(np.int64)
        is_truncated = ranges["count"] > ranges["capacity"]
        rows = np.arange(counts.sum()) + np.repeat(
            ranges["start"] - np.cumsum(counts) + counts, counts
        )
        is_whole = len(groups) == run.grid.group_count and not is_truncated.any()
        changed = run.get_changed_arrays() if is_whole else None
        log = run.receive_records().take(rows)
        return StepRecording(self._table, items[order], counts, is_truncated, log, changed)

    def find_writers(self, job: Job, buffer_number: int, guard: Guard = skip_guard) -> np.ndarray:
        """Run the whole launch. Return the last work-item to write each element, or else -1.

        For `buffer_number` 0 the only entry is a work-item that exceeds `job.iteration_limit`.
        """
        run = self._create_run(job, None, is_small=False)
        buffer = run.buffers[buffer_number]
        element_count = -(-int(buffer["size"]) // (1 << int(buffer["element_shift"])))
        words = run.replace_records(FIRST_WRITER_WORD + element_count)
        words[WATCHED_BUFFER_WORD] = buffer_number
        with guard(run, job.timeout):
            run.execute()
        words = run.receive_records()
        found = words[FIRST_WRITER_WORD:] if buffer_number else words[[ENDLESS_ITEM_WORD]]
        return found.astype(np.int64) - 1

    def _create_run(self, job: Job, groups: np.ndarray | None, is_small: bool) -> _StepRun:
        assert job.local_size
        grid, program = Grid(job.global_size, job.local_size), self.program
        if self._remaining_work and not is_small:
            self._remaining_work = 0
            self._kernel = self._build_kernel()
        launch = CheckedLaunch(self.context, self._kernel, program, job, grid, None)
        layout = ShadowLayout.create(program, job, {}, compares_values=False)
        return _StepRun(launch, layout, False, groups, groups is not None, is_checking=False)


class _StepRun(Run):
    @property
    def grid(self) -> Grid:
        return self._launch.grid

    def replace_records(self, word_count: int) -> np.ndarray:
        """Pass the kernel an array of words as its log, and return that array."""
        self._records = launching.SharedArray(self._launch.context, word_count, np.dtype(np.uint32))
        return self._records.array

    def receive_records(self) -> np.ndarray:
        return self._records.receive()


load = lru_cache(recorder.RECORDER_CACHE_SIZE)(StepRecorder)
