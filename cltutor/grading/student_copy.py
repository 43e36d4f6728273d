"""The students' copy of a teacher's exercises: its file format, and how it answers a check.

Format 1 is JSON: {"format": 1, "exercises": [...]}. An array is a .npy file in base64.
Format 2 adds an example's "launches", scratch buffers and the measures of FORMAT_2_MEASURES.
A file that needs none of these keeps format 1, so that every release opens it.
"""

from __future__ import annotations

import io
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cltutor.core.errors import ArgumentError
from cltutor.grading.budgets import Budget, Measure
from cltutor.grading.case_runner import CaseRunner
from cltutor.grading.cases import Case, Output, Scratch
from cltutor.grading.exercise import Exercise, ExerciseKind
from cltutor.grading.kernel_exercises import KernelTask, get_source
from cltutor.grading.launches import KernelLaunch
from cltutor.grading.python_exercises import Prediction
from cltutor.grading.registry import exercises
from cltutor.grading.runs import Run, build_kernels
from cltutor.grading.values import to_builtin
from cltutor.grading.verdicts import Status, Verdict
from cltutor.tracer import Kernel, Trace, local_memory

FORMATS = (1, 2)
FORMAT_2_MEASURES = (Measure.SEGMENTS, Measure.CONFLICTS, Measure.LOCAL)

Json = dict[str, Any]


@dataclass(eq=False, repr=False, kw_only=True)
class ReleasedKernelExercise(KernelTask):
    is_student_copy = True
    examples: Sequence[Case]

    def case(self) -> Case:
        """The largest example."""
        return self.examples[-1]

    def trace(self, kernel: Kernel | str) -> Trace:
        """Trace a kernel on the largest example."""
        return Run(build_kernels(get_source(kernel), self.name, self.case()), self.case()).trace

    def _judge_answer(self, answer: object) -> Verdict:
        message = "Your teacher will grade it on further cases, of other sizes."
        runner = CaseRunner(get_source(answer), self.name, self.examples)
        return runner.judge_cases(self.examples, Verdict(Status.PASSED_EXAMPLES, message))


@dataclass(eq=False, repr=False, kw_only=True)
class ReleasedPrediction(Prediction):
    is_student_copy = True

    def _judge_answer(self, answer: object) -> Verdict:
        return Verdict(
            Status.RECORDED,
            f"Your answer is {to_builtin(answer)!r:.80}. Your teacher grades the text of this "
            "cell, so write the value itself, and save the notebook.",
        )


def load_release(path: str | Path) -> None:
    """Add the exercises in a file that `cltutor release` wrote."""
    try:
        document = json.loads(Path(path).read_bytes())
        version = document["format"]
        released = list(map(decode_exercise, document["exercises"])) if version in FORMATS else []
    except OSError as error:
        raise ArgumentError(
            f"cannot read {path}: {error.strerror}. It belongs in the notebook's directory"
        ) from None
    except (ValueError, LookupError, TypeError, EOFError) as error:
        raise ArgumentError(f"{path} is damaged ({error!r:.100}). Download it again") from None
    if version not in FORMATS:
        raise ArgumentError(
            f"{path} has format {version!r}, and this cltutor reads up to {FORMATS[-1]}. "
            "Upgrade cltutor"
        )
    for exercise in released:
        exercises.add(exercise)


def choose_format(entries: Sequence[Json]) -> int:
    """Return the earliest format that holds these encoded exercises."""
    needs_format_2 = any(
        "launches" in example
        or any("scratch" in argument for argument in example["arguments"].values())
        or any(budget["measure"] in FORMAT_2_MEASURES for budget in example["budgets"])
        for entry in entries
        for example in entry["examples"]
    )
    return 2 if needs_format_2 else 1


def encode_exercise(exercise: Exercise, examples: Sequence[Case]) -> Json:
    """Return what students may see. Each field is listed, so that nothing else can leak."""
    return {
        "kind": exercise.kind,
        "name": exercise.name,
        "idea": exercise.idea,
        "task": exercise.task,
        "hints": list(exercise.hints),
        "starter": exercise.starter,
        "points": exercise.points,
        "examples": list(map(_encode_case, examples)),
    }


def decode_exercise(entry: Json) -> Exercise:
    texts = {key: entry[key] for key in ("name", "idea", "task", "starter")}
    texts |= {"hints": tuple(entry["hints"]), "lesson": None, "solution": ""}
    texts["points"] = entry.get("points", 1)
    if ExerciseKind(entry["kind"]) == ExerciseKind.PREDICTION:
        return ReleasedPrediction(**texts)
    return ReleasedKernelExercise(**texts, examples=list(map(_decode_case, entry["examples"])))


def _encode_case(case: Case) -> Json:
    launches = [
        {"kernel": launch.kernel_name, **launch.work_sizes, "arguments": launch.arguments}
        for launch in case.launches
    ]
    return {
        **({"launches": launches} if case.launches[0].kernel_name else case.launch),
        "sizes": {name: str(size) for name, size in case.sizes.items()},
        "defines": to_builtin(case.defines),
        "budgets": [asdict(budget) | {"limit": int(budget.limit)} for budget in case.budgets],
        "arguments": {
            name: {"scratch": argument.shape, "dtype": argument.dtype.str}
            if name in case.scratch_names
            else _encode_argument(case.outputs.get(name, argument))
            for name, argument in case.arguments.items()
        },
    }


def _decode_case(entry: Json) -> Case:
    arguments = {name: _decode_argument(argument) for name, argument in entry["arguments"].items()}
    launches = [
        KernelLaunch(each["kernel"], each["global_size"], each["local_size"], **each["arguments"])
        for each in entry.get("launches", ())
    ]
    case = Case(
        launches or entry["global_size"],
        entry.get("local_size"),
        defines=entry["defines"],
        budgets=[Budget(**budget) for budget in entry["budgets"]],
        **arguments,
    )
    case.sizes = entry["sizes"]
    typed = {name: a for name, a in entry["arguments"].items() if "array" in a}
    case.convert_arguments({name: _decode_array(a["array"]).dtype for name, a in typed.items()})
    return case


def _encode_argument(argument: Any) -> Json:
    if isinstance(argument, Output):
        return {
            "array": _encode_array(argument.expected),
            "initial": None if argument.is_poisoned else _encode_array(argument.initial),
            "tolerance": float(argument.tolerance),
            "scale": to_builtin(argument.scale),
        }
    if isinstance(argument, np.ndarray | np.generic):
        return {"array": _encode_array(argument)}
    if argument is None or isinstance(argument, int | float):
        return {"value": argument}
    return {"local_memory": int(argument.size)}


def _decode_argument(entry: Json) -> object:
    if "local_memory" in entry:
        return local_memory(entry["local_memory"])
    if "scratch" in entry:
        return Scratch(entry["scratch"], entry["dtype"])
    if "value" in entry:
        return entry["value"]
    array = _decode_array(entry["array"])
    if "tolerance" not in entry:
        return array[()]
    initial = entry["initial"] and _decode_array(entry["initial"])
    return Output(array, entry["tolerance"], initial, scale=entry["scale"])


def _encode_array(array: np.ndarray | np.generic) -> str:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return b64encode(file.getvalue()).decode()


def _decode_array(text: str) -> np.ndarray:
    return np.asarray(np.load(io.BytesIO(b64decode(text)), allow_pickle=False))
