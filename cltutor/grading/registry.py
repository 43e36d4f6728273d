"""`ct.exercises`, `ct.check`, and the decorators that add an exercise."""

import difflib
import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cltutor.core.errors import ArgumentError
from cltutor.grading.annotations import parse_annotated_source
from cltutor.grading.cases import Case
from cltutor.grading.exercise import Exercise
from cltutor.grading.interrupts import shorten_interrupt
from cltutor.grading.kernel_exercises import KernelExercise, get_source
from cltutor.grading.progress import Progress, record_pass
from cltutor.grading.python_exercises import Prediction
from cltutor.grading.values import to_builtin
from cltutor.grading.verdicts import Status, Verdict
from cltutor.tracer.errors import WorkerError


class UnknownExerciseError(ArgumentError, KeyError):
    __str__ = ArgumentError.__str__  # a KeyError would put its message in quotes


class Exercises(dict[str, Exercise]):
    """Every exercise, by name."""

    def __missing__(self, name: str) -> Exercise:
        close = difflib.get_close_matches(str(name).lower(), self, n=1)
        advice = f"Did you mean {close[0]}?" if close else "list(ct.exercises) names them all."
        raise UnknownExerciseError(
            f"there is no exercise {name!r}. {advice} If it is your teacher's own, "
            "first run the cell that loads it"
        )

    def add(self, exercise: Exercise) -> None:
        """A teacher's own exercise can be defined again, but none of the course's can."""
        if not re.fullmatch(r"[a-z][a-z0-9_]*", exercise.name):
            raise ArgumentError(f"name an exercise in a to z, digits and _, not {exercise.name!r}")
        if exercise.name in self and self[exercise.name].lesson is not None:
            raise ArgumentError(f"the course has an exercise {exercise.name}; choose another name")
        self[exercise.name] = exercise

    def progress(self, lesson: int | None = None) -> Progress:
        """What has been passed so far, in one lesson or in all."""
        graded = [exercise for exercise in self.values() if not exercise.is_student_copy]
        selected = [exercise for exercise in graded if lesson in (None, exercise.lesson)]
        if not selected:
            last = max((exercise.lesson or 0 for exercise in graded), default=0)
            raise ArgumentError(f"there is no lesson {lesson!r}; they are numbered 1 to {last}")
        return Progress(selected)

    def _repr_html_(self) -> str:
        return self.progress()._repr_html_()


exercises = Exercises()
latest_answers: dict[str, object] = {}  # in this session, right or wrong; none for a starter


def check(name: str, answer: object, *more: object) -> Verdict:
    """Grade an answer to an exercise, and remember a pass. Several values count as a tuple."""
    exercise = exercises[name]
    latest_answers[name] = answer = (answer, *more) if more else answer
    with shorten_interrupt():
        verdict = exercise.check(answer)
    if verdict.status == Status.NOT_YET:
        del latest_answers[name]
    if not verdict.passed:
        return verdict
    source = get_source(answer) if isinstance(exercise, KernelExercise) else None
    return replace(verdict, message=verdict.message + record_pass(name, source))


def load_exercises(path: Path) -> list[Exercise]:
    """Run a teacher's Python file, and return the exercises that it has added.

    It may add none if it sets the points of others.
    """
    if path.suffix.lower() in (".json", ".ipynb"):
        raise ArgumentError(f"{path} is not a Python file. Name the one that defines the exercises")
    previous = dict(exercises)
    previous_points = {name: exercise.points for name, exercise in exercises.items()}
    directory = str(path.resolve().parent)  # its imports are found as if it were run as a script
    sys.path.insert(0, directory)
    try:
        runpy.run_path(str(path))
    except WorkerError:
        raise
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        location = f"{path}, line {frames[-1].lineno}" if frames else path
        text = "".join(traceback.format_exception_only(error)).strip()
        raise ArgumentError(f"cannot load the exercises in {location}: {text}") from error
    finally:
        sys.path.remove(directory)
    added = [e for name, e in exercises.items() if previous.get(name) is not e]
    sets_points = any(exercises[name].points != points for name, points in previous_points.items())
    if not (added or sets_points) or any(exercise.is_student_copy for exercise in added):
        raise ArgumentError(
            f"{path} defines no exercise with its solution. Name the teacher's own file, which "
            "uses @kernel_exercise or @prediction"
        )
    return added


def kernel_exercise(
    *sizes: object, source: str | Path | None = None, points: float = 1, lesson: int | None = None
) -> Callable[[Callable[..., Case]], KernelExercise]:
    """Decorate a function (rng, size, ...) -> Case. Each of `sizes` is a value or a tuple for it.

    The second size is the example that `trace` and `case` show, so keep it small.
    `source` is annotated OpenCL C, or a Path to some.
    """

    def add_exercise(make_case: Callable[..., Case]) -> KernelExercise:
        name = make_case.__name__
        if not sizes or source is None:
            raise ArgumentError(f"{name} needs sizes and a source: kernel_exercise(1, 7, source=…)")
        text = source.read_text(encoding="utf-8-sig") if isinstance(source, Path) else source
        exercise = KernelExercise(
            name=name,
            lesson=lesson,
            points=points,
            make_case=make_case,
            sizes=[size if isinstance(size, tuple) else (size,) for size in sizes],
            **parse_annotated_source(name, text),
        )
        exercises.add(exercise)
        return exercise

    return add_exercise


def prediction(
    *hints: str,
    mistakes: Mapping[str, object] | None = None,
    fields: Sequence[str] = (),
    tolerance: float | None = None,
    points: float = 1,
    idea: str = "",
    lesson: int | None = None,
) -> Callable[[Callable[[], object]], Prediction]:
    """Decorate a function whose docstring asks a question, and which returns the answer.

    `mistakes` maps the explanation of a common mistake to the answer that it gives. `fields` names
    the values of a tuple, so that a dict of them is accepted. `tolerance` is absolute, for floats.
    """

    def add_exercise(compute_answer: Callable[[], object]) -> Prediction:
        expected = to_builtin(compute_answer())
        exercise = Prediction(
            name=compute_answer.__name__,
            lesson=lesson,
            points=points,
            idea=idea,
            task=inspect.getdoc(compute_answer) or "",
            hints=hints,
            starter="...",
            solution=repr(expected),
            expected=expected,
            mistakes=mistakes or {},
            fields=tuple(fields),
            tolerance=tolerance,
        )
        exercises.add(exercise)
        return exercise

    return add_exercise
