"""LSTM: a recurrent layer over a batch of sequences, with the meaning that ONNX gives it."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core import validation
from cltutor.core.descriptor import Desc, describe
from cltutor.core.device import Device
from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.core.operator import OptionalDescs, plan_operator
from cltutor.core.plan import Plan
from cltutor.core.selector import ForcedKernels, kernel_name, planner
from cltutor.opencl import drivers
from cltutor.ops.gates import GateOptions, describe_as_float, parse_gate_options, parse_gate_order
from cltutor.ops.lstm.lengths import prepare_lengths
from cltutor.ops.lstm.source_model import AxisOrder, SourceModel
from cltutor.ops.lstm.stack import (
    FLOAT32,
    UNORDERED_NAMES,
    WEIGHT_NAMES,
    LSTMStack,
    get_layer_prefix,
)
from cltutor.ops.lstm.stages import LSTMInput, LSTMTimeloop
from cltutor.ops.lstm.weights import KERNEL_ORDER, Layer, make_layer
from cltutor.runtime.dispatch import retry_with_group_limit
from cltutor.runtime.executor import Call
from cltutor.runtime.repeated import RepeatedCallRunner
from cltutor.runtime.tensors import Operand, Tensor, desc_of, operand

if TYPE_CHECKING:
    import onnx
    import torch

DIRECTIONS = {"forward": 1, "reverse": 1, "bidirectional": 2}

type Result = tuple[Tensor, Tensor | None, Tensor | None]


@dataclass(frozen=True, eq=False)
class _StackDesc:
    """An LSTM without its values. It hashes by identity, which keeps the plan lookup fast."""

    options: GateOptions
    reverse: bool
    weights: OptionalDescs


class LSTM:
    """`W` is (D, 4H, N) and `R` is (D, 4H, H), for D directions, H units and N inputs.

    `bias` is (D, 4H) or ONNX's (D, 8H). All three store their gates in `order`.
    `peepholes` is (D, 3H), always for the gates i, o, f. `activations` names three functions:
    for the gates i, o and f, for the candidate z, and for the cell.
    """

    def __init__(
        self,
        W: ArrayLike,
        R: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        peepholes: ArrayLike | None = None,
        order: str = "iofz",
        direction: str = "forward",
        clip: float | None = None,
        input_forget: bool = False,
        activations: Sequence[str] | None = None,
    ) -> None:
        self._direction = validation.normalize_name(direction, "direction")
        if self._direction not in DIRECTIONS:
            raise ArgumentError(f"direction must be {' or '.join(DIRECTIONS)}, not {direction!r}")
        self._options = parse_gate_options(clip, input_forget, activations)
        self._source = SourceModel((), True, AxisOrder.ONNX)
        self._axis_order: AxisOrder | None = AxisOrder.BATCH_FIRST
        self._set_layers(
            [make_layer(W, R, bias, peepholes, parse_gate_order(order), self.directions)]
        )

    def _set_layers(self, layers: Sequence[Layer]) -> None:
        self.layers = tuple(layers)
        arrays = {
            get_layer_prefix(index) + name: getattr(layer, name)
            for index, layer in enumerate(layers)
            for name in WEIGHT_NAMES
        }
        descs = tuple(None if array is None else desc_of(array) for array in arrays.values())
        self._stack_desc = _StackDesc(self._options, self._direction == "reverse", descs)
        self._constants = {name: array for name, array in arrays.items() if array is not None}
        self._resident: dict[object, Tensor] = {}
        self._runner = RepeatedCallRunner()

    @classmethod
    def from_onnx(
        cls,
        path_or_model: str | os.PathLike[str] | onnx.ModelProto,
        node: str | int | None = None,
        *,
        batch_first: bool | None = None,
    ) -> LSTM:
        """Import the LSTM node of an ONNX model. Among several, `node` is its name or index.

        `batch_first=True` gives the axis order of any LSTM, and False ONNX's time-major order.
        A time-major model has no default.
        """
        from cltutor.importers import onnx_lstm

        return cls.from_source(onnx_lstm.read_lstm(path_or_model, node), batch_first)

    @classmethod
    def from_torch(cls, module: torch.nn.LSTM, *, batch_first: bool | None = None) -> LSTM:
        """Import a torch.nn.LSTM, of any number of layers, as it runs in eval mode.

        `batch_first=True` gives the axis order of any LSTM, and False PyTorch's time-major order.
        A time-major module has no default.
        """
        from cltutor.importers import torch_lstm

        return cls.from_source(torch_lstm.read_lstm(module), batch_first)

    @classmethod
    def from_source(cls, source: SourceModel, batch_first: bool | None) -> LSTM:
        """Build the LSTM that an importer has read."""
        if not isinstance(batch_first, bool | np.bool_ | None):
            raise ArgumentTypeError(f"batch_first must be True or False, not {batch_first!r}")
        lstm, *upper = [cls(**arguments) for arguments in source.layers]
        lstm._set_layers([single.layers[0] for single in (lstm, *upper)])
        lstm._source = replace(source, layers=())
        if batch_first is None:
            lstm._axis_order = AxisOrder.BATCH_FIRST if source.batch_first else None
        elif not batch_first:
            lstm._axis_order = source.time_major_order
        return lstm

    def to_source(self) -> SourceModel:
        """Return what `from_source` needs to build this LSTM again."""
        shared = {"order": KERNEL_ORDER, "direction": self._direction, **asdict(self._options)}
        layers = [
            {"W": w.weights, "R": w.recurrent, "bias": w.bias, "peepholes": w.peepholes} | shared
            for w in self.layers
        ]
        return replace(self._source, layers=layers)

    @property
    def axis_order(self) -> AxisOrder:
        """The axes of x, the output and the states. Raises if `batch_first` is still needed."""
        if self._axis_order is None:
            raise ArgumentError(
                "this LSTM's source model is time-major, so pass batch_first to from_onnx or "
                "from_torch. With batch_first=False, as in the source, "
                f"{self._source.time_major_order}. With batch_first=True, {AxisOrder.BATCH_FIRST}"
            )
        return self._axis_order

    @property
    def batch_first(self) -> bool:
        return self.axis_order is AxisOrder.BATCH_FIRST

    def to_batch_first(self, *operands: Any) -> tuple[Any, ...]:
        """Return a batch-first LSTM with these weights, then each x or state transposed for it."""
        if self.batch_first:
            return self, *operands
        lstm = copy.copy(self)
        lstm._axis_order, lstm._resident = AxisOrder.BATCH_FIRST, self._resident
        arrays = [None if value is None else np.asarray(operand(value, "x")) for value in operands]
        return lstm, *(a.swapaxes(0, 1) if a is not None and a.ndim == 3 else a for a in arrays)

    @property
    def direction(self) -> str:
        return self._direction

    @property
    def options(self) -> GateOptions:
        """The clip, input_forget and activations."""
        return self._options

    @property
    def directions(self) -> int:
        return DIRECTIONS[self._direction]

    @property
    def input_size(self) -> int:
        return int(self.layers[0].weights.shape[2])

    @property
    def hidden_size(self) -> int:
        return int(self.layers[0].recurrent.shape[2])

    def __call__(
        self,
        x: ArrayLike,
        lengths: ArrayLike | None = None,
        hidden: ArrayLike | None = None,
        cell: ArrayLike | None = None,
        last_hidden: bool = True,
        last_cell: bool = True,
        *,
        kernel: ForcedKernels = None,
    ) -> Result:
        """Return the output, and the last hidden state and cell or None where switched off.

        Batch first, `x` is (B, T, N), the output is (B, T, D, H) and each state is (B, D, H).
        The output is zero past a sequence's length.
        """
        arguments = (x, lengths, hidden, cell, last_hidden, last_cell)
        return retry_with_group_limit(
            lambda: self._runner.run_call(self.prepare(*arguments, kernel=kernel))
        )

    def prepare(
        self,
        x: ArrayLike,
        lengths: ArrayLike | None = None,
        hidden: ArrayLike | None = None,
        cell: ArrayLike | None = None,
        last_hidden: bool = True,
        last_cell: bool = True,
        *,
        kernel: ForcedKernels = None,
    ) -> Call[Result]:
        values = self.bind_inputs(x, lengths, hidden, cell)
        x_desc = describe_as_float(values["input"])
        plan = _plan_call(
            self._stack_desc,
            self.axis_order,
            x_desc,
            _describe_state(values.get("hidden"), x_desc),
            _describe_state(values.get("cell"), x_desc),
            (bool(last_hidden), bool(last_cell)),
            drivers.current_device(),
            kernel_name(kernel, LSTMInput.stage, LSTMTimeloop.stage),
        )
        for name, unordered_name in UNORDERED_NAMES.items():
            if unordered_name in plan.buffers:
                values[unordered_name] = values.pop(name)
        return Call(plan, values | self._constants, self._resident)

    def bind_inputs(
        self,
        x: ArrayLike,
        lengths: ArrayLike | None,
        hidden: ArrayLike | None,
        cell: ArrayLike | None,
    ) -> dict[str, Any]:
        """Return the validated inputs by buffer name, with the source model's defaults."""
        x, batch_first = operand(x, "x"), self.batch_first
        shape = x.shape
        if len(shape) != 3 or shape[2] != self.input_size:
            raise ArgumentError(
                f"x must have shape {self.axis_order.input_axes} with N = {self.input_size}, "
                f"{'batch first' if batch_first else 'time-major'}, not {shape}"
            )
        batch_size, step_count = shape[:2] if batch_first else shape[1::-1]
        lengths = self._get_default("lengths") if lengths is None else lengths
        values = {"input": x, "lengths": prepare_lengths(lengths, batch_size, step_count)}
        for name, given in (("hidden", hidden), ("cell", cell)):
            if given is not None or self._get_default(name) is not None:
                values[name] = self._check_state(name, given, batch_size)
        return values

    def _get_default(self, name: str) -> np.ndarray | None:
        """Return the lengths or the initial state that the source model stores, if any."""
        if name in self._source.required:
            raise ArgumentError(f"{self._source.required[name]}. Pass its value as {name}=")
        return self._source.defaults.get(name)

    def _check_state(self, name: str, given: ArrayLike | None, batch_size: int) -> Operand:
        """Return the state `given`, or else the stored one, in this LSTM's axis order."""
        shape = (batch_size, len(self.layers) * self.directions, self.hidden_size)
        if given is None:
            stored = self._source.defaults[name]
            if len(stored) not in (1, batch_size):
                raise ArgumentError(
                    f"the model stores its initial {name} state for B = {len(stored)}, but x has "
                    f"B = {batch_size}; pass {name}="
                )
            stored = np.broadcast_to(stored, shape)
            return stored if self.batch_first else stored.swapaxes(0, 1)
        state = operand(given, name)
        expected = shape if self.batch_first else (shape[1], shape[0], shape[2])
        if state.shape != expected:
            hint = "; ONNX and PyTorch put the batch second, so swap their first two axes"
            raise ArgumentError(
                f"{name} must have shape {self.axis_order.state_axes} = {expected}, "
                f"not {state.shape}{hint if self.batch_first else ''}"
            )
        return state

    def __getstate__(self) -> dict[str, Any]:
        """Device memory cannot be pickled or copied."""
        return vars(self) | {"_resident": {}, "_runner": RepeatedCallRunner()}

    def __repr__(self) -> str:
        stack = f", {len(self.layers)} layers" if len(self.layers) > 1 else ""
        return f"LSTM(N={self.input_size}, H={self.hidden_size}, {self.direction}{stack})"


@planner
def _plan_call(
    stack: _StackDesc,
    axis_order: AxisOrder,
    x: Desc,
    hidden: Desc | None,
    cell: Desc | None,
    last_states: tuple[bool, bool],
    device: Device,
    kernel: ForcedKernels,
) -> Plan:
    lengths = describe(axis_order.describe_batch_first(x).shape[:1], np.int32)
    operator = LSTMStack(stack.options, stack.reverse, axis_order, *last_states)
    return plan_operator(operator, (x, lengths, hidden, cell, *stack.weights), device, kernel)


def _describe_state(state: Operand | None, x: Desc) -> Desc | None:
    """A state is float16 only if it and `x` both are, so that no state is rounded."""
    if state is None:
        return None
    return describe_as_float(state, x.dtype if state.dtype == x.dtype else FLOAT32)
