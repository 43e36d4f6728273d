"""Behaviour specific to the fast LSTM kernels. test_lstm.py covers their options."""

from dataclasses import replace

import numpy as np
import pytest
from oracles import assert_close, compute_expected_lstm, make_random_weights

import cltutor as ct
from cltutor.opencl import drivers
from cltutor.ops.lstm import cpu
from cltutor.ops.lstm.cpu import FUSED_KERNEL
from cltutor.ops.lstm.stages import LSTMInput, LSTMTimeloop

VARIANTS = [
    n for n in LSTMInput.stage.get_variants() | LSTMTimeloop.stage.get_variants() if "_ref" not in n
]
every_variant = pytest.mark.parametrize("kernel", VARIANTS)
every_fast_kernel = pytest.mark.parametrize("kernel", [n for n in VARIANTS if ":" not in n])
every_fast_timeloop = pytest.mark.parametrize("kernel", [n for n in VARIANTS if "timeloop" in n])
BIDIRECTIONAL = {"direction": "bidirectional"}


@pytest.fixture
def override_device(monkeypatch):
    """Plan as if for another device, but run on this one."""
    context = drivers.get_context()
    return lambda **properties: monkeypatch.setattr(
        context, "device", replace(context.device, **properties)
    )


def make_ragged_batch(rng, lstm, batch, steps):
    """Arguments with NaN in the padding, which would propagate if any kernel used it."""
    x = rng.normal(size=(batch, steps, lstm.input_size)).astype(np.float32)
    lengths = rng.integers(0, steps + 1, batch)
    lengths[0] = steps
    x[np.arange(steps) >= lengths[:, None]] = np.nan
    return x, lengths, *rng.uniform(-1, 1, (2, batch, lstm.directions, lstm.hidden_size))


def assert_matches_oracle(weights, lstm, args, kernel=None):
    expected = compute_expected_lstm(weights, BIDIRECTIONAL, np.nan_to_num(args[0]), *args[1:])
    assert_close(lstm(*args, kernel=kernel), expected)


def count_builds():
    return drivers.get_context().get_kernel.cache_info().misses


@every_variant
def test_new_batch_or_length_needs_no_build(kernel, rng):
    weights = make_random_weights(rng, 37, 21, directions=2)
    lstm = ct.LSTM(**weights, **BIDIRECTIONAL)
    assert_matches_oracle(weights, lstm, make_ragged_batch(rng, lstm, 2, 3), kernel)
    before = count_builds()
    for batch, steps in [(1, 1), (1, 300), *((n, 4) for n in range(3, 15)), (70, 9), (610, 2)]:
        assert_matches_oracle(weights, lstm, make_ragged_batch(rng, lstm, batch, steps), kernel)
    assert count_builds() == before


@every_variant
@pytest.mark.parametrize(("batch", "steps"), [(0, 3), (3, 0), (3, 2)])
def test_zero_steps_return_initial_states(kernel, batch, steps, rng):
    lstm = ct.LSTM(**make_random_weights(rng, 37, 21, directions=2), **BIDIRECTIONAL)
    states = rng.normal(size=(2, batch, 2, 37))
    actual = lstm(np.ones((batch, steps, 21)), np.zeros(batch), *states, kernel=kernel)
    assert_close(actual, [np.zeros((batch, steps, 2, 37)), *states], tolerance=1e-7)


@pytest.mark.parametrize(
    ("properties", "hidden_size"),
    [
        ({"kind": "cpu", "vector_width": 4, "compute_units": 6}, 50),
        ({"kind": "cpu", "vector_width": 8, "compute_units": 12}, 331),
        ({"kind": "cpu", "vector_width": 16, "compute_units": 4}, 37),
        ({"kind": "gpu", "compute_units": 132}, 64),
        ({"kind": "gpu", "compute_units": 132}, 125),
        ({"kind": "gpu", "compute_units": 132}, 200),
        ({"kind": "gpu", "compute_units": 20}, 777),
    ],
)
def test_selector_uses_fast_kernels_on_other_devices(properties, hidden_size, override_device, rng):
    override_device(**properties)
    weights = make_random_weights(rng, hidden_size, 70, directions=2)
    lstm = ct.LSTM(**weights, **BIDIRECTIONAL)
    build_counts = {}  # by the number of launches: a CPU may fuse the stages for some batches
    for batch in (1, 11, 150):
        args = make_ragged_batch(rng, lstm, batch, 3)
        launches, before = ct.explain(lstm, *args).launches, count_builds()
        assert {launch.kernel for launch in launches} <= set(VARIANTS)
        assert_matches_oracle(weights, lstm, args)
        build_counts.setdefault(len(launches), []).append(count_builds() - before)
    assert not any(count for counts in build_counts.values() for count in counts[1:])


@pytest.mark.parametrize(
    ("batch", "kernel", "launch_count"),
    [
        (8, None, 1),
        (1, None, 2),  # the second core can share only W x
        (1, FUSED_KERNEL, 1),
        (8, "lstm_dynamic_input_cpu", 2),
        (8, "lstm_dynamic_timeloop_cpu", 2),
    ],
)
def test_cpu_fuses_the_stages(batch, kernel, launch_count, override_device, rng):
    override_device(kind="cpu", compute_units=2)
    lstm = ct.LSTM(**make_random_weights(rng, 128, 128))
    plan = ct.explain(lstm, np.zeros((batch, 100, 128)), kernel=kernel)
    assert len(plan.launches) == launch_count
    assert sum(s.flop_count for s in plan.launches) == 2 * batch * 100 * 512 * (128 + 128)
    assert ("gates" in plan.buffers) == (launch_count == 2)
    is_fused = [c.chosen == FUSED_KERNEL for c in plan.candidates if c.chosen]
    assert is_fused == [launch_count == 1] * 2


def test_fused_kernel_excludes_another_input_kernel(rng):
    lstm = ct.LSTM(**make_random_weights(rng, 5, 3))
    with pytest.raises(ct.Error, match="W x in a launch of its own"):
        lstm(np.ones((1, 2, 3)), kernel=[FUSED_KERNEL, "lstm_dynamic_input_ref"])


@pytest.mark.parametrize("kernel", [FUSED_KERNEL, "lstm_dynamic_timeloop_cpu:split_units=1"])
def test_infinite_input_saturates_at_every_step(kernel):
    """With x = inf, i = o = z = 1 and f = 0, so the cell is 1. Padding lanes hold 0 * inf."""
    lstm = ct.LSTM([[[1], [1], [-1], [1]]], [[[0.3], [0.6], [-0.4], [0.8]]])
    output, _, _ = lstm(np.full((5, 3, 1), np.inf), cell=np.full((5, 1, 1), 2), kernel=kernel)
    np.testing.assert_allclose(output, np.tanh(1), atol=1e-6)


def test_small_gpu_selects_reference_kernels(override_device, rng):
    override_device(kind="gpu", max_group_size=16, local_memory=1024)
    weights = make_random_weights(rng, 37, 21, directions=2)
    lstm = ct.LSTM(**weights, **BIDIRECTIONAL)
    args = make_ragged_batch(rng, lstm, 3, 4)
    assert all(launch.kernel.endswith("_ref") for launch in ct.explain(lstm, *args).launches)
    assert_matches_oracle(weights, lstm, args)


@every_fast_timeloop
def test_fast_activations_match_numpy(kernel):
    lstm = ct.LSTM(np.eye(4)[None], np.zeros((1, 4, 1)))
    v = np.concatenate([np.linspace(-20, 20, 401), [-1e30, -200, -88, 1e-9, 88, 200, 1e30]])
    i, o, f, z = gates = np.stack([np.roll(v, shift) for shift in (0, 50, 130, 20)])
    _, hidden, cell = lstm(gates.T[:, None], cell=np.ones((len(v), 1, 1)), kernel=kernel)

    def compute_sigmoid(v):
        return 0.5 + 0.5 * np.tanh(v / 2)

    expected = compute_sigmoid(f) + compute_sigmoid(i) * np.tanh(z)
    np.testing.assert_allclose(np.ravel(cell), expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        np.ravel(hidden), compute_sigmoid(o) * np.tanh(expected), rtol=0, atol=1e-6
    )


@every_fast_kernel
def test_layer_stack_matches_oracle(kernel, rng):
    weights = [make_random_weights(rng, 5, inputs, directions=2) for inputs in (3, 10)]
    lstm, upper = (ct.LSTM(**layer, **BIDIRECTIONAL) for layer in weights)
    lstm._set_layers(lstm.layers + upper.layers)
    x, lengths = rng.normal(size=(3, 4, 3)), [4, 1, 3]
    lower_output, *lower_states = compute_expected_lstm(weights[0], BIDIRECTIONAL, x, lengths)
    output, *upper_states = compute_expected_lstm(
        weights[1], BIDIRECTIONAL, lower_output.reshape(3, 4, 10), lengths
    )
    states = [np.concatenate(pair, axis=1) for pair in zip(lower_states, upper_states, strict=True)]
    assert_close(lstm(x, lengths, kernel=kernel), [output, *states])


@pytest.mark.parametrize("kernel", [n for n in VARIANTS if ":" not in n or "split_units=1" in n])
def test_multiple_work_groups_have_no_faults(kernel, rng):
    weights = make_random_weights(rng, 19, 5, directions=2)
    lstm = ct.LSTM(**weights, **BIDIRECTIONAL)
    x, *rest = make_ragged_batch(rng, lstm, 9, 2)
    trace = ct.trace(lstm, x, *rest, kernel=kernel)
    assert trace.faults == []
    assert_close(
        trace.result, compute_expected_lstm(weights, BIDIRECTIONAL, np.nan_to_num(x), *rest)
    )


def test_shared_bundles_and_several_chunks_have_no_faults(override_device, monkeypatch, rng):
    override_device(compute_units=4)
    monkeypatch.setattr(cpu, "MIN_CORE_OPERATIONS", 1)
    weights, x = make_random_weights(rng, 3, 18), rng.normal(size=(11, 7, 18))
    trace = ct.trace(ct.LSTM(**weights), x, kernel=FUSED_KERNEL)
    assert trace.plan.launches[0].global_size == (4, 1, 1)
    assert trace.faults == []
    assert_close(trace.result, compute_expected_lstm(weights, {}, x))


@pytest.mark.parametrize("kernel", [n for n in VARIANTS if "stepwise" in n])
@pytest.mark.parametrize("batch", [37, 75])
def test_staged_product_has_no_faults(kernel, batch, override_device, rng):
    """Large groups stage their operands in local memory. With H = 37, the last stage is partial."""
    override_device(compute_units=1, local_memory=2**15 if batch < 64 else 2**16)
    weights = make_random_weights(rng, 37, 1)
    x, hidden = rng.normal(size=(batch, 1, 1)), rng.uniform(-1, 1, (batch, 1, 37))
    trace = ct.trace(ct.LSTM(**weights), x, hidden=hidden, kernel=kernel)
    assert trace.faults == []
    assert_close(trace.result, compute_expected_lstm(weights, {}, x, np.ones(batch), hidden))


def test_stepwise_timeloop_is_one_repeated_launch(rng):
    lstm = ct.LSTM(**make_random_weights(rng, 5, 3))
    plan = ct.explain(lstm, np.zeros((2, 1000, 3)), kernel="lstm_dynamic_timeloop_stepwise")
    assert len(plan.launches) == 2
    assert plan.launches[1].loop.values == range(-1, 1000)


def test_planning_does_not_access_the_device(monkeypatch, rng):
    lstm, x = ct.LSTM(**make_random_weights(rng, 5, 3)), np.zeros((2, 31, 3))
    lengths = ct.tensor([32, 1])
    with monkeypatch.context() as patch:
        for method in ("upload", "download", "allocate"):
            patch.setattr(type(drivers.get_context()), method, None)
        assert ct.explain(lstm, x).launches
        assert ct.explain(lstm, x, lengths).launches
    with pytest.raises(ct.Error, match=r"lengths\[0\] is 32"):
        lstm(x, lengths)
