"""The exercises of lessons 21 and 22: the causes that they name, and their use in the model."""

import numpy as np
import pytest
from answers import edit_solution, fill_starter, grade_answer

import cltutor as ct
from cltutor.course import load_kernel
from cltutor.models import transformer

SKIP = "if (score == -INFINITY)"
WRONG_ANSWERS = {
    "cancel, and leave only rounding": edit_solution(
        "layer_norm_rows",
        *("difference * difference", "input[start + i] * input[start + i]"),
        *("squares / length", "squares / length - mean * mean"),
    ),
    "belongs under the square root": edit_solution("layer_norm_rows", " + epsilon)", ") + epsilon"),
    "A 0 would still get a weight": edit_solution("masked_scores", "= -INFINITY", "= 0"),
    "the total so far must shrink": edit_solution(
        "online_softmax", "total * exp(maximum - new_maximum)", "total"
    ),
    "Skip masked scores": edit_solution("online_softmax", SKIP, "if (0)"),
    "Find the maximum and the total in one loop": fill_starter(
        "online_softmax",
        "float m = -INFINITY, t = 0; __global const float* x = input + start;"
        "for (int k = 0; k < length; k++) m = fmax(m, x[k * inner]);"
        "for (int k = 0; k < length; k++) t += exp(x[k * inner] - m);"
        "for (int k = 0; k < length; k++) output[start + k * inner] = exp(x[k * inner] - m) / t;",
    ),
    "but the sums are not": edit_solution("online_attention", "sums[d] * correction", "sums[d]"),
    "A masked score comes first": edit_solution("online_attention", SKIP, "if (0)"),
    "not as many as are in use": edit_solution(
        "append_cache", "head * capacity", "head * (position + (int)get_global_size(2))"
    ),
    "to a chunk's total too": edit_solution("split_attention", "factor * totals", "totals"),
    "with a row for each output": edit_solution("gemm_int8", "n * K + k", "k * N + n"),
    "a `uchar` cannot hold it": edit_solution("gemm_int4", "float even", "uchar even"),
    "subtracts first": edit_solution("gemm_int4", "(pair & 15) - 8", "pair & 15 - 8"),
}


@pytest.mark.parametrize("cause", WRONG_ANSWERS)
def test_a_likely_mistake_is_named(cause):
    verdict = grade_answer(*WRONG_ANSWERS[cause])
    assert verdict.status == "failed"
    assert cause in repr(verdict)


def test_the_operator_kernels_run_the_model():
    onnxruntime = pytest.importorskip("onnxruntime")
    tokens = transformer.encode("where is zorbik? zo")
    (expected,) = onnxruntime.InferenceSession(transformer.MODEL_PATH).run(None, {"tokens": tokens})
    network = transformer.load_network()
    network = network.replace_kernel("layer_norm", load_kernel("layer_norm_rows"))
    network = network.replace_kernel("attention", load_kernel("online_attention"))
    assert sum(launch.is_user_kernel for launch in ct.explain(network, tokens).launches) == 7
    np.testing.assert_allclose(network(tokens)["logits"], expected, atol=5e-4)


def test_load_kernel_gives_the_solution_until_an_answer_has_passed(capsys):
    name, answer = edit_solution("gemm_int8", "void gemm_int8", "void mine")
    assert not ct.check(name, answer.replace("+=", "-=")).passed
    assert load_kernel(name).source == ct.exercises[name].solution
    assert "the solution" in capsys.readouterr().out
    assert ct.check(name, answer).passed
    assert load_kernel(name).name == "mine"
    assert "your kernel" in capsys.readouterr().out
