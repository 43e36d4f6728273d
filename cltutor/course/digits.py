"""A small trained network, of convolutions and an LSTM, that reads an image of a line of digits.

scripts/train_digits.py made digits.onnx. Its input, "image", is (batch, 1, HEIGHT, width). Its
output, "scores", is (batch, steps, len(CLASSES)), with one step for every four columns.
"""

import unicodedata
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.graph.network import Network

MODEL_PATH = Path(__file__).with_name("digits.onnx")
HEIGHT, CHARACTER_WIDTH = 12, 8  # in pixels
CHARACTERS = "0123456789 "
CLASSES = (*CHARACTERS, "")  # the empty class separates two characters, which may be equal

# Each glyph is one polyline. A pair of digits is a vertex: x from 0 to 4, then y from 0 to 8.
_GLYPHS = {
    "0": "10 30 42 46 38 18 06 02 10",
    "1": "02 20 28 08 48",
    "2": "02 10 30 41 43 08 48",
    "3": "01 10 30 42 24 45 47 38 18 07",
    "4": "38 30 06 46",
    "5": "40 00 04 23 44 47 38 18 07",
    "6": "30 11 04 07 18 38 47 45 34 14 05",
    "7": "00 40 18",
    "8": "24 02 10 30 42 06 18 38 46 24",
    "9": "43 34 14 03 01 10 30 41 44 37 18",
    " ": "17 18 38 37",  # the visible space, ␣
}
_PIXELS = np.stack(np.meshgrid(np.arange(CHARACTER_WIDTH), np.arange(HEIGHT)), axis=-1)  # (x, y)


def render_glyph(character: str, rng: np.random.Generator) -> np.ndarray:
    """(HEIGHT, CHARACTER_WIDTH) intensities, with a random size, slant, offset and stroke width."""
    vertices = np.array([list(map(int, pair)) for pair in _GLYPHS[character].split()], float)
    vertices = (vertices - (2, 4)) * rng.uniform(0.85, 1.1, 2) + rng.uniform(
        -0.2, 0.2, vertices.shape
    )
    vertices[:, 0] -= rng.uniform(-0.05, 0.2) * vertices[:, 1]
    vertices += _PIXELS.mean(axis=(0, 1)) + rng.uniform(-0.6, 0.6, 2)
    segments, offsets = np.diff(vertices, axis=0), _PIXELS[:, :, None] - vertices[:-1]
    fractions = np.clip((offsets * segments).sum(-1) / (segments**2).sum(-1), 0, 1)
    distances = np.linalg.norm(offsets - fractions[..., None] * segments, axis=-1).min(-1)
    return np.clip(rng.uniform(0.9, 1.2) - distances, 0, 1).astype(np.float32)


def normalize_text(text: str) -> str:
    """Return `text` in CHARACTERS alone: a tab or a full-width digit becomes its plain form."""
    if not isinstance(text, str):
        raise ArgumentTypeError(
            f'text must be a string in quotes, such as "2048", not {type(text).__name__}'
        )
    line = unicodedata.normalize("NFKC", text).strip("\r\n\ufeff").replace("\t", " ")
    if not line:
        raise ArgumentError('text is empty; it needs at least one digit, as in "2048"')
    for index, character in enumerate(line):
        if character not in CHARACTERS:
            raise ArgumentError(
                f"text has {character!r} at index {index}, but the reader knows only one line of "
                "the digits 0 to 9 and spaces; remove the other characters"
            )
    return line


def render_line(text: str, seed: int = 0) -> np.ndarray:
    """(1, 1, HEIGHT, CHARACTER_WIDTH * len(text)): 0 is the background and 1 a stroke.

    Each `seed` gives other distortions of the glyphs.
    """
    rng = np.random.default_rng(seed)
    return np.hstack([render_glyph(character, rng) for character in normalize_text(text)])[
        None, None
    ]


def decode_scores(scores: ArrayLike) -> str:
    """Return one line's text: each step's best class, with consecutive equal classes merged."""
    scores = np.asarray(scores)
    if scores.shape[-1:] != (len(CLASSES),) or scores.shape[:-2] not in ((), (1,)):
        raise ArgumentError(
            f"scores must have shape (1, steps, {len(CLASSES)}), for one line; got {scores.shape}"
        )
    return "".join(CLASSES[best] for best, _ in groupby(scores.argmax(axis=-1).ravel()))


def load_network() -> Network:
    return Network.from_onnx(MODEL_PATH)


def read_image(network: Network, image: ArrayLike) -> str:
    """Return the text that `network`, the reader or a variant of it, finds in `image`."""
    return decode_scores(network(image)["scores"])
