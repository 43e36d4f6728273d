"""lstm_elt: from four pre-activations and the old cell to the new hidden state and cell."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core import jit, validation
from cltutor.core.descriptor import C_TYPES, Desc, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError, OutOfRangeError
from cltutor.core.launch import Launch, arguments
from cltutor.core.operator import Descs, Example, Operator, OptionalDescs
from cltutor.ops.gates import (
    FLOAT_TYPES,
    GateOptions,
    describe_as_float,
    make_gate_offsets,
    parse_gate_options,
    parse_gate_order,
)
from cltutor.ops.plain_signature import PlainSignature
from cltutor.runtime.dispatch import Op, plan_call
from cltutor.runtime.executor import Call
from cltutor.runtime.tensors import Tensor, operand

PLAIN_ORDER = "iofz"  # of the gates that a kernel with the plain signature gets
PLAIN_OPTIONS = parse_gate_options(None, False)


@dataclass(frozen=True)
class LSTMElement(Operator, name="lstm_elt"):
    order: str
    options: GateOptions
    direction: int

    input_names = ("gates", "cell")
    output_names = ("hidden", "new_cell")

    def infer_outputs(self, inputs: tuple[Desc, Desc | None]) -> tuple[Desc, Desc]:
        gates, cell = inputs
        if len(gates.shape) != 2 or gates.shape[1] % 4:
            raise ArgumentError(f"gates must have shape (B, 4H), not {gates.shape}")
        shape = gates.shape[0], gates.shape[1] // 4
        if cell:
            self._check_cell(cell.shape, shape)
        cell_dtype = np.promote_types(gates.dtype, (cell or gates).dtype)
        return describe(shape, gates.dtype), describe(shape, cell_dtype)

    def get_plain_signature(self, inputs: OptionalDescs) -> PlainSignature:
        """Return the parameters and the global size of a learner's kernel for this job."""
        gates, cell = inputs
        assert gates
        hidden, new_cell = self.infer_outputs((gates, cell))
        is_default = (self.order, self.options) == (PLAIN_ORDER, PLAIN_OPTIONS)
        if not (is_default and cell and cell.shape == hidden.shape):
            raise ArgumentError(
                f"a plain signature needs a cell of shape {hidden.shape}, the order {PLAIN_ORDER} "
                "and the default activations, with no clip and no input_forget"
            )
        descs = {"gates": gates, "cell": cell, "new_cell": new_cell, "hidden": hidden}
        buffers = {name: describe(desc.shape, desc.dtype) for name, desc in descs.items()}
        scalars = {"H": hidden.shape[1]}
        return PlainSignature(buffers, scalars, hidden.shape[::-1], self.output_names)

    def _check_cell(self, shape: tuple[int, ...], expected: tuple[int, int]) -> None:
        batch_size, hidden_size = expected
        if len(shape) not in (2, 3) or (shape[0], shape[-1]) != expected:
            raise ArgumentError(
                f"cell must have shape {expected} or ({batch_size}, D, {hidden_size}), not {shape}"
            )
        directions = shape[1] if len(shape) == 3 else 1
        if not 0 <= self.direction < directions:
            raise OutOfRangeError(
                f"direction is {self.direction}, but a cell of shape {shape} holds {directions}, "
                "counted from 0"
            )


@LSTMElement.register_kernel("lstm_elt_ref", dtypes=FLOAT_TYPES)
def plan_reference(
    operator: LSTMElement, inputs: tuple[Desc, Desc | None], outputs: Descs, device: Device
) -> Iterator[Launch]:
    (gates, cell), (hidden, new_cell) = inputs, outputs
    batch_size, hidden_size = hidden.shape
    constants = {
        **make_gate_offsets(operator.order, hidden_size),
        **operator.options.make_constants(),
        "NEW_CELL_TYPE": C_TYPES[new_cell.dtype.name],
        "CELL_TERM": cell is not None,
        **jit.tensor_constants("INPUT0", gates),
        **jit.tensor_constants("OUTPUT", hidden),
    }
    if cell:
        constants["CELL_DIRECTION"] = operator.direction
        constants["CELL_HAS_DIRECTIONS"] = int(len(cell.shape) == 3)
        constants |= jit.tensor_constants("CELL", cell)
    buffers = arguments(
        ("INPUT", "gates"),
        ("OUTPUT", "hidden"),
        ("CELL", "cell") if cell else None,
        ("OUTPUT", "new_cell"),
    )
    yield Launch("lstm_elt_ref", constants, buffers, (hidden_size, batch_size, 1))


@Op
def lstm_elt(
    gates: ArrayLike,
    cell: ArrayLike | None = None,
    *,
    order: str = "iofz",
    clip: float | None = None,
    input_forget: bool = False,
    direction: int = 0,
    kernel: str | None = None,
) -> Call[tuple[Tensor, Tensor]]:
    """The element-wise half of an LSTM step. Returns (hidden, cell), each (B, H).

    `gates` is (B, 4H), before activation, stored in `order`. `cell` is (B, H), or (B, D, H) of
    which `direction` selects one; without it the cell starts at zero.
    """
    values = {"gates": operand(gates, "gates")}
    if cell is not None:
        values["cell"] = operand(cell, "cell")
    operator = LSTMElement.intern(
        parse_gate_order(order),
        parse_gate_options(clip, input_forget),
        validation.to_integer(direction, "direction"),
    )
    cell_desc = None if cell is None else describe_as_float(values["cell"])
    descs = describe_as_float(values["gates"]), cell_desc
    return Call(plan_call(operator, descs, kernel), values)


@LSTMElement.register_example
def make_example(size: int, *, cell: bool = True) -> Example:
    return Example(lstm_elt, {"gates": (2, 4 * size)} | ({"cell": (2, size)} if cell else {}))
