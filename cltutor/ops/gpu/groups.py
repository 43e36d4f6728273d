"""What the primitives' GPU kernels share: their options, and launches of whole work-groups."""

import re
from dataclasses import replace
from typing import Any

from cltutor.core.device import Device, DeviceKind
from cltutor.core.jit import Fixed
from cltutor.core.launch import Argument, Launch
from cltutor.core.operator import OperatorRequest
from cltutor.ops.indexing import Constants
from cltutor.ops.primitive import FLOAT_TYPES, MIN_SPECIALIZED_OPERATIONS

# The options with which each kernel is registered.
GPU_OPTIONS: dict[str, Any] = {"priority": 4, "dtypes": FLOAT_TYPES, "tuned_for": DeviceKind.GPU}


def decline_group(
    request: OperatorRequest, device: Device, group_size: int, local_bytes: int = 0
) -> str | None:
    """State the preconditions that all these kernels have."""
    if any(desc and desc.size == 0 for desc in request.tensors):
        return "an operand is empty"
    if device.max_1d_group_size < group_size:
        return f"it needs work-groups of {group_size} work-items"
    if device.local_memory < local_bytes:
        return f"it needs {local_bytes:,} bytes of local memory"
    return None


def make_group_launch(
    kernel: str,
    constants: Constants,
    arguments: tuple[Argument, ...],
    group_size: int,
    group_counts: tuple[int, ...],
    operation_count: int,
    literal_pattern: str = ".",
) -> Launch:
    """Return a launch of `group_counts` work-groups, which are one-dimensional.

    A large job gets the numbers whose names match `literal_pattern` as literals, which makes its
    addresses cheaper. Every other number arrives at run time, so that more jobs share a build.
    """
    constants = constants | {"GROUP_SIZE": Fixed(group_size)}
    global_size = (group_size * group_counts[0], *group_counts[1:])
    local_size = (group_size, *(1 for _ in group_counts[1:]))
    launch = Launch(kernel, constants, arguments, global_size, local_size).generalize()
    if operation_count < MIN_SPECIALIZED_OPERATIONS:
        return launch
    run_time = (name for name in launch.run_time if not re.search(literal_pattern, name))
    return replace(launch, run_time=tuple(run_time))
