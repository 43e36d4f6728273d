"""Write the students' copy of a teacher's exercises, and its notebook."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from cltutor.core import storage
from cltutor.core.errors import ArgumentError, Error
from cltutor.grading import student_copy
from cltutor.grading.exercise import Exercise
from cltutor.grading.kernel_exercises import FIXED_SEED, KernelExercise
from cltutor.grading.python_exercises import Prediction
from cltutor.grading.registry import load_exercises
from cltutor.grading.student_copy import Json
from cltutor.grading.verdicts import Status

EXAMPLE_COUNT = 2  # the first sizes of an exercise; the others stay with the teacher
EXAMPLE_SEED = FIXED_SEED + 1000  # so that the examples' values are not graded ones
CHECKSUM_KEY = "cltutor_checksum"  # of the rest of the file: it tells whether that was edited


def release_exercises(path: Path, output_directory: Path) -> list[Path]:
    """Check the exercises that the Python file `path` defines, and return the files written."""
    data_path, notebook_path = (output_directory / f"{path.stem}{s}" for s in (".json", ".ipynb"))
    if not (exercises := load_exercises(path)):
        raise ArgumentError(f"{path} defines no exercise of its own, so there is none to release")
    try:
        storage.check_writable(output_directory)
        for output_path in (data_path, notebook_path):
            _check_replaceable(output_path)
        entries = list(map(_encode_checked_exercise, exercises))
        data = {"format": student_copy.choose_format(entries), "metadata": {}, "exercises": entries}
        _write_document(data_path, data)
        _write_document(notebook_path, _make_notebook(path.stem, data_path.name, exercises))
    except OSError as error:
        raise ArgumentError(
            f"cannot write to {output_directory}: {error.strerror}. Name another directory with -o"
        ) from None
    return [notebook_path, data_path]


def _encode_checked_exercise(exercise: Exercise) -> Json:
    """Return the students' copy, once the solution has passed and the starter has failed."""
    solution = exercise.expected if isinstance(exercise, Prediction) else exercise.solution
    try:
        solution_verdict, starter_verdict = map(exercise.grade, (solution, exercise.starter))
        examples = []
        if isinstance(exercise, KernelExercise):
            examples = exercise.make_cases(EXAMPLE_SEED, EXAMPLE_COUNT)
    except Error:
        raise
    except Exception as error:  # in the teacher's function
        raise ArgumentError(f"cannot make the cases of {exercise.name}: {error!r}") from error
    if not solution_verdict.passed:
        raise ArgumentError(f"the solution of {exercise.name} does not pass.\n{solution_verdict}")
    if starter_verdict.passed:
        raise ArgumentError(f"the starter of {exercise.name} passes, so it leaves nothing to do")
    entry = student_copy.encode_exercise(exercise, examples)
    if examples:
        verdict = student_copy.decode_exercise(json.loads(json.dumps(entry))).grade(solution)
        if verdict.status != Status.PASSED_EXAMPLES:
            raise ArgumentError(f"the solution of {exercise.name} fails its examples.\n{verdict}")
    return entry


def _make_notebook(title: str, data_name: str, exercises: Sequence[Exercise]) -> Json:
    introduction = (
        f"# {title}\n\nRun the first cell, and then answer in the cells below. They try your "
        "kernels on a few examples; your teacher grades them on more. Hand in this notebook."
    )
    setup = (
        "import cltutor as ct\nfrom cltutor.course import load_release\n\n"
        f"load_release({json.dumps(data_name, ensure_ascii=False)})"
    )
    cells: list[Json] = [{"cell_type": "markdown", "source": introduction}]
    for source in [setup, *(exercise.cell for exercise in exercises)]:
        cells.append(
            {"cell_type": "code", "execution_count": None, "outputs": [], "source": source}
        )
    kernelspec = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return {
        "cells": [cell | {"id": f"cell-{n}", "metadata": {}} for n, cell in enumerate(cells)],
        "metadata": {"kernelspec": kernelspec},
        "nbformat": 4,
        "nbformat_minor": 5,
    }


def _compute_checksum(document: Json) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _write_document(path: Path, document: Json) -> None:
    metadata = document["metadata"] | {CHECKSUM_KEY: _compute_checksum(document)}
    text = json.dumps(document | {"metadata": metadata}, indent=1)
    storage.write_atomically(path, f"{text}\n".encode())


def _check_replaceable(path: Path) -> None:
    """Raise unless `path` is absent, or is still as an earlier release wrote it."""
    try:
        document = json.loads(path.read_bytes())
        is_unedited = document["metadata"].pop(CHECKSUM_KEY) == _compute_checksum(document)
    except FileNotFoundError:
        return
    except (ValueError, LookupError, TypeError, AttributeError):
        is_unedited = False
    if not is_unedited:
        raise ArgumentError(
            f"{path} has been edited, so it is not replaced, and nothing was written. "
            "Move it away, or name another directory with -o"
        )
