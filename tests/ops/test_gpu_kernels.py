"""The primitives' GPU kernels against NumPy. They are forced, so they also run on a CPU."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layout_strategies import assert_close, draw_layout, draw_tensor, make_values, run_operator
from test_matrix_ops import attend
from test_reductions import compute_softmax, normalize
from test_window_ops import check_fast_convolution, convolve, draw_window, gather_windows

import cltutor as ct
from cltutor.core.device import DeviceKind
from cltutor.opencl import drivers
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.gemm import Gemm
from cltutor.ops.gpu.tiles import TILES
from cltutor.ops.layer_norm import LayerNorm
from cltutor.ops.reduce import Reduce
from cltutor.ops.softmax import Softmax
from cltutor.ops.window import Window

PADDED_3X3 = Window((3, 3), pads=((1, 1), (1, 1)))


@pytest.mark.parametrize("index", range(len(TILES)))
def test_each_tile_multiplies_matrices_that_overhang_it(index):
    tile, transpose_a, transpose_b = TILES[index], index % 2 == 1, index % 3 == 1
    a, b = make_values((2, tile.rows + 3, 141)), make_values((141, tile.columns + 5))
    c = make_values(b.shape[1:])
    operands = a.mT if transpose_a else a, b.mT if transpose_b else b, c
    kernel = f"gemm_gpu_tiled:rows={tile.rows},columns={tile.columns}"
    actual = run_operator(Gemm(transpose_a, transpose_b), *operands, kernel=kernel)
    assert_close(actual, a.astype(float) @ b + c)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "dtype"),
    [
        ((5,), (5,), np.float32),
        ((5,), (5, 30), np.float32),
        ((5,), (2, 5, 30), np.float32),
        ((2, 3, 50), (50,), np.float16),
    ],
)
def test_tiled_product_of_a_vector(a_shape, b_shape, dtype):
    a, b = make_values(a_shape, dtype), make_values(b_shape, dtype, seed=1)
    assert_close(ct.matmul(a, b, kernel="gemm_gpu_tiled"), a.astype(float) @ b, dtype)


@pytest.mark.parametrize("c_shape", [(), (7,), (3, 1), (3, 7), (2, 1, 7), (2, 3, 1), (2, 3, 7)])
def test_tiled_product_broadcasts_c_over_a_batch(c_shape):
    a, b, c = make_values((2, 3, 5)), make_values((5, 7)), make_values(c_shape)
    assert_close(ct.matmul(a, b, c, kernel="gemm_gpu_tiled"), a.astype(float) @ b + c)


@settings(max_examples=6)
@given(st.data(), st.integers(1, 3), st.sampled_from([(3, 1), (128, 1), (5, 3)]))
def test_tiled_convolution(data, rank, features_and_groups):
    (window, sizes), (features, groups) = data.draw(draw_window(rank)), features_and_groups
    x = make_values((2, features * groups, *sizes))
    weights = make_values((groups * data.draw(st.integers(1, 20)), features, *window.shape))
    kernel = "convolution_gpu_tiled:rows=16,columns=16"
    actual = run_operator(Convolution(window, groups), x, weights, None, kernel=kernel)
    assert_close(actual, convolve(x, weights, None, window, groups))


@settings(max_examples=4)
@given(
    st.tuples(st.integers(1, 2), st.integers(1, 9), st.integers(3, 14), st.integers(3, 14)),
    st.tuples(*[st.tuples(st.integers(0, 2), st.integers(0, 1))] * 2),
)
def test_gpu_winograd_convolution(shape, pads):
    x, weights = make_values(shape), make_values((7, shape[1], 3, 3))
    check_fast_convolution("convolution_gpu_winograd", x, weights, Window((3, 3), pads=pads))


def test_gpu_winograd_does_not_spread_a_nonfinite_input():
    x, weights = make_values((2, 3, 14, 13)), make_values((4, 3, 3, 3))
    x[0, 1, 3, 4], x[0, 2, 13, 12], x[1, 0, 0, 7] = np.nan, np.inf, -np.inf
    expected = (gather_windows(x, PADDED_3X3)[:, None] * weights[:, :, None, None]).sum((2, 5, 6))
    assert_close(ct.convolution(x, weights, padding=1, kernel="convolution_gpu_winograd"), expected)


@pytest.mark.parametrize(("head_size", "value_size"), [(64, 64), (5, 33)])
def test_tiled_attention_spans_several_tiles(head_size, value_size):
    query, key = (make_values((2, 70, head_size), seed=seed) for seed in range(2))
    value = make_values((2, 70, value_size))
    actual = ct.attention(query, key, value, is_causal=True, kernel="sdpa_gpu_tiled")
    assert_close(actual, attend(query, key, value, is_causal=True))


@settings(max_examples=6)
@given(st.data(), st.sets(st.integers(0, 2), min_size=1).map(sorted).map(tuple))
def test_group_reductions_take_any_axes_and_layout(data, axes):
    x = make_values((3, 18, 23))
    for operator, operands, kernel, expected in (
        (Softmax(axes), (), "softmax_gpu_group", compute_softmax(x, axes)),
        (LayerNorm(axes), (None, None), "mvn_gpu_group", normalize(x, axes)),
        (Reduce("min", axes), (), "reduce_gpu_group", x.min(axes, keepdims=True)),
    ):
        operator = operator.with_output(*data.draw(draw_layout(3, allows_blocked=False)))
        tensor = draw_tensor(data, x, allows_blocked=False)
        assert_close(run_operator(operator, tensor, *operands, kernel=kernel), expected)


@pytest.mark.parametrize(
    ("x_shape", "groups", "expected"),
    [
        ((32, 64, 28, 28), 1, "convolution_gpu_winograd"),
        ((1, 64, 28, 28), 1, "convolution_gpu_tiled"),
        ((1, 64, 28, 28), 64, "convolution_gpu_ref"),
    ],
)
def test_selector_weighs_the_size_of_the_job_on_a_gpu(x_shape, groups, expected, monkeypatch):
    device = replace(drivers.current_device(), kind=DeviceKind.GPU, compute_units=100)
    monkeypatch.setattr(drivers, "current_device", lambda: device)
    x, weights = np.ones(x_shape, np.float32), np.ones((64, 64 // groups, 3, 3), np.float32)
    candidates = ct.explain(ct.convolution, x, weights, padding=1, groups=groups).candidates
    assert next(c.chosen for c in candidates if c.stage == "convolution") == expected
    assert next(c.can_force for c in candidates if c.name == "convolution_gpu_tiled")
