"""The two operators of an LSTM layer, their argument lists and their reference kernels.

LSTMInput computes W·x + bias for all steps at once. LSTMTimeloop then adds R·h, step by step.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cltutor.core import jit
from cltutor.core.descriptor import C_TYPES, Desc, LayoutKind, describe
from cltutor.core.device import Device
from cltutor.core.implementation import Constraint, Feature
from cltutor.core.launch import Access, Argument, Launch, arguments
from cltutor.core.operator import Operator, OptionalDescs
from cltutor.core.plan import Buffer, BufferKind, Step
from cltutor.ops.gates import FLOAT_TYPES, GateOptions, make_gate_offsets
from cltutor.ops.lstm.weights import KERNEL_ORDER

# Passed as arguments, so that a new batch size, sequence length or clip needs no build.
RUN_TIME_SHAPE = ("BATCH_SIZE", "MAX_SEQUENCE_LENGTH")
RUN_TIME = (*RUN_TIME_SHAPE, "CLIP_LIMIT")

# The options of register_kernel that every LSTM kernel shares: all its operands are dense.
DENSE_OPERANDS: dict[str, Any] = {
    "dtypes": FLOAT_TYPES,
    "layouts": (LayoutKind.BFYX,),
    "lacks": (Feature.PADDING,),
    "operands": {"lengths": Constraint(dtypes=("int32",), lacks=(Feature.PADDING,))},
}

# The operands of either operator: its sequences, their lengths, W or R, then the optional ones.
type Inputs = tuple[Desc, Desc, Desc, *OptionalDescs]


class Sizes(NamedTuple):
    batch_size: int
    step_count: int
    directions: int
    hidden_size: int
    column_count: int  # of the weights: N for W, and H for R


def get_sizes(inputs: Inputs) -> Sizes:
    directions, row_count, column_count = inputs[2].shape
    return Sizes(inputs[0].shape[0], inputs[0].shape[1], directions, row_count // 4, column_count)


def count_multiply_adds(inputs: Inputs) -> int:
    """Return those of the product with W or R, if every sequence has the full length."""
    return inputs[0].shape[0] * inputs[0].shape[1] * inputs[2].size


def _make_shared_constants(inputs: Inputs, unit_dtype: np.dtype) -> dict[str, jit.Constant]:
    sizes = get_sizes(inputs)
    return {
        "UNIT_TYPE": C_TYPES[unit_dtype.name],
        "WEIGHTS_TYPE": C_TYPES[inputs[2].dtype.name],
        "BATCH_SIZE": sizes.batch_size,
        "MAX_SEQUENCE_LENGTH": sizes.step_count,
        "HIDDEN_SIZE": sizes.hidden_size,
        "DIRECTIONS": sizes.directions,
    }


@dataclass(frozen=True)
class LSTMInput(Operator, name="lstm_dynamic_input"):
    """From the input (B, T, N), W (D, 4H, N) and a bias (D, 4H) to the gates (B, T, D, 4H)."""

    fusable_inputs: Inputs | None = None  # its own, if the timeloop's kernel reads them instead

    input_names = ("input", "lengths", "weights", "bias")
    output_names = ("gates",)
    index_inputs = ("lengths",)

    def infer_outputs(self, inputs: Inputs) -> tuple[Desc]:
        return (describe((*inputs[0].shape[:2], *inputs[2].shape[:2]), np.float32),)

    def count_flops(self, inputs: Inputs) -> int:
        return 2 * count_multiply_adds(inputs)

    def make_constants(self, inputs: Inputs) -> dict[str, jit.Constant]:
        x, (bias,) = inputs[0], inputs[3:]
        constants = _make_shared_constants(inputs, x.dtype)
        return constants | {"INPUT_SIZE": x.shape[2], "BIAS_TERM": bias is not None}

    def list_arguments(
        self, inputs: OptionalDescs, weights: str = "weights"
    ) -> tuple[Argument, ...]:
        """Return clDNN's list. `weights` names the buffer that holds W, plain or packed."""
        return arguments(
            ("INPUT", "input"),
            ("INPUT", "lengths"),
            ("OUTPUT", "gates"),
            ("WEIGHTS", "weights", weights),
            ("BIAS", "bias") if inputs[3] else None,
        )


@dataclass(frozen=True)
class LSTMTimeloop(Operator, name="lstm_dynamic_timeloop"):
    """From the gates (B, T, D, 4H) and R (D, 4H, H) to the output (B, T, D, H).

    A state is (B, layer_count * D, H), of which this layer reads and writes its own D rows.
    A last state has the type of its initial state, or else float32.
    """

    options: GateOptions
    reverse: bool
    output_dtype: np.dtype
    last_hidden: bool = True
    last_cell: bool = True
    layer_index: int = 0
    layer_count: int = 1
    fusable_inputs: Inputs | None = None  # LSTMInput's, if a kernel may do both stages' work

    input_names = ("gates", "lengths", "recurrent", "hidden", "cell", "peepholes")
    output_names = ("output", "last_hidden", "last_cell")
    index_inputs = ("lengths",)

    def infer_outputs(self, inputs: Inputs) -> OptionalDescs:
        batch_size, step_count, directions, hidden_size, _ = get_sizes(inputs)
        hidden, cell, _ = inputs[3:]
        state = describe((batch_size, self.layer_count * directions, hidden_size), np.float32)
        return (
            describe((batch_size, step_count, directions, hidden_size), self.output_dtype),
            (hidden or state) if self.last_hidden else None,
            (cell or state) if self.last_cell else None,
        )

    def count_flops(self, inputs: Inputs) -> int:
        return 2 * count_multiply_adds(inputs)

    def make_constants(self, inputs: Inputs) -> dict[str, jit.Constant]:
        sizes, (hidden, cell, peepholes) = get_sizes(inputs), inputs[3:]
        return {
            **_make_shared_constants(inputs, self.output_dtype),
            **make_gate_offsets(KERNEL_ORDER, sizes.hidden_size),
            **self.options.make_constants(),
            "HIDDEN_TYPE": C_TYPES[hidden.dtype.name] if hidden else "float",
            "CELL_TYPE": C_TYPES[cell.dtype.name] if cell else "float",
            "REVERSE": int(self.reverse),
            "STATE_ROWS": self.layer_count * sizes.directions,
            "FIRST_STATE_ROW": self.layer_index * sizes.directions,
            "INIT_HIDDEN_TERM": hidden is not None,
            "INIT_CELL_TERM": cell is not None,
            "LAST_HIDDEN_TERM": self.last_hidden,
            "LAST_CELL_TERM": self.last_cell,
            "PEEPHOLE_TERM": peepholes is not None,
        }

    def list_arguments(
        self, inputs: OptionalDescs, recurrent: str = "recurrent", internal: Buffer | None = None
    ) -> tuple[Argument, ...]:
        """Return clDNN's list, which has 16 forms. It gives the last states the role INPUT.

        `recurrent` names the buffer that holds R, plain or packed. `internal` is appended.
        """
        hidden, cell, peepholes = inputs[3:]
        return arguments(
            ("INPUT", "gates"),
            ("INPUT", "lengths"),
            ("OUTPUT", "output"),
            ("RECURRENT", "recurrent", recurrent),
            ("HIDDEN", "hidden") if hidden else None,
            ("CELL", "cell") if cell else None,
            ("INPUT", "last_hidden", Access.WRITE) if self.last_hidden else None,
            ("INPUT", "last_cell", Access.WRITE) if self.last_cell else None,
            ("PEEPHOLES", "peepholes") if peepholes else None,
            ("INTERNAL_BUFFER", internal.name, Access.READ | Access.WRITE) if internal else None,
        )


@LSTMInput.register_kernel("lstm_dynamic_input_ref", **DENSE_OPERANDS)
def plan_input_reference(
    operator: LSTMInput, inputs: Inputs, outputs: OptionalDescs, device: Device
) -> Iterator[Step]:
    batch_size, step_count, directions, hidden_size, _ = get_sizes(inputs)
    yield Launch(
        "lstm_dynamic_input_ref",
        operator.make_constants(inputs),
        operator.list_arguments(inputs),
        global_size=(4 * hidden_size, batch_size * directions, step_count),
        run_time=RUN_TIME_SHAPE,
    )


@LSTMTimeloop.register_kernel("lstm_dynamic_timeloop_ref", **DENSE_OPERANDS)
def plan_timeloop_reference(
    operator: LSTMTimeloop, inputs: Inputs, outputs: tuple[Desc, ...], device: Device
) -> Iterator[Step]:
    batch_size, _, directions, hidden_size, _ = get_sizes(inputs)
    group_size = min(hidden_size, 256, device.max_1d_group_size)
    unrounded = None
    if is_half := outputs[0].dtype == np.float16:
        unrounded = Buffer("unrounded", BufferKind.SCRATCH, describe(outputs[0].shape, np.float32))
        yield unrounded
    item_units = jit.Fixed(math.ceil(hidden_size / group_size))
    yield Launch(
        "lstm_dynamic_timeloop_ref",
        operator.make_constants(inputs) | {"ELEMENTS_TO_COUNT": item_units, "HALF_OUTPUT": is_half},
        operator.list_arguments(inputs, internal=unrounded),
        global_size=(group_size, batch_size, directions),
        local_size=(group_size, 1, 1),
        run_time=RUN_TIME,
    )
