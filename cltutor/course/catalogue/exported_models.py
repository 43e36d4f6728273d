"""Lesson 23: the further operators of exported models, and the comparison of two engines."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from cltutor.core.descriptor import round_up
from cltutor.course.catalogue.definitions import MEDIUM, course_exercise
from cltutor.grading.budgets import Budget
from cltutor.grading.cases import Case, Output, distinct
from cltutor.grading.launches import KernelLaunch
from cltutor.grading.operator_cases import OperatorCase
from cltutor.grading.registry import prediction
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.pooling import Pooling
from cltutor.ops.reduce import Reduce
from cltutor.ops.window import Window

type Pair = tuple[int, int]  # along y and along x

FLOAT_INTEGER_LIMIT = 2**24  # from here on, neighbouring floats are 2 apart


def _select_windows(
    x: np.ndarray, window: Pair, stride: Pair, pad: Pair, dilation: Pair, fill: float
) -> np.ndarray:
    """From (batch, features, y, x) to (batch, features, output y, output x, *window)."""
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pad, pad, strict=True)], constant_values=fill)
    extents = [(size - 1) * step + 1 for size, step in zip(window, dilation, strict=True)]
    views = sliding_window_view(padded, extents, axis=(2, 3))
    return views[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


@course_exercise(
    (1, 2, 1, 1, (1, 1), (1, 1)),
    (1, 2, 1, 1, (3, 4), (2, 2)),
    (2, 3, 2, 4, (5, 7), (3, 2), (2, 3), (1, 2)),
    (3, 4, 3, 1, (6, 5), (2, 3), (1, 2), (2, 1), (3, 2)),
    (1, 1, MEDIUM, 2, (2, 3), (1, 2)),
    (1, 2, 1, 1, (MEDIUM, 2), (MEDIUM, 1)),
    (1, 2, 1, 1, (2, MEDIUM), (1, MEDIUM)),
    lesson=23,
)
def grouped_convolution(
    rng: Generator,
    batch: int,
    groups: int,
    group_inputs: int,
    group_outputs: int,
    image: Pair,
    window: Pair,
    stride: Pair = (1, 1),
    pad: Pair = (0, 0),
    dilation: Pair = (1, 1),
) -> Case:
    x = distinct(rng, batch, groups * group_inputs, *image)
    weights = distinct(rng, groups * group_outputs, group_inputs, *window)
    bias = distinct(rng, len(weights))
    windows = _select_windows(x, window, stride, pad, dilation, fill=0)
    by_group = windows.reshape(batch, groups, group_inputs, *windows.shape[2:])

    def convolve_groups(group_indices: np.ndarray) -> np.ndarray:
        sums = np.einsum("bfcyxij,fcij->bfyx", by_group[:, group_indices], weights, dtype=float)
        return sums + bias[:, None, None]

    features = np.arange(len(weights))
    mistakes = {
        "Every group reads the input features of group 0.": convolve_groups(0 * features),
        "A group's output features are consecutive, so the group of f is not `f % groups`. "
        "Divide f by the number of output features in a group.": convolve_groups(features % groups),
    }
    output = Output(convolve_groups(features // group_outputs), mistakes=mistakes)
    operator = Convolution(Window(window, stride, ((pad[0],) * 2, (pad[1],) * 2), dilation), groups)
    return OperatorCase(operator, x, weights, bias, output=output)


@course_exercise(
    (1, 1, (1, 1), (1, 1)),
    (1, 1, (3, 4), (3, 3), (1, 1), (1, 1)),
    (2, 3, (7, 9), (3, 4), (2, 3), (1, 2)),
    (3, 2, (11, 6), (5, 2), (1, 2), (2, 0)),
    (1, 2, (MEDIUM, 2), (MEDIUM, 2)),
    (1, 2, (1, MEDIUM), (1, MEDIUM)),
    lesson=23,
)
def average_pool(
    rng: Generator,
    batch: int,
    features: int,
    image: Pair,
    window: Pair,
    stride: Pair = (1, 1),
    pad: Pair = (0, 0),
) -> Case:
    x = distinct(rng, batch, features, *image)
    windows = _select_windows(x.astype(float), window, stride, pad, (1, 1), fill=np.nan)
    sums = np.nansum(windows, axis=(4, 5))
    mistakes = {
        "The sum is divided by the whole window, but the padding must not count.": sums
        / np.prod(window),
        "The sum is never divided.": sums,
    }
    output = Output(np.nanmean(windows, axis=(4, 5)), mistakes=mistakes)
    operator = Pooling("average", Window(window, stride, ((pad[0],) * 2, (pad[1],) * 2)))
    return OperatorCase(operator, x, output=output)


def _sum_with_compensation(x: np.ndarray, sign: int, carry: int) -> np.ndarray:
    """Sum axis 1 in float32. The correct rule has `sign` 1, and a `carry` of the old loss of 0."""
    total = lost = np.zeros_like(x[:, 0])
    for value in x.swapaxes(0, 1):
        term = value + sign * lost
        total, lost = total + term, carry * lost + (term - (total + term - total))
    return total


@course_exercise((1, 1, 1), (2, 3, 2), (7, 2, 6), (3, 1009, 2, FLOAT_INTEGER_LIMIT), lesson=23)
def compensated_mean(rng: Generator, rows: int, length: int, inner: int, outlier: int = 0) -> Case:
    x = (distinct(rng, rows, length, inner) + 2) / 4  # below 1: a sum of 2 ** 24 loses all of it
    for row in range(rows):  # at the start, in the middle and at the end, so that no order helps
        x[row, row % 3 * (length - 1) // 2] += outlier
    advice = "That is the plain float sum. Once it is large, it rounds the small values away."
    sums = {
        advice: np.cumsum(x, axis=1)[:, -1],
        "The correction has the wrong sign. What was lost is the term minus the sum's growth, "
        "and it is added to the next value.": _sum_with_compensation(x, sign=-1, carry=0),
        "The old loss has gone into the term already. Replace it with the new loss: `=`, "
        "not `+=`.": _sum_with_compensation(x, sign=1, carry=1),
    }
    mistakes = {cause: total / length for cause, total in sums.items()}
    output = Output(x.mean(axis=1, dtype=float), tolerance=2e-6, mistakes=mistakes)
    return OperatorCase(Reduce("mean", (1,), keepdims=False), x, output=output)


@course_exercise(
    (1, 0, 1.0),
    (7, 3, 1.0),
    (3, 3, 0.0),
    (9, 8, 1e-3),
    (14, 5, 1e3),
    (21, 21, 1.0),
    (38, 17, 1.0, True),
    lesson=23,
)
def first_mismatch(
    rng: Generator, n: int, index: int, magnitude: float, is_nan: bool = False
) -> Case:
    expected, tolerance = magnitude * distinct(rng, n), 0.01
    expected[np.abs(expected).argmax()] = -3 * magnitude
    scale = np.abs(expected).max()
    errors = rng.uniform(-0.9, 0.9, n)  # in units of the limit
    errors[index::2] = 1.1 * (-1) ** index
    actual = expected + errors * tolerance * scale
    actual[index : index + is_nan] = np.nan
    is_far = np.r_[np.abs(actual - expected) > tolerance * scale, True]
    mistakes = {"A NaN is not found: `error > limit` is false for it.": is_far.argmax()}
    arguments = {"expected": "expected", "scale_bits": "scale_bits"}
    launches = [
        KernelLaunch("find_scale", round_up(n, 4), 4, **arguments, n="n"),
        KernelLaunch(
            "find_first",
            round_up(n, 4),
            4,
            actual="actual",
            **arguments,
            first="first",
            n="n",
            tolerance="tolerance",
        ),
    ]
    return Case(
        launches,
        actual=actual,
        expected=expected,
        scale_bits=Output(scale.view(np.int32), initial=0),
        first=Output(min(index, n), initial=n, mistakes=mistakes),
        n=n,
        tolerance=tolerance,
        budgets=[Budget("busiest", "expected", 4, "Let each work-item test its own element.")],
    )


@prediction(
    "Each step has a gemm, for R @ h, and then the cell.",
    mistakes={
        "One more gemm comes first, for the inputs of all steps.": 28,
        "Each step has two launches.": 15,
        "The inputs of all steps share one gemm.": 42,
    },
    idea="An unrolled LSTM has launches for every step",
    lesson=23,
)
def predict_unrolled_launches() -> int:
    """The reader's LSTM takes 14 steps over the image of "2048 17".
    How many arithmetic launches does it become?"""
    return 1 + 2 * 14


@prediction(
    "An error propagates to every tensor that is computed from it.",
    "Read the bars from the top, in the model's order. Which is the first that is not 0?",
    mistakes={
        "That is where the error is noticed. It arises in an earlier node.": "head_bias",
        "That node is given wrong values. Look further up.": "lstm",
        "That is the tensor. Give the name of the node that writes it.": "wide_out",
    },
    idea="An error starts at the first tensor that differs",
    lesson=23,
)
def predict_broken_node() -> str:
    """Which node of the export is broken? Give its name, in quotes."""
    return "wide"
