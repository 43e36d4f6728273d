"""Check every kernel that can do a job, time those that are right, and save the fastest."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cltutor.core import selector, storage, tuning_results
from cltutor.core.candidate import Candidate
from cltutor.core.errors import ArgumentError, ArgumentTypeError, DriverError, Error, KernelError
from cltutor.core.progress import make_progress_bar
from cltutor.runtime import timing
from cltutor.runtime.dispatch import prepare_call
from cltutor.runtime.distinct_inputs import generate_input_sets
from cltutor.runtime.executor import Call, run_checked

TOLERANCE = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-12}  # of the largest expected value

CallFactory = Callable[[str | None], Call[Any]]  # from the name of a kernel to force


@dataclass(frozen=True)
class Trial:
    stage: str  # in a network, preceded by the name of its node
    name: str  # as `kernel=` takes it
    seconds: float | None = None  # the median time of the whole op with this kernel
    problem: str | None = None  # why it was rejected
    winner: bool = False


@dataclass(frozen=True, repr=False)
class Tuning:
    trials: tuple[Trial, ...]

    @property
    def winners(self) -> dict[str, str]:
        """The fastest correct kernel of each stage."""
        return {trial.stage: trial.name for trial in self.trials if trial.winner}

    def __repr__(self) -> str:
        def format_trial(trial: Trial) -> str:
            if trial.seconds is None:
                return f"{'rejected':>12}  {trial.name}: {trial.problem}"
            return f"{1e3 * trial.seconds:9.3f} ms  {trial.name}{'  <- fastest' * trial.winner}"

        return "\n".join(map(format_trial, self.trials))


@dataclass(frozen=True)
class _Job:
    """One stage of a call, and the kernels that compete for it."""

    stage: str
    label: str
    reference: str
    variants: list[str]
    make_call: CallFactory


@dataclass(frozen=True)
class _Case:
    """Inputs that replace the caller's, and the reference kernel's results for them."""

    description: str
    values: Mapping[str, np.ndarray]
    expected: list[np.ndarray]


def tune(
    op: Any, /, *args: Any, remember: bool = True, progress: bool = True, **kwargs: Any
) -> Tuning:
    """Find the fastest kernels for `op(*args, **kwargs)` on this device.

    Later calls with the same shapes, layouts and options use them, in later sessions too.
    """
    if kwargs.pop("kernel", None):
        raise ArgumentError("tune tries every kernel, so leave out `kernel=`")
    candidates = prepare_call(op, *args, **kwargs).plan.candidates
    parameters = inspect.signature(op.prepare).parameters.values()
    if not any(p.name == "kernel" or p.kind is p.VAR_KEYWORD for p in parameters):
        raise ArgumentTypeError(f"to be tuned, {op} needs a keyword parameter `kernel=None`")

    def make_call(options: Mapping[str, str], kernel: str | None) -> Call[Any]:
        return prepare_call(op, *args, **kwargs, **options, kernel=kernel)

    # The nodes of a network are separate jobs, since each has its own shapes.
    nodes = (
        {} if "node" in kwargs else {c.tuning_key: c.node for c in reversed(candidates) if c.node}
    )
    jobs = [
        job
        for node in reversed(dict.fromkeys(nodes.values()) or {"": None})
        for job in _list_jobs(node, partial(make_call, {"node": node} if node else {}))
    ]
    trials: list[Trial] = []
    winners: list[Candidate] = []
    total = sum(len(job.variants) for job in jobs)
    with make_progress_bar("tuning", total=total, unit="kernel", disable=not progress) as bar:
        for job in jobs:
            cases, job_trials = _make_cases(job.make_call(job.reference)), []
            for name in job.variants:
                job_trials.append(_run_trial(job, name, cases))
                bar.update()
            best = min(job_trials, key=lambda trial: trial.seconds or np.inf)
            trials += [replace(t, winner=t is best and not t.problem) for t in job_trials]
            if not best.problem:
                chosen = job.make_call(best.name).plan.candidates
                winners += [c for c in chosen if c.stage == job.stage and c.chosen == best.name]
    tuning = Tuning(tuple(trials))
    if remember:
        _save_winners(tuning, winners)
    return tuning


def _list_jobs(node: str, make_call: CallFactory) -> Iterator[_Job]:
    tunable = [c for c in make_call(None).plan.candidates if _is_tunable(c, make_call)]
    for stage in dict.fromkeys(candidate.stage for candidate in tunable):
        by_name = {candidate.name: candidate for candidate in tunable if candidate.stage == stage}
        variants = [variant for candidate in by_name.values() for variant in candidate.variants]
        # Of the kernels with the highest priority number, the reference was registered first.
        registered = [name for name in selector.STAGES[stage].implementations if name in by_name]
        reference = max(registered or by_name, key=lambda name: by_name[name].priority)
        yield _Job(stage, f"{node}: {stage}" if node else stage, reference, variants, make_call)


def _is_tunable(candidate: Candidate, make_call: CallFactory) -> bool:
    """False for a rejected kernel, and for that of a reorder which the op inserts itself."""
    if candidate.failed:
        return False
    try:
        make_call(candidate.name)
    except ArgumentError:
        return False
    except KernelError:
        pass  # its trial reports this
    return True


def _compute_results(call: Call[Any], values: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    results: Any = run_checked(Call(call.plan, {**call.values, **values}))
    results = results if isinstance(results, tuple) else (results,)
    return [result.memory() for result in results if result is not None]


def _make_cases(reference: Call[Any]) -> list[_Case]:
    cases = [_Case("your input", {}, _compute_results(reference, {}))]
    for values in generate_input_sets(reference.plan):
        try:
            expected = _compute_results(reference, values)
        except KernelError:  # one of these inputs holds indices
            continue
        return [*cases, _Case("generated distinct values", values, expected)]
    return cases


def _run_trial(job: _Job, name: str, cases: list[_Case]) -> Trial:
    try:
        call = job.make_call(name)
        is_exact = selector.STAGES[job.stage].is_exact
        for case in cases:
            pairs = zip(_compute_results(call, case.values), case.expected, strict=True)
            if not all(_is_close(actual, expected, is_exact) for actual, expected in pairs):
                problem = f"its result differs from the reference kernel's on {case.description}"
                return Trial(job.label, name, problem=problem)
        return Trial(job.label, name, timing.time_call(call))
    except (KernelError, ArgumentError, DriverError) as error:
        return Trial(job.label, name, problem=str(error))


def _is_close(actual: np.ndarray, expected: np.ndarray, is_exact: bool) -> bool:
    tolerance = TOLERANCE.get(actual.dtype.name)
    if is_exact or tolerance is None:
        return actual.tobytes() == expected.tobytes()
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return np.allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)


def _save_winners(tuning: Tuning, winners: list[Candidate]) -> None:
    try:
        for c in winners:
            tuning_results.save_tuning_result(c.tuning_key, str(c.chosen), c.source_digest)
    except OSError as error:
        raise Error(
            f"{tuning}\nThis could not be saved in {storage.get_cache_directory()} "
            f"({error.strerror}). Set CLTUTOR_CACHE to a writable directory, or pass "
            "remember=False."
        ) from None
    finally:
        selector.clear_plan_cache()
