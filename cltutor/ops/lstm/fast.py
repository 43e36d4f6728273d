"""What the fast LSTM kernels share: packed weights, and the form of their launches.

Their tile sizes depend only on the layer and the device, so a new B or T needs no new build.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cltutor.core import jit
from cltutor.core.descriptor import C_TYPES, describe
from cltutor.core.launch import Launch, Loop, arguments
from cltutor.core.plan import Buffer, BufferKind, Plan, Step
from cltutor.ops.lanes import LANES as PANEL_WIDTH
from cltutor.ops.lstm.stages import (
    RUN_TIME,
    RUN_TIME_SHAPE,
    Inputs,
    LSTMInput,
    LSTMTimeloop,
    get_sizes,
)


def make_packed_buffer(name: str, inputs: Inputs, lanes: int, depth: int, by_gate: bool) -> Buffer:
    """Return the operand `name`, W or R, in blocks of `lanes` units with `depth` columns each.

    A block is (depth, lanes, 4 gates). With `by_gate` its order is (4 gates, lanes) instead, split
    into the panels that the CPU's register tile reads: (panels, depth, PANEL_WIDTH).
    """
    _, _, directions, hidden_size, column_count = get_sizes(inputs)
    block_count = math.ceil(hidden_size / lanes)
    block_shape = (4 * lanes // PANEL_WIDTH, depth, PANEL_WIDTH) if by_gate else (depth, lanes, 4)
    desc = describe((directions, block_count, *block_shape), np.float32)
    constants: dict[str, jit.Constant] = {
        "WEIGHTS_TYPE": C_TYPES[inputs[2].dtype.name],
        "HIDDEN_SIZE": hidden_size,
        "COLUMNS": column_count,
        "PACKED_COLUMNS": depth,
        "LANES": lanes,
        "PANEL_WIDTH": PANEL_WIDTH if by_gate else 4 * lanes,
        "GATE_PITCH": lanes if by_gate else 1,
        "LANE_PITCH": 1 if by_gate else 4,
    }
    buffers = arguments(("INPUT", "weights", name), ("OUTPUT", "packed"))
    recipe: list[Step] = [
        Buffer(name, BufferKind.INPUT, inputs[2]),
        Buffer("packed", BufferKind.OUTPUT, desc),
        Launch(
            "lstm_pack", constants, buffers, (block_count * lanes, depth, directions)
        ).generalize(),
    ]
    packed_name = f"{name}_by_{'gates' if by_gate else 'units'}"
    return Buffer(packed_name, BufferKind.CONSTANT, desc, Plan.of(recipe, ("packed",)))


def make_state_buffer(inputs: Inputs, state_size: int) -> Buffer:
    """Return the buffer for h before an even step, h before an odd step, and the cell."""
    sizes = get_sizes(inputs)
    desc = describe((sizes.batch_size, sizes.directions, 3, state_size), np.float32)
    return Buffer("states", BufferKind.SCRATCH, desc)


def _mark_fixed(**values: int) -> dict[str, jit.Constant]:
    return {name: jit.Fixed(value) for name, value in values.items()}


def make_input_launch(
    kernel: str,
    operator: LSTMInput,
    inputs: Inputs,
    tile: Mapping[str, int],
    weights: Buffer,
    groups: tuple[int, int],
    group_size: int,
) -> Launch:
    """Return a launch of a grid of `groups` work-groups for each direction."""
    sizes = get_sizes(inputs)
    fixed = _mark_fixed(HIDDEN_SIZE=sizes.hidden_size, INPUT_SIZE=sizes.column_count, **tile)
    return Launch(
        kernel,
        operator.make_constants(inputs) | fixed,
        operator.list_arguments(inputs, weights.name),
        global_size=(group_size * groups[0], groups[1], sizes.directions),
        local_size=(group_size, 1, 1),
        run_time=RUN_TIME_SHAPE,
    )


def make_timeloop_launch(
    kernel: str,
    operator: LSTMTimeloop,
    inputs: Inputs,
    tile: Mapping[str, int],
    recurrent: Buffer,
    groups: tuple[int, int],
    group_size: int,
    states: Buffer | None = None,
    scalars: Mapping[str, int] | None = None,
) -> Launch:
    """Like `make_input_launch`. `states` and `scalars` follow the usual arguments."""
    sizes, scalars = get_sizes(inputs), scalars or {}
    fixed = _mark_fixed(HIDDEN_SIZE=sizes.hidden_size, **tile)
    return Launch(
        kernel,
        {**operator.make_constants(inputs), **fixed, "FAST_ACTIVATIONS": True, **scalars},
        operator.list_arguments(inputs, recurrent.name, states),
        global_size=(group_size * groups[0], groups[1], sizes.directions),
        local_size=(group_size, 1, 1),
        run_time=(*RUN_TIME, *scalars),
    )


def repeat_for_each_step(launch: Launch, step_count: int) -> Launch:
    """Return `launch` as a loop over STEP. Step -1 initialises the states."""
    return replace(launch, loop=Loop("STEP", range(-1, step_count)))
