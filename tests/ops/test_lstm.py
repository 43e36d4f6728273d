"""Every implementation of the LSTM ops is within 1e-5 of the NumPy oracle."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import arrangements, assert_close, compute_expected_lstm, make_random_weights

import cltutor as ct
from cltutor.ops.gates import ACTIVATIONS
from cltutor.ops.lstm.stages import LSTMInput, LSTMTimeloop
from cltutor.ops.lstm_elt import LSTMElement
from cltutor.runtime.executor import run_call
from cltutor.runtime.repeated import MIN_REPEAT_COUNT

every_kernel = pytest.mark.parametrize(
    "kernel", LSTMInput.stage.implementations | LSTMTimeloop.stage.implementations
)
orders = st.permutations("iofz").map("".join)


def permute_gates(order, array):
    """Rearrange groups of four gates along axis 1 from ONNX's order into this one."""
    gates = dict(zip("iofz", np.split(array, 4, axis=1), strict=True))
    return np.concatenate([gates[letter] for letter in order], axis=1)


@every_kernel
@settings(max_examples=9)
@given(st.data())
def test_options_match_oracle(kernel, data):
    draw = data.draw
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    batch, steps, inputs = (draw(st.sampled_from([3, 1, 2, 9, 18])) for _ in range(3))
    hidden_size = draw(st.sampled_from([12, 1, 3, 32, 47]))
    options = {
        "direction": draw(st.sampled_from(["bidirectional", "forward", "reverse"])),
        "clip": draw(st.sampled_from([0.6, None])),
        "input_forget": draw(st.booleans()),
        "activations": draw(st.none() | st.tuples(*[st.sampled_from(ACTIVATIONS)] * 3)),
    }
    if options["activations"] and options["activations"][0] in ("relu", "tanh"):
        steps = min(steps, 3)  # gates outside 0..1 let rounding errors grow at every step
    directions = 2 if options["direction"] == "bidirectional" else 1
    bias, peepholes = draw(st.sampled_from([4, 0])), draw(st.booleans())
    weights = make_random_weights(rng, hidden_size, inputs, directions, bias, peepholes)
    order = draw(orders)
    stored = {
        n: permute_gates(order, weights[n]) for n in ("W", "R", "bias") if weights[n] is not None
    }
    lstm = ct.LSTM(**weights | stored, order=order, **options)

    x = rng.normal(size=(batch, steps, inputs)).astype(np.float32)
    lengths = rng.integers(0, steps + 1, batch) if draw(st.booleans()) else None
    states = rng.uniform(-1, 1, (2, batch, directions, hidden_size)).astype(np.float32)
    states = [state if draw(st.booleans()) else None for state in states]
    operands = [a if a is None else ct.tensor(a, *draw(arrangements(3))) for a in (x, *states)]
    actual = lstm(operands[0], lengths, *operands[1:], kernel=kernel)
    assert_close(actual, compute_expected_lstm(weights, options, x, lengths, *states))


@every_kernel
@pytest.mark.parametrize("hidden_size", [1, 3, 12, 100, 257, 512])
def test_hidden_size_boundaries_match_oracle(kernel, hidden_size, rng):
    weights = make_random_weights(rng, hidden_size, 7, directions=2, peepholes=True)
    options = {"direction": "bidirectional", "clip": 1.5}
    args = (rng.normal(size=(4, 5, 7)), [5, 0, 2, 1], *rng.normal(size=(2, 4, 2, hidden_size)))
    lstm = ct.LSTM(**weights, **options)
    if kernel == "lstm_dynamic_timeloop_resident" and hidden_size > 256:
        with pytest.raises(ct.Error, match=f"H = {hidden_size}"):
            lstm(*args, kernel=kernel)
        return
    assert_close(lstm(*args, kernel=kernel), compute_expected_lstm(weights, options, *args))


@every_kernel
def test_half_storage_matches_oracle(kernel, rng):
    weights = {
        n: a.astype(np.float16) for n, a in make_random_weights(rng, 20, 6, 1, 8, True).items()
    }
    x, state = (rng.normal(size=shape).astype(np.float16) for shape in ((3, 5, 6), (3, 1, 20)))
    lstm = ct.LSTM(**weights)
    actual = lstm(x, [5, 1, 3], state, state, kernel=kernel)
    assert {tensor.dtype.name for tensor in actual} == {"float16"}
    assert_close(
        actual, compute_expected_lstm(weights, {}, x, [5, 1, 3], state, state), tolerance=2e-3
    )


def test_repeated_calls_keep_their_own_results(rng):
    """After MIN_REPEAT_COUNT calls, the plan runs prepared."""
    weights = make_random_weights(rng, 3, 2)
    lstm, inputs = ct.LSTM(**weights), rng.normal(size=(4 * MIN_REPEAT_COUNT, 2, 3, 2))
    lengths = rng.integers(0, 4, inputs.shape[:2])
    results = [lstm(inputs[0], lengths[0])]
    with ThreadPoolExecutor(3) as executor:
        results += executor.map(lstm, inputs[1:], lengths[1:])
    expected = compute_expected_lstm(weights, {}, np.concatenate(inputs), lengths.ravel())
    assert_close([np.concatenate(parts) for parts in zip(*results, strict=True)], expected)
    assert_close(pickle.loads(pickle.dumps(lstm))(inputs[0], lengths[0]), results[0])


@every_kernel
def test_large_inputs_saturate_and_nan_propagates(kernel):
    lstm = ct.LSTM([[[1], [1], [-1], [1]]], [[[0.3], [0.6], [-0.4], [0.8]]])
    x = [[[200.0]], [[1e30]], [[np.inf]], [[-1e30]], [[np.nan]]]
    _, hidden, cell = lstm(x, cell=np.full((5, 1, 1), 2), kernel=kernel)
    np.testing.assert_allclose(np.ravel(hidden), [*[0.761594] * 3, 0, np.nan], atol=1e-6)
    np.testing.assert_allclose(np.ravel(cell), [1, 1, 1, 2, np.nan], atol=1e-6)


@pytest.mark.parametrize("present", list(itertools.product([False, True], repeat=4)))
def test_timeloop_builds_each_argument_list(present, rng):
    has_hidden, has_cell, last_hidden, last_cell = present
    weights = make_random_weights(rng, 3, 2)
    lstm, x, state = ct.LSTM(**weights), rng.normal(size=(2, 3, 2)), rng.normal(size=(2, 1, 3))
    args = (x, [3, 2], state if has_hidden else None, -state if has_cell else None)
    flags = {"last_hidden": last_hidden, "last_cell": last_cell}
    flags["kernel"] = "lstm_dynamic_timeloop_ref"

    expected = [("INPUT", 0), ("INPUT", 1), ("OUTPUT", 0), ("RECURRENT", 0)]
    expected += [("HIDDEN", 0)] * has_hidden + [("CELL", 0)] * has_cell
    expected += [("INPUT", 2), ("INPUT", 3)][: last_hidden + last_cell]
    arguments = ct.explain(lstm, *args, **flags).launches[-1].arguments
    assert [(a.role, a.index) for a in arguments if a.role != "SCALAR"] == expected

    actual, requested = lstm(*args, **flags), [True, last_hidden, last_cell]
    assert [result is not None for result in actual] == requested
    expected_results = compute_expected_lstm(weights, {}, *args)
    assert_close(
        itertools.compress(actual, requested), itertools.compress(expected_results, requested)
    )


@pytest.mark.parametrize("kernel", LSTMElement.stage.implementations)
@pytest.mark.parametrize("literal_build", [True, False])
@settings(max_examples=9)
@given(st.data())
def test_lstm_elt_matches_oracle(kernel, literal_build, data):
    draw = data.draw
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    batch, hidden_size = draw(st.integers(1, 4)), draw(st.sampled_from([3, 1, 16, 37]))
    dtype, order = draw(st.sampled_from([np.float32, np.float16])), draw(orders)
    options = {"clip": draw(st.sampled_from([None, 0.8])), "input_forget": draw(st.booleans())}
    gates = rng.normal(0, 2, (batch, 4 * hidden_size)).astype(dtype)
    cells = rng.normal(size=(batch, 2, hidden_size)).astype(dtype)
    cell, direction = draw(st.sampled_from([(cells, 1), (cells[:, 0], 0), (None, 0)]))

    # One step with W = identity and R = 0 is the element-wise half alone.
    weights = {"W": np.eye(4 * hidden_size)[None], "R": np.zeros((1, 4 * hidden_size, hidden_size))}
    initial_cell = None if cell is None else cells[:, direction, None]
    _, *expected = compute_expected_lstm(weights, options, gates[:, None], cell=initial_cell)

    gates = ct.tensor(permute_gates(order, gates), *draw(arrangements(2)))
    cell = None if cell is None else ct.tensor(cell, *draw(arrangements(cell.ndim)))
    options |= {"order": order, "direction": direction, "kernel": kernel}
    call = ct.lstm_elt.prepare(gates, cell, **options)
    actual = run_call(call if literal_build else call.generalize())
    assert [tensor.dtype for tensor in actual] == [dtype, dtype]
    assert_close(actual, [e[:, 0] for e in expected], 1e-5 if dtype == np.float32 else 2e-3)
