"""A small trained transformer that predicts the next character, and text generation with it.

scripts/train_transformer.py made its weights.
"""

import functools
import math
import re
from numbers import Real
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from cltutor.core import validation
from cltutor.core.errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from cltutor.graph.network import Names, Network
from cltutor.models.tokenizer import ALPHABET, UNKNOWN, decode, normalize_text, tokenize_text
from cltutor.models.transformer_graph import CACHE_INPUTS, CACHE_SHAPE, Weights, build_step_model
from cltutor.models.transformer_sizes import CONTEXT_LENGTH, MAX_TEXT_LENGTH
from cltutor.runtime.tensors import tensor

__all__ = [
    "ALPHABET",
    "MAX_TEXT_LENGTH",
    "MODEL_PATH",
    "Decoder",
    "decode",
    "encode",
    "generate",
    "load_network",
    "load_step_network",
    "load_weights",
]

MODEL_PATH = Path(__file__).with_name("transformer.onnx")
RETAINED_LENGTH = 96  # the most characters that stay in the context when it overflows
FIRST_PRINTABLE_TOKEN = ALPHABET.index(UNKNOWN) + 1


def encode(text: str) -> NDArray[np.int32]:
    """Return the model's input: the start token, and then a token for each character."""
    tokens = tokenize_text(text)
    if len(tokens) > CONTEXT_LENGTH:
        raise ArgumentError(
            f"the text has {len(tokens) - 1:,} characters, but the model has learned positions for "
            f"only {MAX_TEXT_LENGTH}; shorten it, or call generate, which reads the end of a text"
        )
    return tokens


def load_weights() -> dict[str, np.ndarray]:
    """Return the trained arrays by name. The matrix of a node's `.weight` is (inputs, outputs)."""
    initializers = onnx.load(MODEL_PATH).graph.initializer
    arrays = {entry.name: onnx.numpy_helper.to_array(entry) for entry in initializers}
    return {n: a.copy() for n, a in arrays.items() if n.endswith((".weight", ".bias", "_table"))}


def load_network(passes: Names = None) -> Network:
    """Return the network that maps "tokens" (T) to "logits" (T, alphabet)."""
    return Network.from_onnx(MODEL_PATH, passes)


def load_step_network(weights: Weights | None = None) -> Network:
    """Return the network of one decoding step, with the trained weights or with `weights`."""
    return Network.from_onnx(build_step_model(load_weights() if weights is None else weights))


@functools.cache
def _get_shared_step_network() -> Network:
    return load_step_network()


class Decoder:
    """Runs one token at a time. The keys and values of the earlier ones stay on the device."""

    def __init__(self, network: Network | None = None) -> None:
        self.network = network or _get_shared_step_network()
        self.position = 0  # the number of rows of the cache that are in use
        empty = tensor(np.zeros(CACHE_SHAPE, np.float32))
        self.cache = dict.fromkeys(CACHE_INPUTS.values(), empty)

    def make_inputs(self, token: int) -> dict[str, ArrayLike]:
        """Return the inputs of the network for the next step."""
        if not 0 <= validation.to_integer(token, "token") < len(ALPHABET):
            raise OutOfRangeError(f"token must be from 0 to {len(ALPHABET) - 1}; got {token}")
        if self.position == CONTEXT_LENGTH:
            raise OutOfRangeError(
                f"all {CONTEXT_LENGTH} rows of the cache are in use; start a new Decoder"
            )
        indices = {"tokens": token, "position": self.position}
        return {**{name: np.array([i], np.int32) for name, i in indices.items()}, **self.cache}

    def feed_token(self, token: int) -> np.ndarray:
        """Add `token` to the cache, and return the logits of the character that follows it."""
        results = self.network(self.make_inputs(token))
        self.cache = {past: results[name] for name, past in CACHE_INPUTS.items()}
        self.position += 1
        return results["logits"].numpy()[0]


def generate(
    prompt: str = "",
    length: int = 60,
    network: Network | None = None,
    temperature: float = 0,
    seed: int | None = 0,
) -> str:
    """Return the normalized `prompt`, and `length` more characters.

    A `temperature` of 0 always takes the likeliest character. `network` comes from
    `load_step_network`, or from `load_network`, which has no cache and so rereads the text for each
    character. When the text outgrows the context, the model continues from its last sentences.
    """
    if (length := validation.to_integer(length, "length")) < 0:
        raise ArgumentError(f"length must be 0 or more; got {length}")
    if not isinstance(temperature, Real) or not 0 <= float(temperature) < math.inf:
        raise ArgumentError(f"temperature must be a number of 0 or more; got {temperature!r}")
    if not isinstance(network, Network | None):
        raise ArgumentTypeError(f"network must be a ct.Network, not {type(network).__name__}")
    text, rng = normalize_text(prompt), np.random.default_rng(seed)
    final_length = len(text) + length
    while len(text) < final_length:
        context = text if len(text) <= MAX_TEXT_LENGTH else _get_last_sentences(text)
        tokens = encode(context).tolist()
        stop = min(CONTEXT_LENGTH, len(context) + final_length - len(text))
        decoder = Decoder(network) if not network or "position" in network.model.inputs else None
        while len(tokens) <= stop:
            if decoder:
                logits = [decoder.feed_token(t) for t in tokens[decoder.position :]][-1]
            elif network:  # no token sees a later one, so padding keeps the shape and the plan
                padded = np.pad(tokens, (0, stop - len(tokens)))
                logits = network(padded)["logits"].numpy()[len(tokens) - 1]
            tokens.append(_sample_token(logits, temperature, rng))
        text += decode(tokens[1 + len(context) :])
    return text


def _get_last_sentences(text: str) -> str:
    """Return at most RETAINED_LENGTH characters, from the start of a sentence if they have one."""
    tail = text[-RETAINED_LENGTH:]
    boundary = re.search(r"\. (?=.)", tail)
    return tail[boundary.end() :] if boundary else tail


def _sample_token(logits: np.ndarray, temperature: float, rng: np.random.Generator) -> int:
    """The argmax of logits plus Gumbel noise is a sample of softmax(logits / temperature)."""
    candidates = logits[FIRST_PRINTABLE_TOKEN:]
    noise = temperature * rng.gumbel(size=len(candidates))
    return FIRST_PRINTABLE_TOKEN + int(np.argmax(candidates + noise))
