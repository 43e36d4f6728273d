"""Element-wise functions, fusion and Tensor arithmetic against NumPy."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layout_strategies import assert_close, draw_layout, draw_tensor, make_values, run_operator

import cltutor as ct
from cltutor.core.descriptor import describe
from cltutor.ops.eltwise import TENSOR, Eltwise
from cltutor.ops.fusion.functions import FUNCTIONS
from cltutor.ops.gemm import Gemm

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

erf = np.vectorize(math.erf)
NUMPY_NAMES = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "true_div": "divide",
    "floor_div": "floor_divide",
    "neg": "negative",
    "max": "maximum",
    "min": "minimum",
    "is_nan": "isnan",
}
FORMULAS = {
    **{name: getattr(np, f"logical_{name}") for name in ("not", "and", "or", "xor")},
    "identity": lambda x: x,
    "cast": lambda x: x,
    "erf": erf,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, slope: np.where(x < 0, x * slope, x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "gelu": lambda x: x / 2 * (1 + erf(x / 2**0.5)),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "hard_sigmoid": lambda x, alpha, beta: np.clip(x * alpha + beta, 0, 1),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
}
FLOATS = np.float32([-80, -7.5, -2, -0.3, 0, 1e-4, 0.7, 1, 3, 4.25, 20, np.nan])


def get_formula(name):
    return FORMULAS.get(name) or getattr(np, NUMPY_NAMES.get(name, name))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_agrees_with_numpy_on_floats(name):
    arguments = [FLOATS, FLOATS[:, None], FLOATS[:, None, None]][: FUNCTIONS[name].argument_count]
    expected = get_formula(name)(*(x.astype(float) for x in arguments))
    dtype = bool if expected.dtype == bool else np.float32
    # Both kernels get the same text for most functions, so a second build would show nothing.
    has_two_forms = FUNCTIONS[name].for_vectors or name in ("mod", "floor_div", "hard_swish")
    for kernel in (None, "generic_eltwise_ref") if has_two_forms else (None,):
        actual = ct.eltwise(name, *arguments, kernel=kernel).numpy()
        assert actual.dtype == dtype
        np.testing.assert_allclose(actual, expected.astype(dtype), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["gelu", "sigmoid", "tanh"])
def test_approximation_holds_over_the_whole_range(name):
    x = np.float32([*np.linspace(-10, 10, 4001), -1e30, 1e30, np.inf])
    actual = ct.eltwise(name, x, kernel="eltwise_cpu_vector")
    np.testing.assert_allclose(actual, get_formula(name)(x.astype(float)), rtol=3e-7, atol=3e-7)


def test_clip_to_numbers_keeps_nan():
    np.testing.assert_array_equal(ct.eltwise("clip", FLOATS, -1, 2), np.clip(FLOATS, -1, 2))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_vector_kernel_takes_every_count_of_lanes(dtype):
    for length in range(17, 32):
        x = np.arange(2 * length, dtype=dtype).reshape(2, length)
        np.testing.assert_array_equal(ct.eltwise("add", x, x[0]), x + x[0])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, np.int64) for name in ("mul", "floor_div", "mod", "max", "less")),
        *((name, np.int32) for name in ("add", "floor_div", "mod")),
        ("floor_div", np.uint32),
        ("sub", np.uint8),
    ],
)
def test_integers_wrap_and_divide_as_in_numpy(name, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, limits.max - 1, -7, -1, 0, 1, 2, 7]).astype(dtype)
    expected = get_formula(name)(x, x[:, None])
    assert_close(ct.eltwise(name, x, x[:, None]), expected, expected.dtype)


def test_onnx_division_truncates_and_powers_are_exact():
    assert_close(ct.eltwise("div", [7, -7, 7], [2, 2, 0]), [3, -3, 0], np.int64)
    assert_close(ct.eltwise("pow", [7, -1, 2], [20, -3, -1]), [7**20, -1, 0], np.int64)
    assert_close(ct.eltwise("pow", [7, 3], [20.0, 0.5], dtype="int64"), [7**20, 1], np.int64)


def test_cast_to_float16_rounds_inside_a_chain():
    x = np.float32([1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 3 * 2**-25, 65519, -65520, 0.1, np.nan])
    chain = Eltwise.of("cast", dtype="float16").fuse(Eltwise.of("cast", dtype="float32"), (True,))
    np.testing.assert_array_equal(run_operator(chain, x), x.astype(np.float16).astype(np.float32))
    assert_close(ct.eltwise("cast", [0.5, 0, -2], dtype=bool), [True, False, True], bool)
    assert_close(ct.eltwise("cast", [2.9, -2.9], dtype=np.int32), [2, -2], np.int32)


@settings(max_examples=12)
@given(st.data(), st.lists(st.sampled_from([1, 2, 3, 19]), max_size=5))
def test_broadcasting_takes_every_layout(data, shape):
    other_shape = [
        data.draw(st.sampled_from([n, 1])) for n in shape[data.draw(st.integers(0, 5)) :]
    ]
    x, y = make_values(shape), make_values(other_shape, seed=1)
    subtract = Eltwise.of("sub").with_output(*data.draw(draw_layout(len(shape))))
    tensors = draw_tensor(data, y), draw_tensor(data, x)
    for kernel in (None, "generic_eltwise_ref"):
        assert_close(run_operator(subtract, *tensors, kernel=kernel), y - x)


def test_fusion_renumbers_inputs_and_results():
    a, b, bias, scale = (make_values(shape) for shape in [(5, 7), (7, 20), (20,), (5, 1)])
    swish = Eltwise.of("sigmoid").fuse(Eltwise.of("mul"), (False, True))
    fused = Gemm().fuse(Eltwise.of("sub"), (False, True)).fuse(swish, (True, True))
    fused = fused.fuse(Eltwise.of("clip", TENSOR, TENSOR, 1.5), (True, False))
    x = bias - a @ b
    expected = np.clip(x / (1 + np.exp(-x)), scale, 1.5)
    for kernel in Gemm.stage.implementations:
        assert_close(run_operator(fused, a, b, None, bias, scale, kernel=kernel), expected)


def test_a_producer_accepts_only_float_work_of_its_own_shape():
    matrix, stack = describe((4, 4), np.float32), describe((2, 4, 4), np.float32)
    inputs = matrix, matrix, None
    assert Gemm().can_fuse(inputs, Eltwise.of("add"), (matrix, matrix))
    assert not Gemm().can_fuse(inputs, Eltwise.of("add"), (matrix, stack))
    assert not Gemm().can_fuse(inputs, Eltwise.of("less"), (matrix, matrix))
    assert Eltwise.of("exp").can_fuse((matrix,), Eltwise.of("less"), (matrix, matrix))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"])
def test_tensor_operators_agree_with_numpy(name):
    apply, x = getattr(operator, name), np.float32([[0.5, 1, 7], [2, 3, 4]])
    assert_close(apply(ct.tensor(x), 3), apply(x, 3))
    assert_close(apply(2.5, ct.tensor(x)), apply(2.5, x))


def test_result_types_follow_numpy_with_float32_for_float64():
    integers, halves = ct.tensor(np.int32([1, -2])), ct.tensor(np.float16([1, 2]))
    assert_close(-integers * 2, [-2, 4], np.int32)
    assert_close(abs(integers) / 2, [0.5, 1])
    assert_close(halves * 0.5, [0.5, 1], np.float16)
    assert_close(halves + [0.5, 1], [1.5, 3])  # noqa: RUF005
    assert_close(ct.tensor([1.0, 2.0]) * integers, [1, -4])


def test_equal_scalars_of_different_kinds_do_not_share_a_plan():
    one = ct.tensor(np.int32([1]))
    assert [(one * scalar).dtype for scalar in (1, 1.0)] == [np.int32, np.float32]
    assert [float((one / scalar)[0]) for scalar in (0.0, -0.0)] == [np.inf, -np.inf]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("add", [1, 2], [1, 2, 3]), r"\(2,\) and \(3,\) do not broadcast"),
        (("add", [1]), "add takes 2 arguments; got 1"),
        (("plus", [1], [1]), "function must be one of"),
        (("add", np.uint8([1]), 300), "300 of add is outside the range of uint8"),
        (("add", [1], "one"), "y must hold"),
    ],
)
def test_eltwise_names_the_bad_argument(arguments, message):
    with pytest.raises(ct.Error, match=message):
        ct.eltwise(*arguments)
