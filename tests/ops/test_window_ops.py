"""Convolution and pooling against NumPy, whose formulas are checked against ONNX Runtime."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layout_strategies import assert_close, draw_layout, draw_tensor, make_values, run_operator
from numpy.lib.stride_tricks import sliding_window_view

import cltutor as ct
from cltutor.core.descriptor import BLOCKED
from cltutor.opencl import drivers
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.eltwise import TENSOR, Eltwise
from cltutor.ops.pooling import Pooling
from cltutor.ops.window import Window


def gather_windows(x, window, fill=0.0):
    """Return (batch, features, *positions, *window.shape)."""
    padded = np.pad(x.astype(float), ((0, 0), (0, 0), *window.pads), constant_values=fill)
    extents = [(n - 1) * d + 1 for n, d in zip(window.shape, window.dilations, strict=True)]
    views = sliding_window_view(padded, extents, tuple(range(2, x.ndim)))
    return views[:, :, *(slice(None, None, step) for step in window.strides + window.dilations)]


def convolve(x, weights, bias, window, groups=1):
    rank = len(window.shape)
    position, offset = "zyx"[:rank], "kji"[:rank]
    parts = [
        np.einsum(f"bc{position}{offset},fc{offset}->bf{position}", views, part, optimize=True)
        for views, part in zip(
            np.split(gather_windows(x, window), groups, 1), np.split(weights, groups), strict=True
        )
    ]
    return np.concatenate(parts, 1) + (0 if bias is None else bias.reshape(-1, *[1] * rank))


def pool(x, mode, window, count_include_pad=False):
    axes = tuple(range(x.ndim, x.ndim + len(window.shape)))
    if mode == "max":
        return gather_windows(x, window, -np.inf).max(axes)
    counts = gather_windows(np.ones_like(x), window, count_include_pad).sum(axes)
    return gather_windows(x, window).sum(axes) / np.maximum(counts, 1)


@st.composite
def draw_window(draw, rank):
    """Return a window, and spatial sizes that it fits."""
    shape, strides, dilations = (draw(st.tuples(*[st.integers(1, n)] * rank)) for n in (3, 3, 2))
    pads = tuple(draw(st.tuples(*[st.integers(0, n - 1)] * 2)) for n in shape)
    sizes = tuple(n * d + draw(st.integers(0, 6)) for n, d in zip(shape, dilations, strict=True))
    return Window(shape, strides, pads, dilations), sizes


def run_onnx_runtime(op_type, inputs, **attributes):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    names = [f"x{n}" for n in range(len(inputs))]
    values = [onnx.helper.make_tensor_value_info(name, 1, None) for name in [*names, "y"]]
    node = onnx.helper.make_node(op_type, names, ["y"], **attributes)
    graph = onnx.helper.make_graph([node], "graph", values[:-1], values[-1:])
    model = onnx.helper.make_model(
        graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 19)]
    )
    return runtime.InferenceSession(model.SerializeToString()).run(
        None, dict(zip(names, inputs, strict=True))
    )[0]


def to_attributes(window):
    pads = np.transpose(window.pads).ravel().tolist()
    return {
        "kernel_shape": window.shape,
        "strides": window.strides,
        "dilations": window.dilations,
        "pads": pads,
    }


@settings(max_examples=12)
@given(st.data(), st.integers(1, 3), st.integers(1, 3))
def test_reference_convolution_takes_every_layout(data, rank, groups):
    window, sizes = data.draw(draw_window(rank))
    x = make_values((2, 7 * groups, *sizes))
    weights, bias = make_values((6 * groups, 7, *window.shape)), make_values((6 * groups,))
    operator = Convolution(window, groups).with_output(*data.draw(draw_layout(x.ndim)))
    inputs = draw_tensor(data, x), draw_tensor(data, weights, False), bias
    actual = run_operator(operator, *inputs, kernel="convolution_gpu_ref")
    assert_close(actual, convolve(x, weights, bias, window, groups))


@settings(max_examples=12)
@given(st.data(), st.integers(1, 3), st.sampled_from([("max", 0), ("average", 0), ("average", 1)]))
def test_reference_pooling_takes_every_layout(data, rank, options):
    (window, sizes), (mode, count_include_pad) = data.draw(draw_window(rank)), options
    x = make_values((2, 19, *sizes))
    operator = Pooling(mode, window, count_include_pad)
    actual = run_operator(operator, draw_tensor(data, x), kernel="pooling_gpu_ref")
    assert_close(actual, pool(x, mode, window, count_include_pad))


@settings(max_examples=10)
@given(draw_window(2), st.booleans())
def test_windows_agree_with_onnx_runtime(window_and_sizes, count_include_pad):
    window, sizes = window_and_sizes
    x, weights = make_values((2, 20, *sizes)), make_values((6, 10, *window.shape))
    attributes = to_attributes(window)
    expected = run_onnx_runtime("Conv", [x, weights], group=2, **attributes)
    assert_close(expected, convolve(x, weights, None, window, 2))
    arguments = window.shape, window.strides, window.pads, window.dilations
    for layout in (None, BLOCKED):
        tensor = ct.tensor(x, layout)
        expected = run_onnx_runtime("MaxPool", [x], ceil_mode=1, **attributes)
        assert_close(ct.pool(tensor, "max", *arguments, ceil_mode=True), expected)
        options = {"ceil_mode": True, "count_include_pad": count_include_pad}
        expected = run_onnx_runtime("AveragePool", [x], **options, **attributes)
        assert_close(ct.pool(tensor, "average", *arguments, **options), expected)
    if window.strides[1] <= 2:
        actual = ct.pool(x, "average", *arguments, **options, kernel="pooling_cpu_planar")
        assert_close(actual, expected)


@pytest.mark.parametrize("padding", ["same_upper", "same_lower"])
def test_same_padding_agrees_with_onnx_runtime(padding):
    x, weights = make_values((1, 3, 7, 8)), make_values((4, 3, 2, 3))
    expected = run_onnx_runtime("Conv", [x, weights], auto_pad=padding.upper(), strides=(1, 2))
    assert_close(ct.convolution(x, weights, stride=(1, 2), padding=padding), expected)


def check_fast_convolution(kernel, x, weights, window, groups=1, layout=BLOCKED):
    """Run relu(convolution + residual) into a padded blocked output, as in a ResNet."""
    bias = make_values(weights.shape[:1], x.dtype)
    expected = convolve(x, weights, bias, window, groups)
    residual = make_values(expected.shape, x.dtype, seed=1)
    operator = Convolution(window, groups).with_output(
        BLOCKED, ((0, 0), (16, 3), *[(1, 2)] * (x.ndim - 2))
    )
    operator = operator.fuse(Eltwise.of("add"), (True, False)).fuse(
        Eltwise.of("max", TENSOR, -1), (True,)
    )
    needs_border = kernel == "convolution_cpu_direct"
    tensor = ct.tensor(x, layout, dict(enumerate(window.pads, 2)) if needs_border else None)
    operator = operator.with_constants(["weights"] if x.shape[0] == 1 else [])
    actual = run_operator(
        operator, tensor, weights, bias, ct.tensor(residual, BLOCKED), kernel=kernel
    )
    assert_close(actual, np.maximum(expected + residual, -1), x.dtype)


@settings(max_examples=15)
@given(
    st.data(),
    st.integers(1, 2),
    st.sampled_from([(3, 1), (32, 1), (16, 2), (40, 1), (4, 9), (1, 5)]),
)
def test_direct_convolution(data, rank, features_and_groups):
    (window, sizes), (features, groups) = data.draw(draw_window(rank)), features_and_groups
    output_features = groups * data.draw(st.integers(2, 40))
    x = make_values((data.draw(st.integers(1, 3)), features * groups, *sizes))
    weights = make_values((output_features, features, *window.shape))
    layout = None if features == 3 else BLOCKED
    check_fast_convolution("convolution_cpu_direct", x, weights, window, groups, layout)


@pytest.mark.parametrize(("groups", "group_outputs"), [(9, 4), (3, 24), (7, 5), (2, 16), (20, 1)])
def test_direct_convolution_of_groups_that_straddle_blocks(groups, group_outputs):
    x, weights = make_values((2, 3 * groups, 5, 4)), make_values((groups * group_outputs, 3, 3, 3))
    window = Window((3, 3), pads=((1, 1), (1, 1)))
    check_fast_convolution("convolution_cpu_direct", x, weights, window, groups)


@pytest.mark.parametrize("batch_size", [1, 2])
def test_direct_convolution_of_single_pixels_spans_several_blocks(batch_size):
    x, weights = make_values((batch_size, 600, 1, 1)), make_values((250, 600, 1, 1))
    check_fast_convolution("convolution_cpu_direct", x, weights, Window((1, 1)))


@settings(max_examples=15)
@given(st.data(), st.integers(1, 2), st.integers(2, 40))
def test_depthwise_convolution(data, rank, features):
    window, sizes = data.draw(draw_window(rank))
    x, weights = make_values((2, features, *sizes)), make_values((features, 1, *window.shape))
    check_fast_convolution("convolution_cpu_depthwise", x, weights, window, features)


@pytest.mark.parametrize(("width", "stride", "vector_width"), [(5, 2, 8), (7, 1, 16), (9, 1, 8)])
def test_depthwise_convolution_of_a_wide_window(width, stride, vector_width, monkeypatch):
    device = replace(drivers.current_device(), vector_width=vector_width)
    monkeypatch.setattr(drivers, "current_device", lambda: device)
    x, weights = make_values((2, 20, 9, 17)), make_values((20, 1, width, width))
    window = Window((width, width), (stride, stride), ((width // 2, width // 2),) * 2)
    check_fast_convolution("convolution_cpu_depthwise", x, weights, window, 20)


@pytest.mark.parametrize(
    ("kernel", "groups"),
    [("winograd:patch_size=2", 1), ("winograd:patch_size=4", 1), ("direct", 8), ("depthwise", 32)],
)
def test_nonfinite_input_reaches_only_the_windows_that_contain_it(kernel, groups):
    x, weights = make_values((2, 32, 14, 13)), make_values((32, 32 // groups, 3, 3))
    x[0, 5, 3, 4], x[0, 30, 13, 12], x[1, 0, 0, 7], x[1, 9, 8, 9] = np.nan, np.inf, -np.inf, np.inf
    views = gather_windows(x, Window((3, 3), pads=((1, 1), (1, 1))))
    inputs = np.repeat(views.reshape(2, groups, -1, 14, 13, 3, 3), 32 // groups, 1)
    expected = (inputs * weights[:, :, None, None]).sum((2, 5, 6))
    actual = ct.convolution(x, weights, None, 1, 1, 1, groups, kernel=f"convolution_cpu_{kernel}")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-3)


@settings(max_examples=12)
@given(
    st.tuples(
        st.integers(1, 2), st.sampled_from([16, 21, 40]), st.integers(8, 30), st.integers(8, 19)
    ),
    st.integers(2, 50),
    st.tuples(*[st.tuples(st.integers(0, 2), st.integers(0, 1))] * 2),
    st.sampled_from([2, 4]),
)
def test_winograd_convolution(shape, output_features, pads, patch_size):
    weights = make_values((output_features, shape[1], 3, 3))
    kernel = f"convolution_cpu_winograd:patch_size={patch_size}"
    check_fast_convolution(kernel, make_values(shape), weights, Window((3, 3), pads=pads))


@pytest.mark.parametrize("kernel", Convolution.stage.implementations)
@pytest.mark.parametrize("sizes", [(1, 20), (20, 1)])
def test_convolution_reads_the_border_of_an_axis_of_size_1(kernel, sizes):
    groups = 32 if "depthwise" in kernel else 1
    x, weights = make_values((1, 32, *sizes)), make_values((32, 32 // groups, 3, 3))
    check_fast_convolution(kernel, x, weights, Window((3, 3), pads=((1, 1), (1, 1))), groups)


@pytest.mark.parametrize("kernel", Convolution.stage.implementations)
def test_convolution_of_a_large_float16_image(kernel):
    groups = 32 if "depthwise" in kernel else 1
    x = make_values((1, 32, 37, 29), np.float16)
    weights = make_values((32, 32 // groups, 3, 3), np.float16)
    check_fast_convolution(kernel, x, weights, Window((3, 3), pads=((1, 1), (1, 1))), groups)


@pytest.mark.parametrize(
    ("weights_shape", "groups", "expected"),
    [
        ((32, 32, 3, 3), 1, "winograd"),
        ((32, 1, 3, 3), 32, "depthwise"),
        ((32, 4, 3, 3), 8, "direct"),
    ],
)
def test_selector_picks_the_most_specific_kernel_on_a_cpu(weights_shape, groups, expected):
    if drivers.current_device().kind != "cpu":
        pytest.skip("these kernels are tuned for a CPU")
    plan = ct.explain(ct.convolution, np.ones((1, 32, 9, 9)), np.ones(weights_shape), groups=groups)
    assert f"convolution_cpu_{expected}" in [launch.kernel for launch in plan.launches]


@settings(max_examples=10)
@given(draw_window(2), st.sampled_from([0, 11, 300]), st.booleans())
def test_planar_kernels(window_and_sizes, extra_size, count_include_pad):
    window, sizes = window_and_sizes
    window = Window(
        window.shape, (window.strides[0], min(window.strides[1], 2)), window.pads, window.dilations
    )
    x = make_values((2, 3, sizes[0] + extra_size // 4, sizes[1] + extra_size))
    weights, bias = make_values((3, 1, *window.shape)), make_values((3,))
    kernel = "convolution_cpu_depthwise_planar"
    actual = run_operator(Convolution(window, 3), x, weights, bias, kernel=kernel)
    assert_close(actual, convolve(x, weights, bias, window, 3))
    x[1, 2, 0, 0] = np.nan
    for mode in ("max", "average"):
        operator = Pooling(mode, window, count_include_pad)
        actual = run_operator(operator, x, kernel="pooling_cpu_planar")
        assert_close(actual, pool(x, mode, window, count_include_pad))


def test_eager_pooling_of_a_large_planar_image():
    x, window = make_values((2, 20, 30, 31)), Window((3, 3), (2, 2), ((1, 1), (1, 1)))
    result = ct.pool(x, "max", 3, 2, 1)
    assert result.desc.dense
    assert_close(result, pool(x, "max", window))


def test_eager_convolution_takes_lists_and_returns_the_kind_of_layout_it_got():
    assert_close(ct.convolution([[[1, 2, 3, 4]]], [[[1.0, -2]]], [10]), [[[7, 6, 5]]])
    x, weights = make_values((1, 16, 9, 9)), ct.tensor(make_values((16, 16, 3, 3)))
    expected = convolve(x, weights.numpy(), None, Window((3, 3), pads=((1, 1), (1, 1))))
    result = ct.convolution(x, weights, padding=1)
    assert result.desc.dense
    assert_close(result, expected)
    assert_close(ct.convolution(ct.tensor(x, BLOCKED), weights, padding="SAME"), expected)


def test_packed_weights_follow_a_change_of_the_tensor():
    x, weights = np.ones((1, 16, 8, 8), np.float32), ct.tensor(np.ones((16, 16, 1, 1), np.float32))
    assert (ct.convolution(x, weights) == 16).all()
    source = "__kernel void twice(__global float* a) { a[get_global_id(0)] *= 2; }"
    ct.Kernel(source)(weights, global_size=256)
    assert (ct.convolution(x, weights) == 32).all()


def test_empty_batch_gives_an_empty_result():
    x = np.ones((0, 16, 8, 8), np.float32)
    assert ct.convolution(x, np.ones((4, 16, 3, 3))).shape == (0, 4, 6, 6)
    assert ct.pool(x).shape == (0, 16, 1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 2}, "need an input of 6 features"),
        ({"groups": 3}, "must divide the 4 output features"),
        ({"stride": 0}, "strides must be 2 positive"),
        ({"padding": -1}, "each 0 or more"),
        ({"padding": (1, 1, 1)}, "each of 2 axes"),
        ({"dilation": 4}, r"spans \(9, 9\) does not fit"),
        ({"bias": [1.0]}, r"bias must have shape \(4,\)"),
        ({"kernel": "convolution_cpu_winograd"}, "one block of 16"),
    ],
)
def test_convolution_names_the_bad_argument(options, message):
    with pytest.raises(ct.Error, match=message):
        ct.convolution(np.ones((1, 3, 8, 8)), np.ones((4, 3, 3, 3)), **options)
