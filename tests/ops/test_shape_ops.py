"""concatenate, pad, transpose, reshape and the check of device indices, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layout_strategies import assert_close, draw_layout, draw_tensor, make_values, run_operator

import cltutor as ct
from cltutor.ops.concatenation import Concatenation
from cltutor.ops.index_check import IndexCheck, check_indices
from cltutor.ops.pad import MODES
from cltutor.ops.transpose import permute_desc

SHAPES = st.lists(st.sampled_from([1, 2, 3, 18]), min_size=1, max_size=5)


@pytest.mark.parametrize("kernel", ["concatenation_gpu_ref", "copy_blocks", "copy_words"])
@settings(max_examples=10)
@given(st.data(), SHAPES, st.lists(st.sampled_from([0, 1, 5, 17]), min_size=1, max_size=3))
def test_concatenation_takes_every_layout(kernel, data, shape, sizes):
    axis = data.draw(st.integers(0, len(shape) - 1))
    arrays = [
        make_values((*shape[:axis], size, *shape[axis + 1 :]), seed=n)
        for n, size in enumerate(sizes)
    ]
    operator = Concatenation(axis, len(arrays)).with_output(*data.draw(draw_layout(len(shape))))
    actual = run_operator(operator, *(draw_tensor(data, x) for x in arrays), kernel=kernel)
    np.testing.assert_array_equal(actual, np.concatenate(arrays, axis))


def test_concatenate_promotes_types_and_names_a_wrong_shape():
    assert_close(ct.concatenate([[1, 2], ct.tensor([0.5])]), [1, 2, 0.5], np.float64)
    with pytest.raises(ct.Error, match=r"tensor 1 has shape \(2, 2\)"):
        ct.concatenate([np.ones((2, 3)), np.ones((2, 2))])


@settings(max_examples=16)
@given(st.data(), SHAPES.filter(lambda shape: len(shape) < 5), st.sampled_from(MODES))
def test_pad_crops_and_then_agrees_with_numpy(data, shape, mode):
    x = make_values(shape)
    pads = [data.draw(st.tuples(*[st.integers(-((size - 1) // 2), 5)] * 2)) for size in shape]
    cropped = x[*(slice(max(-before, 0), min(after, 0) or None) for before, after in pads)]
    options = {"constant_values": 1.5} if mode == "constant" else {}
    expected = np.pad(cropped, np.maximum(pads, 0), mode, **options)
    np.testing.assert_array_equal(ct.pad(draw_tensor(data, x), pads, mode, 1.5), expected)


@pytest.mark.parametrize("mode", MODES)
def test_pad_by_rows_agrees_with_numpy(mode):
    options = {"constant_values": 1.5} if mode == "constant" else {}
    for shape, pads in [
        ((16,), [(40, 0)]),
        ((300, 577), [(0, 0), (-2, 64)]),
        ((2, 3, 4, 19), [(1, 0), (0, 2), (-1, 5), (3, -1)]),
    ]:
        x = make_values(shape)
        cropped = x[*(slice(max(-before, 0), min(after, 0) or None) for before, after in pads)]
        tensor = ct.tensor(x, padding={-1: (1, 2)})
        actual = ct.pad(tensor, pads, mode, 1.5, kernel="border_cpu_rows")
        np.testing.assert_array_equal(actual, np.pad(cropped, np.maximum(pads, 0), mode, **options))


@pytest.mark.parametrize("pads", [1, (1, 2), [(1, 2)], [[1], [2]]])
def test_pad_reads_short_forms_as_numpy_does(pads):
    x = np.arange(6).reshape(2, 3)
    assert_close(ct.pad(x, pads), np.pad(x, pads), x.dtype)


def test_pad_may_crop_more_than_the_input_has():
    assert_close(ct.pad([1, 2], (-3, 4)), [0, 0, 0], np.int64)
    with pytest.raises(ct.Error, match="leave no element"):
        ct.pad([1, 2], (-3, 4), "edge")


@settings(max_examples=10)
@given(st.data(), SHAPES)
def test_transpose_and_reshape_take_every_layout(data, shape):
    x, order = make_values(shape), data.draw(st.permutations(range(len(shape))))
    tensor = draw_tensor(data, x)
    np.testing.assert_array_equal(tensor.transpose(order), x.transpose(order))
    np.testing.assert_array_equal(tensor.T, x.T)
    np.testing.assert_array_equal(tensor.reshape(shape[-1], -1), x.reshape(shape[-1], -1))
    if view := permute_desc(tensor.desc, order):
        np.testing.assert_array_equal(
            ct.Tensor(view, tensor.buffer, tensor.context), x.transpose(order)
        )


def test_results_never_alias_their_input():
    tensor = ct.tensor(np.ones((2, 3), np.float32))
    results = tensor.reshape(2, 3), tensor.transpose(0, 1), ct.concatenate([tensor]), tensor * 1
    assert all(result.buffer is not tensor.buffer for result in results)


def test_reshape_and_transpose_name_the_bad_argument():
    tensor = ct.tensor(np.ones((2, 3)))
    for shape in [(4, -1), (-1, -1), (-2, -3)]:
        with pytest.raises(ct.Error, match="6 elements of shape"):
            tensor.reshape(shape)
    with pytest.raises(ct.Error, match="twice"):
        tensor.transpose(0, -2)


@pytest.mark.parametrize("invalid_index", [None, 5, -6, 2**32 + 1])
def test_index_check_reports_an_index_that_is_out_of_range(invalid_index):
    indices = np.arange(200).reshape(8, 25) % 10 - 5
    expected = indices % 5
    if invalid_index:
        indices[4, 3], expected[4, 3] = invalid_index, 0
    safe, status = check_indices(np.ones(5), ct.tensor(indices, "fb"))
    assert_close(safe, expected, np.int32)
    if invalid_index:
        with pytest.raises(IndexError, match=f"index {invalid_index} is outside"):
            IndexCheck(5).raise_for_status(status.numpy())
    else:
        assert not status.numpy().any()
