"""The two kinds of exercise whose answer is Python: a value, or a function."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cltutor.grading.exercise import Exercise, ExerciseKind
from cltutor.grading.values import are_equal, normalize_value, to_builtin
from cltutor.grading.verdicts import Status, Verdict


@dataclass(eq=False, repr=False, kw_only=True)
class Prediction(Exercise):
    """The answer is a plain value. `solution` is `expected` as Python text."""

    kind = ExerciseKind.PREDICTION
    expected: object = None
    mistakes: Mapping[str, object] = field(default_factory=dict)  # explanation -> wrong answer
    fields: tuple[str, ...] = ()  # the names of a tuple's values, so that a dict is accepted too
    tolerance: float | None = None

    @property
    def cell(self) -> str:
        question = "".join(f"# {line}\n" for line in self.task.splitlines())
        return f'{question}ct.check("{self.name}", {self.starter})'

    def is_untouched(self, answer: object) -> bool:
        return normalize_value(answer) is ...

    def _judge_answer(self, answer: object) -> Verdict:
        actual = normalize_value(answer)
        keys = [name.upper() for name in self.fields]
        if keys and isinstance(actual, dict) and actual.keys() == set(keys):
            actual = tuple(actual[key] for key in keys)
        if are_equal(actual, normalize_value(self.expected), self.tolerance):
            return Verdict(Status.PASSED, f"Yes, {self.solution}.")
        message = f"It is not {to_builtin(answer)!r:.80}."
        return Verdict(Status.FAILED, message, self._find_cause(actual))

    def _find_cause(self, actual: object) -> str:
        for explanation, wrong in self.mistakes.items():
            if are_equal(actual, normalize_value(wrong), self.tolerance):
                return explanation
        expected = normalize_value(self.expected)
        if isinstance(expected, int | float | str) and isinstance(actual, tuple | dict):
            return "The answer is a single value."
        if not isinstance(expected, tuple):
            return ""
        if isinstance(actual, dict) and self.fields:
            return f"The keys of the answer are {', '.join(self.fields)}."
        if not isinstance(actual, tuple):
            return "The answer is several values, such as `(1, 2)`."
        if any(isinstance(v, str) for v in actual) and not any(
            isinstance(v, str) for v in expected
        ):
            return "The answer is made of numbers."
        return ""


def load_function(answer: object, name: str) -> Any:
    """Return `answer`, or if it is source text, the function `name` that it defines."""
    if not isinstance(answer, str):
        return answer
    namespace: dict[str, object] = {}
    exec(answer, namespace)
    return namespace[name]


def describe_exception(error: Exception) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


@dataclass(eq=False, repr=False, kw_only=True)
class FunctionTask(Exercise):
    """The answer is a Python function, or its source."""

    kind = ExerciseKind.FUNCTION

    @property
    def cell(self) -> str:
        return f'{self.starter}\n\nct.check("{self.name}", {self.name})'


@dataclass(eq=False, repr=False, kw_only=True)
class JudgedFunction(FunctionTask):
    """There are many right results, so `judge` calls the answer and returns the verdict."""

    judge: Callable[[Any], Verdict]

    def is_untouched(self, answer: object) -> bool:
        try:
            actual, starter = (load_function(f, self.name).__code__ for f in (answer, self.starter))
        except Exception:
            return False
        return (actual.co_code, actual.co_names) == (starter.co_code, starter.co_names) and (
            actual.co_consts[1:] == starter.co_consts[1:]  # the first is the docstring
        )

    def _judge_answer(self, answer: object) -> Verdict:
        try:
            function = load_function(answer, self.name)
        except Exception as error:
            message = f"It does not define `{self.name}`."
            return Verdict(Status.FAILED, message, quoted=describe_exception(error))
        if not callable(function):
            return Verdict(Status.FAILED, f"Pass the function itself, not {function!r:.80}.")
        return self.judge(function)


@dataclass(eq=False, repr=False, kw_only=True)
class FunctionExercise(FunctionTask):
    """The answer must agree with `reference`."""

    reference: Callable[..., object]
    calls: Sequence[Mapping[str, object]]

    def is_untouched(self, answer: object) -> bool:
        try:
            return load_function(answer, self.name)(*self.calls[0].values()) is ...
        except Exception:
            return False

    def _judge_answer(self, answer: object) -> Verdict:
        for call in self.calls:
            arguments = ", ".join(f"{name}={value}" for name, value in call.items())
            try:
                actual = load_function(answer, self.name)(*call.values())
            except Exception as error:
                text = describe_exception(error)
                return Verdict(Status.FAILED, f"It raised an error for `{arguments}`.", quoted=text)
            expected = self.reference(**call)
            if not are_equal(normalize_value(actual), normalize_value(expected)):
                text = f"expected {expected}\ngot      {actual}"
                return Verdict(Status.FAILED, f"It is wrong for `{arguments}`.", quoted=text)
        return Verdict(Status.PASSED, f"It is right in all {len(self.calls)} cases.")
