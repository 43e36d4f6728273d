import xml.etree.ElementTree as ET

import numpy as np
import pytest
from network_models import WEIGHTS, X, make_dense_model, make_residual_model, parse_model
from picture_helpers import (
    MARKUP,
    click_region,
    get_cells,
    get_control,
    get_texts,
    run_code,
    send_changes,
)

import cltutor as ct
from cltutor.display import displays
from cltutor.graph.model import UnsupportedModelError
from cltutor.opencl.context import Context
from cltutor.runtime.roofline import Roofline
from cltutor.widgets import network_graph_panels
from cltutor.widgets.network import PANELS

PRODUCT = X @ (2 * WEIGHTS)
RELU = np.maximum(PRODUCT, 0)


@pytest.fixture(scope="module")
def network():
    return ct.Network.from_onnx(make_dense_model())


@pytest.fixture(autouse=True)
def skip_roofline_measurement(monkeypatch):
    for module in (network_graph_panels, displays):
        monkeypatch.setattr(module, "measure_roofline", lambda _: Roofline("a device", 1e11, 1e10))


def get_drawn_text(widget):
    return " ".join(get_texts(widget.view["svg"]))


def find_region(widget, **click):
    regions = widget.view["regions"].items()
    return next(key for key, region in regions if click.items() <= region["click"].items())


def list_drawn_nodes(widget):
    clicks = (widget.view["regions"][key]["click"] for key, _ in get_cells(widget, "vertex"))
    return [click["node"] for click in clicks if click]


@pytest.mark.parametrize(
    ("name", "nodes", "effect", "reason"),
    [
        ("import", "unused doubled product relu flat y", "6 nodes, before any pass", ""),
        (
            "trim_to_outputs",
            "doubled product relu flat y",
            "saves 1 launch, saves 48 B",
            "unused removed",
        ),
        ("fold_constants", "product relu flat y", "launch", "doubled folded"),
        (
            "fuse_elementwise",
            "product flat y",
            "saves 1 launch, saves 24 B",
            "relu fused into product",
        ),
        ("fuse_buffers", "product flat y", "saves 1 launch, saves 24 B", "flat needs no launch"),
    ],
)
def test_a_pass_shows_its_graph_its_savings_and_its_reasons(network, name, nodes, effect, reason):
    widget = ct.widgets.Network(network, X, pass_index=name)
    assert list_drawn_nodes(widget) == nodes.split()
    assert effect in get_drawn_text(widget)
    assert reason in get_drawn_text(widget)
    assert run_code(widget, network=network, inputs=X).name == name
    widget.panel = "changes"
    assert reason in get_drawn_text(widget)


def test_sliders_and_planning_panels_launch_nothing(monkeypatch):
    monkeypatch.setattr(Context, "enqueue_kernel", lambda *_: pytest.fail("a kernel was launched"))
    widget = ct.widgets.Network(ct.Network.from_onnx(make_dense_model()), X, node="relu")
    for panel in ("graph", "changes", "memory", "candidates", "arguments", "source"):
        for pass_index in range(10):
            assert not send_changes(widget, panel=panel, pass_index=pass_index, line=3)["error"]


def test_every_node_of_a_large_graph_is_reached_through_the_overview():
    widget = ct.widgets.Network(ct.Network.from_onnx(make_residual_model(150)), X, pass_index=0)
    assert len(widget.picture.svg) < 40_000
    drawn = set()
    for key, _ in get_cells(widget, "overview"):
        click_region(widget, key)
        drawn.update(list_drawn_nodes(widget))
        assert widget.picture.height < 480
    assert drawn == {f"{prefix}{n}" for prefix in ("branch", "t") for n in range(1, 151)}
    widget.node = "t77"
    links = widget.view["regions"][find_region(widget, node=None)]["links"]
    assert [widget.view["regions"][key]["click"]["node"] for key in links] == ["branch77", "t76"]
    first_row = widget.row
    click_region(widget, find_region(widget, node="t79"))
    assert (widget.node, widget.row) == ("t79", first_row)


@pytest.mark.parametrize(
    ("node", "pass_index", "expected"),
    [
        ("product", None, {"relu": RELU}),
        ("relu", None, {"relu": RELU}),
        ("product", 0, {"product": PRODUCT}),
        ("flat", None, {"flat": RELU.reshape(1, 6)}),
        ("doubled", None, {"doubled": 2 * WEIGHTS}),
        ("unused", 0, {"unused": -X}),
    ],
)
def test_values_are_those_of_the_node_after_the_selected_pass(network, node, pass_index, expected):
    x = X.copy()
    widget = ct.widgets.Network(network, x, node=node, pass_index=pass_index)
    x[:] = 0
    widget.panel = "values"
    for results in (widget.result, run_code(widget, network=network, inputs=X)):
        assert results.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_allclose(results[name], array, atol=1e-5)
    assert ("GFLOP/s" in get_drawn_text(widget)) == ("relu" in expected)


def test_a_slider_selects_the_plane_of_a_large_output():
    model = parse_model("(float[3, 1, 8, 8] x) => (float[3, 1, 8, 8] y)", "y = Neg(x)")
    x = np.arange(192, dtype=np.float32).reshape(3, 1, 8, 8)
    x[0, 0, 0, 0] = np.nan
    widget = ct.widgets.Network(ct.Network.from_onnx(model), x, panel="values")
    texts = get_texts(send_changes(widget, line=2)["svg"])
    assert {str(-value) for value in range(128, 192)} <= set(texts)
    assert "-191 to -1  ·  mean -96  ·  1 NaN or infinite" in get_drawn_text(widget)


def test_a_node_shows_the_kernel_that_is_chosen_or_forced(network):
    widget = ct.widgets.Network(network, X, node="relu", panel="candidates")
    for candidate in ct.explain(network, X, node="product").candidates:
        assert candidate.name in get_drawn_text(widget)
    widget.set(kernel="gemm_ref", panel="arguments")
    assert "float32 (4, 2) in bf, constant" in get_drawn_text(widget)
    widget.set(panel="source", line=0)
    assert "#define" in get_drawn_text(widget)
    assert run_code(widget, network=network, inputs=X).launches[0].kernel == "gemm_ref"
    click_region(widget, find_region(widget, node="y"))
    assert widget.kernel is None
    widget.node = "flat"
    assert "This node is a view" in get_drawn_text(widget)


def test_trace_view_is_embedded_with_its_controls_and_clicks(network):
    widget = ct.widgets.Network(network, X, node="product", panel="trace")
    assert get_control(widget, "kernel")["value"] == "gemm_ref"
    assert "kernel='gemm_ref'" in widget.code
    np.testing.assert_allclose(widget.result.result["relu"], RELU, atol=1e-5)
    first_trace = widget.result
    send_changes(widget, **{"embedded.item": 3})
    assert get_control(widget, "embedded.item")["value"] == 3
    click_region(widget, find_region(widget, **{"embedded.item": 5}))
    assert "Work-item 5" in get_drawn_text(widget)
    assert widget.result is first_trace
    assert "no item" in send_changes(widget, **{"embedded.item": 10**6})["error"]
    assert not send_changes(widget, panel="graph")["error"]


def test_the_debugger_is_embedded_with_its_buttons(network):
    widget = ct.widgets.Network(network, X, node="product", kernel="gemm_ref", panel="debugger")
    send_changes(widget, **{"embedded.item": 3, "embedded.step": 0})
    assert not send_changes(widget, **{get_control(widget, "embedded.next")["name"]: True})["error"]
    assert get_control(widget, "embedded.step")["value"] == 1
    assert widget.result.get_provenance("output", 3).value == pytest.approx(RELU.flat[3], abs=1e-5)
    assert "get_steps(3)[1]" in widget.code
    variables = run_code(widget, network=network, inputs=X)
    assert variables.keys() == widget.result.get_steps(3)[1].variables.keys()


@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_an_lstm_node_opens_in_timeloop_with_its_real_operands(direction):
    onnxruntime = pytest.importorskip("onnxruntime")
    rng, count = np.random.default_rng(1), 1 + (direction == "bidirectional")
    shapes = {"w": (8, 3), "r": (8, 2), "b": (16,), "h": (2, 2), "c": (2, 2), "p": (6,)}
    weights = {n: rng.normal(size=(count, *s)).astype(np.float32) for n, s in shapes.items()}
    attributes = f'<hidden_size = 2, direction = "{direction}", clip = 0.9>'
    body = f"t = Tanh(x) y = LSTM {attributes} (t, w, r, b, lengths, h, c, p)"
    signature = f"(float[4, 2, 3] x) => (float[4, {count}, 2, 2] y)"
    model = parse_model(signature, body, lengths=np.int32([4, 2]), **weights)
    inputs = {"x": rng.normal(size=(4, 2, 3)).astype(np.float32)}
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    network = ct.Network.from_onnx(model)
    widget = ct.widgets.Network(network, inputs, node="y", panel="timeloop")
    timeloop = run_code(widget, network=network, inputs=inputs)
    np.testing.assert_allclose(timeloop.result[0], expected.transpose(2, 0, 1, 3), atol=1e-5)
    assert timeloop.picture.body in widget.picture.body


def test_memory_shows_each_buffer_with_its_lifetime():
    widget = ct.widgets.Network(
        ct.Network.from_onnx(make_residual_model(2)), X, panel="memory", pass_index=0
    )
    tooltips = [widget.view["regions"][key]["tooltip"] for key, _ in get_cells(widget, "buffer")]
    lifetimes = [tooltip.rpartition("launch ")[2] for tooltip in tooltips]
    assert lifetimes == ["0 to 1.", "1 to 3.", "2 to 3.", "3 to 3."]
    assert "192 B allocated, 1.33 times the peak" in get_drawn_text(widget)  # 4 and 3 buffers


def test_a_click_on_the_roofline_selects_the_node(network):
    widget = ct.widgets.Network(network, X, panel="roofline")
    first_profile = widget.result
    assert "100 GFLOP/s and 10.0 GB/s" in get_drawn_text(widget)
    click_region(widget, "launch1")
    assert widget.node == "y"
    assert widget.result is first_profile


def test_an_unsupported_model_is_drawn_with_its_problems_marked():
    widget = ct.widgets.Network(ct.Network.from_onnx(make_residual_model(2, "Mish")), X)
    assert list_drawn_nodes(widget) == ["branch1", "t1", "branch2", "t2"]
    groups = ET.fromstring(widget.view["svg"]).iter()
    assert ["".join(g.itertext()) for g in groups if "bad" in g.get("class", "")] == ["Mish"] * 2
    assert "2 nodes cannot run" in get_drawn_text(widget)
    assert "not supported" in widget.view["regions"][find_region(widget, node="branch2")]["tooltip"]
    with pytest.raises(UnsupportedModelError):
        widget.panel = "values"


@pytest.mark.parametrize("op_type", ["Softmax", "Mish"])
def test_a_node_name_stays_text(op_type):
    model = make_residual_model(1, op_type)
    model.graph.node[0].name = name = f"*/\n\x00{MARKUP[:12]}</text>'"
    network = ct.Network.from_onnx(model)
    widget = ct.widgets.Network(network, X, node=name)
    panels = (
        [p for p in PANELS if p not in ("trace", "debugger")] if op_type == "Softmax" else ["graph"]
    )
    for panel in panels:
        widget.panel = panel
        run_code(widget, network=network, inputs=X)
        tags = {
            element.tag.partition("}")[2] for element in ET.fromstring(widget.picture.svg).iter()
        }
        assert tags <= {"svg", "style", "g", "rect", "path", "circle", "text"}
    widget.panel = "graph"
    assert f"{MARKUP[:12]}</text>'" in get_drawn_text(widget)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"inputs": X[:2]}, r"'x' must be float32 \(3, 4\)"),
        ({"network": None}, "together with a network"),
        ({"network": X}, "ct.Network.from_onnx"),
        ({"node": "rellu"}, "closest are .'relu'"),
        ({"node": 3}, "name of a node"),
        ({"panel": "weights"}, "one of graph, changes"),
        ({"pass_index": "fuse"}, "fuse_elementwise"),
        ({"pass_index": 10}, "from 0 to 9"),
        ({"panel": "source", "kernel": "softmax_gpu_ref"}, "gemm_ref"),
        ({"preset": "LSTM"}, "presets belong to the examples"),
    ],
)
def test_an_invalid_argument_is_named(network, arguments, cause):
    with pytest.raises(ct.Error, match=cause):
        ct.widgets.Network(**{"network": network, "inputs": X} | arguments)


def test_a_path_and_a_model_with_no_nodes_are_accepted(tmp_path):
    path = tmp_path / "identity.onnx"
    path.write_bytes(parse_model("(float[3, 4] x) => (float[3, 4] x)", "").SerializeToString())
    widget = ct.widgets.Network(path, X.tolist(), panel="values")
    np.testing.assert_array_equal(*widget.result.values(), X)
    assert not send_changes(widget, panel="graph", pass_index=0)["error"]


def test_the_pictures_of_a_large_plan_and_of_a_profile_are_summaries(network):
    picture = displays.draw_value(ct.explain(ct.Network.from_onnx(make_residual_model(150), ()), X))
    assert "300 launches for 300 nodes" in get_texts(picture.svg)
    assert picture.height < 500
    texts = get_texts(displays.draw_value(ct.profile(network, X)).svg)
    assert {"Roofline", "product", "y"} <= set(texts)
