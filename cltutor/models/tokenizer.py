"""The character transformer's tokens: one for each character of a text, after a start token."""

import string
import unicodedata

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cltutor.core.errors import ArgumentError, ArgumentTypeError

START, UNKNOWN = "▸", "□"
ALPHABET = START + UNKNOWN + " .,?" + string.ascii_lowercase  # a token is an index into this

_TOKENS = {character: token for token, character in enumerate(ALPHABET) if character != START}


def normalize_text(text: str) -> str:
    """Return `text` in lower case without accents, with UNKNOWN for what ALPHABET lacks."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f"text must be a string, not {type(text).__name__}")
    decomposed = unicodedata.normalize("NFKD", text.replace("\r\n", "\n")).casefold()
    return "".join(
        " " if character.isspace() else character if character in _TOKENS else UNKNOWN
        for character in decomposed
        if unicodedata.category(character) not in ("Mn", "Cf")  # accents, and invisible characters
    )


def tokenize_text(text: str) -> NDArray[np.int32]:
    """Return the start token, and then a token for each character of the normalized text."""
    return np.array([ALPHABET.index(START), *map(_TOKENS.get, normalize_text(text))], np.int32)


def decode(tokens: ArrayLike) -> str:
    """Return the characters of `tokens`, without the start token."""
    indices = np.ravel(tokens)
    if indices.size and not (
        indices.dtype.kind in "iu" and 0 <= indices.min() <= indices.max() < len(ALPHABET)
    ):
        raise ArgumentError(f"tokens must be integers from 0 to {len(ALPHABET) - 1}; got {indices}")
    return "".join(ALPHABET[index] for index in indices).replace(START, "")
