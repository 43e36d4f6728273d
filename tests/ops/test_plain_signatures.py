"""Kernels written from docs/operators.md alone compute what the built-in kernels do."""

import re
from pathlib import Path

import numpy as np
import pytest
from layout_strategies import assert_close, make_values, run_operator

import cltutor as ct
import cltutor.extend
from cltutor.core.descriptor import describe
from cltutor.ops.attention import Attention
from cltutor.ops.concatenation import Concatenation
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.eltwise import TENSOR, Eltwise
from cltutor.ops.gemm import Gemm
from cltutor.ops.layer_norm import LayerNorm
from cltutor.ops.pad import Pad
from cltutor.ops.pooling import Pooling
from cltutor.ops.reduce import Reduce
from cltutor.ops.softmax import Softmax
from cltutor.ops.window import Window
from cltutor.runtime.executor import Call, run_call

MANUAL = (Path(__file__).parents[2] / "docs" / "operators.md").read_text("utf-8")
WINDOW = Window((2, 3), (1, 2), ((1, 0), (2, 1)), (2, 1))
FOR_WINDOW = """
for (int ky = 0; ky < window_height; ky++) for (int kx = 0; kx < window_width; kx++) {
    int y = j * stride_y - pad_y + ky * dilation_y, x = i * stride_x - pad_x + kx * dilation_x;
    if (y < 0 || y >= in_height || x < 0 || x >= in_width) continue;"""
FOR_ROW = "for (int n = 0, at = i * length * inner + j; n < length; n++, at += inner)"

# The operator, its operands' shapes, and a kernel's body, in which i, j and k are the global ids.
CASES = {
    "convolution": (
        Convolution(WINDOW),
        [(2, 3, 5, 6), (4, 3, 2, 3), (4,)],
        f"""int f = k % out_features, b = k / out_features; float sum = bias[f]; {FOR_WINDOW}
        for (int c = 0; c < in_features; c++)
            sum += input[((b * in_features + c) * in_height + y) * in_width + x]
                 * weights[((f * in_features + c) * window_height + ky) * window_width + kx]; }}
        output[(k * out_height + j) * out_width + i] = sum;""",
    ),
    "pooling": (
        Pooling("max", WINDOW),
        [(2, 3, 5, 6)],
        f"""float best = -INFINITY; {FOR_WINDOW}
        best = fmax(best, input[(k * in_height + y) * in_width + x]); }}
        output[(k * out_height + j) * out_width + i] = best;""",
    ),
    "gemm": (
        Gemm(transpose_b=True, alpha=2, beta=3),
        [(2, 3, 4), (5, 4), (5,)],
        """float sum = 0; for (int n = 0; n < K; n++)
            sum += a[k * a_batch_pitch + j * a_row_pitch + n * a_column_pitch]
                 * b[k * b_batch_pitch + n * b_row_pitch + i * b_column_pitch];
        output[(k * M + j) * N + i] =
            alpha * sum + beta * c[k * c_batch_pitch + j * c_row_pitch + i * c_column_pitch];""",
    ),
    "eltwise": (
        Eltwise.of("clip", TENSOR, TENSOR, 1),
        [(2, 3, 4), (3, 1)],
        "output[i] = fmin(fmax(input0[i], input1[i / input1_repeat % input1_length]), scalar0);",
    ),
    "reduce": (
        Reduce("sum", (1, 2)),
        [(2, 3, 4, 5)],
        f"float sum = 0; {FOR_ROW} sum += input[at]; output[i * inner + j] = sum;",
    ),
    "softmax": (
        Softmax((1,)),
        [(2, 3, 4)],
        f"""float sum = 0; {FOR_ROW} sum += exp(input[at]);
        {FOR_ROW} output[at] = exp(input[at]) / sum;""",
    ),
    "layer_norm": (
        LayerNorm(),
        [(2, 3, 4), (4,), None],
        f"""float mean = 0, variance = 0; {FOR_ROW} mean += input[at] / length;
        {FOR_ROW} variance += (input[at] - mean) * (input[at] - mean) / length;
        {FOR_ROW} output[at] = (input[at] - mean) / sqrt(variance + epsilon)
                             * scale[at / scale_repeat % scale_length];""",
    ),
    "attention": (
        Attention(),
        [(2, 3, 4, 5), (2, 3, 6, 5), (2, 3, 6, 2), (2, 1, 1, 6)],
        """for (int e = 0; e < value_size; e++) { float sum = 0, total = 0;
            for (int n = 0; n < key_count; n++) {
                int matrix = j / mask_repeat % mask_length;
                int row = matrix * mask_rows + i % mask_rows;
                float score = mask[row * mask_columns + n % mask_columns];
                for (int d = 0; d < head_size; d++)
                    score += scale * query[(j * query_count + i) * head_size + d]
                           * key[(j * key_count + n) * head_size + d];
                total += exp(score);
                sum += exp(score) * value[(j * key_count + n) * value_size + e]; }
            output[(j * query_count + i) * value_size + e] = sum / total; }""",
    ),
    "concatenation": (
        Concatenation(1, 2),
        [(2, 3, 4), (2, 1, 4)],
        """output[j * (length0 + length1) + i] =
            i < length0 ? input0[j * length0 + i] : input1[j * length1 + i - length0];""",
    ),
    "pad": (
        Pad(((1, 2),)),
        [(3,), None],
        "output[i] = i >= before0 && i < before0 + size0 ? input[i - before0] : 0;",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_kernel_with_the_plain_signature_gives_the_same_result(name):
    operator, shapes, body = CASES[name]
    arrays = [shape and make_values(shape, seed=index) for index, shape in enumerate(shapes)]
    inputs = tuple(shape and describe(shape, np.float32) for shape in shapes)
    signature = operator.get_plain_signature(inputs)
    ids = "int i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);"
    plan = signature.make_plan("mine", f"{signature.format('mine')} {{ {ids} {body} }}")
    actual = run_call(Call(plan, dict(zip(operator.input_names, arrays, strict=True))))
    reference = next(iter(operator.stage.implementations))
    assert_close(actual, run_operator(operator, *arrays, kernel=reference))

    (row,) = re.findall(rf"^\| {name} \|.*", MANUAL.split("## Plain signatures")[1], re.MULTILINE)
    documented = re.findall(r"\w+", row + MANUAL.split("**Window scalars:**")[1])
    parameters = [*signature.buffers, *signature.scalars]
    assert [word for word in parameters if word not in documented] == []


def test_plain_signature_refuses_a_broadcast_that_it_cannot_describe():
    inputs = describe((2, 3, 4), np.float32), describe((2, 1, 4), np.float32)
    with pytest.raises(ct.Error, match="broadcast along an inner axis"):
        Eltwise.of("add").get_plain_signature(inputs)
