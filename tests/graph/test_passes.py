"""What each pass does to a small graph. test_random_graphs.py checks the values."""

import numpy as np
import pytest
from onnx_models import ModelBuilder, assert_results_match, run_onnxruntime
from test_random_graphs import SHAPE, add_attention, add_batch_norm, add_gelu, add_layer_norm

import cltutor as ct


@pytest.fixture
def model():
    return ModelBuilder(x=np.zeros(SHAPE, np.float32))


def explain_model(model, *outputs, passes=None):
    return ct.explain(ct.Network.from_onnx(model.make_model(*outputs), passes), model.inputs)


def list_operators(graph):
    return [node.operator.stage.name for node in graph.nodes if not node.view]


def test_trimming_names_the_unused_node(model):
    model.add("Exp", "x", name="unused")
    plan = explain_model(model, model.add("Relu", "x"), passes="TRIM_TO_OUTPUTS")
    assert len(plan.imported.plan.launches) == 2
    assert len(plan.launches) == 1
    assert [change.node for change in plan.passes[0].changes] == ["unused"]


def test_weights_are_computed_in_kernels_unless_folded(model):
    output = model.add("Mul", "x", model.add("Sqrt", model.add("Abs", -(np.arange(6.0) ** 2))))
    assert len(explain_model(model, output, passes=()).launches) == 3
    plan = explain_model(model, output, passes=["fold_constants"])
    assert len(plan.launches) == 1
    assert [array.tolist() for array in plan.graph.constants.values()] == [[0, 1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    ("add_block", "expected"),
    [
        (add_batch_norm, ["convolution"]),
        (add_layer_norm, ["layer_norm"]),
        (add_gelu, ["eltwise"]),
        (add_attention, ["transpose", "transpose", "attention"]),
    ],
)
def test_pattern_becomes_one_operator(model, rng, add_block, expected):
    output = add_block(model, rng, "x", "x")
    plan = explain_model(model, output, passes=["fold_constants", "recognize_patterns"])
    assert list_operators(plan.graph) == expected


def test_scale_computed_from_constants_becomes_part_of_attention(model):
    scale = model.add("Sqrt", np.array([0.25]))
    keys = model.add("Mul", model.add("Transpose", "x", perm=[0, 1, 3, 2]), scale)
    scores = model.add("MatMul", model.add("Mul", "x", scale), keys)
    output = model.add("MatMul", model.add("Softmax", scores), "x")
    (node,) = (n for n in explain_model(model, output).graph.nodes if not n.view)
    assert node.operator.scale == 0.25


def test_chain_reads_a_repeated_input_once(model):
    output = model.add("Add", model.add("Mul", "x", "x"), "x")
    assert [node.inputs for node in explain_model(model, output).graph.nodes] == [("x",)]
    network = ct.Network.from_onnx(model.make_model(output))
    assert (network(np.full(SHAPE, 3))[output] == 12).all()


def test_fusion_keeps_a_requested_tensor(model):
    product = model.add("MatMul", "x", np.ones((6, 6)), name="product")
    output = model.add("Mul", product, model.add("Sigmoid", product))
    (node,) = explain_model(model, output).graph.nodes
    assert [origin.op_type for origin in node.origins] == ["MatMul", "Sigmoid", "Mul"]
    assert list_operators(explain_model(model, output, product).graph) == ["gemm", "eltwise"]


def test_views_need_no_launch(model):
    top, bottom = model.add("Split", "x", axis=2, num_outputs=2, output_count=2)
    parts = (
        model.add("Exp", top),
        model.add("Neg", model.add("Transpose", bottom, perm=[0, 1, 2, 3])),
    )
    output = model.add("Flatten", model.add("Concat", *parts, axis=1))
    assert [launch.node for launch in explain_model(model, output).launches] == ["exp1", "neg3"]


@pytest.mark.parametrize("feature_count", [16, 5])
def test_growing_concatenations_share_one_buffer(model, rng, feature_count):
    def convolve(source, input_count):
        weights = rng.normal(size=(feature_count, input_count, 3, 3)) / input_count
        return model.add("Conv", source, weights, pads=[1] * 4)

    features = [convolve("x", SHAPE[1])]
    for count in range(1, 5):
        joined = model.add("Relu", model.add("Concat", *features, axis=1))
        features.append(convolve(joined, count * feature_count))
    onnx_model = model.make_model(model.add("Relu", model.add("Concat", *features, axis=1)))
    network = ct.Network.from_onnx(onnx_model)
    assert_results_match(network(model.inputs), run_onnxruntime(onnx_model, model.inputs))
    operators = list_operators(ct.explain(network, model.inputs).graph)
    assert feature_count % 16 or "concatenation" not in operators


def test_chain_needs_two_scratch_buffers(model):
    output = "x"
    for _ in range(10):
        output = model.add("Softmax", output)
    nbytes = model.inputs["x"].nbytes
    assert explain_model(model, output, passes=()).activation_bytes == 10 * nbytes
    assert explain_model(model, output).activation_bytes == 3 * nbytes  # and one for the result
