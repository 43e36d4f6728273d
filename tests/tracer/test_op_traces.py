"""Traces of ops: a user's kernels stay in the worker, and no op is too large."""

import numpy as np
import pytest
from user_ops import UserOp

import cltutor as ct
from cltutor.tracer import tracing
from cltutor.tracer.execution import recorder

X = np.arange(1, 11, dtype=np.float32)


def make_op(body):
    user = UserOp()
    user.add_kernel("scale", body)
    return user.op


def test_users_kernel_is_traced_in_the_worker(monkeypatch):
    monkeypatch.setattr(recorder, "load_recorder", None)
    trace = ct.trace(make_op("output[i] = input[i + 1];"), X)
    assert [(fault.kind, fault.items) for fault in trace.faults] == [("out_of_bounds", (9,))]


def test_unwritten_output_is_a_fault_of_the_trace():
    trace = ct.trace(make_op("if (i < 8) output[i] = input[i];"), X)
    (fault,) = trace.faults
    assert fault.kind == "uninitialized" and "2 of the 10" in fault.message
    assert fault.message in str(trace) and trace.accesses["write"].sum() == 8


def test_large_builtin_launch_runs_in_the_worker_and_logs_the_chosen_groups(monkeypatch):
    monkeypatch.setattr(tracing, "MAX_IN_PROCESS_BYTES", 0)
    monkeypatch.setattr(recorder, "load_recorder", None)
    x = np.arange(1024, dtype=np.float32)
    trace = ct.trace(
        ct.strided_slice, x, [512], [1024], [1], kernel="strided_slice_ref", groups=[1]
    )
    assert np.array_equal(trace.result, x[512:]) and not trace.is_complete
    assert set(trace.accesses["item"].tolist()) == set(range(256, 512))


@pytest.mark.parametrize("limit", ["MAX_LOGGED_ACCESSES", "MAX_LOGGED_BYTES"])
def test_launches_past_the_log_limit_still_run(limit, monkeypatch, rng):
    monkeypatch.setattr(tracing, limit, 0)
    layer = ct.LSTM(*rng.standard_normal((2, 1, 8, 2), np.float32))
    x = rng.standard_normal((1, 3, 2), np.float32)
    trace = ct.trace(layer, x, kernel="lstm_dynamic_timeloop_ref")  # two launches
    assert len(trace.launches) == 1 and not trace.is_complete
    np.testing.assert_allclose(trace.result[0], layer(x)[0], atol=1e-6)


def test_built_in_output_does_not_start_with_the_values_of_an_earlier_call():
    ct.reorder(X + 100, None, kernel="reorder_ref").wait()  # its buffers return to the pool
    (launch,) = ct.trace(ct.reorder, ct.tensor(X), None, kernel="reorder_ref").launches
    assert launch.job.values[1].tolist() == [0] * len(X)
