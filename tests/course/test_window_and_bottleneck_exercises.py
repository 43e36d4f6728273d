"""The exercises of lessons 17 and 20: their references, and the verdicts on likely mistakes."""

import numpy as np
import pytest
from answers import edit_solution, fill_starter, grade_answer

import cltutor as ct
from cltutor.course import digits


def test_the_solutions_run_every_convolution_and_pooling_of_the_digit_reader():
    runtime = pytest.importorskip("onnxruntime")
    network, image = digits.load_network(), digits.render_line("40 7")
    for target, name in (("Conv", "convolution"), ("MaxPool", "max_pool_2d")):
        network = network.replace_kernel(target, ct.Kernel(ct.exercises[name].solution))
    (expected,) = runtime.InferenceSession(digits.MODEL_PATH).run(None, {"image": image})
    np.testing.assert_allclose(network(image)["scores"], expected, atol=1e-3)


def test_the_predictions_agree_with_real_runs():
    plan = ct.explain(ct.convolution, np.ones((1, 1, 5, 32)), np.ones((1, 1, 3, 3)), None, 2, 1)
    assert grade_answer("predict_output_width", plan.buffers["output"].desc.shape[3]).passed
    source = """__kernel void read_column(__global float* out) {
        __local float tile[32][48];
        tile[get_local_id(0)][0] = 1.0f;
        out[get_local_id(0)] = tile[get_local_id(0)][0];
    }"""
    trace = ct.trace(ct.Kernel(source), np.zeros(32, np.float32), global_size=32)
    assert grade_answer("predict_bank_conflicts", trace.cost("tile").bank_conflicts).passed


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (
            edit_solution("convolution", " * dilation_y", "", " * dilation_x", ""),
            "dilation is missing",
        ),
        (edit_solution("convolution", "(b * in_features + k)", "k"), "reads image 0"),
        (edit_solution("filter_plane", "* window_width", "* window_height"), "row of the weights"),
        (edit_solution("filter_plane", "* in_width", "* out_width"), "not `out_width`"),
        (edit_solution("blocked_convolution", "(width + 2)", "width"), "a row of the input has"),
        (edit_solution("max_pool_2d", "-INFINITY", "0.0f"), "starts at 0"),
        (edit_solution("blocked_convolution", "k / 16 * (height + 2) + ", ""), "first block"),
        (
            fill_starter("coalesced_sum", "*total = 0; while (count--) *total += partials[count];"),
            "touches 6 segments of x, over all its requests. The budget is 3",
        ),
        (
            fill_starter(
                "tiled_transpose",
                "for (int k = top; k < top + 32; k++)"
                "    output[(left + lane) * height + k] = input[k * width + left + lane];",
            ),
            "touches 1,024 segments of output",
        ),
        (
            edit_solution("rotated_transpose", "(lane + k) % 32", "lane", "(k + lane) % 32", "k"),
            "32-way bank conflicts",
        ),
        (edit_solution("winograd_row", "d2 - d1", "d1 - d2"), "m2 has the wrong sign"),
        (edit_solution("winograd_row", "width + 2 * pair", "width + pair"), "two inputs after"),
        (edit_solution("winograd_row", " / 2;", ";"), "not halved"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_a_likely_mistake_gets_its_explanation(answer, expected):
    verdict = grade_answer(*answer)
    assert not verdict.passed
    assert expected in repr(verdict)
