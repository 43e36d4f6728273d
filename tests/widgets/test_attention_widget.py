"""The Attention widget, against the scores and weights that ONNX Runtime computes."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import onnx
import pytest
from picture_helpers import MARKUP, click_region, get_texts, run_code, send_changes

import cltutor as ct
from cltutor.models import transformer
from cltutor.opencl import drivers


@pytest.fixture(scope="module")
def compute_expected():
    onnxruntime = pytest.importorskip("onnxruntime")
    model = onnx.load(transformer.MODEL_PATH)
    names = [f"layer{layer}/{name}" for layer in (0, 1) for name in ("scores", "weights")]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda text, name: session.run([name], {"tokens": transformer.encode(text)})[0]


@pytest.mark.parametrize("text", ["", "The cats near the tower ", "abc, " * 25 + "de"], ids=len)
def test_the_scores_of_every_head_match_onnx_runtime(compute_expected, text):
    widget = ct.widgets.Attention(text)
    for layer, head in np.ndindex(2, 4):
        widget.set(layer=layer, head=head)
        expected = compute_expected(text, f"layer{layer}/scores")[head]
        np.testing.assert_allclose(widget.result, expected, atol=5e-4)


def test_the_readout_gives_a_keys_score_weight_and_running_maximum(compute_expected):
    widget = ct.widgets.Attention("where is john? jo", layer=1, head=1, query=16)
    scores, weights = (
        compute_expected(widget.text, f"layer1/{name}")[1, 16] for name in ("scores", "weights")
    )
    for key in range(17):
        tooltip = widget.view["regions"][f"key{key}"]["tooltip"]
        numbers = [float(number) for number in re.findall(r"-?\d+\.\d\d", tooltip)]
        expected = [scores[key], weights[key], scores[: key + 1].max()]
        np.testing.assert_allclose(numbers, expected, atol=0.006)
    assert "never computes" in widget.view["regions"]["key17"]["tooltip"]
    assert f"the keys {weights.argmax()} “o”" in widget.view["regions"]["query16"]["tooltip"]


def test_the_strongest_cells_are_drawn_at_the_largest_weights(compute_expected):
    widget = ct.widgets.Attention(layer=0, head=1)
    weights = compute_expected(widget.text, "layer0/weights")[1]
    groups = (node for node in ET.fromstring(widget.view["svg"]).iter() if node.get("opacity"))
    commands = next(node for node in groups if node.get("opacity") == "1")[0].get("d")
    drawn = [[int(row), int(column)] for column, row in re.findall(r"M(\d+) (\d+)", commands)]
    assert drawn == np.argwhere(weights > 15 / 16).tolist()


def test_clicks_select_a_query_and_a_head_and_typing_follows_the_last_token():
    widget = ct.widgets.Attention("abcdef")
    for key in ("query2", "head0.3"):
        click_region(widget, key)
    assert (widget.query, widget.layer, widget.head) == (2, 0, 3)
    np.testing.assert_allclose(run_code(widget), widget.result, atol=5e-4)
    send_changes(widget, text="abc")
    assert widget.query == 3


def test_typing_builds_no_kernel():
    widget = ct.widgets.Attention()
    build_count = drivers.get_context().get_kernel.cache_info().misses
    for length in (*range(18), 64, 127):
        assert not send_changes(widget, text="a" * length)["error"]
    assert drivers.get_context().get_kernel.cache_info().misses == build_count


def test_any_text_is_drawn_with_a_note_on_what_the_model_cannot_read():
    widget = ct.widgets.Attention(MARKUP + "É" * 10_000)
    drawn = " ".join(get_texts(widget.view["svg"]))
    assert f"the last {len(MARKUP) + 10_000 - 127:,} are left out" in drawn
    assert "□ stands for" in drawn
    assert "<img" not in widget.view["svg"] + widget.code
    assert widget.result.shape == (128, 128)
    with pytest.raises(ct.Error, match="text must be a string"):
        widget.set(text=5)
