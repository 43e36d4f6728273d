"""Unroll an LSTM node into gemm, slices and lstm_elt: one group of nodes for each step."""

from dataclasses import replace

import numpy as np

from cltutor.core.errors import ArgumentError
from cltutor.core.operator import Operator
from cltutor.graph.editor import GraphEditor
from cltutor.graph.graph import Node
from cltutor.ops.concatenation import Concatenation
from cltutor.ops.gemm import Gemm
from cltutor.ops.lstm.stack import LSTMStack
from cltutor.ops.lstm.weights import KERNEL_ORDER, permute_gates
from cltutor.ops.lstm_elt import PLAIN_ORDER, LSTMElement
from cltutor.ops.reshape import Reshape
from cltutor.ops.strided_slice import StridedSlice


def unroll_lstm(editor: GraphEditor) -> None:
    """A pass for `Network.add_pass`. The number of steps becomes part of the graph."""
    for node in editor.iterate_nodes():
        if isinstance(node.operator, LSTMStack):
            _Unroller(editor, node, node.operator).replace_node()


class _Unroller:
    def __init__(self, editor: GraphEditor, node: Node, operator: LSTMStack) -> None:
        self.editor, self.node, self.operator = editor, node, operator
        self.operands = dict(zip(operator.input_names, node.inputs, strict=True))
        self.output = editor.descs[node.output]
        self.batch_size, self.step_count, self.direction_count, self.hidden_size = self.output.shape

    def replace_node(self) -> None:
        self._check_operands()
        editor, node = self.editor, self.node
        directions = map(self._add_direction, range(self.direction_count))
        sequences, last_hidden, last_cell = zip(*directions, strict=True)
        steps = [tensor for step in zip(*sequences, strict=True) for tensor in step]
        parts = zip(self.operator.output_names, (steps, last_hidden, last_cell), strict=True)
        for tensor, (role, tensors) in zip(node.outputs, parts, strict=True):
            joined = self._add_node(f"join_{role}", Concatenation(1, len(tensors)), *tensors).output
            shape = editor.descs[tensor].shape
            name = f"{self.node.name}/{role}"
            editor.set_node(Node(name, Reshape(shape), (joined,), (tensor,), node.origins))
        if not editor.is_used(sequence := editor.producers[node.output]):
            editor.remove_node(sequence)
        editor.record_change(node, f"unrolled into {len(steps)} steps of gemm and lstm_elt")

    def _check_operands(self) -> None:
        if self.operands["peepholes"]:
            raise self._make_error("lstm_elt has no peepholes")
        if self.output.dtype != np.float32 or not self.output.size:
            raise self._make_error("its output must be float32, and not empty")
        if (self._get_constant("lengths") != self.step_count).any():
            raise self._make_error(f"each of its lengths must be T = {self.step_count}")

    def _make_error(self, cause: str) -> ArgumentError:
        return ArgumentError(f"the LSTM node {self.node.name!r} cannot be unrolled: {cause}")

    def _get_constant(self, role: str) -> np.ndarray:
        name = str(self.operands[role])
        if name in self.editor.constants:
            return self.editor.constants[name]
        if name in self.editor.graph.evaluators:
            return self.editor.graph.evaluators[name]()
        raise self._make_error(f"its operand {role!r} is known only at run time")

    def _add_direction(self, index: int) -> tuple[list[str], str, str]:
        """Return the hidden state at each time, and the last hidden state and cell."""
        prefix = "backward/" * index
        weights, recurrent, bias = (
            self._add_weights(role, index) for role in ("weights", "recurrent", "bias")
        )
        product = Gemm(transpose_b=True)
        sums = self._add_node(f"{prefix}input", product, self.operands["input"], weights, bias)
        rows = self._add_node(f"{prefix}rows", Reshape((self.batch_size, -1)), sums.output).output
        hidden, cell = (self._add_initial_state(role, index) for role in ("hidden", "cell"))
        element = LSTMElement(PLAIN_ORDER, self.operator.options, 0)
        sequence = [""] * self.step_count
        for time in range(self.step_count)[:: -1 if index or self.operator.reverse else 1]:
            part = self._add_slice(f"{prefix}slice{time}", rows, time, 4 * self.hidden_size)
            gates = self._add_node(f"{prefix}gates{time}", product, hidden, recurrent, part).output
            hidden, cell = self._add_node(f"{prefix}step{time}", element, gates, cell).outputs
            sequence[time] = hidden
        return sequence, hidden, cell

    def _add_weights(self, role: str, index: int) -> str | None:
        if not self.operands[role]:
            return None
        array = permute_gates(self._get_constant(role), KERNEL_ORDER, PLAIN_ORDER)[index]
        return self.editor.add_constant(f"{self.node.name}/{role}", array)

    def _add_initial_state(self, role: str, index: int) -> str:
        if not (state := self.operands[role]):
            zeros = np.zeros((self.batch_size, self.hidden_size), np.float32)
            return self.editor.add_constant(f"{self.node.name}/first_{role}", zeros)
        rows = self._add_node(f"{role}_rows", Reshape((self.batch_size, -1)), state).output
        return self._add_slice(f"first_{role}", rows, index, self.hidden_size)

    def _add_slice(self, name: str, rows: str, index: int, width: int) -> str:
        """Add `rows[:, index * width : (index + 1) * width]`, which can become a view."""
        entries = (None, None, 1), (index * width, (index + 1) * width, 1)
        return self._add_node(name, StridedSlice(entries), rows).output

    def _add_node(self, name: str, operator: Operator, *inputs: str | None) -> Node:
        tensor = self.editor.add_node(f"{self.node.name}/{name}", operator, *inputs)
        node = replace(self.editor.producers[tensor], origins=self.node.origins)
        self.editor.set_node(node)
        return node
