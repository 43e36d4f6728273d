"""The LSTM's kernels for a CPU: a work-item for each core, and a tile of sums in registers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cltutor.core.descriptor import C_TYPES, describe, round_up
from cltutor.core.device import Device, DeviceKind
from cltutor.core.jit import Constant, Fixed
from cltutor.core.launch import Launch, arguments
from cltutor.core.operator import OperatorRequest, OptionalDescs
from cltutor.core.plan import Buffer, BufferKind, Step
from cltutor.ops import lanes
from cltutor.ops.lstm import fast
from cltutor.ops.lstm.stages import (
    DENSE_OPERANDS,
    Inputs,
    LSTMInput,
    LSTMTimeloop,
    count_multiply_adds,
    get_sizes,
)

FUSED_KERNEL = "lstm_dynamic_timeloop_fused"  # the one implementation that both stages share
MAX_BUNDLE_SIZE = 256  # the most sequences that a work-item sorts by length
MIN_CHUNK_ROWS, WEIGHTS_PER_CHUNK_ROW = 12, 2**13
MIN_CORE_OPERATIONS = 2**19  # fewer multiply-adds are not worth sending to another core
ACTIVATION_OPERATIONS = 16  # the multiply-adds that take as long as one gate's activation
MIN_SPLIT_HIDDEN_SIZE = 288  # a smaller layer's step takes less time than a launch

CPU_OPTIONS: dict[str, Any] = {"tuned_for": DeviceKind.CPU, **DENSE_OPERANDS}


def _get_block_units(device: Device) -> int:
    """Return how many units' activations are computed as one vector."""
    return 16 if device.vector_width >= 16 else 8


def _make_panels(name: str, inputs: Inputs, device: Device) -> Buffer:
    depth, block_units = round_up(inputs[2].shape[2], lanes.RUN_LENGTH), _get_block_units(device)
    return fast.make_packed_buffer(name, inputs, block_units, depth, by_gate=True)


@LSTMInput.register_kernel(
    "lstm_dynamic_input_cpu", priority=3, variants=[{"rows": 48}, {"rows": 96}], **CPU_OPTIONS
)
def plan_input(
    operator: LSTMInput,
    inputs: Inputs,
    outputs: OptionalDescs,
    device: Device,
    rows: int = lanes.MAX_CHUNK_ROWS,
) -> Iterator[Step]:
    batch_size, step_count, _, _, input_size = get_sizes(inputs)
    weights = _make_panels("weights", inputs, device)
    chunk_rows = min(rows, max(48, lanes.CHUNK_FLOATS // input_size))
    chunk_count = math.ceil(batch_size * step_count / chunk_rows)
    job_count = lanes.JOBS_PER_CORE * device.compute_units
    share_count = min(weights.desc.shape[1], math.ceil(job_count / max(chunk_count, 1)))
    tile = {"LANES": _get_block_units(device)}
    launch = fast.make_input_launch(
        "lstm_dynamic_input_cpu", operator, inputs, tile, weights, (chunk_count, share_count), 1
    )
    yield weights
    yield replace(launch, constants={**launch.constants, **lanes.make_tile_constants(device)})


def _is_memory_bound(inputs: Inputs, device: Device) -> bool:
    """Return whether R exceeds a core's cache, and each core would apply it to few sequences."""
    batch_size, _, directions, hidden_size, _ = get_sizes(inputs)
    core_count = device.compute_units // directions
    is_large = hidden_size >= MIN_SPLIT_HIDDEN_SIZE
    return core_count > 1 and is_large and batch_size / core_count < (hidden_size / 256) ** 2


class Partition(NamedTuple):
    """How the timeloop is split between work-items, in each direction."""

    bundle_count: int  # of consecutive sequences
    sequence_shares: int  # the work-items that split the sequences of a bundle,
    unit_shares: int  # and the units of those sequences
    chunk_rows: int  # the steps of sequences whose gates a work-item holds at a time


def _partition_timeloop(
    inputs: Inputs, input_size: int, split_units: bool, device: Device
) -> Partition:
    """`input_size` is N if the timeloop computes W x, and else 0."""
    batch_size, step_count, directions, hidden_size, _ = get_sizes(inputs)
    operation_count = inputs[0].size * (hidden_size + input_size + ACTIVATION_OPERATIONS)
    core_count = min(device.compute_units, max(operation_count // MIN_CORE_OPERATIONS, 1))
    core_count = math.ceil(core_count / directions)
    block_count = math.ceil(hidden_size / _get_block_units(device))
    unit_shares = min(max(core_count, 2), block_count) if split_units else 1
    sequence_shares = max(min(batch_size, core_count // unit_shares), 1)

    # Few rows stay in the fastest cache, but many make better use of weights that are not cached.
    rows = 4 * hidden_size * (hidden_size + input_size) // WEIGHTS_PER_CHUNK_ROW
    rows = min(max(rows, MIN_CHUNK_ROWS), lanes.MAX_CHUNK_ROWS)
    max_slots = max(min(rows, lanes.CHUNK_FLOATS // hidden_size), 2 * MIN_CHUNK_ROWS)
    bundle_count = math.ceil(batch_size / min(MAX_BUNDLE_SIZE, sequence_shares * max_slots))
    slot_count = math.ceil(max(batch_size, 1) / max(bundle_count * sequence_shares, 1))
    chunk_steps = min(math.ceil(rows / slot_count), max(step_count, 1)) if input_size else 1
    return Partition(bundle_count, sequence_shares, unit_shares, slot_count * chunk_steps)


def _plan_timeloop(
    operator: LSTMTimeloop, inputs: Inputs, device: Device, split_units: bool, fused: Inputs | None
) -> Iterator[Step]:
    """Yield the steps of the timeloop. With `fused`, LSTMInput's inputs, it computes W x too."""
    _, step_count, directions, hidden_size, _ = get_sizes(inputs)
    input_size = fused[0].shape[2] if fused else 0
    block_units, recurrent = _get_block_units(device), _make_panels("recurrent", inputs, device)
    partition = _partition_timeloop(inputs, input_size, split_units, device)
    groups = (partition.bundle_count * partition.sequence_shares, partition.unit_shares)

    # Rows that are an odd number of cache lines apart do not compete for a set of the cache.
    row_pitch = round_up(7 * round_up(hidden_size, block_units) + input_size, 32) + 16
    shape = (groups[0], directions, partition.chunk_rows + 1, row_pitch)
    scratch = Buffer("scratch", BufferKind.SCRATCH, describe(shape, np.float32))
    tile = {
        "LANES": block_units,
        "TILE_ROWS": 6,
        "ROW_PITCH": row_pitch,
        "MAX_BUNDLE_SIZE": MAX_BUNDLE_SIZE,
        "FUSED_INPUT": int(bool(fused)),
    }
    scalars = {
        "SHARE_COUNT": partition.sequence_shares,
        "CHUNK_ROWS": partition.chunk_rows,
        "STEP_COUNT": 1 if split_units else 1 + step_count,
        "STEP": -1,
    }
    launch = fast.make_timeloop_launch(
        "lstm_dynamic_timeloop_cpu", operator, inputs, tile, recurrent, groups, 1, scratch, scalars
    )
    launch = replace(launch, constants={**lanes.make_tile_constants(device), **launch.constants})
    yield from (recurrent, scratch)
    if fused:
        yield from _fuse_input_stage(launch, fused, device)
    else:
        yield fast.repeat_for_each_step(launch, step_count) if split_units else launch


def _fuse_input_stage(launch: Launch, inputs: Inputs, device: Device) -> Iterator[Step]:
    """Yield the timeloop's `launch` with the operands of LSTMInput, and without the gates."""
    x, (bias,) = inputs[0], inputs[3:]
    weights = _make_panels("weights", inputs, device)
    yield from (Buffer("input", BufferKind.INPUT, x), weights)
    if bias:
        yield Buffer("bias", BufferKind.INPUT, bias)
    first, *last = arguments(
        ("INPUT", "input"), ("WEIGHTS", "weights", weights.name), ("BIAS", "bias") if bias else None
    )
    constants: dict[str, Constant] = {
        "INPUT_TYPE": C_TYPES[x.dtype.name],
        "INPUT_SIZE": Fixed(x.shape[2]),
        "BIAS_TERM": bias is not None,
    }
    yield replace(
        launch,
        constants={**launch.constants, **constants},
        buffer_arguments=(first, *launch.buffer_arguments[1:], *last),
    )


@LSTMTimeloop.register_kernel(
    "lstm_dynamic_timeloop_cpu",
    priority=3,
    variants=[{"split_units": 0}, {"split_units": 1}],
    **CPU_OPTIONS,
)
def plan_timeloop(
    operator: LSTMTimeloop,
    inputs: Inputs,
    outputs: OptionalDescs,
    device: Device,
    split_units: int | None = None,
) -> Iterator[Step]:
    is_split = _is_memory_bound(inputs, device) if split_units is None else bool(split_units)
    return _plan_timeloop(operator, inputs, device, is_split, None)


def _decline_fusion(request: OperatorRequest, device: Device) -> str | None:
    if request.operator.fusable_inputs:
        return None
    return "this call computes W x in a launch of its own"


def _avoid_fusion(request: OperatorRequest, device: Device) -> str | None:
    if not (inputs := request.operator.fusable_inputs):
        return None
    batch_size, _, directions, _, _ = get_sizes(inputs)
    if _is_memory_bound(inputs, device):
        return "each core would read all of R at every step, for too few sequences"
    is_large = count_multiply_adds(inputs) >= 4 * MIN_CORE_OPERATIONS
    if is_large and batch_size * directions < device.compute_units:
        return "the cores that get no sequence could share W x in a launch of its own"
    return None


@LSTMTimeloop.register_kernel(
    FUSED_KERNEL, priority=2, declines=_decline_fusion, avoids=_avoid_fusion, **CPU_OPTIONS
)
def plan_fused_timeloop(
    operator: LSTMTimeloop, inputs: Inputs, outputs: OptionalDescs, device: Device
) -> Iterator[Step]:
    return _plan_timeloop(operator, inputs, device, False, operator.fusable_inputs)


@LSTMInput.register_kernel(FUSED_KERNEL, priority=2, declines=_decline_fusion, **CPU_OPTIONS)
def plan_fused_input(
    operator: LSTMInput, inputs: Inputs, outputs: OptionalDescs, device: Device
) -> Iterator[Step]:
    """The timeloop's launch does this stage's work."""
    return iter(())
