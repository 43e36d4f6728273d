"""Exercises whose kernel has an operator's plain signature."""

import numpy as np
import onnx
import pytest

import cltutor as ct
from cltutor.core.descriptor import describe
from cltutor.course import OperatorCase, Output, distinct, kernel_exercise
from cltutor.grading.operator_cases import Coverage
from cltutor.ops.eltwise import Eltwise
from cltutor.ops.pooling import Pooling
from cltutor.ops.reduce import Reduce
from cltutor.ops.window import Window

SOURCE = """
__kernel void row_sums(__global const float* input, __global float* output, int length, int inner)
{
    const int row = get_global_id(0);
//: solution
    float sum = 0;
    for (int k = 0; k < length; k++)
        sum += input[row * length + k];
    output[row] = sum;
//: starter
//: end
}
"""


@pytest.fixture(scope="module")
def exercise():
    @kernel_exercise((1, 1), (7, 3), (8, 5), source=SOURCE)
    def row_sums(rng, rows, length):
        x = distinct(rng, rows, length)
        return OperatorCase(Reduce("sum", (1,), False), x, output=Output(x.sum(1)))

    yield row_sums
    del ct.exercises["row_sums"]


def test_a_kernel_that_passes_runs_in_a_network(exercise, rng):
    assert exercise.grade(exercise.solution).passed
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]>
        sums (float[300, 9] x) => (float[300, 1] y) <int64[1] axes = {1}> { y = ReduceSum(x, axes) }
    """)
    network = ct.Network.from_onnx(model).replace_kernel("reduce", ct.Kernel(exercise.solution))
    x = distinct(rng, 300, 9)
    np.testing.assert_allclose(network(x)["y"], x.sum(1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("get_global_id(0)", "get_local_id(0)", "failed"),
        (
            "get_global_id(0)",
            "get_group_id(0) * min(get_local_size(0), 4ul) + get_local_id(0) % 4",
            "failed",
        ),
        ("output[row] = sum;", "__local float t[64]; output[row] = t[row] = sum;", "driver picks"),
        (
            "int length, int inner)\n{",
            "int inner, int length)\n{\n#define length inner",
            "in that order",
        ),
    ],
)
def test_a_kernel_that_a_network_could_break_fails(exercise, old, new, expected):
    assert expected in repr(exercise.grade(exercise.solution.replace(old, new)))


def test_coverage_excludes_what_the_cases_never_vary(exercise):
    coverage = Coverage(exercise.make_cases(0))
    matrix = (describe((300, 9), np.float32),)
    assert coverage.includes_job(Reduce("sum", (-1,)), matrix)
    assert not coverage.includes_job(Reduce("sum", (0,)), matrix)  # `inner` is 9
    assert not coverage.includes_job(Reduce("max", (1,)), matrix)
    assert not coverage.includes_job(Reduce("sum", (1,)), (describe((3, 9), np.float16),))
    assert not coverage.includes_job(Eltwise.of("relu"), matrix)


def test_coverage_excludes_a_window_that_overhangs_if_no_case_has_one():
    def make_case(batch, size):
        operator, x = Pooling("max", Window((2,), (2,))), np.zeros((batch, 1, size))
        return OperatorCase(operator, x, output=Output(x[..., ::2]))

    coverage, image = Coverage([make_case(1, 2), make_case(2, 6)]), describe((3, 1, 5), np.float32)
    assert coverage.includes_job(Pooling("max", Window((2,), (2,))), (image,))
    assert not coverage.includes_job(Pooling("max", Window((2,), (2,), ceil_mode=True)), (image,))


def test_mistakes_in_a_definition_are_named():
    x = np.zeros((2, 3))
    with pytest.raises(ct.Error, match=r"output has shape \(2, 1\), but .* shape \(2,\)"):
        OperatorCase(Reduce("sum", (1,)), x, output=Output(x.sum(1)))
    with pytest.raises(ct.Error, match="needs an operator that has a plain signature"):
        OperatorCase(ct.softmax, x, output=Output(x))
    with pytest.raises(ct.Error, match="must share a function"):
        Coverage([OperatorCase(Eltwise.of(name), x, output=Output(x)) for name in ("relu", "abs")])
