"""Exercises with several kernels and launches."""

import json

import numpy as np
import pytest

import cltutor as ct
from cltutor.course import Budget, Case, KernelLaunch, Output, Scratch, distinct, kernel_exercise
from cltutor.grading import student_copy

SOURCE = """
// out[0] = sum(x ** 2), in a launch that squares and a launch for each halving.
__kernel void square(__global const float* input, __global float* output)
{
    const int i = get_global_id(0);
//: solution
    output[i] = input[i] * input[i];
//: starter
//: end
}

__kernel void fold(__global const float* input, __global float* output, int offset)
{
    const int i = get_global_id(0);
//: solution
    output[i] = input[i] + input[i + offset];
//: starter
//: end
}
"""


@pytest.fixture(scope="module")
def exercise():
    @kernel_exercise(2, 4, 16, source=SOURCE)
    def sum_squares(rng, n):
        x = distinct(rng, n)
        launches, source = [KernelLaunch("square", n, input="x", output="squares")], "squares"
        for level in range(1, n.bit_length()):
            target = "out" if n >> level == 1 else ("even", "odd")[level % 2]
            launches.append(KernelLaunch("fold", n >> level, a=source, b=target, c=n >> level))
            source = target
        scratch = {name: Scratch(n) for name in ["odd", "even"][: n.bit_length() - 2]}
        budgets = [Budget("reads", None, 4 * n - 2, "Read less."), Budget("busiest", None, 4, "")]
        outputs = {"squares": Output(x**2), "out": Output((x**2).sum())}
        return Case(launches, x=x, **scratch, **outputs, budgets=budgets)

    yield sum_squares
    del ct.exercises["sum_squares"]


def test_the_solution_passes_and_is_timed(exercise):
    assert exercise.grade(exercise.solution).passed
    assert exercise.time(n=16).bytes == 4 * (32 + 32 + 32 + 32 + 17)


def test_the_trace_and_the_debugger_cover_every_launch(exercise):
    trace, x = exercise.trace(), exercise.case().arguments["x"]
    assert [launch.kernel for launch in trace.launches] == ["square", "fold", "fold"]
    np.testing.assert_allclose(trace.result["out"], [(x**2).sum()], rtol=1e-6)
    assert exercise.debug().get_provenance("out", 0).inputs == {("x", i) for i in range(4)}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("input[i] * input[i]", "input[i]", "`squares[0]` should be"),
        ("input[i] + ", "input[i] - ", "work-item 0 of launch 1 (`fold`) wrote"),
        ("i + offset]", "i + offset + 1]", "The tracer found a fault"),
        ("void fold", "void halve", "fold"),
        ("input[i] + ", "(input[i] + input[i]) / 2 + ", "reads 7 values from memory"),
    ],
)
def test_a_mistake_in_either_kernel_fails(exercise, old, new, expected):
    verdict = exercise.grade(exercise.solution.replace(old, new))
    assert verdict.status == "failed"
    assert expected in repr(verdict)
    assert "Failed" in verdict._repr_html_()
    if verdict.open_debugger:
        debugger = ct.debug(verdict)
        assert debugger.faults or debugger.first_mismatch
        assert repr(ct.widgets.Debugger(debugger))


def test_the_students_copy_runs_the_launches(exercise):
    entry = json.loads(json.dumps(student_copy.encode_exercise(exercise, exercise.make_cases(1))))
    assert student_copy.choose_format([entry]) == 2
    released = student_copy.decode_exercise(entry)
    assert released.grade(exercise.solution).status == "passed the examples"
    assert released.grade(exercise.solution.replace("] + in", "] - in")).status == "failed"
    assert len(released.trace(exercise.solution).launches) == 5


def test_mistakes_in_a_definition_are_named():
    launch = KernelLaunch("copy", 1, a="x")
    with pytest.raises(ct.Error, match=r"names 'x', but the Case has only \['y'\]"):
        Case([launch], y=[1])
    with pytest.raises(ct.Error, match="no KernelLaunch names the Case's argument 'y'"):
        Case([launch], x=[1], y=[1])
    with pytest.raises(ct.Error, match="list of KernelLaunches alone"):
        Case([launch], 4, x=[1])
    with pytest.raises(ct.Error, match="Pass it to the Case instead"):
        KernelLaunch("copy", 1, a=np.zeros(3))
