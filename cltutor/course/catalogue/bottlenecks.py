"""Lesson 20: the roofline, coalescing, bank conflicts and Winograd's method."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from cltutor.course.catalogue.definitions import LONG, course_exercise
from cltutor.grading.budgets import Budget
from cltutor.grading.cases import Case, Output, Scratch, distinct
from cltutor.grading.launches import KernelLaunch
from cltutor.grading.registry import prediction
from cltutor.tracer import local_memory
from cltutor.tracer.analysis.costs import SEGMENT, WARP

SEGMENT_LENGTH = SEGMENT // 4  # in floats
TILE_SIZE = 32
TRANSPOSE_SIZES = (1, 1), (1, 2), (3, 2)  # in tiles
WINOGRAD_WEIGHT_MATRIX = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2


@prediction(
    "Each addition reads two floats and writes one, and a float is 4 bytes.",
    "How many times a second can memory deliver those 12 bytes?",
    mistakes={
        "That is the arithmetic limit. Can memory deliver the operands so fast?": 100,
        "The result has to be written too.": 3,
        "A float is 4 bytes.": 8,
        "Each addition moves three floats, not one.": 6,
    },
    idea="Memory limits a kernel that does little arithmetic for each byte",
    lesson=20,
)
def predict_addition_rate() -> object:
    """A device can do 100 GFLOP/s, and its memory moves 24 GB/s. It adds two huge float32 arrays.
    How many GFLOP/s can it reach, at most?"""
    return min(100, 24 // (3 * 4))


@prediction(
    "Element (row, 0) is slot 48 * row, which lies in bank (48 * row) % 32.",
    "List the banks of rows 0, 1, 2 and 3. How many work-items share each bank that is used?",
    mistakes={
        "That is the number of banks in use. How many work-items queue at each?": 2,
        "That would be so if 32 divided the length of a row.": 32,
        "Rows 0 and 2 are 96 slots apart, so they share a bank.": 1,
    },
    idea="The row length sets which banks a column lies in",
    lesson=20,
)
def predict_bank_conflicts() -> object:
    """A tile is declared as float tile[32][48]. Work-item i of 32 reads tile[i][0].
    How many of them queue at the busiest of the 32 banks?"""
    return np.bincount(48 * np.arange(32) % 32).max()


@course_exercise((1, 32), (256, 32), (77, 64), (1031, 96), lesson=20, is_parallel=False)
def coalesced_sum(rng: Generator, n: int, item_count: int) -> Case:
    x = distinct(rng, n) + 1  # so that the total is far from zero, and is not mostly rounding
    budgets = [
        Budget(
            "segments",
            "x",
            math.ceil(n / SEGMENT_LENGTH),
            "In each turn of the loop, let neighbouring work-items read neighbouring elements.",
        ),
        Budget("busiest", "x", math.ceil(n / item_count), "Give every work-item an equal share."),
    ]
    launches = [
        KernelLaunch("sum_shares", item_count, WARP, x="x", partials="partials", n=n),
        KernelLaunch("sum_partials", 1, partials="partials", total="total", count=item_count),
    ]
    total = Output([x.sum(dtype=float)], tolerance=1e-5, scale=1)
    return Case(launches, x=x, partials=Scratch(item_count), total=total, budgets=budgets)


def _make_transpose_case(
    rng: Generator, tile_rows: int, tile_columns: int, *budgets: Budget, **tile: object
) -> Case:
    height, width = TILE_SIZE * tile_rows, TILE_SIZE * tile_columns
    x = distinct(rng, height, width)
    tiles = x.reshape(tile_rows, TILE_SIZE, tile_columns, TILE_SIZE)
    mistakes = {
        "Each tile reaches its position, but is not transposed. Read it with its row and column "
        "swapped.": tiles.transpose(2, 1, 0, 3).reshape(width, height)
    }
    advice = "Let `lane` run along a row of {}, and change direction only inside the tile."
    segment_budgets = [
        Budget("segments", name, x.size // SEGMENT_LENGTH, advice.format(name))
        for name in ("input", "output")
    ]
    arguments = {"input": x, "output": Output(x.T, 0, mistakes=mistakes), **tile}
    return Case(
        (width, tile_rows),
        (TILE_SIZE, 1),
        defines=None,
        budgets=[*segment_budgets, *budgets],
        **arguments,
        height=height,
        width=width,
    )


@course_exercise(*TRANSPOSE_SIZES, lesson=20)
def tiled_transpose(rng: Generator, tile_rows: int, tile_columns: int) -> Case:
    return _make_transpose_case(rng, tile_rows, tile_columns)


@course_exercise(*TRANSPOSE_SIZES, lesson=20)
def rotated_transpose(rng: Generator, tile_rows: int, tile_columns: int) -> Case:
    advice = "A column of the tile lies in one bank. Rotate each row by its own number."
    budget = Budget("conflicts", None, 1, advice)
    return _make_transpose_case(
        rng, tile_rows, tile_columns, budget, tile=local_memory(4 * TILE_SIZE**2)
    )


@course_exercise((1, 1), (2, 3), (5, 19), (LONG, 2), lesson=20)
def winograd_row(rng: Generator, features: int, pair_count: int) -> Case:
    in_width = 2 * pair_count + 2
    x, weights = distinct(rng, features, in_width), distinct(rng, features, 3)
    transformed = weights @ WINOGRAD_WEIGHT_MATRIX.T
    sums = np.einsum("kit,kt->ki", sliding_window_view(x.astype(float), 3, axis=1), weights)
    halving = {"u1 and u2 are not halved.": transformed * (1, 2, 2, 1)}
    expected = sums.sum(axis=0)
    m2 = transformed[:, 2] @ (x[:, 2:-1:2] - x[:, 1:-1:2])
    mistakes = {
        "Only the last feature counts. Add to m0 to m3 with `+=`.": sums[-1],
        "m2 has the wrong sign: its inputs are d2 - d1.": expected - np.outer(m2, (2, -2)).ravel(),
        "Each pair starts two inputs after the one before, at `2 * pair`.": (
            sliding_window_view(expected, 2)[:pair_count].ravel()
        ),
    }
    advice = "Read each of a feature's four values once, into a private float."
    launches = [
        KernelLaunch("transform_weights", features, weights="weights", transformed="transformed"),
        KernelLaunch(
            "convolve_pairs",
            pair_count,
            math.gcd(pair_count, 2),
            input="input",
            transformed="transformed",
            output="output",
            features=features,
            in_width=in_width,
        ),
    ]
    return Case(
        launches,
        input=x,
        weights=weights,
        transformed=Output(transformed, mistakes=halving),
        output=Output(expected, mistakes=mistakes),
        budgets=[
            Budget("reads", name, 4 * features * pair_count, advice)
            for name in ("input", "transformed")
        ],
    )
