"""The character transformer's architecture, as ONNX graphs. Each node names its output tensor."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cltutor.models.tokenizer import ALPHABET
from cltutor.models.transformer_sizes import (
    CONTEXT_LENGTH,
    HEAD_COUNT,
    HEAD_SIZE,
    LAYER_COUNT,
    WIDTH,
)

CACHE_SHAPE = (CONTEXT_LENGTH, WIDTH)
# For the tensor of each key and value node, the input that holds its rows for earlier tokens.
CACHE_INPUTS = {
    f"layer{layer}/{role}_cache": f"layer{layer}/past_{role}s"
    for layer in range(LAYER_COUNT)
    for role in ("key", "value")
}

type Weights = Mapping[str, np.ndarray]


def build_text_model(weights: Weights) -> onnx.ModelProto:
    """tokens (T) -> logits (T, alphabet): row t scores the character that follows token t."""
    graph = _GraphWriter(weights, has_cache=False)
    length = graph.add_node("Shape", "length", "tokens")
    square = graph.add_node("Concat", "mask_shape", length, length, axis=0)
    fill = numpy_helper.from_array(np.array([-np.inf], np.float32))
    filled = graph.add_node("ConstantOfShape", "mask_fill", square, value=fill)
    mask = graph.add_node("Trilu", "mask", filled, graph.add_integers("mask_diagonal", 1))
    first = graph.add_integers("first_position", [0])
    positions = graph.add_node("Slice", "embed_positions", "position_table", first, length)
    graph.add_layers(positions, mask)
    return graph.make_model(
        [helper.make_tensor_value_info("tokens", TensorProto.INT32, ["length"])],
        [_describe_floats("logits", ("length", len(ALPHABET)))],
    )


def build_step_model(weights: Weights) -> onnx.ModelProto:
    """One token, its position and the KV cache -> its logits, and the cache with its row added.

    The cache always has CONTEXT_LENGTH rows, and a mask hides the unused ones. So no shape
    depends on the position, and one plan serves every step.
    """
    graph = _GraphWriter(weights, has_cache=True)
    indices = np.arange(CONTEXT_LENGTH, dtype=np.int32)
    graph.add_node("Equal", "is_new_row", graph.add_constant("rows", indices[:, None]), "position")
    is_future = graph.add_node(
        "Greater", "is_future", graph.add_constant("columns", indices[None]), "position"
    )
    hidden = graph.add_constant("hidden_score", np.array(-np.inf, np.float32))
    visible = graph.add_constant("visible_score", np.array(0, np.float32))
    mask = graph.add_node("Where", "mask", is_future, hidden, visible)
    positions = graph.add_node("Gather", "embed_positions", "position_table", "position")
    graph.add_layers(positions, mask)
    return graph.make_model(
        [helper.make_tensor_value_info(n, TensorProto.INT32, [1]) for n in ("tokens", "position")]
        + [_describe_floats(name, CACHE_SHAPE) for name in CACHE_INPUTS.values()],
        [_describe_floats("logits", (1, len(ALPHABET)))]
        + [_describe_floats(name, CACHE_SHAPE) for name in CACHE_INPUTS],
    )


def _describe_floats(name: str, shape: tuple[int | str, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


class _GraphWriter:
    def __init__(self, weights: Weights, has_cache: bool) -> None:
        self._has_cache = has_cache
        self._nodes: list[onnx.NodeProto] = []
        self._constants = {name: np.asarray(w, np.float32) for name, w in weights.items()}

    def add_node(
        self, op_type: str, name: str, *inputs: str, **attributes: int | list[int] | TensorProto
    ) -> str:
        node = helper.make_node(op_type, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self._nodes.append(node)
        return name

    def add_constant(self, name: str, array: np.ndarray) -> str:
        self._constants[name] = array
        return name

    def add_integers(self, name: str, values: int | list[int]) -> str:
        return self.add_constant(name, np.array(values, np.int64))

    def add_layers(self, positions: str, mask: str) -> None:
        embedded = self.add_node("Gather", "embed_tokens", "token_table", "tokens")
        x = self.add_node("Add", "embed", embedded, positions)  # (T, WIDTH)
        for layer in (f"layer{index}" for index in range(LAYER_COUNT)):
            attended = self._add_attention(layer, self._add_norm(f"{layer}/norm1", x), mask)
            x = self.add_node("Add", f"{layer}/residual1", x, attended)
            expanded = self._add_gemm(f"{layer}/expand", self._add_norm(f"{layer}/norm2", x))
            activated = self.add_node("Gelu", f"{layer}/gelu", expanded)
            contracted = self._add_gemm(f"{layer}/contract", activated)
            x = self.add_node("Add", f"{layer}/residual2", x, contracted)
        self._add_gemm("logits", self._add_norm("final_norm", x))

    def make_model(
        self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        initializers = [numpy_helper.from_array(a, name) for name, a in self._constants.items()]
        graph = helper.make_graph(self._nodes, "transformer", inputs, outputs, initializers)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])

    def _add_gemm(self, name: str, x: str) -> str:
        return self.add_node("Gemm", name, x, f"{name}.weight", f"{name}.bias")

    def _add_norm(self, name: str, x: str) -> str:
        return self.add_node("LayerNormalization", name, x, f"{name}.weight", f"{name}.bias")

    def _add_heads(self, name: str, x: str, axes: list[int]) -> str:
        """Project `x`, split its features into heads, and transpose (T, head, feature)."""
        rows = self._add_gemm(name, x)
        if self._has_cache and (past := CACHE_INPUTS.get(f"{name}_cache")):
            rows = self.add_node("Where", f"{name}_cache", "is_new_row", rows, past)
        shape = self.add_integers("split_shape", [-1, HEAD_COUNT, HEAD_SIZE])
        split = self.add_node("Reshape", f"{name}_split", rows, shape)
        return self.add_node("Transpose", f"{name}_heads", split, perm=axes)

    def _add_attention(self, layer: str, x: str, mask: str) -> str:
        query = self._add_heads(f"{layer}/query", x, [1, 0, 2])
        key = self._add_heads(f"{layer}/key", x, [1, 2, 0])
        value = self._add_heads(f"{layer}/value", x, [1, 0, 2])
        scale = self.add_constant("scale", np.array(HEAD_SIZE**-0.5, np.float32))
        product = self.add_node("MatMul", f"{layer}/product", query, key)  # (head, query, key)
        scaled = self.add_node("Mul", f"{layer}/scaled", product, scale)
        scores = self.add_node("Add", f"{layer}/scores", scaled, mask)
        weights = self.add_node("Softmax", f"{layer}/weights", scores)
        heads = self.add_node("MatMul", f"{layer}/attention", weights, value)
        rows = self.add_node("Transpose", f"{layer}/attention_rows", heads, perm=[1, 0, 2])
        shape = self.add_integers("merged_shape", [-1, WIDTH])
        merged = self.add_node("Reshape", f"{layer}/merged", rows, shape)
        return self._add_gemm(f"{layer}/projection", merged)
