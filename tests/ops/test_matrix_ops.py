"""gemm and attention against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layout_strategies import assert_close, draw_layout, draw_tensor, make_values, run_operator

import cltutor as ct
from cltutor.opencl import drivers
from cltutor.ops.attention import Attention
from cltutor.ops.gemm import Gemm

BATCH_SHAPES = st.sampled_from([(), (1,), (3,), (2, 1), (2, 3), (2, 1, 2, 3)])


@pytest.mark.parametrize("kernel", Gemm.stage.implementations)
@settings(max_examples=12)
@given(st.data(), st.tuples(*[st.integers(1, 40)] * 3), st.booleans(), st.booleans())
def test_gemm_takes_every_layout(kernel, data, sizes, transpose_a, transpose_b):
    rows, depth, columns = sizes
    a = make_values((*data.draw(BATCH_SHAPES), rows, depth))
    b = make_values((*data.draw(BATCH_SHAPES), depth, columns), seed=1)
    c = make_values(data.draw(st.sampled_from([(columns,), (rows, columns)])))
    expected, allows_blocked = 0.5 * a @ b - 2 * c, kernel == "gemm_ref"
    operator = Gemm(transpose_a, transpose_b, 0.5, -2).with_constants(["b"] * transpose_b)
    operator = operator.with_output(*data.draw(draw_layout(expected.ndim, allows_blocked)))
    stored = a.mT if transpose_a else a, b.mT if transpose_b else b
    tensors = [draw_tensor(data, x, allows_blocked) for x in stored]
    assert_close(run_operator(operator, *tensors, c, kernel=kernel), expected)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "dtype"),
    [
        ((5,), (5,), np.float32),
        ((5,), (2, 5, 30), np.float32),
        ((2, 3, 5), (5,), np.float32),
        ((3, 0), (0, 4), np.float32),
        ((0, 3), (3, 4), np.float32),
        ((2, 211, 300), (300, 70), np.float32),
        ((1, 600), (600, 250), np.float32),
        ((2, 600), (600, 100), np.float32),
        ((7, 50), (50, 33), np.float16),
        ((4, 5), (5, 3), np.int64),
    ],
)
def test_matmul_agrees_with_numpy(a_shape, b_shape, dtype):
    a, b = make_values(a_shape, dtype), make_values(b_shape, dtype, seed=1)
    assert_close(ct.tensor(a) @ ct.tensor(b), a.astype(float) @ b, dtype)


@pytest.mark.parametrize(("row_count", "column_count"), [(31, 64), (20, 170)])
def test_tile_of_two_panels_for_avx_512(row_count, column_count, monkeypatch):
    device = replace(drivers.current_device(), vector_width=16, compute_units=3)
    monkeypatch.setattr(drivers, "current_device", lambda: device)
    a, b = make_values((row_count, 100)), make_values((100, column_count), seed=1)
    assert_close(ct.matmul(a, b, kernel="gemm_cpu_tiled"), a.astype(float) @ b)
    image, weights = a.T[None, :, :, None], b.T[:, :, None, None]
    actual = ct.convolution(image, weights, kernel="convolution_cpu_direct")
    assert_close(actual.numpy()[0, :, :, 0].T, a.astype(float) @ b)


def test_matmul_names_the_sizes_that_differ():
    with pytest.raises(ct.Error, match="a has 3 columns, but b has 2 rows"):
        [[1, 2, 3]] @ ct.tensor(np.ones((2, 3)))


def attend(query, key, value, mask=None, scale=None, is_causal=False):
    scores = query.astype(float) @ key.mT * (scale or query.shape[-1] ** -0.5)
    if mask is not None:
        scores = scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask)
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ value


@pytest.mark.parametrize("kernel", Attention.stage.implementations)
@pytest.mark.parametrize(
    ("mask_dtype", "is_causal", "dtype", "value_size"),
    [
        (np.float32, False, np.float32, 70),
        (bool, True, np.float32, 8),
        (None, False, np.float16, 3),
    ],
)
@settings(max_examples=4)
@given(st.data(), st.integers(2, 40), st.sampled_from([1, 5, 33, 150]))
def test_attention_takes_any_order_of_axes(
    kernel, mask_dtype, is_causal, dtype, value_size, data, query_count, key_count
):
    query, key = make_values((2, 3, query_count, 12), dtype), make_values((3, key_count, 12), dtype)
    value = make_values((2, 1, key_count, value_size), dtype)
    mask_shape = data.draw(st.sampled_from([(2, 1, 1, key_count), (query_count, key_count)]))
    mask = mask_dtype and make_values(mask_shape, mask_dtype)
    tensors = [
        draw_tensor(data, x, kernel == "sdpa_ref" and is_causal) for x in (query, key, value)
    ]
    actual = run_operator(
        Attention(0.7, is_causal).with_output("byfx"), *tensors, mask, kernel=kernel
    )
    assert_close(actual, attend(query, key, value, mask, 0.7, is_causal), dtype)


@pytest.mark.parametrize("kernel", Attention.stage.implementations)
def test_attention_handles_rows_that_are_wholly_masked(kernel):
    query, key, value = (make_values((3, 8), seed=seed) for seed in range(3))
    mask = np.float32([[0], [-np.inf], [np.finfo(np.float32).min]])
    expected = attend(query, key, value, mask)
    assert np.isnan(expected[1]).all()
    assert_close(run_operator(Attention(), query, key, value, mask, kernel=kernel), expected)
    assert_close(ct.attention(query, key, value, mask, kernel=kernel), np.nan_to_num(expected))
    query[0, 0] = np.nan
    assert np.isnan(ct.attention(query, key, value, mask, kernel=kernel)[0]).all()


def test_attention_formula_agrees_with_pytorch():
    torch = pytest.importorskip("torch")
    operands = [make_values((2, size, 8), seed=size + n) for n, size in enumerate((5, 7, 7))]
    attention = torch.nn.functional.scaled_dot_product_attention
    expected = attention(*map(torch.tensor, operands), is_causal=True).numpy()
    assert_close(expected, attend(*operands, is_causal=True))


def test_attention_refuses_an_integer_mask():
    x = np.ones((2, 4))
    with pytest.raises(ct.Error, match="mask != 0"):
        ct.attention(x, x, x, [[1, 0]])
