"""Winograd's convolution kernel for a CPU."""

import math
from collections.abc import Iterator

from cltutor.core.descriptor import BLOCK, describe, round_up
from cltutor.core.device import Device, DeviceKind
from cltutor.core.jit import Fixed
from cltutor.core.launch import Access, arguments
from cltutor.core.operator import Descs, OperatorRequest
from cltutor.core.plan import Buffer, BufferKind, Step
from cltutor.ops import lanes
from cltutor.ops.convolution import cpu
from cltutor.ops.convolution.operator import Convolution, Inputs
from cltutor.ops.convolution.patches import count_patches, decline_window
from cltutor.ops.lanes import LANES
from cltutor.ops.primitive import FLOAT_TYPES

MIN_PATCHES = 8  # with fewer, reading the enlarged weights takes longer than the arithmetic saved
SCRATCH_FLOATS = 2**16  # the transformed inputs of one chunk: half of a core's own cache
MIN_CHUNK_PATCHES, MAX_CHUNK_PATCHES = 18, 24


def _decline(request: OperatorRequest, device: Device) -> str | None:
    weights, output = request.inputs[1], request.outputs[0]
    assert weights and output
    if cause := decline_window(request.operator):
        return cause
    if weights.shape[1] < BLOCK:
        return f"it needs at least one block of 16 input features, not {weights.shape[1]} features"
    if count_patches(output, 2) < MIN_PATCHES:
        return f"the output has fewer than {MIN_PATCHES} patches of 2x2 to share each weight"
    return cpu.decline_layouts(request, needs_blocks=True)


@Convolution.register_kernel(
    "convolution_cpu_winograd",
    priority=1,
    dtypes=FLOAT_TYPES,
    tuned_for=DeviceKind.CPU,
    declines=_decline,
    prefers=cpu.prefer_blocked,
    variants=[{"patch_size": 2}, {"patch_size": 4}],
)
def plan_winograd(
    operator: Convolution, inputs: Inputs, outputs: Descs, device: Device, patch_size: int = 0
) -> Iterator[Step]:
    weights, (output,) = inputs[1], outputs
    patch_size = patch_size or (4 if count_patches(output, 4) >= MIN_PATCHES else 2)
    point_count, features = (patch_size + 2) ** 2, round_up(weights.shape[1], lanes.RUN_LENGTH)
    panel_count = lanes.count_vectors(weights.shape[0])

    packed_desc = describe((panel_count, point_count, features, LANES), "float32")
    packed = Buffer("winograd_weights", BufferKind.SCRATCH, packed_desc)
    constants = {"PATCH_SIZE": Fixed(patch_size), **cpu.make_filter_constants(operator, weights)}
    buffers = arguments(("INPUT", "weights"), ("OUTPUT", "packed", packed.name))
    launch = lanes.make_cpu_launch(
        "reorder_weights_winograd", constants, buffers, (features, panel_count)
    )
    yield from lanes.plan_packing(operator, "weights", weights, packed, launch)

    # The jobs, each a chunk of patches with a share of the panels, divide evenly between the cores.
    patch_count, core_count = count_patches(output, patch_size), device.compute_units
    fitting = SCRATCH_FLOATS // (point_count * features)
    chunk_count = math.ceil(patch_count / min(max(fitting, MIN_CHUNK_PATCHES), MAX_CHUNK_PATCHES))
    share_count = min(panel_count, core_count // math.gcd(core_count, chunk_count))
    worker_count = min(core_count, chunk_count * share_count)
    # A tile may compute rows in vain. An odd pitch spreads the planes over the cache's sets.
    chunk_pitch = math.ceil(patch_count / chunk_count) + lanes.get_tile_rows(device) * 2 // 3
    plane_pitch = (lanes.count_vectors(features) + 1) * chunk_pitch | 1
    scratch_desc = describe((worker_count, point_count, plane_pitch, LANES), "float32")
    yield Buffer("winograd_scratch", BufferKind.SCRATCH, scratch_desc)

    constants = {
        **cpu.make_cpu_constants(operator, inputs, output),
        **lanes.make_tile_constants(device),
        "PATCH_SIZE": Fixed(patch_size),
        "RUN_LENGTH": Fixed(lanes.RUN_LENGTH),
        "DEPTH": features,
        "HAS_PARTIAL_RUN": features > weights.shape[1],
        "PATCHES_Y": math.ceil(output.shape[2] / patch_size),
        "PATCHES_X": math.ceil(output.shape[3] / patch_size),
        "PATCH_COUNT": patch_count,
        "CHUNK_COUNT": chunk_count,
        "SHARE_COUNT": share_count,
        "CHUNK_PITCH": chunk_pitch,
        "PLANE_PITCH": plane_pitch,
    }
    buffers = lanes.list_packed_arguments(operator, inputs, "weights", packed)
    buffers += arguments(
        ("INTERNAL_BUFFER", "scratch", "winograd_scratch", Access.READ | Access.WRITE)
    )
    yield lanes.make_cpu_launch("convolution_cpu_winograd", constants, buffers, (worker_count,))
