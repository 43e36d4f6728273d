"""Run a network on the kernels that the learner has passed."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from cltutor.core.errors import ArgumentError, KernelError
from cltutor.course.network_kernels import (
    LSTM_EXERCISE,
    PassedKernel,
    accepts_any_local_size,
    find_fitting_exercises,
    get_parameter_names,
    is_arithmetic,
    list_network_exercises,
)
from cltutor.display import draw
from cltutor.grading.kernel_exercises import KernelExercise
from cltutor.grading.progress import has_passed, read_passed_source
from cltutor.grading.runs import select_kernel_name
from cltutor.graph.compiler import NetworkPlan
from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Graph, Node
from cltutor.graph.network import Inputs, Network
from cltutor.graph.passes.patterns import recognize_patterns
from cltutor.graph.replacement import get_node_kind
from cltutor.graph.unrolling import unroll_lstm
from cltutor.opencl import drivers
from cltutor.ops.lstm.stack import LSTMStack


class KernelState(StrEnum):
    """Why a node does or does not run an exercise's kernel. The first state is preferred."""

    YOURS = "yours"
    SOLUTION = "the solution"
    NO_SOURCE = "passed, but no source was kept"
    UNFIT = "passed, but fails with other work-groups"
    NOT_PASSED = "not passed yet"
    NOT_SELECTED = "left out"
    NO_EXERCISE = "no exercise has this kernel"


_ADVICE = {
    KernelState.NOT_PASSED: "Pass {name}{location}.",
    KernelState.NO_SOURCE: "Rerun the cell of {name}{location}: that keeps its source.",
    KernelState.UNFIT: "Make {name}{location} work at any local size, with no local memory.",
}


class Engine:
    """A set of exercises' kernels: `sources` by exercise name, or else those that were passed."""

    def __init__(self, sources: Mapping[str, str] | None = None) -> None:
        available = {exercise.name: exercise for exercise in list_network_exercises()}
        if unknown := sorted(set(sources or ()) - available.keys()):
            raise ArgumentError(
                f"{unknown[0]!r} is not an exercise whose kernel runs in a network; those are "
                f"{', '.join(available)}"
            )
        self.sources: dict[str, str] = {}
        self._kernels: dict[str, PassedKernel] = {}
        self._states = dict.fromkeys(available, KernelState.NOT_SELECTED)
        for name, exercise in available.items():
            if source := read_passed_source(name) if sources is None else sources.get(name):
                self._states[name] = self._add_kernel(exercise, source)
            elif sources is None:
                is_passed = has_passed(name)
                self._states[name] = KernelState.NO_SOURCE if is_passed else KernelState.NOT_PASSED

    def with_solutions(self) -> Engine:
        """Return an engine that has the solution for each missing kernel."""
        return Engine({e.name: e.solution for e in list_network_exercises()} | self.sources)

    def select_kernels(self, *names: str) -> Engine:
        """Return an engine with only the kernels of the exercises `names`."""
        return Engine({name: self.sources.get(name, "") for name in names})

    def install_kernels(self, network: Network) -> Network:
        """Return a network that runs these kernels, checked, at every node that they fit."""
        if recognize_patterns.__name__ in network.passes:
            network = network.add_pass(recognize_patterns)  # none matches a replaced node
        if LSTM_EXERCISE in self.sources:
            network = network.add_pass(unroll_supported_lstms)
        return network.add_pass(self.mark_nodes)

    def mark_nodes(self, editor: GraphEditor) -> None:
        """The pass that `install_kernels` adds."""
        for node, exercise in self._assign_exercises(editor.graph):
            if exercise and (kernel := self._kernels.get(exercise.name)):
                editor.set_node(replace(node, replacement=kernel))
                editor.record_change(node, f"runs the kernel of {exercise.name}")

    def count_launches(self, network: Network, inputs: Inputs = None) -> EngineReport:
        """Count the launches of `install_kernels(network)`, and list the kernels that it lacks."""
        plan = self.install_kernels(network).prepare(inputs).plan
        assert isinstance(plan, NetworkPlan)
        names = [record.name for record in plan.passes]
        graph = plan.passes[names.index("mark_nodes") - 1].graph
        counts = Counter(
            (get_node_kind(node), exercise or self._find_cell_exercise(graph, node))
            for node, exercise in self._assign_exercises(graph)
        )
        rows = [
            ReportRow(kind, count, e, self._states[e.name] if e else KernelState.NO_EXERCISE)
            for (kind, e), count in counts.items()
        ]
        arithmetic_nodes = {node.name for node in plan.graph.nodes if is_arithmetic(node)}
        launches = list(plan.unroll_launches())
        arithmetic = [launch for launch in launches if launch.node in arithmetic_nodes]
        replaced_count = sum(launch.is_user_kernel for launch in arithmetic)
        return EngineReport(
            tuple(rows), replaced_count, len(arithmetic), len(launches) - len(arithmetic)
        )

    def _add_kernel(self, exercise: KernelExercise, source: str) -> KernelState:
        is_solution = source == exercise.solution
        if not accepts_any_local_size(exercise, source):
            return KernelState.UNFIT
        try:
            name = exercise.name if is_solution else select_kernel_name(source, exercise.name)
        except KernelError:  # the file was damaged after it passed
            return KernelState.NO_SOURCE
        # A text of its own stays valid when the learner edits the %%kernel cell that it came from.
        text = f"{source}\n// The passed answer to {exercise.name}.\n"
        self._kernels[exercise.name] = PassedKernel(name, text, get_parameter_names(exercise))
        self.sources[exercise.name] = source
        is_own = not is_solution or source == read_passed_source(exercise.name)
        return KernelState.YOURS if is_own else KernelState.SOLUTION

    def _assign_exercises(self, graph: Graph) -> list[tuple[Node, KernelExercise | None]]:
        """Return each arithmetic node that has no kernel yet, with the exercise to run there."""
        scratch, states = GraphEditor(graph, drivers.current_device()), list(KernelState)
        return [
            (
                node,
                min(
                    find_fitting_exercises(scratch, node),
                    key=lambda exercise: states.index(self._states[exercise.name]),
                    default=None,
                ),
            )
            for node in graph.nodes
            if is_arithmetic(node) and not node.replacement and node.output not in graph.evaluators
        ]

    def _find_cell_exercise(self, graph: Graph, node: Node) -> KernelExercise | None:
        """Return the exercise that would run the cells of `node`, if it is an LSTM to unroll."""
        if not isinstance(node.operator, LSTMStack):
            return None
        editor = GraphEditor(graph, drivers.current_device())
        unroll_supported_lstms(editor)
        for step, exercise in self._assign_exercises(editor.finish()):
            if step.origins == node.origins and exercise and exercise.name == LSTM_EXERCISE:
                return exercise
        return None

    def __repr__(self) -> str:
        return f"Engine({', '.join(self.sources) or 'no kernels yet'})"


def unroll_supported_lstms(editor: GraphEditor) -> None:
    with contextlib.suppress(ArgumentError):  # such an LSTM keeps the built-in kernels
        unroll_lstm(editor)


@dataclass(frozen=True)
class ReportRow:
    kind: str  # an operator or an element-wise function
    node_count: int  # before fusion
    exercise: KernelExercise | None
    state: KernelState


@dataclass(frozen=True, repr=False)
class EngineReport:
    rows: tuple[ReportRow, ...]
    replaced_count: int  # of the arithmetic launches
    arithmetic_count: int
    movement_count: int

    def _format_headline(self) -> str:
        has_solution = any(row.state == KernelState.SOLUTION for row in self.rows)
        owner = "your kernels or the solutions" if has_solution else "your kernels"
        return f"{self.replaced_count} of {self.arithmetic_count} arithmetic launches run {owner}."

    def _format_rows(self) -> list[tuple[str, ...]]:
        return [
            (
                row.kind,
                str(row.node_count),
                row.exercise.name if row.exercise else "",
                str((row.exercise and row.exercise.lesson) or ""),
                row.state,
            )
            for row in self.rows
        ]

    def _format_advice(self) -> list[str]:
        advice = (
            _ADVICE[row.state].format(
                name=row.exercise.name,
                location=f" in lesson {row.exercise.lesson}" if row.exercise.lesson else "",
            )
            for row in self.rows
            if row.exercise and row.state in _ADVICE
        )
        return list(dict.fromkeys(advice))

    def __repr__(self) -> str:
        rows = (
            f"{kind} × {count}: {name and f'{name}, '}{state}"
            for kind, count, name, _, state in self._format_rows()
        )
        return "\n".join([self._format_headline(), *rows, *self._format_advice()])

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        header = ("operator", "nodes", "exercise", "lesson", "kernel")
        marked = [row.state == KernelState.YOURS for row in self.rows]
        table = draw.table([header, *self._format_rows()], marked=marked)
        advice = map(draw.text, self._format_advice())
        picture = draw.column(draw.text(self._format_headline(), "title"), table, *advice)
        return picture.to_mime_bundle(repr(self))
