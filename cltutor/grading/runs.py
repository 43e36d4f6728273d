"""Build an answer, run it on one case, and compare its results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cltutor.core.descriptor import describe_dense
from cltutor.core.errors import KernelError, KernelErrorKind
from cltutor.core.plan import Buffer, BufferKind, Plan
from cltutor.grading.budgets import Budget
from cltutor.grading.cases import Case, Output
from cltutor.grading.launches import KernelLaunch
from cltutor.tracer import Debugger, Kernel, Trace
from cltutor.tracer.frontend.source import Defines

# An endless loop is found by a count, so that the verdict is the same on a slow or busy machine.
BASE_ITERATION_LIMIT = 200_000  # for each work-item
ITERATIONS_PER_ELEMENT = 10
TIMEOUT_SECONDS = 20  # of CPU time

type Kernels = Mapping[str | None, Kernel]  # by the `kernel_name` of their launches


def build_kernels(source: str, name: str, case: Case, is_optimized: bool = False) -> Kernels:
    """Return the kernels that `case` launches, from an answer to the exercise `name`.

    The cases are small, so the compiler's optimiser would take most of a verdict's time.
    """
    options = () if is_optimized else ("-cl-opt-disable",)
    kernels = {}
    for kernel_name in dict.fromkeys(launch.kernel_name for launch in case.launches):
        try:
            kernel = Kernel(source, kernel_name, case.defines, options=options).build()
        except KernelError:
            if kernel_name or len(Kernel.get_names(source, case.defines)) < 2:
                raise
            selected = select_kernel_name(source, name, case.defines)
            kernel = Kernel(source, selected, case.defines, options=options).build()
        kernels[kernel_name] = kernel
    return kernels


def select_kernel_name(source: str, name: str, defines: Defines | None = None) -> str:
    """Return the name of the only kernel in `source`, or else `name`."""
    names = Kernel.get_names(source, defines)
    if len(names) != 1 and name not in names:
        message = f"there are several kernels, {', '.join(names)}: name the one to grade {name}"
        raise KernelError(message, KernelErrorKind.BUILD, source)
    return names[0] if len(names) == 1 else name


def _trace_launch(
    kernel: Kernel, launch: KernelLaunch, case: Case, values: Mapping[str, object]
) -> Trace:
    case.check_parameters([parameter.name for parameter in kernel.parameters])
    limit = BASE_ITERATION_LIMIT + ITERATIONS_PER_ELEMENT * case.element_count
    copies = {name: a.copy() if isinstance(a, np.ndarray) else a for name, a in values.items()}
    arguments = launch.select_arguments(copies)
    try:
        return kernel.trace(
            *arguments, **launch.work_sizes, timeout=TIMEOUT_SECONDS, iteration_limit=limit
        )
    except KernelError as error:
        # The tracer's own messages suggest a larger limit, which an exercise does not offer.
        if error.kind == KernelErrorKind.LOOP:
            message = f"this loop was still running after {limit:,} iterations of one work-item"
        elif error.kind == KernelErrorKind.TIMEOUT:
            message = f"the kernel was stopped after {TIMEOUT_SECONDS} s of processor time"
        else:
            raise
        reworded = KernelError.at_line(error.kind, message, kernel.source, error.line)
        reworded.stopped_launch = error.stopped_launch
        raise reworded from None


@dataclass(frozen=True, eq=False)
class Comparison:
    """The final contents of one buffer, beside what they should be."""

    name: str
    output: Output
    actual: np.ndarray

    @cached_property
    def is_wrong(self) -> np.ndarray:
        return self.output.find_differences(self.actual, self.output.expected)

    @property
    def address(self) -> int:
        """The flat index of the first wrong element."""
        return int(self.is_wrong.argmax())

    @property
    def index(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.address, self.actual.shape)))

    def describe_values(self) -> tuple[str, str]:
        """Return the first wrong element's expected and actual value, in digits that differ."""
        values = self.output.expected[self.index], self.actual[self.index]
        if self.actual.dtype.kind == "f" and f"{values[0]:.5g}" != f"{values[1]:.5g}":
            return f"{values[0]:.5g}", f"{values[1]:.5g}"
        return str(values[0]), str(values[1])


class Run:
    """The traced launches of one case, up to the first that has a fault.

    Buffers have the case's names, even if the answer has renamed them.
    """

    def __init__(self, kernels: Kernels, case: Case) -> None:
        self.case = case
        self.source = kernels[case.launches[0].kernel_name].source
        self._contents = dict(case.arguments)
        self._bindings: list[dict[str, str]] = []  # for each launch: parameter -> argument name
        traces = []
        for launch in case.launches:
            kernel = kernels[launch.kernel_name]
            traces.append(trace := _trace_launch(kernel, launch, case, self._contents))
            pairs = zip(kernel.parameters, launch.arguments.values(), strict=True)
            self._bindings.append({p.name: a for p, a in pairs if isinstance(a, str)})
            for parameter, result in trace.result.items():
                name = self._bindings[-1][parameter]
                initial = case.arrays[name]
                self._contents[name] = result.ravel().view(initial.dtype).reshape(initial.shape)
            if trace.faults:
                break
        self.trace = self._join_traces(traces) if case.launches[0].kernel_name else traces[0]

    def get_parameter_names(self, buffer: str) -> list[str]:
        return [p for binding in self._bindings for p, name in binding.items() if name == buffer]

    def select_accesses(self, buffer: str | None) -> np.ndarray:
        """Return the rows of one buffer, or with None, of all that are not private."""
        return self._select_rows(self.trace.accesses, buffer, ("global", "constant", "local"))

    def count_usage(self, budget: Budget) -> int:
        table = self.trace.requests if budget.counts_requests else self.trace.accesses
        return budget.count_usage(self._select_rows(table, budget.buffer, budget.spaces))

    def compare_buffer(self, name: str) -> Comparison:
        """An input must still hold what it was given."""
        initial = self.case.arrays[name]
        output = self.case.outputs.get(name)
        if output is None:
            output = Output(initial, tolerance=0, initial=initial).with_dtype(initial.dtype)
        return Comparison(name, output, self._contents[name])

    def find_mismatch(self) -> Comparison | None:
        comparisons = map(self.compare_buffer, filter(self._may_differ, self.case.arrays))
        return next((comparison for comparison in comparisons if comparison.is_wrong.any()), None)

    def open_debugger(self) -> Debugger:
        """The case's own tolerances decide which elements are wrong."""
        debugger, mismatch = Debugger(self.trace), self.find_mismatch()
        comparisons = {
            c.name: c for c in [mismatch, *map(self.compare_buffer, self.case.outputs)] if c
        }
        for name, comparison in comparisons.items():
            for parameter in self.get_parameter_names(name)[:1]:  # none after an earlier fault
                buffer = name if self.trace.plan else parameter
                is_retyped = debugger.get_contents(buffer).size != comparison.actual.size
                if not is_retyped:
                    debugger.set_expected(buffer, comparison.output.expected, comparison.is_wrong)
        return debugger

    def _may_differ(self, name: str) -> bool:
        is_changed = self._contents[name].tobytes() != self.case.arrays[name].tobytes()
        return name in self.case.outputs or (is_changed and name not in self.case.scratch_names)

    def _select_rows(
        self, table: np.ndarray, buffer: str | None, spaces: Sequence[str]
    ) -> np.ndarray:
        is_selected = np.zeros(len(table), bool)
        for index, launch in enumerate(self.trace.launches):
            names = [
                name
                for name, info in launch.buffers.items()
                if info.space in spaces and buffer in (None, self._bindings[index].get(name))
            ]
            start, stop = np.searchsorted(table["launch"], [index, index + 1])
            is_selected[start:stop] = np.isin(table["buffer"][start:stop], names)
        return table[is_selected]

    def _join_traces(self, traces: Sequence[Trace]) -> Trace:
        """The plan names the shared buffers, so the debugger follows a value across launches."""
        launches = [trace.launches[0] for trace in traces]
        buffers, computed = {}, {*self.case.outputs, *self.case.scratch_names}
        for launch, binding in zip(launches, self._bindings, strict=True):
            for parameter, info in launch.buffers.items():
                if info.after is not None:
                    name = binding[parameter]
                    launch.buffers[parameter] = replace(info, plan_buffer=name)
                    kind = BufferKind.OUTPUT if name in computed else BufferKind.INPUT
                    # The debugger reads the shape alone, and a Desc cannot hold every type.
                    buffers[name] = Buffer(name, kind, describe_dense(info.shape, np.dtype("u1")))
        plan = Plan(buffers, (), (), tuple(name for name in self.case.outputs if name in buffers))
        return Trace(launches, {name: self._contents[name] for name in buffers}, plan)
