"""The digit reader, against the text that was rendered and against ONNX Runtime."""

import numpy as np
import pytest

from cltutor.course import digits

LINES = [
    "7",
    " ",
    "0123456789",
    "1111111111",
    " 00  88   ",
    "3141592653589793238462643383279502884197",
]


@pytest.fixture(scope="module")
def network():
    return digits.load_network()


@pytest.mark.parametrize("text", LINES)
def test_reader_returns_the_rendered_text(network, text):
    for seed in range(1, 6):  # the training script uses seed 0
        assert digits.read_image(network, digits.render_line(text, seed)) == text


def test_scores_equal_those_of_onnx_runtime(network):
    runtime = pytest.importorskip("onnxruntime")
    images = np.concatenate([digits.render_line(text) for text in LINES[2:5]])
    (expected,) = runtime.InferenceSession(digits.MODEL_PATH).run(None, {"image": images})
    assert expected.shape == (3, 20, 12)
    np.testing.assert_allclose(network(images)["scores"], expected, atol=1e-3)


def test_image_depends_only_on_text_and_seed():
    image = digits.render_line("88", seed=3)
    assert (image.shape, image.dtype, image.min(), image.max()) == ((1, 1, 12, 16), "float32", 0, 1)
    assert np.array_equal(image, digits.render_line("88", seed=3))
    assert not np.array_equal(image, digits.render_line("88", seed=4))


@pytest.mark.parametrize("typed", ["1\t2", "1\xa02\r\n", "\ufeff1 2\n", "１\u3000２"])
def test_other_forms_of_digits_and_spaces_are_normalized(typed):
    assert np.array_equal(digits.render_line(typed), digits.render_line("1 2"))


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("3.14", ValueError, r"'\.' at index 1"),
        ("12\n34", ValueError, r"'\\n' at index 2"),
        ("", ValueError, "text is empty"),
        (2048, TypeError, "string in quotes.*not int"),
    ],
)
def test_other_text_is_refused(text, error, message):
    with pytest.raises(error, match=message):
        digits.render_line(text)


def test_decoding_merges_equal_steps_unless_a_separator_is_between():
    assert digits.decode_scores(np.eye(12)[[11, 4, 4, 11, 4, 10, 2, 11]]) == "44 2"
    with pytest.raises(ValueError, match=r"for one line; got \(2, 4, 12\)"):
        digits.decode_scores(np.zeros((2, 4, 12)))
