"""Lesson 17: convolution and pooling."""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.random import Generator

from cltutor.core.descriptor import BLOCK, describe_dense
from cltutor.core.errors import ArgumentError
from cltutor.course.catalogue.definitions import MEDIUM, course_exercise
from cltutor.grading.budgets import Budget
from cltutor.grading.cases import Case, Output, distinct
from cltutor.grading.operator_cases import OperatorCase
from cltutor.grading.registry import prediction
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.pooling import Pooling
from cltutor.ops.window import Window

# Each setting differs between y and x in some window, so that a kernel cannot confuse them.
WINDOWS = {
    "1x1": Window((1, 1)),
    "3x3": Window((3, 3), pads=((1, 1), (1, 1))),
    "halving": Window((2, 2), strides=(2, 2)),
    "strided": Window((2, 3), strides=(3, 2), pads=((1, 1), (2, 0))),
    "dilated": Window((3, 2), strides=(1, 2), pads=((2, 3), (0, 1)), dilations=(2, 3)),
    "tall": Window((MEDIUM, 1)),
    "wide": Window((1, MEDIUM)),
}
FLIPPED_WEIGHTS = (
    "The weights are mirrored, as in a textbook's convolution. In a network, weight (0, 0) "
    "multiplies the top left of the window."
)


@prediction(
    "With its padding, the row is 34 long. Where does the last whole window start?",
    "Windows start at 0, 2, 4 and so on, and one that starts at 31 would end at the last slot.",
    mistakes={
        "That leaves out the padding, or the first window, which starts at 0.": 15,
        "That is the width with a stride of 1.": 32,
        "A window that starts at 32 would end outside the padding.": 17,
    },
    idea="The window, the padding and the stride set the output's size",
    lesson=17,
)
def predict_output_width() -> object:
    """An image is 32 pixels wide. The window is 3 wide, with padding 1 and stride 2.
    How wide is the output?"""
    return len(sliding_window_view(np.pad(np.ones(32), 1), 3)[::2])


def _get_window(name: str) -> Window:
    if name not in WINDOWS:
        raise ArgumentError(f"window must be one of {', '.join(WINDOWS)}; got {name!r}")
    return WINDOWS[name]


def _gather_windows(x: np.ndarray, window: Window, fill: float) -> np.ndarray:
    """Return (batch, features, y, x, ky, kx), with `fill` outside the image."""
    pads = window.resolve_pads(describe_dense(x.shape, x.dtype))
    padded = np.pad(x.astype(float), ((0, 0), (0, 0), *pads), constant_values=fill)
    steps = (slice(None, None, step) for step in (*window.strides, *window.dilations))
    return sliding_window_view(padded, window.extents, axis=(2, 3))[:, :, *steps]


def _gather_mistaken_windows(x: np.ndarray, window: Window, fill: float) -> dict[str, np.ndarray]:
    """Return what `_gather_windows` would give after each common mistake about positions."""
    height, width = _gather_windows(x, window, fill).shape[2:4]
    pads = window.resolve_pads(describe_dense(x.shape, x.dtype))
    mistaken = {
        "The dilation is missing: the window's rows lie `dilation_y` apart, and its columns "
        "`dilation_x`.": replace(window, dilations=()),
        "The stride is missing: the window moves by `stride_y` and `stride_x` from one output to "
        "the next.": replace(window, strides=()),
        "The padding is not subtracted: the first window starts at (-pad_y, -pad_x).": replace(
            window, pads=tuple((0, before + after) for before, after in pads)
        ),
    }
    return {
        explanation: _gather_windows(x, other, fill)[:, :, :height, :width]
        for explanation, other in mistaken.items()
    }


def _sum_products(windows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("bkyxij,fkij->bfyx", windows, weights, optimize=True)


@course_exercise(
    (1, 1, 1, 1),
    (4, 6, 3, 3),
    (7, 5, 2, 4),
    (11, 13, 3, 2),
    (MEDIUM + 1, 2, MEDIUM, 1),
    (2, MEDIUM + 1, 1, MEDIUM),
    lesson=17,
)
def filter_plane(
    rng: Generator, in_height: int, in_width: int, window_height: int, window_width: int
) -> Case:
    x, weights = distinct(rng, in_height, in_width), distinct(rng, window_height, window_width)
    windows = sliding_window_view(x.astype(float), weights.shape)
    out_height, out_width = windows.shape[:2]
    narrowed = as_strided(x, windows.shape, np.array([out_width, 1] * 2) * x.itemsize)
    ky, kx = np.indices(weights.shape)
    mistakes = {
        "A row of the weights is `window_width` long, not `window_height`.": (
            (windows * weights.take(ky * window_height + kx, mode="clip")).sum(axis=(2, 3))
        ),
        "A row of the input is `in_width` long, not `out_width`.": (
            (narrowed * weights).sum(axis=(2, 3))
        ),
        FLIPPED_WEIGHTS: (windows * weights[::-1, ::-1]).sum(axis=(2, 3)),
        "Only the last product is kept. Add each one to the sum with `+=`.": (
            windows[..., -1, -1] * weights[-1, -1]
        ),
    }
    output = Output((windows * weights).sum(axis=(2, 3)), mistakes=mistakes)
    return Case(
        (out_width, out_height),
        input=x,
        weights=weights,
        output=output,
        in_width=in_width,
        out_width=out_width,
        window_height=window_height,
        window_width=window_width,
    )


@course_exercise(
    (1, 1, 1, 1, 1, "1x1"),
    (1, 2, 2, 3, 4, "3x3"),
    (2, 3, 2, 6, 7, "strided"),
    (3, 2, 3, 5, 7, "dilated"),
    (1, MEDIUM, 2, 1, 2, "1x1"),
    (1, 1, 1, MEDIUM + 1, 2, "tall"),
    (1, 1, 1, 2, MEDIUM + 1, "wide"),
    lesson=17,
)
def convolution(
    rng: Generator,
    batch: int,
    in_features: int,
    out_features: int,
    in_height: int,
    in_width: int,
    window: str,
) -> Case:
    geometry = _get_window(window)
    x, bias = distinct(rng, batch, in_features, in_height, in_width), distinct(rng, out_features)
    weights = distinct(rng, out_features, in_features, *geometry.shape)
    windows = _gather_windows(x, geometry, 0)
    transposed = weights.reshape(in_features, out_features, *geometry.shape).swapaxes(0, 1)
    mistaken_sums = {
        explanation: _sum_products(other, weights)
        for explanation, other in _gather_mistaken_windows(x, geometry, 0).items()
    } | {
        FLIPPED_WEIGHTS: _sum_products(windows, weights[..., ::-1, ::-1]),
        "Only input feature 0 is read. Each filter has a window for every input feature.": (
            _sum_products(windows[:, :1], weights[:, :1])
        ),
        "Every image of the batch reads image 0. The input's address starts with `b`.": (
            _sum_products(windows[[0] * batch], weights)
        ),
        "Every output feature uses filter 0. The weight's address starts with `f`.": (
            _sum_products(windows, weights[[0] * out_features])
        ),
        "The weights' first two axes are swapped: the output feature `f` comes first.": (
            _sum_products(windows, transposed)
        ),
    }
    sums, biases = _sum_products(windows, weights), bias[:, None, None]
    mistakes = {explanation: other + biases for explanation, other in mistaken_sums.items()}
    mistakes["The bias is missing. The sum starts at `bias[f]`."] = sums
    mistakes["The bias is added twice. The sum already starts at `bias[f]`."] = sums + 2 * biases
    output = Output(sums + biases, mistakes=mistakes)
    return OperatorCase(Convolution(geometry), x, weights, bias, output=output)


@course_exercise(
    (1, 1, 1, 1, "1x1"),
    (1, 2, 3, 4, "3x3"),
    (1, 3, 5, 6, "halving"),
    (2, 2, 6, 7, "strided"),
    (3, 1, 5, 7, "dilated"),
    (1, 4, MEDIUM + 1, 3, "tall"),
    (1, 4, 3, MEDIUM + 1, "wide"),
    lesson=17,
)
def max_pool_2d(
    rng: Generator, batch: int, features: int, in_height: int, in_width: int, window: str
) -> Case:
    geometry, x = _get_window(window), distinct(rng, batch, features, in_height, in_width)
    x[:, 1::2] -= 1000  # below any finite constant that a maximum might start from
    maxima = _gather_windows(x, geometry, -np.inf).max(axis=(4, 5))
    mistaken_windows = _gather_mistaken_windows(x, geometry, -np.inf) | {
        "A position outside the image counts as 0, which beats every negative input. Skip it.": (
            _gather_windows(x, geometry, 0)
        )
    }
    mistakes = {cause: windows.max(axis=(4, 5)) for cause, windows in mistaken_windows.items()}
    mistakes["The maximum starts at 0, which beats every negative input."] = np.maximum(maxima, 0)
    mistakes["FLT_MIN is the smallest positive float. Start at `-INFINITY` or `-FLT_MAX`."] = (
        np.maximum(maxima, np.finfo(np.float32).tiny)
    )
    return OperatorCase(Pooling("max", geometry), x, output=Output(maxima, 0, mistakes=mistakes))


def _move_to_blocks(planes: np.ndarray) -> np.ndarray:
    """From (features, ...) to (features / 16, ..., 16)."""
    return np.moveaxis(planes.reshape(-1, BLOCK, *planes.shape[1:]), 1, -1)


@course_exercise((1, 1, 1, 1), (1, 1, 2, 3), (2, 3, 3, 2), (3, 2, 2, 4), lesson=17)
def blocked_convolution(
    rng: Generator, in_blocks: int, out_blocks: int, height: int, width: int
) -> Case:
    in_features, window = BLOCK * in_blocks, WINDOWS["3x3"]
    x = distinct(rng, 1, in_features, height, width)
    weights = distinct(rng, BLOCK * out_blocks, in_features, *window.shape)
    windows = _gather_windows(x, window, 0)
    blocks = _move_to_blocks(np.pad(x[0], ((0, 0), (1, 1), (1, 1)))).copy()

    def sum_with_pitches(plane_height: int, row_length: int) -> np.ndarray:
        """Return the sums of a kernel that takes these for the sizes of a padded plane."""
        pixel_pitches = [BLOCK * row_length, BLOCK] * 2
        pitches = np.array([BLOCK * plane_height * row_length, 1, *pixel_pitches])
        view = as_strided(blocks, (in_blocks, BLOCK, *windows.shape[2:]), pitches * x.itemsize)
        return _sum_products(view.reshape(windows.shape), weights)

    mistaken_sums = {
        "With its border, a row of the input has `width + 2` pixels.": (
            sum_with_pitches(height + 2, width)
        ),
        "With its border, a plane of the input has `height + 2` rows.": (
            sum_with_pitches(height, width + 2)
        ),
        "With its border, a plane of the input has `height + 2` rows of `width + 2` pixels.": (
            sum_with_pitches(height, width)
        ),
        "Only the input's first block is read. Feature k lies in block `k / 16`.": (
            _sum_products(windows[:, np.arange(in_features) % BLOCK], weights)
        ),
        "Every block of outputs uses the weights of block 0.": (
            _sum_products(windows, weights[np.arange(len(weights)) % BLOCK])
        ),
        "In the weights, `ky` and `kx` are swapped.": _sum_products(
            windows, weights.swapaxes(2, 3)
        ),
    }
    mistakes = {cause: _move_to_blocks(sums[0]) for cause, sums in mistaken_sums.items()}
    global_size = width, height, out_blocks
    vector_count = windows.size * out_blocks  # of multiplications, in all
    budgets = [
        Budget("loads", "weights", vector_count, "Load the weights of 16 filters with vload16."),
        Budget("reads", "input", vector_count, "Multiply the whole vector by one input value."),
    ]
    return Case(
        global_size,
        tuple(math.gcd(size, 2) for size in global_size),
        input=blocks,
        weights=_move_to_blocks(weights),
        output=Output(_move_to_blocks(_sum_products(windows, weights)[0]), mistakes=mistakes),
        in_features=in_features,
        height=height,
        width=width,
        budgets=budgets,
    )
