"""Which exercise's kernel can compute which node of a network."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from cltutor.core.errors import ArgumentError
from cltutor.course.catalogue import exercises
from cltutor.grading.case_runner import CaseRunner
from cltutor.grading.cases import Output
from cltutor.grading.kernel_exercises import FIXED_SEED, KernelExercise
from cltutor.grading.operator_cases import Coverage, OperatorCase, with_large_groups
from cltutor.grading.verdicts import Status, Verdict
from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Node
from cltutor.graph.plain_calls import add_omitted_operands
from cltutor.ops.eltwise import Eltwise
from cltutor.ops.lstm_elt import LSTMElement

# These exercises of part one have a plain signature, although their cases are no OperatorCases.
RELU_EXERCISE, LSTM_EXERCISE = "guarded_relu", "lstm_cell"


@dataclass(frozen=True)
class PassedKernel:
    """Implements UserKernel with no build, since the exercise has fixed the parameters."""

    name: str
    source: str
    parameters: tuple[str, ...]
    defines: Mapping[str, object] = field(default_factory=dict, hash=False)


def is_arithmetic(node: Node) -> bool:
    """Return whether `node` computes values, and does not only move them."""
    return not node.operator.stage.is_exact or bool(getattr(node.operator, "fused_ops", ()))


def list_network_exercises() -> list[KernelExercise]:
    """Return the exercises whose kernels can run in a network, in the order of the course."""
    kernel_exercises = (e for e in exercises.values() if isinstance(e, KernelExercise))
    return [e for e in kernel_exercises if e.name == LSTM_EXERCISE or _get_coverage(e)]


@cache
def get_parameter_names(exercise: KernelExercise) -> tuple[str, ...]:
    return tuple(exercise.case().arguments)


def find_fitting_exercises(scratch: GraphEditor, node: Node) -> Iterator[KernelExercise]:
    """Yield each exercise whose kernel is right for `node`. It adds constants to `scratch`."""
    for exercise in list_network_exercises():
        coverage = _get_coverage(exercise)
        if not isinstance(node.operator, coverage.operator_type if coverage else LSTMElement):
            continue
        try:  # which also checks that a plain signature describes the node
            prototype = PassedKernel(exercise.name, "", get_parameter_names(exercise))
            completed = add_omitted_operands(scratch, node, prototype)
        except ArgumentError:
            continue
        inputs = completed.get_input_descs(scratch.descs)
        if coverage:
            is_covered = coverage.includes_job(completed.operator, inputs)
        else:
            is_covered = all(desc and desc.dtype == np.float32 for desc in inputs)
        if is_covered:
            yield exercise


@cache
def accepts_any_local_size(exercise: KernelExercise, source: str) -> bool:
    """Part one's exercises were graded at one local size, but in a network the driver picks it."""
    if exercise.name not in (RELU_EXERCISE, LSTM_EXERCISE) or source == exercise.solution:
        return True
    cases = [with_large_groups(case) for case in exercise.make_cases(FIXED_SEED)]
    runner = CaseRunner(source, exercise.name, cases)
    return runner.judge_cases(cases, Verdict(Status.PASSED, "")).passed


@cache
def _get_coverage(exercise: KernelExercise) -> Coverage | None:
    if exercise.name == RELU_EXERCISE:
        relu = Eltwise.of("relu")
        return Coverage([OperatorCase(relu, x, output=Output(x)) for x in ([1.0], [1.0, 2.0])])
    if not isinstance(exercise.make_cases(FIXED_SEED, 1)[0], OperatorCase):
        return None
    return Coverage([c for c in exercise.make_cases(FIXED_SEED) if isinstance(c, OperatorCase)])
