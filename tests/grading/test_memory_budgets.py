"""Budgets on memory segments and bank conflicts. The counts are calculated by hand."""

import json

import pytest

import cltutor as ct
from cltutor.course import Budget, Case, Output, distinct, kernel_exercise
from cltutor.grading import student_copy

SOURCE = """
__kernel void copy(__global const float* x, __global float* out)
{
    __local float tile[2048];
    const int i = get_global_id(0);
//: solution
    const int source = i, slot = i;
//: starter
//: end
    tile[slot] = x[source];
    out[source] = tile[slot];
}
"""


@pytest.fixture(scope="module")
def exercise():
    @kernel_exercise(64, source=SOURCE)
    def staged_copy(rng, n):
        x = distinct(rng, n)
        budgets = [Budget("segments", "x", 2, "Coalesce."), Budget("conflicts", None, 1, "Pad.")]
        return Case(n, n, x=x, out=Output(x), budgets=budgets)

    yield staged_copy
    del ct.exercises["staged_copy"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("slot = i", "slot = 3 * i", ""),
        # Each of the two warps reads every second one of 64 floats, which lie in two segments.
        ("source = i", "source = i % 32 * 2 + i / 32", "touches 4 segments of x"),
        ("slot = i", "slot = 8 * i", "has 8-way bank conflicts in local memory"),
    ],
)
def test_the_teacher_and_the_student_get_one_count(exercise, old, new, expected):
    entry = json.loads(json.dumps(student_copy.encode_exercise(exercise, exercise.make_cases(1))))
    assert student_copy.choose_format([entry]) == 2
    for grader in (exercise, student_copy.decode_exercise(entry)):
        verdict = grader.grade(exercise.solution.replace(old, new))
        assert (verdict.status == "failed") == bool(expected)
        assert expected in verdict.message


def test_a_budget_that_nothing_could_exceed_or_keep_is_refused():
    arguments = {"x": [1], "tile": ct.local_memory(4)}
    with pytest.raises(ct.Error, match="applies to local memory, which 'x' is not"):
        Case(1, **arguments, budgets=[Budget("conflicts", "x", 1, "")])
    with pytest.raises(ct.Error, match="applies to global memory, which 'tile' is not"):
        Case(1, **arguments, budgets=[Budget("segments", "tile", 1, "")])
    with pytest.raises(ct.Error, match="allows no bank conflict"):
        Budget("conflicts", None, 0, "")
