"""What all kinds of exercise share."""

import math
import numbers
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import ClassVar

from cltutor.core.errors import ArgumentError
from cltutor.grading.verdicts import Status, Verdict


class ExerciseKind(StrEnum):
    KERNEL = "kernel"
    PREDICTION = "prediction"
    FUNCTION = "function"


@dataclass(eq=False, repr=False, kw_only=True)
class Exercise(ABC):
    kind: ClassVar[ExerciseKind]
    is_student_copy: ClassVar[bool] = False  # from `cltutor release`: it has no solution
    name: str
    lesson: int | None  # None for a teacher's own
    idea: str
    task: str
    hints: tuple[str, ...]
    starter: str
    solution: str
    points: float = 1  # for a pass

    def __post_init__(self) -> None:
        self.set_points(self.points)

    def set_points(self, points: float) -> None:
        if not (isinstance(points, numbers.Real) and 0 <= points < math.inf):
            raise ArgumentError(
                f"the points of {self.name} must be a number from 0; got {points!r}"
            )
        self.points = float(points)

    @property
    @abstractmethod
    def cell(self) -> str:
        """The text of the notebook cell that sets this exercise."""

    @abstractmethod
    def is_untouched(self, answer: object) -> bool: ...

    @abstractmethod
    def _judge_answer(self, answer: object) -> Verdict: ...

    def _explain_untouched(self, answer: object) -> str:
        return "Edit the cell above, and run it again."

    def grade(self, answer: object) -> Verdict:
        """Judge any answer, even the starter. Nothing is recorded.

        A failure of the machine or of cltutor is raised, and never becomes a verdict.
        """
        return self._add_help(self._judge_answer(answer))

    def check(self, answer: object) -> Verdict:
        """Like `grade`, but an untouched starter is "not yet" instead of "failed"."""
        if self.is_untouched(answer):
            return self._add_help(Verdict(Status.NOT_YET, self._explain_untouched(answer)))
        return self.grade(answer)

    def _add_help(self, verdict: Verdict) -> Verdict:
        return replace(
            verdict,
            name=self.name,
            hints=self.hints,
            solution=self.solution,
            possible_points=self.points,
        )

    def __repr__(self) -> str:
        return f"<{self.kind} exercise {self.name}: {self.idea}>"
