"""Each operator, as an eager function and as a network, beside ONNX Runtime and OpenVINO."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnx

import cltutor as ct
from benchmarks import timing
from benchmarks.onnx_peers import PEER_NAMES, check_results, make_peers
from cltutor.core.descriptor import BLOCKED


@dataclass(frozen=True)
class Case:
    name: str
    op: Callable[..., ct.Tensor]
    shapes: tuple[tuple[int, ...], ...]
    op_type: str
    attributes: dict[str, Any] = field(default_factory=dict)
    variable_count: int = 1  # the later operands are the model's initializers
    border: int | None = None  # if set, a network has the input blocked, with this padding
    integers: tuple[int, ...] = ()  # a last operand of the ONNX node, such as its axes


def make_convolution(
    batch: int,
    features: int,
    size: int,
    outputs: int,
    window: int,
    stride: int = 1,
    groups: int = 1,
) -> Case:
    pad = window // 2
    name = f"convolution /{stride}"
    return Case(
        name if groups == 1 else f"{name} in {groups} groups",
        partial(ct.convolution, stride=stride, padding=pad, groups=groups),
        ((batch, features, size, size), (outputs, features // groups, window, window), (outputs,)),
        "Conv",
        {"strides": [stride] * 2, "pads": [pad] * 4, "group": groups},
        border=None if features <= 4 else pad,
    )


def make_matmul(a_shape: tuple[int, ...], b_shape: tuple[int, ...]) -> Case:
    return Case("matmul", ct.matmul, (a_shape, b_shape), "MatMul", {}, 1 + (len(b_shape) > 2))


def make_pool(shape: tuple[int, ...], mode: str, window: int, stride: int, pad: int) -> Case:
    return Case(
        f"{mode} pool {window}×{window} /{stride}",
        partial(ct.pool, mode=mode, window=window, stride=stride, padding=pad),
        (shape,),
        f"{mode.title()}Pool",
        {"kernel_shape": [window] * 2, "strides": [stride] * 2, "pads": [pad] * 4},
        border=0,
    )


def make_eltwise(function: str, *shapes: tuple[int, ...]) -> Case:
    return Case(function, partial(ct.eltwise, function), shapes, function.title(), {}, len(shapes))


def make_reduce(shape: tuple[int, ...], mode: str, *axes: int) -> Case:
    op = partial(ct.reduce, mode=mode, axis=axes, keepdims=True)
    return Case(f"{mode} over {axes}", op, (shape,), f"Reduce{mode.title()}", integers=axes)


def make_softmax(shape: tuple[int, ...], axis: int = -1) -> Case:
    op = partial(ct.softmax, axis=axis)
    return Case(f"softmax over {axis}", op, (shape,), "Softmax", {"axis": axis})


def make_layer_norm(*shape: int) -> Case:
    return Case("layer norm", ct.layer_norm, (shape, shape[-1:], shape[-1:]), "LayerNormalization")


def make_attention(heads: int, queries: int, keys: int, size: int) -> Case:
    shapes = tuple((1, heads, count, size) for count in (queries, keys, keys))
    return Case("attention", ct.attention, shapes, "Attention", {}, 3)


CASES = [
    make_convolution(1, 64, 56, 64, 3),
    make_convolution(1, 128, 28, 128, 3),
    make_convolution(4, 96, 45, 80, 3),
    make_convolution(1, 72, 40, 100, 3),
    make_convolution(1, 256, 14, 256, 3),
    make_convolution(1, 512, 7, 512, 3),
    make_convolution(1, 3, 224, 64, 7, 2),
    make_convolution(1, 128, 28, 256, 3, 2),
    make_convolution(2, 21, 33, 35, 5),
    make_convolution(1, 256, 56, 64, 1),
    make_convolution(1, 40, 14, 240, 1),
    make_convolution(1, 128, 28, 128, 3, groups=32),
    make_convolution(1, 144, 56, 144, 3, groups=144),
    make_convolution(1, 240, 14, 240, 5, groups=240),
    make_matmul((1, 768), (768, 3072)),
    make_matmul((2000, 1000), (1000, 1)),
    make_matmul((7, 50), (50, 33)),
    make_matmul((128, 1536), (1536, 384)),
    make_matmul((333, 777), (777, 555)),
    make_matmul((12, 197, 64), (12, 64, 197)),
    make_pool((1, 64, 112, 112), "max", 3, 2, 1),
    make_pool((2, 6, 28, 28), "average", 2, 2, 0),
    Case(
        "global average pool",
        partial(ct.pool, mode="average"),
        ((8, 512, 14, 14),),
        "GlobalAveragePool",
        border=0,
    ),
    make_eltwise("add", (1, 64, 112, 112), (1, 64, 112, 112)),
    make_eltwise("add", (100,), (100,)),
    make_eltwise("mul", (50000, 3), (3,)),
    make_eltwise("gelu", (512, 1536)),
    make_eltwise("sigmoid", (512, 1536)),
    make_eltwise("tanh", (512, 1536)),
    make_softmax((12, 197, 197)),
    make_softmax((1, 50257)),
    make_softmax((1, 21, 128, 128), 1),
    make_layer_norm(1024, 384),
    make_layer_norm(3136, 40),
    make_reduce((1000, 1000), "sum", 0, 1),
    make_reduce((1000, 1000), "max", 0),
    make_reduce((8, 300, 7, 7), "mean", 2, 3),
    make_attention(12, 128, 128, 32),
    make_attention(8, 700, 700, 64),
    make_attention(12, 1, 500, 64),
]


def make_model(case: Case, arrays: list[np.ndarray]) -> onnx.ModelProto:
    """Return a model of one node, whose operands are x0, x1 and so on."""
    helper, float_type = onnx.helper, onnx.TensorProto.FLOAT
    operands = [*arrays, np.array(case.integers, np.int64)] if case.integers else arrays
    named = [(f"x{index}", array) for index, array in enumerate(operands)]
    variables, constants = named[: case.variable_count], named[case.variable_count :]
    graph = helper.make_graph(
        [helper.make_node(case.op_type, list(dict(named)), ["y"], **case.attributes)],
        "graph",
        [helper.make_tensor_value_info(name, float_type, x.shape) for name, x in variables],
        [helper.make_tensor_value_info("y", float_type, None)],
        [onnx.numpy_helper.from_array(array, name) for name, array in constants],
    )
    return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", 23)])


def make_implementations(case: Case) -> dict[str, timing.Work]:
    """Return the calls to time, after checking their results."""
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in case.shapes]
    inputs = {f"x{index}": arrays[index] for index in range(case.variable_count)}
    model, (first, *others) = make_model(case, arrays), map(ct.tensor, arrays)
    implementations = make_peers(model.SerializeToString(), inputs)
    implementations["eager"] = lambda: [case.op(first, *others).wait()]
    if case.border is not None:
        blocked = ct.tensor(arrays[0], BLOCKED, dict.fromkeys("yx", case.border))
        implementations["eager, blocked"] = lambda: [case.op(blocked, *others).wait()]
    if case.op_type != "Attention":  # a network has attention only as a pattern of several nodes
        network = ct.Network.from_onnx(model)
        implementations["network"] = lambda: [network(inputs)["y"].numpy()]
    expected = implementations["ONNX Runtime"]()
    for work in implementations.values():
        check_results(work, expected)
    return implementations


def measure_case(case: Case, speedups: dict[str, list[float]]) -> list[Any]:
    """Return the case's row, and append its speed-up through each interface to `speedups`."""
    seconds = timing.time_side_by_side(make_implementations(case), rounds=2, budget=0.03)
    peer_seconds = min(seconds[name] for name in PEER_NAMES if name in seconds)
    shapes = ", ".join("×".join(map(str, shape)) for shape in case.shapes[:2])
    row: list[Any] = [case.name, shapes, 1e6 * peer_seconds]
    for name, ratios in speedups.items():
        if name in seconds:
            ratios.append(peer_seconds / seconds[name])
        row.append(ratios[-1] if name in seconds else "")
    return row


def main() -> None:
    timing.print_heading("Operators")
    print(
        "Speed-ups over the faster peer. An eager call goes from Tensors to a Tensor; a blocked\n"
        "input, as inside a network, needs no reorder. A network goes from arrays to an array.\n"
    )
    speedups: dict[str, list[float]] = {"eager": [], "eager, blocked": [], "network": []}
    header = ["operator", "operands", "peer, µs", *speedups]
    timing.print_table(header, (measure_case(case, speedups) for case in CASES))
    print()
    for name, ratios in speedups.items():
        print(f"{name}: mean {timing.compute_geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
