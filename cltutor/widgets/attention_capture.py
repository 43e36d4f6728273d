"""Run the character transformer on a text, and read the scores from the attention kernel."""

import functools
from dataclasses import dataclass

import numpy as np

from cltutor.graph.network import Network
from cltutor.models.transformer_sizes import CONTEXT_LENGTH, HEAD_COUNT, HEAD_SIZE, LAYER_COUNT
from cltutor.ops.attention import attention
from cltutor.ops.softmax import softmax
from cltutor.widgets.watched_run import run_with_watches

REFERENCE_KERNEL = "sdpa_ref"
WATCHES = ((REFERENCE_KERNEL, "score"), (REFERENCE_KERNEL, "new_maximum"))
OPERAND_NAMES = [
    [f"layer{layer}/{role}" for layer in range(LAYER_COUNT)] for role in ("query", "key", "value")
]


@functools.cache
def _get_network() -> Network:
    from cltutor.models import transformer  # loads onnx, which is slow

    return transformer.load_network()


@dataclass(frozen=True)
class AttentionRun:
    scores: np.ndarray  # (layer, head, query, key); -inf where the key comes after the query
    maxima: np.ndarray  # the same shape: the kernel's running maximum after each key
    weights: np.ndarray  # the same shape: the softmax of each row of scores
    probabilities: np.ndarray  # (query, alphabet), of the character that follows the query


def capture_attention(tokens: np.ndarray) -> AttentionRun:
    """The network computes each layer's operands, and one watched launch then covers every head."""
    length = len(tokens)
    # No token sees a later one, so padding changes no result, and every text has the same plan.
    padded = np.pad(tokens, (0, CONTEXT_LENGTH - length))
    results = _get_network()(padded, ["logits", *(n for names in OPERAND_NAMES for n in names)])
    rows = np.array([[results[name].numpy()[:length] for name in names] for names in OPERAND_NAMES])
    operands = rows.reshape(3, LAYER_COUNT, length, HEAD_COUNT, HEAD_SIZE).swapaxes(2, 3)

    call = attention.prepare(*operands, is_causal=True, kernel=REFERENCE_KERNEL)
    _, watched = run_with_watches(call, WATCHES, length)
    watched = watched[: LAYER_COUNT * HEAD_COUNT * length]  # a work-item for each head and query
    watched = np.where(np.isnan(watched), np.float32(-np.inf), watched)
    scores, maxima = np.moveaxis(watched, -1, 0).reshape(2, LAYER_COUNT, HEAD_COUNT, length, length)
    probabilities = softmax(results["logits"]).numpy()[:length]
    return AttentionRun(scores, maxima, softmax(scores).numpy(), probabilities)
