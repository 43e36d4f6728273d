"""Run an answer on a list of cases, and report the first thing that is wrong with it."""

import contextlib
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from cltutor.core.errors import KernelError, KernelErrorKind
from cltutor.display import displays, draw
from cltutor.display.picture import Picture
from cltutor.grading import feedback
from cltutor.grading.cases import Case
from cltutor.grading.runs import Comparison, Kernels, Run, build_kernels
from cltutor.grading.verdicts import Status, Verdict
from cltutor.tracer import ACCESS_LIMIT, hints
from cltutor.tracer.debugger.session import find_opener
from cltutor.tracer.errors import BuildError, Diagnostic, Severity

MAX_DRAWN_INPUT_SIZE = 32  # elements; a larger input is left out of a wrong result's picture

_ERROR_CAUSES = {
    KernelErrorKind.ARGUMENTS: (
        "The kernel's declarations no longer match what the host passes. Compare with the starter."
    ),
    KernelErrorKind.LOOP: (
        "A loop never ends, or runs far too often. Does its variable move towards the bound on "
        "every pass?"
    ),
}


class CaseRunner:
    """Runs one source. `cases` are the fixed ones, on which a suspected cause is confirmed."""

    def __init__(self, source: str, name: str, cases: Sequence[Case]) -> None:
        self._source = source
        self._name = name
        self._cases = cases
        self._kernels: dict[str, Kernels] = {}

    def judge_cases(self, cases: Iterable[Case], success: Verdict) -> Verdict:
        """Return the verdict of the first case that fails, or else `success`."""
        failures = (verdict for verdict in map(self._find_failure, cases) if verdict is not None)
        verdict = next(failures, success)
        warnings = (
            str(warning) if warning.advice == verdict.cause else warning.format_with_advice()
            for warning in self._get_warnings()
        )
        return replace(verdict, warnings=tuple(warnings))

    def _run_case(self, case: Case) -> Run:
        key = case.build_key
        if key not in self._kernels:
            self._kernels[key] = build_kernels(self._source, self._name, case)
        return Run(self._kernels[key], case)

    @cached_property
    def _faultless_runs(self) -> list[Run]:
        runs = []
        with contextlib.redirect_stdout(io.StringIO()):  # the kernel's printf
            for case in self._cases:
                with contextlib.suppress(KernelError):
                    runs.append(self._run_case(case))
        return [run for run in runs if not run.trace.faults]

    def _get_warnings(self) -> list[Diagnostic]:
        kernels = (kernel for built in self._kernels.values() for kernel in built.values())
        return list(dict.fromkeys(warning for kernel in kernels for warning in kernel.diagnostics))

    def _get_warning_advice(self) -> str:
        """A mistake in the source explains a failure better than its symptoms do."""
        return next((warning.advice for warning in self._get_warnings() if warning.advice), "")

    def _find_failure(self, case: Case) -> Verdict | None:
        try:
            run = self._run_case(case)
        except KernelError as error:
            if error.kind in (KernelErrorKind.BUILD, KernelErrorKind.REFUSED):
                return _report_build_error(error, case)
            cause = self._get_warning_advice() or _ERROR_CAUSES.get(error.kind, "")
            if error.kind == KernelErrorKind.ARGUMENTS:
                cause = _ERROR_CAUSES[error.kind]
            message, opener = f"It could not run on {case}.", find_opener(error)
            return Verdict(Status.FAILED, message, cause, str(error), open_debugger=opener)
        make_failure = partial(Verdict, Status.FAILED, trace=run.trace)
        if run.trace.faults:
            return make_failure(
                f"The tracer found a fault at {case}.",
                self._get_warning_advice() or hints.explain_fault(run.trace),
                run.trace.format_fault_report(),
                draw_picture=partial(displays.draw_value, run.trace),
                open_debugger=run.open_debugger,
            )
        if mismatch := run.find_mismatch():
            return make_failure(
                f"The result is wrong at {case}. {feedback.describe_mismatch(run, mismatch)}",
                self._get_warning_advice()
                or feedback.explain_mismatch(run, mismatch, lambda: self._faultless_runs),
                draw_picture=partial(_draw_mismatch, case, mismatch),
                open_debugger=run.open_debugger,
            )
        for budget in case.budgets:
            usage = run.count_usage(budget)
            if usage > budget.limit:
                return make_failure(
                    f"{budget.describe_excess(usage)} That is at {case}.", budget.advice
                )
        if case.budgets and not run.trace.is_complete:
            return make_failure(
                f"The result is right, but the kernel makes more than {ACCESS_LIMIT:,} accesses, "
                f"too many to count against its budget. That is at {case}."
            )
        return None


def _report_build_error(error: KernelError, case: Case) -> Verdict:
    defines = ", ".join(f"{name} = {value}" for name, value in case.defines.items())
    diagnostics = error.diagnostics if isinstance(error, BuildError) else ()
    errors = (d for d in diagnostics if d.severity == Severity.ERROR)
    cause = next((diagnostic.advice for diagnostic in errors), "")
    log = "\n".join(dict.fromkeys(map(str, diagnostics)))
    message = f"It does not build{defines and f' with {defines}'}."
    return Verdict(Status.FAILED, message, cause, log or str(error))


def _draw_mismatch(case: Case, mismatch: Comparison) -> Picture:
    draw_plain = partial(draw.tensor, coloured=False)
    inputs = [
        draw_plain(array, name)
        for name, array in case.arrays.items()
        if name not in {*case.outputs, *case.scratch_names} and array.size <= MAX_DRAWN_INPUT_SIZE
    ]
    marks = {tuple(index): "bad" for index in np.argwhere(mismatch.is_wrong).tolist()}
    results = draw.row(
        draw_plain(mismatch.output.expected, f"expected {mismatch.name}", {mismatch.index: "mark"}),
        draw_plain(mismatch.actual, f"your {mismatch.name}", marks),
    )
    return draw.column(draw.row(*inputs), results) if inputs else results
