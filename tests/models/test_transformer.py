"""The character transformer: its tokens, its two graphs against ONNX Runtime, and its text."""

from collections import Counter

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cltutor as ct
from cltutor.models import tokenizer, transformer
from cltutor.models.transformer_graph import build_text_model
from cltutor.opencl import drivers

TEXT = ("the ducks near the tower are quiet. my name is zorbik. hello, zorbik. " * 2)[:127]


@pytest.fixture(scope="module")
def network():
    return transformer.load_network()


@pytest.fixture(scope="module")
def expected_logits():
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(transformer.MODEL_PATH)
    return session.run(None, {"tokens": transformer.encode(TEXT)})[0]


def test_the_shipped_file_is_small_valid_and_made_by_the_current_graph_code():
    model = onnx.load(transformer.MODEL_PATH)
    onnx.checker.check_model(model, full_check=True)
    assert transformer.MODEL_PATH.stat().st_size < 1_000_000
    assert build_text_model(transformer.load_weights()) == model


@pytest.mark.parametrize("length", [0, 21, 127])
def test_logits_match_onnx_runtime(network, expected_logits, length):
    logits = network(transformer.encode(TEXT[:length]))["logits"]
    np.testing.assert_allclose(logits, expected_logits[: length + 1], atol=5e-4)


def test_layer_norm_gelu_and_attention_are_single_operators(network):
    plan = ct.explain(network, transformer.encode(TEXT))
    counts = Counter(node.operator.stage.name for node in plan.graph.nodes)
    assert (counts["layer_norm"], counts["attention"], counts["softmax"]) == (5, 2, 0)
    functions = [
        op.function for n in plan.graph.nodes for op in getattr(n.operator, "fused_ops", ())
    ]
    assert functions.count("gelu") == 2


def test_decoding_matches_onnx_runtime_and_builds_nothing_after_its_first_step(
    expected_logits, monkeypatch
):
    decoder = transformer.Decoder()
    first, *rest = transformer.encode(TEXT)
    logits = [decoder.feed_token(first)]
    build_count = drivers.get_context().get_kernel.cache_info().misses
    monkeypatch.setattr(decoder.network.model, "build_graph", None)
    logits += map(decoder.feed_token, rest)
    np.testing.assert_allclose(logits, expected_logits, atol=5e-4)
    assert drivers.get_context().get_kernel.cache_info().misses == build_count
    with pytest.raises(ct.Error, match="all 128 rows of the cache are in use"):
        decoder.feed_token(2)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("the cats near the tower ", "are"),
        ("the cat near the tower ", "is"),
        ("The COW says ", "moo and eats grass."),
        ("my name is zorbik. hello, ", "zorbik."),
        ("anna has a pink drum. anna likes the ", "pink drum."),
    ],
)
def test_it_has_learned_agreement_facts_and_copying(prompt, expected):
    assert transformer.generate(prompt, len(expected)) == prompt.lower() + expected


@pytest.mark.parametrize("prompt", ["", TEXT[:120], TEXT * 40], ids=len)
def test_the_cache_does_not_change_the_text_also_past_the_context(network, prompt):
    text = transformer.generate(prompt, 20, temperature=0.8, seed=3)
    assert text == transformer.generate(prompt, 20, network, temperature=0.8, seed=3)
    assert text.startswith(prompt)
    assert len(text) == len(prompt) + 20


def test_sampling_follows_the_softmax_of_the_logits():
    logits = np.full(len(transformer.ALPHABET), -99.0)
    logits[[0, 1, 6, 7]] = 9, 9, 2 * np.log(3), 0  # the start and unknown tokens are never drawn
    rng = np.random.default_rng(0)
    counts = Counter(transformer._sample_token(logits, 2, rng) for _ in range(2000))
    assert counts.keys() == {6, 7}
    assert counts[6] / 2000 == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("Zoë’s CAFÉ, 2?", "zoe□s cafe, □?"),
        ("\ufeffa\r\nb\tc\xa0▸", "a b c □"),
    ],
)
def test_text_is_normalized(text, expected):
    assert transformer.decode(transformer.encode(text)) == expected


@given(st.text())
def test_every_text_has_tokens_that_decode_to_a_fixed_point(text):
    tokens = tokenizer.tokenize_text(text)
    assert tokens.tolist().count(0) == 1
    np.testing.assert_array_equal(tokenizer.tokenize_text(transformer.decode(tokens)), tokens)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (transformer.encode, ["a" * 128], "has 128 characters.* only 127"),
        (transformer.encode, [b"a"], "must be a string, not bytes"),
        (transformer.decode, [[-1]], "from 0 to 31"),
        (transformer.generate, ["a", -1], "length must be 0 or more"),
        (transformer.generate, ["a", 1, "model.onnx"], "must be a ct.Network"),
        (transformer.generate, ["a", 1, None, float("nan")], "temperature must be"),
    ],
)
def test_invalid_arguments_name_their_cause(function, arguments, expected):
    with pytest.raises(ct.Error, match=expected):
        function(*arguments)
