"""An exercise whose answer is a kernel."""

from __future__ import annotations

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cltutor.core.errors import ArgumentError, ArgumentTypeError, KernelError, KernelErrorKind
from cltutor.grading.case_runner import CaseRunner
from cltutor.grading.cases import Case, estimate_scale, get_magnitudes
from cltutor.grading.exercise import Exercise, ExerciseKind
from cltutor.grading.runs import Comparison, Kernels, Run, build_kernels
from cltutor.grading.verdicts import Status, Verdict
from cltutor.tracer import Debugger, Trace
from cltutor.tracer.hints.source_text import find_comments, split_tokens
from cltutor.tracer.kernels import Kernel, Timing

FIXED_SEED = 0
MIN_SCALE_SAMPLE_SIZE = 8  # fewer values may all be near zero by chance, where sums cancel

Sizes = Mapping[str, object]


class WrongAnswerError(KernelError):
    """A kernel that was to be timed is wrong. `reason` says where."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"only a kernel that passes is timed. {reason}", KernelErrorKind.FAULT)
        self.reason = reason


@dataclass(eq=False, repr=False, kw_only=True)
class KernelTask(Exercise):
    """What a kernel exercise shares with the students' copy of it."""

    kind = ExerciseKind.KERNEL

    @property
    def cell(self) -> str:
        return f"%%kernel {self.name}\n{self.starter.rstrip()}"

    def is_untouched(self, answer: object) -> bool:
        return split_tokens(get_source(answer)) == split_tokens(self.starter)

    def _explain_untouched(self, answer: object) -> str:
        original = {"".join(comment.split()) for comment in find_comments(self.starter)}
        for comment in find_comments(get_source(answer)):
            if "".join(comment.split()) not in original and re.search(
                r"[\w\])]\s*;|\]\s*=", comment
            ):
                return (
                    "Your code is inside a comment, where the compiler ignores it. "
                    "Put it on a line of its own, with no `//` before it."
                )
        return super()._explain_untouched(answer)


@dataclass(eq=False, repr=False, kw_only=True)
class KernelExercise(KernelTask):
    make_case: Callable[..., Case]  # takes a random generator, and then one entry of `sizes`
    sizes: Sequence[tuple[object, ...]]
    # False saves a build of the solution, where each Case already has the parameters' types.
    converts_arguments: bool = True
    _solution_kernels: dict[str, Kernels] = field(default_factory=dict, init=False)
    _magnitude_samples: dict[str, list[Case]] = field(default_factory=dict, init=False)

    def case(self, **sizes: object) -> Case:
        """The small example, or the like of it with other sizes."""
        example = self._name_sizes(self.sizes[:2][-1])
        if unknown := sizes.keys() - set(self._size_names):
            raise ArgumentError(
                f"{self.name} has the sizes {self._size_names}, not {unknown.pop()!r}"
            )
        return self._prepare_case(example | sizes, np.random.default_rng(FIXED_SEED))

    def make_cases(self, seed: int, count: int | None = None) -> list[Case]:
        """Return a case for each of the first `count` sizes, or for all; smallest first."""
        rng = np.random.default_rng(seed)
        cases = [self._prepare_case(self._name_sizes(entry), rng) for entry in self.sizes[:count]]
        return sorted(cases, key=lambda case: case.element_count)

    def trace(self, kernel: Kernel | str | None = None, **sizes: object) -> Trace:
        """Trace a kernel, or else the solution, on the small example."""
        return self._run_example(kernel, sizes).trace

    def debug(self, kernel: Kernel | str | None = None, **sizes: object) -> Debugger:
        """Debug a kernel, or else the solution, on the small example."""
        return self._run_example(kernel, sizes).open_debugger()

    def time(self, kernel: Kernel | str | None = None, **sizes: object) -> Timing:
        """Time a kernel that passes, or else the solution, and check the timed result too."""
        if kernel is not None and not (verdict := self.grade(kernel)).passed:
            raise WrongAnswerError(verdict.message)
        case = self.case(**sizes)
        kernels = build_kernels(self._select_source(kernel), self.name, case, is_optimized=True)
        results, timings = dict(zip(case.arguments, case.copy_arguments(), strict=True)), []
        for launch in case.launches:
            built, arguments = kernels[launch.kernel_name], launch.select_arguments(results)
            timings.append(built.time(*arguments, **launch.work_sizes, check=kernel is not None))
            built(*arguments, **launch.work_sizes, check=False)
        for name, output in case.outputs.items():
            if (comparison := Comparison(name, output, results[name])).is_wrong.any():
                expected, actual = comparison.describe_values()
                raise WrongAnswerError(
                    f"The result is wrong at {case}. `{name}{list(comparison.index)}` should be "
                    f"{expected}, but it is {actual}."
                )
        seconds = sum(timing.seconds for timing in timings)
        return Timing(seconds, sum(timing.bytes for timing in timings), timings[0].device)

    def _run_example(self, kernel: Kernel | str | None, sizes: Sizes) -> Run:
        case = self.case(**sizes)
        return Run(build_kernels(self._select_source(kernel), self.name, case), case)

    def _judge_answer(self, answer: object) -> Verdict:
        source = get_source(answer)
        success = Verdict(Status.PASSED, f"Right in all {len(self.sizes)} cases, with no faults.")
        runner = CaseRunner(source, self.name, self._fixed_cases)
        return runner.judge_cases(self._generate_graded_cases(source), success)

    def _generate_graded_cases(self, source: str) -> Iterator[Case]:
        """Yield the fixed cases, whose failures look the same after every edit, and then cases
        seeded by the answer: one answer always has one verdict, but cannot hold their results."""
        yield from self._fixed_cases
        digest = hashlib.sha256(ascii(split_tokens(source)).encode()).digest()
        yield from (case.vary_local_size() for case in self.make_cases(int.from_bytes(digest)))

    @cached_property
    def _fixed_cases(self) -> list[Case]:
        return self.make_cases(FIXED_SEED)

    @cached_property
    def _size_names(self) -> list[str]:
        return list(inspect.signature(self.make_case).parameters)[1:]

    def _name_sizes(self, entry: tuple[object, ...]) -> dict[str, object]:
        if len(entry) > len(self._size_names):
            raise ArgumentError(f"{self.name} has the sizes {self._size_names}; got {entry}")
        return dict(zip(self._size_names, entry, strict=False))  # the rest have defaults

    def _select_source(self, kernel: Kernel | str | None) -> str:
        return self.solution if kernel is None else get_source(kernel)

    def _prepare_case(self, sizes: Sizes, rng: np.random.Generator) -> Case:
        case = self._draw_case(sizes, rng)
        for name, output in case.outputs.items():
            if output.scale is None and output.tolerance and output.expected.dtype.kind in "fc":
                magnitudes = get_magnitudes(output.expected)
                if len(magnitudes) < MIN_SCALE_SAMPLE_SIZE:
                    magnitudes = np.concatenate([magnitudes, *self._sample_magnitudes(sizes, name)])
                output.scale = estimate_scale(magnitudes)
        return case

    def _sample_magnitudes(self, sizes: Sizes, name: str) -> list[np.ndarray]:
        """Return the magnitudes of the output `name` in further random cases of these sizes."""
        key = repr(sizes)
        if key not in self._magnitude_samples:
            seeds = range(1, 1 + MIN_SCALE_SAMPLE_SIZE // 2)
            cases = [self._draw_case(sizes, np.random.default_rng(seed)) for seed in seeds]
            self._magnitude_samples[key] = cases
        outputs = (case.outputs.get(name) for case in self._magnitude_samples[key])
        return [get_magnitudes(output.expected) for output in outputs if output]

    def _draw_case(self, sizes: Sizes, rng: np.random.Generator) -> Case:
        case = self.make_case(rng, **sizes)
        if not isinstance(case, Case):
            raise ArgumentTypeError(f"{self.name} must return a Case, not {type(case).__name__}")
        case.sizes = dict(sizes)
        if self.converts_arguments:
            case.convert_arguments(self._get_parameter_dtypes(case))
        return case

    def _get_parameter_dtypes(self, case: Case) -> dict[str, np.dtype]:
        """The types are the solution's, so that an answer cannot lower them."""
        if (key := case.build_key) not in self._solution_kernels:
            try:
                self._solution_kernels[key] = build_kernels(self.solution, self.name, case)
            except KernelError as error:
                raise ArgumentError(
                    f"the solution of {self.name} does not build: {error}"
                ) from None
        dtypes: dict[str, np.dtype] = {}
        for launch in case.launches:
            parameters = self._solution_kernels[key][launch.kernel_name].parameters
            pairs = zip(launch.arguments.values(), parameters, strict=False)
            dtypes |= {name: p.dtype for name, p in pairs if isinstance(name, str)}
        return dtypes


def get_source(answer: object) -> str:
    if not isinstance(answer, Kernel | str):
        raise ArgumentTypeError(f"expected OpenCL C or a ct.Kernel, not {type(answer).__name__}")
    return answer.source if isinstance(answer, Kernel) else answer
