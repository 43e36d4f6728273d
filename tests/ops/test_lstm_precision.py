"""float16 storage, and relative accuracy near zero, in every LSTM timeloop kernel."""

import numpy as np
import pytest
from oracles import assert_close, compute_expected_lstm, make_random_weights

import cltutor as ct
from cltutor.ops.lstm.stages import LSTMTimeloop

every_timeloop = pytest.mark.parametrize("kernel", LSTMTimeloop.stage.implementations)


@every_timeloop
def test_tanh_has_small_relative_error(kernel):
    """With i and o saturated, the cell is tanh(z) and the hidden state is tanh(tanh(z))."""
    lstm = ct.LSTM([[[0], [0], [0], [1]]], np.zeros((1, 4, 1)), [[40, 40, 0, 0]])
    z = np.float32([*np.geomspace(1e-30, 0.1, 100), *np.linspace(0.1, 10, 400)])
    z = np.concatenate([z, -z, [0]], dtype=np.float32)
    _, hidden, cell = lstm(z[:, None, None], kernel=kernel)
    expected = np.tanh(np.float64(z))
    np.testing.assert_allclose(np.ravel(cell), expected, rtol=4e-7, atol=0)
    np.testing.assert_allclose(np.ravel(hidden), np.tanh(expected), rtol=6e-7, atol=0)


@every_timeloop
def test_half_input_keeps_float32_states_across_chunks(kernel, rng):
    weights = make_random_weights(rng, 20, 6)
    lstm, x = ct.LSTM(**weights), rng.normal(size=(3, 12, 6)).astype(np.float16)
    expected_output, *expected_states = compute_expected_lstm(weights, {}, x)
    states, outputs = [None, None], []
    for chunk in np.split(x, [5, 6], axis=1):
        output, *states = lstm(chunk, None, *states, kernel=kernel)
        outputs.append(output.numpy())
    assert [t.dtype for t in (output, *states)] == [np.float16, np.float32, np.float32]
    assert_close(states, expected_states, tolerance=1e-6)
    assert_close([np.concatenate(outputs, axis=1)], [expected_output], tolerance=2.5e-4)


@every_timeloop
def test_each_state_keeps_its_dtype(kernel, rng):
    weights = make_random_weights(rng, 20, 6)
    x, hidden = (rng.normal(size=shape).astype(np.float16) for shape in ((3, 5, 6), (3, 1, 20)))
    cell = np.full((3, 1, 20), 70000.25, np.float32)  # beyond the range of float16
    result = ct.LSTM(**weights)(x, [5, 0, 2], hidden, cell, kernel=kernel)
    expected = compute_expected_lstm(weights, {}, x, [5, 0, 2], hidden, cell)
    assert [tensor.dtype for tensor in result] == [np.float16, np.float16, np.float32]
    assert_close(result[:2], expected[:2], tolerance=5e-4)
    assert_close(result[2:], expected[2:])


def test_lstm_elt_keeps_a_float32_cell():
    hidden, cell = ct.lstm_elt(np.float16([[-40, 40, 40, 0]]), np.float32([[1.0001]]))
    assert (hidden.dtype, cell.dtype) == (np.float16, np.float32)
    assert cell.numpy().item() == pytest.approx(1.0001, abs=2e-7)
