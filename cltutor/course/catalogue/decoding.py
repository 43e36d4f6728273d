"""Lesson 22: the KV cache, and weights of 8 and 4 bits."""

import math

import numpy as np
from numpy.random import Generator

from cltutor.course.catalogue.attention import compute_softmax
from cltutor.course.catalogue.definitions import LONG, MEDIUM, course_exercise
from cltutor.grading.budgets import Budget
from cltutor.grading.cases import NATIVE_MATH_TOLERANCE, Case, Output, distinct
from cltutor.grading.launches import KernelLaunch
from cltutor.grading.registry import prediction


@prediction(
    "The first run reads 1 token, the second 2, and the last 100.",
    mistakes={
        "That is the last run alone. Each earlier run has read its text too.": 100,
        "The text is not 100 tokens long from the start. It grows by one in each run.": 10_000,
        "The start token counts too, so the first run reads 1 token.": 4950,
    },
    idea="Without a cache, the work grows with the square of the text",
    lesson=22,
)
def predict_token_count() -> object:
    """The loop starts from the start token alone, and generates 100 characters.
    How many tokens go through the model, in all its runs together?"""
    return sum(range(1, 101))


@prediction(
    "Each token needs every weight once. How many bytes is that?",
    mistakes={
        "A float16 weight has 2 bytes, not 1.": 10,
        "A float16 weight has 2 bytes, not 4.": 2.5,
    },
    idea="Bandwidth limits the speed of decoding",
    lesson=22,
)
def predict_token_rate() -> object:
    """A model has 8 billion float16 weights, and a laptop's memory delivers 80 GB a second.
    At most how many tokens a second can it generate for one user?"""
    return 80 // (8 * 2)


@course_exercise(
    (1, 1, 0, 1, 1),
    (1, 2, 1, 3, 2),
    (3, 2, 0, 5, 3),
    (1, 4, 6, 7, 2),
    (6, 4, 2, 9, 6),
    lesson=22,
)
def append_cache(
    rng: Generator, tokens: int, head_count: int, position: int, capacity: int, head_size: int
) -> Case:
    values = distinct(rng, head_count, capacity + tokens, head_size)
    initial, rows = values[:, :capacity], values[:, capacity:].swapaxes(0, 1)

    def write_rows(first: int, source: np.ndarray = rows, pitch: int = capacity) -> np.ndarray:
        cache = initial.copy()
        view = cache.reshape(-1, head_size)[: head_count * pitch].reshape(head_count, pitch, -1)
        view[:, first : first + tokens] = source.swapaxes(0, 1)
        return cache

    mistakes = {
        "The new rows start at `position`, not at row 0.": write_rows(0),
        "The heads lie `capacity` rows apart, not as many as are in use.": write_rows(
            position, pitch=position + tokens
        ),
        "In `rows` the token is the outer axis, and the head the inner one.": write_rows(
            position, rows.reshape(head_count, tokens, head_size).swapaxes(0, 1)
        ),
    }
    return Case(
        (head_size, head_count, tokens),
        rows=rows,
        cache=Output(write_rows(position), tolerance=0, initial=initial, mistakes=mistakes),
        position=position,
        capacity=capacity,
        head_count=head_count,
        head_size=head_size,
    )


@course_exercise(
    (1, 1, 1, 1, 1),
    (1, 4, 4, 2, 2),
    (2, 5, 9, 3, 3),
    (2, 6, 6, 2, 2, 1, -950),
    (4, 7, 8, 6, 2, 200),
    (1, 2 * MEDIUM, 2 * MEDIUM, 2, 2),
    (1, 3, 4, MEDIUM, 2),
    lesson=22,
)
def split_attention(
    rng: Generator,
    heads: int,
    length: int,
    capacity: int,
    head_size: int,
    chunk_size: int,
    scale: int = 1,
    shift: int = 0,
) -> Case:
    query = scale * distinct(rng, heads, head_size) / np.float32(head_size**0.5)
    keys, values = distinct(rng, 2, heads, capacity, head_size)
    if shift:
        query[:, 0], keys[..., 0] = 1, keys[..., 0] + shift
    if length > MEDIUM:  # the last score is 200, so that exp overflows with any other maximum
        keys[:, length - 1] = 200 * query / (query**2).sum(axis=1, keepdims=True)
    scores = np.einsum("hd,hkd->hk", query.astype(float), keys[:, :length])
    expected = np.einsum("hk,hkd->hd", compute_softmax(scores), values[:, :length])

    chunk_count = math.ceil(capacity / chunk_size)  # a chunk past `length` is empty
    is_member = np.arange(length) // chunk_size == np.arange(chunk_count)[:, None]
    chunk_scores = np.where(is_member, scores[:, None], -np.inf)  # (head, chunk, key)
    maxima = chunk_scores.max(axis=2)
    terms = np.exp(chunk_scores - np.nan_to_num(maxima, neginf=0)[..., None])
    totals, sums = terms.sum(axis=2), terms @ values[:, :length]
    factors = np.exp(maxima - maxima.max(axis=1, keepdims=True))
    merged_sums = (factors[..., None] * sums).sum(axis=1)
    plain_total, merged_total = (t.sum(axis=1, keepdims=True) for t in (totals, factors * totals))
    mistakes = {
        "The chunks have different maxima, so each needs its own factor.": (
            sums.sum(axis=1) / plain_total
        ),
        "The factor applies to a chunk's total too.": merged_sums / plain_total,
        "The factor applies to a chunk's sums too.": sums.sum(axis=1) / merged_total,
        "The merged sum is never divided by the merged total.": merged_sums,
    }
    if shift:
        underflow = (
            "Every factor has become 0. Subtract the largest maximum, even if it is below 0."
        )
        mistakes[underflow] = np.full_like(expected, np.nan)

    partials = {name: name for name in ("maxima", "totals", "sums")}
    launches = [
        KernelLaunch(
            "attend_chunk",
            (chunk_count, heads),
            None,
            **{name: name for name in ("query", "keys", "values")},
            **partials,
            length=length,
            capacity=capacity,
            head_size=head_size,
            chunk_size=chunk_size,
        ),
        KernelLaunch(
            "merge_chunks",
            (head_size, heads),
            None,
            **partials,
            output="output",
            chunk_count=chunk_count,
            head_size=head_size,
        ),
    ]
    return Case(
        launches,
        query=query,
        keys=keys,
        values=values,
        maxima=Output(maxima),
        totals=Output(totals, NATIVE_MATH_TOLERANCE),
        sums=Output(sums, NATIVE_MATH_TOLERANCE, initial=0),
        output=Output(expected, NATIVE_MATH_TOLERANCE, mistakes=mistakes),
    )


@course_exercise((1, 1, 1), (1, 4, 3), (4, 5, 6), (2, LONG, 3), lesson=22)
def gemm_int8(rng: Generator, rows: int, K: int, N: int) -> Case:
    x, scales = distinct(rng, rows, K), np.abs(distinct(rng, N)) / 10
    codes = rng.integers(-127, 128, (N, K), np.int8)
    mistakes = {
        "The scale is missing.": x @ codes.T,
        "The scale is a factor, not a divisor.": x @ codes.T / scales,
        "`codes` is (N, K), with a row for each output.": x @ codes.reshape(K, N) * scales,
        "The codes are signed, but were read as unsigned.": x @ codes.view(np.uint8).T * scales,
    }
    out = Output(x.astype(float) @ codes.T * scales, mistakes=mistakes)
    budget = Budget("reads", "scales", rows * N, "Multiply by the scale once, after the loop.")
    return Case((N, rows), x=x, codes=codes, scales=scales, out=out, K=K, N=N, budgets=[budget])


@course_exercise(
    (1, 2, 1, 2), (1, 8, 2, 4), (4, 12, 6, 6), (2, 6, 3, 2), (1, 288, 2, 32), lesson=22
)
def gemm_int4(rng: Generator, rows: int, K: int, N: int, group_size: int) -> Case:
    x, scales = distinct(rng, rows, K), np.abs(distinct(rng, N, K // group_size))
    packed = rng.integers(1, 256, (N, K // 2), np.uint8)
    nibbles = np.stack(np.divmod(packed.astype(int), 16)[::-1], axis=-1)  # (N, K / 2, low or high)

    def multiply_codes(codes: np.ndarray, group_scales: np.ndarray = scales) -> np.ndarray:
        factors = group_scales.repeat(K // group_scales.shape[1], axis=1)
        return x @ (codes.reshape(N, K) * factors).T

    mistakes = {
        "Each code was stored with 8 added, which must be taken off.": multiply_codes(nibbles),
        "A code may be negative, so a `uchar` cannot hold it. Use an `int`.": multiply_codes(
            (nibbles - 8) % 256
        ),
        "The low four bits belong to the even k.": multiply_codes(nibbles[..., ::-1] - 8),
        "The high four bits must be shifted down, with `>> 4`.": multiply_codes(
            nibbles * (1, 16) - 8
        ),
        "`pair & 15 - 8` subtracts first. Write `(pair & 15) - 8`.": multiply_codes(
            np.stack([nibbles[..., 0] & 7, nibbles[..., 1] - 8], axis=-1)
        ),
        "Each group of a row has a scale of its own.": multiply_codes(nibbles - 8, scales[:, :1]),
    }
    advice = "Read a byte into a variable, and take both of its weights from there."
    return Case(
        (N, rows),
        x=x,
        packed=packed,
        scales=scales,
        out=Output(multiply_codes(nibbles - 8), mistakes=mistakes),
        K=K,
        N=N,
        group_size=group_size,
        budgets=[Budget("reads", "packed", rows * packed.size, advice)],
    )
