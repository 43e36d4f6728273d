"""The Convolution widget's values, links and addresses, against NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from picture_helpers import get_cells, get_classes, get_texts, run_code, send_changes

import cltutor as ct
from cltutor.widgets import Convolution

BLOCKED = "b_fs_yx_fsv16"
ADDRESS_FUNCTIONS = {  # for an input of shape (1, 2, 4, 5)
    "bfyx": lambda f, y, x: (f * 4 + y) * 5 + x,
    "byxf": lambda f, y, x: (y * 5 + x) * 2 + f,
    BLOCKED: lambda f, y, x: (y * 5 + x) * 16 + f,
}


def get_drawn_text(widget):
    return " ".join(get_texts(widget.view["svg"]))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    stride=st.integers(1, 3),
    padding=st.integers(1, 2),
    dilation=st.integers(1, 2),
    layout=st.sampled_from(list(ADDRESS_FUNCTIONS)),
)
def test_each_output_has_its_value_and_links_to_its_window(stride, padding, dilation, layout):
    x = np.arange(40).reshape(2, 4, 5) % 7 + 1
    weights = np.arange(36).reshape(2, 2, 3, 3) % 5 - 2
    widget = Convolution(stride=stride, padding=padding, dilation=dilation, layout=layout)
    outputs = get_cells(widget, "out")
    assert outputs
    for key, label in outputs:
        _, f, out_y, out_x = np.unravel_index(int(key[3:]), widget.result.shape)
        expected_links, expected_sum = set(), 0
        for k, ky, kx in itertools.product(range(2), range(3), range(3)):
            in_y = out_y * stride - padding + ky * dilation
            in_x = out_x * stride - padding + kx * dilation
            if 0 <= in_y < 4 and 0 <= in_x < 5:
                expected_sum += x[k, in_y, in_x] * weights[f, k, ky, kx]
                expected_links.add(f"x{ADDRESS_FUNCTIONS[layout](k, in_y, in_x)}")
                expected_links.add(f"w{((f * 2 + k) * 3 + ky) * 3 + kx}")
            else:
                expected_links.add(f"pad{k},{in_y},{in_x}")
        assert int(label) == expected_sum
        assert set(widget.view["regions"][key]["links"]) == expected_links


def test_click_selects_an_output_and_marks_its_reads():
    widget = Convolution()
    send_changes(widget, **widget.view["regions"]["out20"]["click"])
    assert widget.output == Convolution(output=(0, 1, 0, 0)).output == 20
    marked = {key for key, _ in get_cells(widget, "x") if "mark" in get_classes(widget, key)}
    assert marked == {f"x{address}" for address in (0, 1, 5, 6, 20, 21, 25, 26)}
    assert "output[0, 1, 0, 0] = -26 = 1×0 + 7×(-1) + 2×1 + 1×0 + 6×(-2) +" in (
        get_drawn_text(widget)
    )


def test_blocked_layout_reads_one_cache_line_for_each_pixel():
    widget = Convolution(preset="16 features")
    assert "144 elements of x from 9 cache lines" in get_drawn_text(widget)
    widget.layout = "bfyx"
    assert "144 elements of x from 20 cache lines" in get_drawn_text(widget)


@pytest.mark.parametrize("preset", Convolution.presets)
def test_code_reproduces_the_result(preset):
    widget = Convolution(preset=preset)
    np.testing.assert_array_equal(run_code(widget), widget.result)


def test_matrices_are_single_planes():
    x, weights = [[1, 2, 3], [4, 5, 6]], [[1, -1]]
    widget = Convolution(x, weights, bias=[10])
    assert widget.result.numpy().tolist() == [[[[9, 9], [9, 9]]]]
    assert "1×1 + 2×(-1) + bias 10" in get_drawn_text(widget)
    np.testing.assert_array_equal(run_code(widget, x=x, weights=weights, bias=[10]), widget.result)


def test_a_large_job_traces_the_selected_output_and_fits_the_window():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(2, 3, 30, 40)), rng.normal(size=(5, 3, 7, 7))
    widget = Convolution(x, weights, stride=(1, 2), padding="same", output=(1, 4, 13, 9))
    expected = (x[1, :, 10:17, 16:23] * weights[4]).sum()
    assert f"output[1, 4, 13, 9] = {expected:.2f} = " in get_drawn_text(widget)
    assert "part of (2, 3, 30, 40)" in get_drawn_text(widget)
    assert "reads 147 elements" in get_drawn_text(widget)
    assert widget.picture.width <= 790 and widget.picture.height <= 450


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        ([np.ones((3, 3))], {}, "together with weights"),
        ([np.ones((2, 3, 3)), np.ones((3, 3))], {}, r"x must have the axes .* \(2, 3, 3\)"),
        ([np.ones((1, 2, 3, 3)), np.ones((3, 3))], {}, "need an input of 1 features"),
        ([np.ones((3, 3)), np.ones((3, 3))], {"filter_size": 1}, "only the examples"),
        ([], {"shape": (4, 5)}, "batch, features, height, width"),
        ([], {"filter_size": 0}, "must be positive"),
        ([], {"stride": 0}, "strides must be"),
        ([], {"output": (0, 2, 0, 0)}, "2"),
        ([], {"shape": (1, 64, 99, 99), "filter_count": 64}, "traces at most"),
    ],
)
def test_invalid_input_is_refused(arguments, keywords, cause):
    with pytest.raises(ct.Error, match=cause):
        Convolution(*arguments, **keywords)
