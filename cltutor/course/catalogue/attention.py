"""Lesson 21: layer norm, and attention with and without a score matrix."""

import numpy as np
from numpy.random import Generator

from cltutor.course.catalogue.definitions import LONG, MEDIUM, course_exercise
from cltutor.grading.budgets import Budget
from cltutor.grading.cases import NATIVE_MATH_TOLERANCE, Case, Output, distinct
from cltutor.grading.operator_cases import OperatorCase
from cltutor.grading.registry import prediction
from cltutor.ops.attention import Attention
from cltutor.ops.layer_norm import LayerNorm
from cltutor.ops.softmax import Softmax

_MASKED_START = (
    "A masked score comes first, and -INFINITY minus a maximum of -INFINITY is NaN. Skip masked "
    "scores with `continue`."
)
_MISSING_CORRECTION = (
    "When the maximum grows, the total so far must shrink: multiply it by "
    "`exp(maximum - new_maximum)`, before `maximum` is updated."
)
_UNDERFLOW = (
    "Every exp has become 0. Start the maximum from `-INFINITY`: scores may be far below 0."
)


@prediction(
    "Each head has a score for every pair of a query and a key.",
    "A float has 4 bytes, and a GiB has 2**30.",
    mistakes={
        "That is one head. There are 32.": 0.25,
        "That counts the scores. Each takes 4 bytes.": 2,
        "That is the unmasked half, but the matrix stores the masked scores too.": 4,
    },
    idea="The score matrix grows with the square of the text",
    lesson=21,
)
def predict_score_memory() -> object:
    """A layer with 32 heads reads a text of 8,192 tokens.
    How many GiB does its float32 buffer `scores` take?"""
    return 32 * 8192**2 * 4 // 2**30


def compute_softmax(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.exp(scores - np.logaddexp.reduce(scores.astype(float), axis=axis, keepdims=True))


def _compute_uncorrected_terms(scores: np.ndarray, axis: int) -> np.ndarray:
    """Return each exp(score - running maximum), which is the term of a loop that never rescales."""
    maxima = np.maximum.accumulate(scores.astype(float), axis=axis)
    return np.exp(scores - np.where(np.isfinite(maxima), maxima, 0))


@course_exercise(
    (1, 1),
    (2, 4),
    (3, 5, 0.25),
    (12, 2, 1e-5, True),
    (27, 7),
    (2, LONG),
    lesson=21,
)
def layer_norm_rows(
    rng: Generator, rows: int, length: int, epsilon: float = 1e-5, has_large_mean: bool = False
) -> Case:
    x, (scale, bias) = distinct(rng, rows, length).astype(float), distinct(rng, 2, length)
    if has_large_mean:  # beside 4096 squared, the square of such a deviation is rounded away
        x = 4096 + rng.integers(1, 5, (rows, 1)) / 8 * (-1) ** np.arange(length)
    centered, variance = x - x.mean(axis=1, keepdims=True), x.var(axis=1, keepdims=True)

    def normalize_rows(squared_deviation: np.ndarray | float) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return centered / np.sqrt(squared_deviation) * scale + bias

    mistakes = {
        "`epsilon` is missing under the square root.": normalize_rows(variance),
        "`epsilon` belongs under the square root.": normalize_rows((variance**0.5 + epsilon) ** 2),
        "The square root is missing.": normalize_rows((variance + epsilon) ** 2),
        "The sum of squares is not divided by `length`.": normalize_rows(
            variance * length + epsilon
        ),
        "Divide by `length`, not by `length - 1`.": normalize_rows(
            variance * length / (length - 1) + epsilon if length > 1 else np.nan
        ),
    }
    if has_large_mean:
        cancellation = (
            "The mean of the squares and the square of the mean cancel, and leave only rounding. "
            "Subtract the mean first, and square the difference."
        )
        mistakes[cancellation] = normalize_rows(epsilon)
    output = Output(normalize_rows(variance + epsilon), NATIVE_MATH_TOLERANCE, mistakes=mistakes)
    return OperatorCase(LayerNorm(epsilon=epsilon), x, scale, bias, output=output)


@course_exercise((1, 1, 1), (1, 3, 2), (4, 6, 3), (2, 2, LONG), lesson=21)
def masked_scores(rng: Generator, heads: int, T: int, head_size: int) -> Case:
    (query, key), scale = distinct(rng, 2, heads, T, head_size), head_size**-0.5
    products, is_visible = query @ key.mT, np.tri(T, dtype=bool)

    def apply_mask(scores: np.ndarray, mask: np.ndarray = is_visible) -> np.ndarray:
        return np.where(mask, scores, -np.inf)

    mistakes = {
        "Nothing is masked.": scale * products,
        "A masked score is `-INFINITY`. A 0 would still get a weight.": np.tril(scale * products),
        "A token must see itself.": apply_mask(scale * products, np.tri(T, k=-1, dtype=bool)),
        "That masks the past, not the future.": apply_mask(scale * products, is_visible.T),
        "The query belongs to the row, and the key to the column.": apply_mask(scale * products.mT),
        "`scale` is missing.": apply_mask(products),
    }
    scores = Output(apply_mask(scale * products), mistakes=mistakes)
    advice = "Test for the mask first, and run the loop only for a score that is visible."
    budget = Budget("reads", "key", heads * int(is_visible.sum()) * head_size, advice)
    sizes = {"T": T, "head_size": head_size, "scale": scale}
    return Case((T, T, heads), query=query, key=key, scores=scores, budgets=[budget], **sizes)


@course_exercise(
    (1, 1, 1),
    (2, 4, 1),
    (3, 5, 1, True),
    (2, 3, 6),
    (5, 4, 1, False, 1, -950),
    (24, 3, 1, False, 200),
    (2, LONG, 2, True),
    lesson=21,
)
def online_softmax(
    rng: Generator,
    outer: int,
    length: int,
    inner: int,
    is_masked: bool = False,
    scale: int = 1,
    shift: int = 0,
) -> Case:
    scores = scale * distinct(rng, outer, length, inner) + np.float32(shift)
    if is_masked:
        scores[0, : length // 2] = scores[-1, length // 2 + 1 :] = -np.inf
    expected = compute_softmax(scores, 1)
    totals = _compute_uncorrected_terms(scores, 1).sum(axis=1, keepdims=True)
    mistakes = {_MISSING_CORRECTION: expected / expected.max(axis=1, keepdims=True) / totals}
    if is_masked:
        mistakes[_MASKED_START] = np.where(np.isinf(scores[:, :1]), np.nan, expected)
    if shift:
        mistakes[_UNDERFLOW] = np.full_like(expected, np.nan)
    advice = "Find the maximum and the total in one loop, which reads each score into a variable."
    budgets = [
        Budget("reads", "input", 2 * scores.size, advice),
        Budget("writes", "output", scores.size, "Keep the total in a variable, and divide once."),
        Budget("reads", "output", 0, advice),
    ]
    output = Output(expected, NATIVE_MATH_TOLERANCE, mistakes=mistakes)
    return OperatorCase(Softmax((1,)), scores, output=output, budgets=budgets)


@course_exercise(
    (1, 1, 1, 1, 1),
    (1, 2, 3, 2, 2),
    (1, 3, 3, 2, 3, "future"),
    (1, 6, 4, 3, 2, "causal"),
    (2, 2, 4, 2, 1, "left padding"),
    (2, 3, 2, 1, 2, "far below zero"),
    (4, 6, 3, 2, 4, "each head"),
    (1, 2, MEDIUM, 2, 2),
    (1, 1, 2, LONG, MEDIUM),
    lesson=21,
)
def online_attention(
    rng: Generator,
    heads: int,
    query_count: int,
    key_count: int,
    head_size: int,
    value_size: int,
    mask_kind: str = "none",
) -> Case:
    batch = 3 if mask_kind == "left padding" else 1
    query = distinct(rng, batch, heads, query_count, head_size)
    key = distinct(rng, batch, heads, key_count, head_size)
    value = distinct(rng, batch, heads, key_count, value_size)
    causal_mask = np.where(np.tri(query_count, key_count), 0, -np.inf)
    padding_mask = np.where(np.tri(batch, key_count, -1), -np.inf, 0)[:, None, None]
    mask = {
        "future": causal_mask,
        "left padding": padding_mask,
        "far below zero": 200 * distinct(rng, query_count, key_count) - 1000,
        "each head": distinct(rng, heads, query_count, key_count),
    }.get(mask_kind, np.zeros((1, 1)))
    operator = Attention(is_causal=mask_kind == "causal")
    products = query.astype(float) @ key.mT
    hidden = causal_mask if operator.is_causal else 0
    scores = products / head_size**0.5 + mask + hidden

    weights, terms = compute_softmax(scores), _compute_uncorrected_terms(scores, -1)
    expected, largest_weights = weights @ value, weights.max(axis=-1, keepdims=True)
    mistakes = {
        "The sums are never divided by the total.": expected / largest_weights,
        "The total is rescaled when the maximum grows, but the sums are not.": (
            terms @ value * largest_weights
        ),
        "Neither the total nor the sums are rescaled when the maximum grows.": (
            terms @ value / terms.sum(axis=-1, keepdims=True)
        ),
        "`scale` is missing.": compute_softmax(products + mask + hidden) @ value,
        "The mask is not added.": compute_softmax(products / head_size**0.5 + hidden) @ value,
        "The loop must stop at `visible_count`.": (
            compute_softmax(products / head_size**0.5 + mask) @ value
        ),
    }
    if mask_kind == "left padding":
        mistakes[_MASKED_START] = np.where(np.isinf(scores[..., :1]), np.nan, expected)
    if mask_kind == "far below zero":
        mistakes[_UNDERFLOW] = np.full_like(expected, np.nan)
    advice = "Compute each score once, and use it at once for the maximum, the total and the sums."
    budgets = [Budget("reads", "key", query_count * key.size, advice)]
    output = Output(expected, NATIVE_MATH_TOLERANCE, mistakes=mistakes)
    return OperatorCase(operator, query, key, value, mask, output=output, budgets=budgets)
