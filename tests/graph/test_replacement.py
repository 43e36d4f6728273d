"""A learner's kernels and passes in a network, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import ModelBuilder, assert_results_match, run_onnxruntime

import cltutor as ct
from cltutor.graph.unrolling import unroll_lstm

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3, 2, 4)).astype(np.float32)

ADD = ct.Kernel("""
__kernel void my_add(__global const float* a, __global const float* b, __global float* output,
                     int length, int a_repeat, int a_length, int b_repeat, int b_length)
{
    const int i = get_global_id(0);
    output[i] = a[i / a_repeat % a_length] + b[i / b_repeat % b_length];
}""")
GEMM = ct.Kernel("""
__kernel void my_gemm(__global const float* a, __global const float* b, __global const float* c,
                      __global float* output, int M, int N, int K, int az, int ay, int ax,
                      int bz, int by, int bx, int cz, int cy, int cx, float alpha, float beta)
{
    const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    float sum = 0;
    for (int k = 0; k < K; k++)
        sum += a[z * az + y * ay + k * ax] * b[z * bz + k * by + x * bx];
    output[(z * M + y) * N + x] = alpha * sum + beta * c[z * cz + y * cy + x * cx];
}""")
GELU = ct.Kernel("""
__kernel void my_gelu(__global const float* x, __global float* output, int length)
{
    const int i = get_global_id(0);
    output[i] = x[i] * (1 + erf(x[i] * M_SQRT1_2_F)) / 2;
}""")


def list_kernels(network, inputs=X):
    return [launch.kernel for launch in ct.explain(network, inputs).launches]


def add_lstm(model, direction_count=1, has_states=False, **attributes):
    weights = [RNG.normal(size=(direction_count, *shape)) for shape in [(12, 4), (12, 3), (24,)]]
    states = RNG.normal(size=(2, direction_count, 2, 3))
    operands = [*weights, "", *states] if has_states else weights[:2]
    return model.add("LSTM", "x", *operands, output_count=3, hidden_size=3, **attributes)


def test_one_complete_kernel_serves_every_node():
    model = ModelBuilder(x=X)
    total = model.add("Add", model.add("MatMul", "x", RNG.normal(size=(4, 4))), "x")
    total = model.add("Add", model.add("Add", RNG.normal(size=(2, 1)), total), 0.5)
    onnx_model = model.make_model(total)
    network = ct.Network.from_onnx(onnx_model)
    network = network.replace_kernel("add", ADD).replace_kernel("gemm", GEMM)
    assert list_kernels(network) == ["my_gemm", "my_add", "my_add", "my_add"]
    assert_results_match(network(X), run_onnxruntime(onnx_model, {"x": X}))


def test_a_kernel_with_other_parameters_gets_the_prototypes():
    model = ModelBuilder(x=X)
    network = ct.Network.from_onnx(model.make_model(model.add("Add", "x", 0.5, name="shift")))
    with pytest.raises(ct.Error, match=r"(?s)'shift': my_gelu has 3 .*scalar0\)\nor\n.*input1_len"):
        network.replace_kernel("shift", GELU)(X)


def test_a_replaced_pattern_is_recognized_although_its_parts_are_replaced():
    model = ModelBuilder(x=X)
    gate = model.add("Add", model.add("Erf", model.add("Div", "x", np.sqrt(2))), 1.0)
    gelu = model.add("Mul", model.add("Mul", "x", gate), 0.5)
    onnx_model = model.make_model(model.add("Add", gelu, "x"))
    network = ct.Network.from_onnx(onnx_model).replace_kernel("add", ADD)
    assert list_kernels(network).count("my_add") == 2
    network = network.replace_kernel("gelu", GELU)
    assert list_kernels(network) == ["my_gelu", "my_add"]
    assert_results_match(network(X), run_onnxruntime(onnx_model, {"x": X}))


@pytest.mark.parametrize(
    ("options", "outputs", "passes"),
    [
        ({}, slice(1), None),
        ({"direction": "reverse", "clip": 0.5}, slice(2, 3), ()),
        ({"direction": "bidirectional", "direction_count": 2, "has_states": True}, slice(3), None),
    ],
)
def test_an_unrolled_lstm_gives_the_same_results(options, outputs, passes):
    model = ModelBuilder(x=X)
    onnx_model = model.make_model(*add_lstm(model, **options)[outputs])
    network = ct.Network.from_onnx(onnx_model, passes).add_pass(unroll_lstm)
    assert list_kernels(network).count("lstm_elt_ref") == len(X) * options.get("direction_count", 1)
    assert_results_match(network(X), run_onnxruntime(onnx_model, {"x": X}))


def test_an_lstm_runs_on_the_learners_gemm_and_cell():
    model = ModelBuilder(x=X)
    onnx_model = model.make_model(*add_lstm(model, has_states=True))
    network, cell = ct.Network.from_onnx(onnx_model), ct.Kernel(ct.exercises["lstm_cell"].solution)
    replaced = network.replace_kernel("gemm", GEMM).replace_kernel("lstm_elt", cell)
    arithmetic = [name for name in list_kernels(replaced) if "gemm" in name or "lstm" in name]
    assert arithmetic == ["my_gemm", *["my_gemm", "lstm_cell"] * len(X)]
    assert_results_match(replaced(X), run_onnxruntime(onnx_model, {"x": X}))
    with pytest.raises(ct.Error, match="replace 'lstm_elt' and 'gemm'"):
        network.replace_kernel("LSTM", cell)(X)

    clipped = ct.Network.from_onnx(model.make_model(*add_lstm(model, clip=1.0)))
    with pytest.raises(ct.Error, match="no clip"):
        clipped.replace_kernel("lstm_elt", cell)(X)


def test_an_lstm_with_lengths_is_not_unrolled():
    model = ModelBuilder(x=X)
    operands = np.ones((1, 4, 4)), np.ones((1, 4, 1)), "", np.int32([3, 2])
    network = ct.Network.from_onnx(model.make_model(model.add("LSTM", "x", *operands)))
    with pytest.raises(ct.Error, match="cannot be unrolled: its operand 'lengths'"):
        network.add_pass(unroll_lstm)(X)


def make_cycle(editor):
    editor.replace_input(editor.producers["first_output"], "x", "second_output")


def remove_needed_node(editor):
    editor.remove_node(editor.producers["first_output"])


@pytest.mark.parametrize(
    ("run_pass", "message"),
    [
        (make_cycle, "depends on its own output"),
        (remove_needed_node, "'first_output' is still needed"),
        ("trim_to_outputs", "a pass is a function"),
    ],
)
def test_an_invalid_pass_is_reported(run_pass, message):
    model = ModelBuilder(x=X)
    output = model.add("Neg", model.add("Relu", "x", name="first"), name="second")
    with pytest.raises(ct.Error, match=message):
        ct.Network.from_onnx(model.make_model(output)).add_pass(run_pass)(X)
