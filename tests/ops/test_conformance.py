"""Every kernel in the registry agrees with its reference kernel, so a new one is tested at once.

The reference kernels are compared with NumPy, ONNX Runtime or PyTorch in each operator's own tests.
"""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from operator_examples import BUILT_IN, KERNELS, iterate_accepted_calls

import cltutor as ct
from cltutor.core import jit
from cltutor.core.errors import GroupSizeError
from cltutor.core.plan import BufferKind
from cltutor.opencl import drivers
from cltutor.opencl.context import Context
from cltutor.runtime.dispatch import prepare_call
from cltutor.runtime.executor import run_checked


def to_arrays(results):
    results = results if isinstance(results, tuple) else (results,)
    return [result.numpy() for result in results if result is not None]


def compute_reference(name, op, arguments):
    reference = max(BUILT_IN[name].stage.implementations.values(), key=lambda k: k.priority)
    return to_arrays(run_checked(prepare_call(op, **arguments, kernel=reference.name).generalize()))


def assert_all_close(results, expected):
    for actual, reference in zip(to_arrays(results), expected, strict=True):
        scale = np.abs(reference).max()
        np.testing.assert_allclose(actual, reference, rtol=0, atol=2e-5 * scale, equal_nan=False)


def test_every_operator_has_an_example():
    assert {"reorder", "lstm_dynamic_timeloop"} <= BUILT_IN.keys()
    assert [name for name, operator in BUILT_IN.items() if not operator.make_example] == []


@pytest.mark.parametrize(("name", "kernel"), KERNELS)
def test_kernel_agrees_with_the_reference(name, kernel):
    calls = list(itertools.islice(iterate_accepted_calls(name, kernel), 3))
    assert calls, f"{kernel} declines every example of {name}"
    for op, arguments in calls:
        results = run_checked(prepare_call(op, **arguments, kernel=kernel))
        assert_all_close(results, compute_reference(name, op, arguments))


@pytest.mark.parametrize(("name", "kernel"), KERNELS)
def test_no_run_time_number_steers_the_preprocessor(name, kernel):
    """Tracing passes plain numbers as arguments, where an #if would read them as 0."""
    for op, arguments in iterate_accepted_calls(name, kernel):
        for launch in ct.explain(op, **arguments, kernel=kernel).generalize().launches:
            conditions = re.findall(
                r"^\s*#\s*(?:el)?if.*", jit.inline_headers(launch.template), re.M
            )
            assert not set(re.findall(r"\w+", " ".join(conditions))) & set(launch.run_time)


@pytest.mark.parametrize(("name", "kernel"), KERNELS)
def test_access_modes_match_the_trace(name, kernel):
    """Memory reuse is safe only if a launch writes nothing but its WRITE arguments."""
    op, arguments = next(iterate_accepted_calls(name, kernel))
    trace = ct.trace(op, **arguments, kernel=kernel)
    assert trace.faults == []
    assert_all_close(trace.result, compute_reference(name, op, arguments))
    plan, writes = trace.plan, trace.accesses[trace.accesses["write"]]
    for index, launch in enumerate(plan.unroll_launches()):
        written = set(writes["buffer"][writes["launch"] == index])
        for argument in launch.buffer_arguments:
            if argument.name in written:
                assert argument.access & argument.access.WRITE, (launch.kernel, argument.name)
                assert plan.buffers[argument.buffer].kind is not BufferKind.INPUT


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("convolution", "convolution_cpu_winograd"),
        ("convolution", "convolution_cpu_direct"),
        ("gemm", "gemm_cpu_tiled"),
        ("attention", "sdpa_cpu_tiled"),
    ],
)
def test_register_tile_for_a_large_cpu_with_wider_vectors(name, kernel, monkeypatch):
    calls = list(iterate_accepted_calls(name, kernel))[:3]
    expected = [compute_reference(name, op, arguments) for op, arguments in calls]
    device = replace(drivers.current_device(), vector_width=16, compute_units=7)
    monkeypatch.setattr(drivers, "current_device", lambda: device)
    for (op, arguments), reference in zip(calls, expected, strict=True):
        call = prepare_call(op, **arguments, kernel=kernel)
        assert max(launch.defines.get("TILE_ROWS", 0) for launch in call.plan.launches) > 6
        assert_all_close(run_checked(call), reference)


def test_op_is_planned_again_for_a_kernels_own_group_limit(monkeypatch):
    enqueue = Context.enqueue_kernel

    def enqueue_with_limit(self, kernel, arguments, global_size, local_size, *rest):
        if np.prod(local_size or 1) > 4:
            raise GroupSizeError("simulated", 4)
        return enqueue(self, kernel, arguments, global_size, local_size, *rest)

    monkeypatch.setattr(Context, "enqueue_kernel", enqueue_with_limit)
    x = np.arange(64).reshape(8, 8)
    assert np.array_equal(ct.reorder(x, "fb", kernel="reorder_ref").memory(), x.T.ravel())
