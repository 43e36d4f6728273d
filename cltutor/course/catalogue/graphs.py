"""Lessons 18 and 19: the kernels and predictions about a whole network."""

import itertools
import math

import numpy as np
from numpy.random import Generator

from cltutor.core.descriptor import BLOCK, round_up
from cltutor.course.catalogue.definitions import LONG, course_exercise
from cltutor.grading.budgets import Budget
from cltutor.grading.cases import Case, Output, distinct
from cltutor.grading.launches import KernelLaunch
from cltutor.grading.operator_cases import OperatorCase
from cltutor.grading.registry import prediction
from cltutor.ops.concatenation import Concatenation
from cltutor.ops.eltwise import Eltwise
from cltutor.ops.gemm import Gemm

type Shape = tuple[int, ...]

_KEEP_PRIVATE = "Keep the intermediate values in private variables, and store only the last."


@prediction(
    "A node folds if all its inputs are constants, or have been folded themselves.",
    "Follow x. Every node that it reaches must still run.",
    mistakes={
        "`d` folds too: its input `c` has become a constant.": 4,
        "`e` reads one constant, but its other input depends on x.": 2,
    },
    idea="Whatever does not depend on the input is computed once",
    lesson=18,
)
def predict_folded_graph() -> object:
    """x is a model's input, and W and v are its weights. Its six nodes are
        a = Transpose(W)   b = MatMul(x, a)   c = Exp(v)   d = Sqrt(c)   e = Mul(b, d)   y = Relu(e)
    How many nodes are left after constant folding?"""
    return 3


@prediction(
    "Unfused, each of the three launches writes 1,000 values. The addition reads two tensors.",
    "Fused, the residual must still be read, and the final result must still be written.",
    mistakes={
        "The fused kernel must still read the residual.": (6000, 1000),
        "The addition reads two tensors: the convolution's result and the residual.": (5000, 2000),
    },
    fields=("unfused", "fused"),
    idea="Fusion saves memory traffic, not arithmetic",
    lesson=18,
)
def predict_fused_traffic() -> object:
    """A convolution writes 1,000 values. A second launch adds a residual of 1,000 values to them,
    and a third applies relu. Leave out the convolution's own reads. How many values are read or
    written in all? And if the three are fused into one launch? Answer as (unfused, fused)."""
    return 1000 + 3000 + 2000, 2000


@course_exercise(
    ((1, 1), (1, 1), (1,)),
    ((2, 3), (4, 3), (4,), False, True),
    ((2, 3, 4), (4, 5), (3, 1), False, False, 0.5, 2.0),
    ((5, 3), (6, 5, 6), (6, 3, 6), True, False, -1.5, 0.25),
    ((3, 2, 6), (3, 4, 2), (6, 4), True, True, 2.0, -1.0),
    ((2, LONG), (LONG, 3), (3,)),
    lesson=18,
)
def gemm_pitches(
    rng: Generator,
    a_shape: Shape,
    b_shape: Shape,
    c_shape: Shape,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
) -> Case:
    a, b, c = (distinct(rng, *shape) for shape in (a_shape, b_shape, c_shape))
    left, right = a.mT if transpose_a else a, b.mT if transpose_b else b
    product = left.astype(float) @ right
    mistakes = {
        "`c` is not added.": alpha * product,
        "`alpha` and `beta` are not applied.": product + c,
        "`alpha` scales only the product, not `c`.": alpha * (product + beta * c),
        "`c` is added in each pass of the loop. Add it once, afterwards.": alpha * product
        + left.shape[-1] * beta * c,
    }
    output = Output(alpha * product + beta * c, mistakes=mistakes)
    return OperatorCase(Gemm(transpose_a, transpose_b, alpha, beta), a, b, c, output=output)


@course_exercise(
    ((1,), (1,)),
    ((2, 3, 2), (3, 1)),
    ((4, 5), (4, 5)),
    ((3, 7), (7,)),
    ((5, 1), (3, 5, 4)),
    ((6, 1), (8,)),
    lesson=18,
)
def broadcast_add(rng: Generator, shape0: Shape, shape1: Shape) -> Case:
    input0, input1 = distinct(rng, *shape0), distinct(rng, *shape1)
    total = input0 + input1
    tiled = np.resize(input0, total.shape) + np.resize(input1, total.shape)

    def repeat_after_wrapping(operand: np.ndarray) -> np.ndarray:
        """Return the elements at `i % length / repeat`."""
        indices = np.broadcast_to(np.arange(operand.size).reshape(operand.shape), total.shape)
        return np.resize(operand.take(indices.flat[: operand.size]), total.shape)

    mistakes = {
        "The repeat is not used. Divide i by it, and then take the remainder.": tiled,
        "The remainder is taken too early. Divide i by the repeat first.": (
            repeat_after_wrapping(input0) + repeat_after_wrapping(input1)
        ),
    }
    return OperatorCase(Eltwise.of("add"), input0, input1, output=Output(total, mistakes=mistakes))


@course_exercise((1, 1.0), (6, 1.0), (13, 3.0), (100, 2.0), lesson=18)
def gelu(rng: Generator, length: int, scale: float) -> Case:
    x, erf = scale * distinct(rng, length), np.vectorize(math.erf)
    gate = erf(x / math.sqrt(2)) + 1
    mistakes = {
        "The last node, the division by 2, is missing.": x * gate,
        "The multiplication by x is missing.": gate / 2,
        "The first node, the division by sqrt(2), is missing.": x * (erf(x) + 1) / 2,
        "The result is 0. In C, `1 / 2` divides integers; write `0.5f`.": 0 * x,
    }
    budgets = [
        Budget("reads", "input0", length, "Read x once, into a private variable."),
        Budget("writes", "output", length, _KEEP_PRIVATE),
    ]
    output = Output(x * gate / 2, mistakes=mistakes)
    return OperatorCase(Eltwise.of("gelu"), x, output=output, budgets=budgets)


@course_exercise((1, 1, 1), (3, 2, 4), (5, 3, 7), (6, 4, 12), (4, LONG, 3), lesson=18)
def fused_epilogue(rng: Generator, F: int, K: int, pixels: int) -> Case:
    source, weights = distinct(rng, K, pixels), distinct(rng, F, K)
    bias, residual = distinct(rng, F, 1), distinct(rng, F, pixels)
    product = weights.astype(float) @ source
    mistakes = {
        "The relu is missing.": product + bias + residual,
        "The relu comes last, after the residual.": (product + bias).clip(0) + residual,
        "The residual is not added.": (product + bias).clip(0),
        "The bias is not added.": (product + residual).clip(0),
    }
    return Case(
        (pixels, F),
        input=source,
        weights=weights,
        bias=bias.ravel(),
        residual=residual,
        output=Output((product + bias + residual).clip(0), mistakes=mistakes),
        K=K,
        pixels=pixels,
        budgets=[Budget("writes", "output", F * pixels, _KEEP_PRIVATE)],
    )


@prediction(
    "Write down the layout that each end and each node insists on, and skip the others.",
    "That gives bfyx, blocked, blocked, bfyx, blocked, bfyx. Count the changes.",
    mistakes={
        "That is two around each convolution. The relu can pass the blocked layout on.": 6,
        "The input and the output are in bfyx, so each end needs a reorder too.": 2,
        "One end is missing: both the input and the output are in bfyx.": 3,
    },
    idea="A reorder is needed only where two neighbours insist on different layouts",
    lesson=19,
)
def predict_reorders() -> object:
    """input → convolution → relu → convolution → pooling → LSTM → convolution → output
    The input, the output and the LSTM are in bfyx. A convolution reads and writes the blocked
    layout. Relu and pooling keep whichever they get. What is the fewest reorders that will do?"""
    layouts = ["bfyx", "blocked", "blocked", "bfyx", "blocked", "bfyx"]
    return sum(first != second for first, second in itertools.pairwise(layouts))


@prediction(
    "A buffer is live from the launch that writes it to the last launch that reads it.",
    "`a` stays live until launch 3. Add up the live buffers for each launch, and take the largest.",
    mistakes={
        "That is all four buffers. `b` is dead before `d` is written.": 170,
        "`a` is still live during launch 2, because launch 3 will read it.": 110,
        "A launch's inputs and its output are live at the same time.": 100,
    },
    idea="Memory is bounded by what is live at one time",
    lesson=19,
)
def predict_peak_bytes() -> object:
    """launch 0: a = f(input), 40 bytes      launch 2: c = h(b), 50 bytes
    launch 1: b = g(a), 60 bytes          launch 3: d = a + k(c), 20 bytes
    What is the most bytes of a, b, c and d that are live during any one launch?"""
    return max(40, 40 + 60, 40 + 60 + 50, 40 + 50 + 20)


def _to_blocked(images: np.ndarray, spare_value: float = 0) -> np.ndarray:
    """Return (..., F, pixels) as (..., blocks, pixels, 16)."""
    *leading, feature_count, pixel_count = images.shape
    padded = np.full((*leading, round_up(feature_count, BLOCK), pixel_count), spare_value, float)
    padded[..., :feature_count, :] = images
    return padded.reshape(*leading, -1, BLOCK, pixel_count).mT


@course_exercise((1, 1), (3, 2), (16, 3), (20, 2), (35, 5), lesson=19)
def blocked_bias(rng: Generator, F: int, pixels: int) -> Case:
    image, bias = distinct(rng, F, pixels), distinct(rng, F, 1)
    mistakes = {
        "Each block gets the biases of the first. Add 16 features for each earlier block.": (
            _to_blocked(image + bias[np.arange(F) % BLOCK])
        ),
        "The spare lanes are not written. Store a zero in them.": _to_blocked(image + bias, np.nan),
    }
    source, output = _to_blocked(image), Output(_to_blocked(image + bias), mistakes=mistakes)
    return Case(source.size, input=source, bias=bias.ravel(), output=output, F=F, pixels=pixels)


@course_exercise((1, 1, 1), (1, 3, 2), (2, 16, 3), (3, 17, 2), (6, 35, 6), lesson=19)
def relu_to_planar(rng: Generator, B: int, F: int, pixels: int) -> Case:
    images = distinct(rng, B, F, pixels)
    source = _to_blocked(images)
    b, f, pixel = np.indices(images.shape)
    flat = source.ravel().clip(0)
    within_image = (f // BLOCK * pixels + pixel) * BLOCK + f % BLOCK
    mistakes = {
        "The relu is missing.": images,
        "The input is read as if it were in bfyx.": flat[: images.size].reshape(images.shape),
        "An image takes whole blocks, so F must be rounded up to a multiple of 16.": flat[
            b * F * pixels + within_image
        ],
        "The number of blocks is rounded down. Round it up.": flat[
            b * (F // BLOCK * BLOCK) * pixels + within_image
        ],
    }
    output = Output(images.clip(0), mistakes=mistakes)
    return Case((pixels, F, B), input=source, output=output, F=F, pixels=pixels)


@course_exercise((1, 1, 1), (2, 3, 2), (3, 1, 6), (5, 7, 4), (6, 8, 8), lesson=19)
def concatenate_two(rng: Generator, rows: int, length0: int, length1: int) -> Case:
    joined = distinct(rng, rows, length0 + length1)
    input0, input1 = np.split(joined, [length0], axis=1)
    stacked = np.append(input0, input1).reshape(joined.shape)
    mistakes = {"All of input0 comes before all of input1. Join them row by row.": stacked}
    output = Output(joined, tolerance=0, mistakes=mistakes)
    return OperatorCase(Concatenation(1, 2), input0, input1, output=output)


@course_exercise((1, (1, 1, 1)), (2, (2, 3, 1)), (3, (5, 1, 4)), (12, (6, 8, 7)), lesson=19)
def relu_into_part(rng: Generator, rows: int, lengths: Shape) -> Case:
    values = distinct(rng, rows, sum(lengths))
    parts, launches, before = {}, [], 0
    # The results of a row pitch of `length`, and of `before + length`.
    unpadded, half_padded = np.full((2, *values.shape), np.nan)
    for index, length in enumerate(lengths):
        name, after = f"input{index}", sum(lengths[index + 1 :])
        parts[name] = values[:, before : before + length]
        sizes = {"before": before, "length": length, "after": after}
        launches.append(
            KernelLaunch(None, (length, rows), None, input=name, joined="joined", **sizes)
        )
        row, column = np.indices((rows, length))
        for result, pitch in ((unpadded, length), (half_padded, before + length)):
            result.put(row * pitch + before + column, parts[name].clip(0))
        before += length
    mistakes = {
        "The relu is missing.": values,
        "A row of `joined` is longer than `length`: its pitch includes the padding.": unpadded,
        "The pitch of a row of `joined` includes `after` too.": half_padded,
    }
    joined = Output(values.clip(0), mistakes=mistakes)
    return Case(launches, None, defines=None, budgets=(), **parts, joined=joined)
