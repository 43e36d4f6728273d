"""Networks on the exercises' kernels. Expected values come from ONNX Runtime."""

import numpy as np
import onnx
import pytest
from answers import edit_solution, fill_starter
from onnx.reference import ReferenceEvaluator

import cltutor as ct
from cltutor.course import Engine, digits, exports
from cltutor.course.engine import KernelState
from cltutor.models import transformer
from cltutor.tracer.checked_runner import record_cell_source

IMAGE = digits.render_line("71")


@pytest.fixture(autouse=True)
def isolate_progress(tmp_path, monkeypatch):
    monkeypatch.setenv("CLTUTOR_DATA", str(tmp_path))


def run_onnx_runtime(model, inputs):
    onnxruntime = pytest.importorskip("onnxruntime")
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]


def get_states(report):
    return {row.exercise.name if row.exercise else row.kind: row.state for row in report.rows}


@pytest.mark.parametrize(
    ("path", "inputs"),
    [
        (digits.MODEL_PATH, {"image": np.concatenate([IMAGE, digits.render_line("05")])}),
        (transformer.MODEL_PATH, {"tokens": transformer.encode("the cow")}),
    ],
    ids=["digits", "transformer"],
)
def test_the_solutions_do_all_the_arithmetic_of_a_shipped_model(path, inputs):
    model, engine = onnx.load(path), Engine().with_solutions()
    network = ct.Network.from_onnx(model)
    installed, report = engine.install_kernels(network), engine.count_launches(network, inputs)
    launches = ct.explain(installed, inputs).launches
    assert [launch for launch in launches if launch.flop_count and not launch.is_user_kernel] == []
    user_count = sum(launch.is_user_kernel for launch in launches)
    assert report.replaced_count == report.arithmetic_count == user_count > 20
    assert set(get_states(report).values()) == {KernelState.SOLUTION}
    (actual,) = installed(inputs).values()
    np.testing.assert_allclose(actual, run_onnx_runtime(model, inputs), atol=2e-4)


def test_a_node_gets_only_a_kernel_whose_cases_cover_it():
    model, engine = exports.make_example_model(), Engine().with_solutions()
    network = ct.Network.from_onnx(model)
    inputs = exports.make_random_inputs(network, batch=2)
    installed = engine.install_kernels(network)
    plan = ct.explain(installed, inputs)
    kernels = {launch.node: launch.kernel for launch in plan.launches if launch.is_user_kernel}
    assert kernels.keys() == {"stem", "relu", "depthwise", "pool", "mean", "head", "softmax"}
    assert (kernels["stem"], kernels["depthwise"]) == ("convolution", "grouped_convolution")
    assert (
        get_states(engine.count_launches(network, inputs))["hard_swish"] == KernelState.NO_EXERCISE
    )
    expected = run_onnx_runtime(model, inputs)
    np.testing.assert_allclose(installed(inputs)["probabilities"], expected, atol=1e-6)


def test_the_report_says_what_to_pass_and_what_to_rerun(tmp_path):
    (tmp_path / "progress").mkdir()
    (tmp_path / "progress" / "lstm_cell.json").write_text('{"format": 1}')
    report = Engine().count_launches(digits.load_network(), IMAGE)
    assert report.replaced_count == 0 < report.arithmetic_count
    assert "Rerun the cell of lstm_cell in lesson 8" in repr(report)
    assert "Pass guarded_relu in lesson 2" in report._repr_mimebundle_()["image/svg+xml"]


def test_a_passed_kernel_runs_even_after_its_cell_is_edited():
    name, source = edit_solution("guarded_relu", "void guarded_relu", "void my_relu")
    record_cell_source(("cell", name), source)
    assert ct.check(name, source).passed
    record_cell_source(("cell", name), "oops")
    assert not ct.check(name, "oops").passed
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]> relu (float[2] x) => (float[2] y) { y = Relu(x) }
    """)
    installed = Engine().install_kernels(ct.Network.from_onnx(model))
    assert [launch.kernel for launch in ct.explain(installed, [-1, 2]).launches] == ["my_relu"]
    assert installed([-1, 2])["y"].numpy().tolist() == [0, 2]
    states = get_states(Engine().with_solutions().count_launches(digits.load_network(), IMAGE))
    assert (states[name], states["lstm_cell"]) == (KernelState.YOURS, KernelState.SOLUTION)


def test_a_kernel_of_part_one_that_assumes_its_local_size_is_not_installed():
    lines = "int k = 4 * get_group_id(0) + get_local_id(0); if (k < n) out[k] = fmax(x[k], 0.0f);"
    assert ct.check(*fill_starter("guarded_relu", lines)).passed
    report = Engine().count_launches(digits.load_network(), IMAGE)
    assert report.replaced_count == 0
    assert "Make guarded_relu in lesson 2 work at any local size" in repr(report)


def test_an_lstm_that_cannot_be_unrolled_keeps_the_built_in_kernels():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]>
        lstm (float[3, 1, 1] x, int32[1] lengths) => (float[3, 1, 1, 1] y)
        <float[1, 4, 1] W = {1, 2, 3, 4}> { y = LSTM<hidden_size = 1>(x, W, W, "", lengths) }
    """)
    inputs = {"x": np.ones((3, 1, 1)), "lengths": [2]}
    report = Engine().with_solutions().count_launches(ct.Network.from_onnx(model), inputs)
    assert report.replaced_count == 0 < report.arithmetic_count
    assert get_states(report)["lstm"] == KernelState.NO_EXERCISE


@pytest.mark.parametrize(("number", "node"), list(enumerate(["wide", "norm2", "lstm", "conv2"])))
def test_each_broken_export_first_differs_at_its_node(number, node):
    models = onnx.load(digits.MODEL_PATH), exports.make_broken_reader(number)
    original, broken = (
        ReferenceEvaluator(model).run(None, {"image": IMAGE}, intermediate=True) for model in models
    )
    differing = (
        each.name
        for each in models[0].graph.node
        if not np.allclose(original[each.output[0]], broken[each.output[0]], atol=1e-3)
    )
    assert next(differing) == node
    assert ct.exercises["predict_broken_node"].grade(node).passed == (number == 0)


def test_the_unrolled_lstm_has_the_predicted_launches():
    installed = Engine().with_solutions().install_kernels(digits.load_network())
    launches = ct.explain(installed, digits.render_line("2048 17")).launches
    count = sum(launch.is_user_kernel and launch.node.startswith("lstm/") for launch in launches)
    assert ct.exercises["predict_unrolled_launches"].grade(count).passed


def test_wrong_arguments_are_named():
    with pytest.raises(ct.Error, match="'histogram' is not an exercise whose kernel runs"):
        Engine().select_kernels("histogram")
    with pytest.raises(ct.Error, match=r"symbolic sizes are \['batch'\]; got 'width'"):
        exports.make_random_inputs(ct.Network.from_onnx(exports.make_example_model()), width=3)
    with pytest.raises(ct.Error, match="number must be 0 to 3"):
        exports.make_broken_reader(4)


def test_the_report_lists_an_lstm_as_one_node_until_it_is_unrolled():
    engine = Engine().with_solutions().select_kernels("gemm_pitches")
    report = engine.count_launches(digits.load_network(), IMAGE)
    rows = {row.kind: row for row in report.rows}
    assert (rows["lstm"].node_count, rows["lstm"].exercise.name) == (1, "lstm_cell")
    assert rows["gemm"].node_count == report.replaced_count == 1
