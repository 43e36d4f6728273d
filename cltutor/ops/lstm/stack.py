"""The operator of a whole LSTM. Its plan is composed from two operators for each layer."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cltutor.core import validation
from cltutor.core.composition import PlanBuilder
from cltutor.core.descriptor import Desc, describe
from cltutor.core.device import Device
from cltutor.core.operator import Operator, OperatorRequest, OptionalDescs, plan_operator
from cltutor.core.plan import Buffer, BufferKind, Plan
from cltutor.core.selector import ForcedKernels
from cltutor.ops.gates import GateOptions
from cltutor.ops.lstm.cpu import FUSED_KERNEL
from cltutor.ops.lstm.source_model import AxisOrder
from cltutor.ops.lstm.stages import LSTMInput, LSTMTimeloop
from cltutor.ops.reorder import Reorder

type Inputs = tuple[Any, ...]  # Descs, with None for an omitted state, bias or peepholes

FLOAT32 = np.dtype(np.float32)
WEIGHT_NAMES = ("weights", "recurrent", "bias", "peepholes")  # of each layer
# An operand that is not dense and batch first arrives under this name, and is then reordered.
UNORDERED_NAMES = {name: f"given_{name}" for name in ("input", "hidden", "cell")}
_SHARED_NAMES = ("lengths", "gates", "hidden", "cell", "last_hidden", "last_cell")  # by all layers


def get_layer_prefix(layer_index: int) -> str:
    """Return the prefix of the buffers that belong to one layer."""
    return f"layer{layer_index}_" if layer_index else ""


@dataclass(frozen=True)
class LSTMStack(Operator, name="lstm"):
    """One or more layers. Each layer above the first adds an input for each of WEIGHT_NAMES.

    The weights are constants, with their gates in KERNEL_ORDER. The input and the states may have
    any layout, and their axes are in `axis_order`.
    """

    options: GateOptions
    reverse: bool = False
    axis_order: AxisOrder = AxisOrder.BATCH_FIRST
    last_hidden: bool = True
    last_cell: bool = True

    input_names = ("input", "lengths", "hidden", "cell", *WEIGHT_NAMES)
    output_names = LSTMTimeloop.output_names
    index_inputs = ("lengths",)

    def infer_outputs(self, inputs: Inputs) -> OptionalDescs:
        x, lengths = self.axis_order.describe_batch_first(inputs[0]), inputs[1]
        hidden, cell = (desc and self.axis_order.describe_batch_first(desc) for desc in inputs[2:4])
        recurrent, timeloop = inputs[5], self._make_timeloop(inputs, len(_split_layers(inputs)) - 1)
        output, *last_states = timeloop.infer_outputs((x, lengths, recurrent, hidden, cell, None))
        last_states = [desc and self.axis_order.describe_operand(desc) for desc in last_states]
        return output and self.axis_order.describe_output(output), *last_states

    def make_plan(self, inputs: Inputs, device: Device, kernel: ForcedKernels) -> Plan:
        builder = PlanBuilder()
        x, lengths, hidden, cell = inputs[:4]
        for name, desc in zip(UNORDERED_NAMES, (x, hidden, cell), strict=True):
            if desc:
                _add_operand(builder, name, desc, self.axis_order, device)
        builder.add_buffer(Buffer("lengths", BufferKind.INPUT, lengths, holds_indices=True))

        layers = _split_layers(inputs)
        names = {name: name for name in ("input", *_SHARED_NAMES)}
        for index, layer in enumerate(layers):
            prefix = get_layer_prefix(index)
            for name, desc in zip(WEIGHT_NAMES, layer, strict=True):
                names[name] = prefix + name
                if desc:
                    builder.add_buffer(Buffer(prefix + name, BufferKind.CONSTANT, desc))
            if index:  # the output (B, T, D, H) of the layer below is this layer's (B, T, N)
                *leading, directions, hidden_size = builder.buffers[names["output"]].desc.shape
                desc = describe((*leading, directions * hidden_size), FLOAT32)
                names["input"] = builder.add_view(f"{prefix}input", names["output"], desc)
            names["output"] = "output" if index == len(layers) - 1 else f"layer{index}_output"
            known = {n: builder.buffers[b].desc for n, b in names.items() if b in builder.buffers}
            for plan in _plan_layer(self._make_timeloop(inputs, index), known, device, kernel):
                builder.add_plan(plan, prefix, names)

        results: list[str | None] = []
        for name, desc in zip(self.output_names, self.infer_outputs(inputs), strict=True):
            if desc and self.axis_order is not AxisOrder.BATCH_FIRST:
                name = builder.add_view(f"time_major_{name}", name, desc)
            results.append(name if desc else None)
        return _drop_unused_constants(builder.build(*results))

    def _make_timeloop(self, inputs: Inputs, layer_index: int) -> LSTMTimeloop:
        """Only the last layer's output has the input's type. The others are float32."""
        layer_count = len(_split_layers(inputs))
        dtype = inputs[0].dtype if layer_index == layer_count - 1 else FLOAT32
        last_states = self.last_hidden, self.last_cell
        return LSTMTimeloop(
            self.options, self.reverse, dtype, *last_states, layer_index, layer_count
        )


def _plan_layer(
    timeloop: LSTMTimeloop, known: Mapping[str, Desc], device: Device, kernel: ForcedKernels
) -> tuple[Plan, Plan]:
    """Return the plans of a layer's two stages, given its operands by name.

    The timeloop's selector may choose the kernel that does both. The first plan is then empty.
    """
    first_inputs: Inputs = tuple(map(known.get, LSTMInput.input_names))
    gates = LSTMInput().infer_outputs(first_inputs)
    second_inputs: Inputs = (*gates, *map(known.get, timeloop.input_names[1:]))
    separate_kernels = LSTMInput.stage.get_variants().keys() - {FUSED_KERNEL}
    if separate_kernels.isdisjoint(validation.to_list(kernel)):
        timeloop = replace(timeloop, fusable_inputs=first_inputs)
    second = plan_operator(timeloop, second_inputs, device, kernel)
    if second.candidates[0].name != FUSED_KERNEL:
        return plan_operator(LSTMInput(), first_inputs, device, kernel), second
    request = OperatorRequest(LSTMInput(first_inputs), first_inputs, gates)
    first = Plan.of(LSTMInput.stage.select(request, device, FUSED_KERNEL), ())
    flop_count = LSTMInput().count_flops(first_inputs) + timeloop.count_flops(second_inputs)
    second = second.with_flops(flop_count)
    return first, replace(second, buffers={n: b for n, b in second.buffers.items() if n != "gates"})


def _split_layers(inputs: Inputs) -> list[OptionalDescs]:
    return list(itertools.batched(inputs[4:], len(WEIGHT_NAMES)))


def _add_operand(
    builder: PlanBuilder, name: str, desc: Desc, axis_order: AxisOrder, device: Device
) -> None:
    """Add the dense, batch-first buffer `name`, with a reorder in front if `desc` needs one."""
    is_batch_first = axis_order is AxisOrder.BATCH_FIRST
    if is_batch_first and desc.dense:
        builder.add_buffer(Buffer(name, BufferKind.INPUT, desc))
        return
    dense = axis_order.describe_batch_first(desc)
    target = axis_order.describe_operand(dense)
    source = builder.add_buffer(Buffer(UNORDERED_NAMES[name], BufferKind.INPUT, desc))
    if desc != target:
        names = {"input": source, "output": name if is_batch_first else f"reordered_{name}"}
        reorder_plan = plan_operator(Reorder(target.layout), (desc,), device)
        builder.add_plan(reorder_plan.generalize(), names=names)
        source = names["output"]
    if not is_batch_first:
        builder.add_view(name, source, dense)


def _drop_unused_constants(plan: Plan) -> Plan:
    """The fast kernels read only the packed copies of W and R, so the plain ones need no memory."""
    used = {argument.buffer for launch in plan.launches for argument in launch.buffer_arguments}
    buffers = {
        name: buffer
        for name, buffer in plan.buffers.items()
        if name in used or buffer.kind is not BufferKind.CONSTANT
    }
    return replace(plan, buffers=buffers)
