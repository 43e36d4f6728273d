"""Define one of the course's kernel exercises, whose source is in kernels/exercises/."""

import functools
import math
from collections.abc import Callable

from numpy.random import Generator

from cltutor.core.resources import KERNEL_DIRECTORY
from cltutor.grading.budgets import Budget, Measure
from cltutor.grading.cases import Case
from cltutor.grading.kernel_exercises import KernelExercise
from cltutor.grading.registry import kernel_exercise

# Each loop of a solution runs past these counts in some case, so that a fixed bound or a fixed
# private array fails. The smaller is for loops whose cost grows quadratically.
LONG, MEDIUM = 261, 67

MIN_SHARE_LIMIT = 16  # elements, so that one work-item may fill a tail or a block's padding


def course_exercise(
    *sizes: object, lesson: int, is_parallel: bool = True
) -> Callable[[Callable[..., Case]], KernelExercise]:
    """Like `kernel_exercise`. If `is_parallel`, no work-item may compute most of an output."""

    def add_exercise(make_case: Callable[..., Case]) -> KernelExercise:
        @functools.wraps(make_case)
        def make_parallel_case(rng: Generator, **sizes: object) -> Case:
            case = make_case(rng, **sizes)
            case.budgets += _make_share_budgets(case)
            return case

        source = KERNEL_DIRECTORY / "exercises" / f"{make_case.__name__}.cl"
        decorate = kernel_exercise(*sizes, source=source, lesson=lesson)
        exercise = decorate(make_parallel_case if is_parallel else make_case)
        exercise.converts_arguments = False
        return exercise

    return add_exercise


def _make_share_budgets(case: Case) -> tuple[Budget, ...]:
    advice = "One work-item does the work of many. Let each compute its own part, found by its id."
    budgets = []
    for name, expected in case.expected.items():
        launches = (launch for launch in case.launches if name in launch.arguments.values())
        item_count = min(math.prod(launch.global_size) for launch in launches)
        even_share = math.ceil(expected.size / item_count)
        limit = max(MIN_SHARE_LIMIT, 2 * even_share, expected.size // 4)
        if limit < expected.size:
            budgets.append(Budget(Measure.SHARE, name, limit, advice))
    return tuple(budgets)
