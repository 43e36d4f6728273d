"""Kernel: a user's own OpenCL C, run in the worker with every access checked."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from cltutor.core.device import Device
from cltutor.core.errors import KernelError, KernelErrorKind, SignatureError
from cltutor.tracer import hints
from cltutor.tracer.analysis.findings import KINDS
from cltutor.tracer.analysis.launches import TracedLaunch
from cltutor.tracer.analysis.traces import Trace
from cltutor.tracer.errors import Diagnostic
from cltutor.tracer.execution.arguments import BoundArguments, WorkSize, convert_groups
from cltutor.tracer.execution.messages import Action
from cltutor.tracer.execution.worker import call_worker, ensure_worker_started
from cltutor.tracer.frontend.source import Defines, PathName, Source, make_source
from cltutor.tracer.frontend.variables import Signature, Variable
from cltutor.tracer.program import Job, Program, Recording

DEFAULT_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Report:
    """The result of a call. A fault would have been raised."""

    checked: tuple[str, ...]  # the kinds of fault that were looked for
    same_value_race_count: int = 0

    def __repr__(self) -> str:
        if not self.checked:
            return "Not checked: the unaltered source ran, because of check=False."
        if self.same_value_race_count:
            return "No faults, except that several work-items write one value to one element."
        return "No faults: checked bounds, races, unset memory, barriers and integer division."


@dataclass(frozen=True)
class Timing:
    seconds: float  # from launch to finish; the median of several runs
    bytes: int  # of the arrays passed, each counted once
    device: str

    @property
    def gigabytes_per_second(self) -> float:
        return self.bytes / self.seconds / 1e9

    def __repr__(self) -> str:
        return f"{self.seconds * 1e3:.3g} ms, {self.gigabytes_per_second:.3g} GB/s on {self.device}"


class Kernel:
    """OpenCL C that is called like a function. It is built on first use.

    `name` selects one of several kernels in `source`. `defines` act as the compiler's -D options,
    `include_directories` as its -I options, and `options` are passed to it.
    """

    def __init__(
        self,
        source: str,
        name: str | None = None,
        defines: Defines | None = None,
        include_directories: PathName | Iterable[PathName] = (),
        options: str | Iterable[str] = (),
    ) -> None:
        self.defines = dict(defines or {})
        self._source = make_source(source, name, self.defines, include_directories, options)
        self.source = self._source.text
        self._signature: Signature | None = None  # set by the first build, checked or not
        self._has_warned = False
        ensure_worker_started()

    @classmethod
    def get_names(
        cls,
        source: str,
        defines: Defines | None = None,
        include_directories: PathName | Iterable[PathName] = (),
    ) -> list[str]:
        """Return the names of the kernels that `source` defines."""
        kernel = cls(source, None, defines, include_directories)
        return call_worker(Action.LIST_KERNELS, kernel._read_includes())

    @classmethod
    def build_all(
        cls, source: str, include_directories: PathName | Iterable[PathName] = ()
    ) -> list[Self]:
        """Return every kernel in `source`, built."""
        names = cls.get_names(source, None, include_directories)
        selectors: Iterable[str | None] = names if len(names) > 1 else [None]
        return [cls(source, name, None, include_directories).build() for name in selectors]

    def build(self) -> Self:
        """Build now, and raise KernelError if that fails."""
        _ = self._program
        return self

    @property
    def name(self) -> str:
        return self._get_signature().name

    @property
    def parameters(self) -> tuple[Variable, ...]:
        return self._get_signature().parameters

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The compiler's warnings. Unless they are read here, the first call shows them."""
        self._has_warned = True
        return self._get_signature().warnings

    @property
    def warnings(self) -> tuple[str, ...]:
        """`diagnostics` as text."""
        return tuple(diagnostic.format_with_advice() for diagnostic in self.diagnostics)

    def __call__(
        self,
        *arguments: object,
        global_size: WorkSize | None = None,
        local_size: WorkSize | None = None,
        global_offset: WorkSize | None = None,
        check: bool = True,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> Report:
        """Run, and update the arrays in place. On a fault, raise and leave them unchanged.

        With `check=False` the unaltered source runs, still in the worker process.
        """
        bound = BoundArguments(self._get_signature(check), arguments)
        job = bound.make_job(global_size, local_size, global_offset, timeout)
        for text in () if self._has_warned else self.warnings:
            warnings.warn(text, stacklevel=2)
        if not check:
            bound.write_back(call_worker(Action.RUN_UNCHECKED, self._source, job, timeout=timeout))
            return Report(checked=())
        recording, trace = self._record_job(bound, job, must_log=False)
        raise_faults(trace, self.source)
        bound.write_back(recording.changed)
        return Report(KINDS, len(trace.faults))

    def trace(
        self,
        *arguments: object,
        global_size: WorkSize | None = None,
        local_size: WorkSize | None = None,
        global_offset: WorkSize | None = None,
        groups: int | Iterable[int] | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        iteration_limit: int | None = None,
    ) -> Trace:
        """Like a call, but return the faults, with a log of the work-groups `groups`.

        `iteration_limit` bounds the loop iterations of one work-item.
        """
        if not (iteration_limit is None or iteration_limit > 0):
            raise SignatureError(f"iteration_limit must be positive, not {iteration_limit!r}")
        bound = BoundArguments(self._get_signature(), arguments)
        job = replace(
            bound.make_job(global_size, local_size, global_offset, timeout),
            groups=None if groups is None else convert_groups(groups),
            iteration_limit=iteration_limit,
        )
        recording, trace = self._record_job(bound, job, must_log=True)
        group_count = trace.launches[0].group_count
        if job.groups and job.groups[-1] >= group_count:
            raise SignatureError(
                f"groups has the id {job.groups[-1]}, but the work-groups of this launch have the "
                f"ids 0 to {group_count - 1}"
            )
        if all(fault.same_value for fault in trace.faults):
            bound.write_back(recording.changed)
        return trace

    def time(
        self,
        *arguments: object,
        global_size: WorkSize | None = None,
        local_size: WorkSize | None = None,
        global_offset: WorkSize | None = None,
        check: bool = True,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> Timing:
        """Time the unaltered source, after one checked run. The arrays stay unchanged."""
        bound = BoundArguments(self._get_signature(check), arguments)
        job = bound.make_job(global_size, local_size, global_offset, timeout)
        if check:
            start = time.monotonic()
            raise_faults(self._record_job(bound, job, must_log=False)[1], self.source)
            # The unaltered source reports no progress, so its timeout must cover a whole run.
            job = replace(job, timeout=job.timeout + time.monotonic() - start)
        seconds, device = call_worker(Action.MEASURE, self._source, job, timeout=job.timeout)
        return Timing(seconds, job.nbytes, device)

    def __repr__(self) -> str:
        if self._signature is None:
            return "<Kernel, not built yet>"
        return f"<Kernel {self.name}({', '.join(p.name for p in self.parameters)})>"

    @cached_property
    def _program(self) -> Program:
        source = self._read_includes()
        program: Program = call_worker(Action.BUILD, source)
        self._source = source
        self._signature = Signature(program.name, program.parameters, program.warnings)
        return program

    def _get_signature(self, check: bool = True) -> Signature:
        if self._signature is None and not check:
            source = self._read_includes()
            self._signature, self._source = call_worker(Action.READ_SIGNATURE, source), source
        elif self._signature is None:
            self.build()
        assert self._signature
        return self._signature

    def _read_includes(self) -> Source:
        """Return the source with its included files, which are read once it first builds."""
        if self._source.include_directories and self._signature is None:
            return call_worker(Action.READ_INCLUDES, self._source)
        return self._source

    def _record_job(
        self, bound: BoundArguments, job: Job, must_log: bool
    ) -> tuple[Recording, Trace]:
        program = self._program
        recording = record_in_worker(program, job, must_log, bound.get_shapes())
        launch = TracedLaunch(program, job, recording, bound.get_shapes(), plan_buffers={})
        return recording, Trace([launch], bound.get_results(recording.changed))


def record_in_worker(
    program: Program,
    job: Job,
    must_log: bool,
    shapes: Mapping[str, tuple[int, ...]] | None = None,
    device: Device | None = None,
) -> Recording:
    """Check `job`. The error for a kernel that does not end keeps what the debugger needs."""
    try:
        return call_worker(
            Action.RECORD, program.source, job, must_log, timeout=job.timeout, device=device
        )
    except KernelError as error:
        if error.kind in (KernelErrorKind.LOOP, KernelErrorKind.TIMEOUT, KernelErrorKind.LIMIT):
            error.stopped_launch = (program, job, shapes or {}) if error.line else None
        raise


def raise_faults(trace: Trace, source: str) -> None:
    """Raise KernelError for the faults in `trace`. Only warn if all are same-value races."""
    serious_faults = [fault for fault in trace.faults if not fault.same_value]
    if serious_faults:
        cause = hints.explain_fault(trace)
        text = trace.format_fault_report() + (cause and f"\nLikely cause: {cause}")
        error = KernelError(text, KernelErrorKind.FAULT, source, trace.faults[0].line)
        error.faults, error.trace = tuple(trace.faults), trace
        raise error
    if trace.faults:
        warnings.warn(
            f"{trace.format_fault_report()}\nEvery write stores the same bits and no other "
            "work-item reads them, so the result is kept. To remove the race, let one work-item "
            "write, or use atomic_xchg.",
            stacklevel=3,
        )
