"""The direct and depthwise convolution kernels for a CPU."""

import math
from collections.abc import Iterator

from cltutor.core.descriptor import BLOCKED, Desc, describe
from cltutor.core.device import Device, DeviceKind
from cltutor.core.implementation import Preference
from cltutor.core.jit import Fixed
from cltutor.core.launch import arguments
from cltutor.core.operator import Descs, OperatorRequest
from cltutor.core.plan import Buffer, BufferKind, Step
from cltutor.ops import lanes
from cltutor.ops.convolution.operator import Convolution, Inputs
from cltutor.ops.indexing import Constants, make_index_constants, make_size_constants
from cltutor.ops.lanes import LANES
from cltutor.ops.primitive import FLOAT_TYPES, make_flat_launch

MAX_OFFSETS = 2**16  # the direct kernel lists the offsets of a window in private memory
MAX_TAPS = 7  # the widest row of a window whose loop is unrolled


def prefer_blocked(request: OperatorRequest) -> Preference:
    return Preference(BLOCKED, ((0, 0),) * len(request.operator.window.axes), BLOCKED)


def _prefer_for_direct(request: OperatorRequest) -> Preference:
    """Ask for a border of zeros as wide as the pads, and for blocks of features.

    A block would be mostly padding for the few features of an image, so those stay planar.
    """
    source = request.inputs[0]
    assert source
    border = (0, 0), (0, 0), *request.operator.window.resolve_pads(source)
    return Preference(source.axes if source.shape[1] <= 4 else BLOCKED, border, BLOCKED)


def decline_layouts(request: OperatorRequest, needs_blocks: bool) -> str | None:
    """State the preconditions that all the CPU kernels have."""
    window, source = request.operator.window, request.inputs[0]
    assert source
    if len(window.shape) > 2:
        return "it handles 1 or 2 spatial axes"
    if needs_blocks and not source.blocked:
        return f"it loads 16 features at once, so the input must be {BLOCKED}, not {source.layout}"
    return lanes.decline_lanes(
        request, "f", window.axes, [(source, window.axes)] if needs_blocks else []
    )


def _decline_direct(request: OperatorRequest, device: Device) -> str | None:
    source, window = request.inputs[0], request.operator.window
    assert source
    if source.shape[1] * math.prod(window.shape) > MAX_OFFSETS:
        return f"it handles at most {MAX_OFFSETS} inputs in a window, counting every feature"
    if cause := decline_layouts(request, needs_blocks=False):
        return cause
    pads, border = window.resolve_pads(source), source.padding[2:]
    if any(has[0] < pad[0] or has[1] < pad[1] for has, pad in zip(border, pads, strict=True)):
        return f"it has no bounds checks, so the input needs padding {pads}, not {border}"
    return None


def _decline_depthwise(request: OperatorRequest, device: Device) -> str | None:
    groups, weights = request.operator.groups, request.inputs[1]
    if weights and (groups == 1 or weights.shape[:2] != (groups, 1)):
        return "it needs several groups, each of one input and one output feature"
    return decline_layouts(request, needs_blocks=True)


def make_cpu_constants(operator: Convolution, inputs: Inputs, output: Desc) -> Constants:
    """Return the constants of every operand but the weights, with lanes along the features."""
    constants, source = operator.make_constants(inputs, lane_axis="f"), inputs[0]
    for letter, axis in zip(operator.window.axes[2:], source.axes[2:], strict=True):
        # The border is read too, so even an axis of size 1 needs its real pitch.
        constants[f"INPUT0_{letter.upper()}_PITCH"] = source.pitches[axis]
    return constants | operator.make_output_constants(inputs, output, operator.window.axes, "f")


def make_filter_constants(operator: Convolution, weights: Desc) -> Constants:
    """Return the constants of a kernel that packs the weights, with lanes along the outputs."""
    return {
        "FILTER_OFM_NUM": weights.shape[0],
        "FILTER_IFM_NUM": weights.shape[1],
        **make_index_constants("FILTER", weights, operator.window.axes, lane_axis="b"),
    }


def _plan_weights(
    operator: Convolution, weights: Desc, feature_run: int, device: Device
) -> tuple[Buffer, Iterator[Step]]:
    output_features, input_features, *heights, width = weights.shape
    block_count = lanes.count_vectors(output_features)
    shape = (block_count, input_features // feature_run, *heights, width * feature_run)
    packed = Buffer("packed_weights", BufferKind.SCRATCH, describe((*shape, LANES), "float32"))
    constants = {
        "FEATURE_RUN": feature_run,
        **make_filter_constants(operator, weights),
        **make_size_constants("PACKED", shape, operator.window.axes),
    }
    buffers = arguments(("INPUT", "weights"), ("OUTPUT", "packed", packed.name))
    launch = make_flat_launch(
        "reorder_weights", constants, buffers, math.prod(shape), 0, device
    ).generalize()
    return packed, lanes.plan_packing(operator, "weights", weights, packed, launch)


def _choose_runs(operator: Convolution, source: Desc, weights: Desc) -> tuple[int, int]:
    """Return the length of a window's runs of adjacent elements, and the features in each run."""
    width, run_length = weights.shape[-1], lanes.RUN_LENGTH
    first_feature = source.padding[1][0]
    if (
        source.pitches["f"] == 1
        and weights.shape[1] % run_length == first_feature % run_length == 0
    ):
        return run_length, run_length
    if source.pitches[source.axes[-1]] == operator.window.dilations[-1] == 1:
        return width if width <= MAX_TAPS else math.gcd(width, run_length), 1
    return 1, 1


@Convolution.register_kernel(
    "convolution_cpu_direct",
    declines=_decline_direct,
    prefers=_prefer_for_direct,
    **lanes.CPU_OPTIONS,
)
def plan_direct(
    operator: Convolution, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Step]:
    source, weights, (output,) = inputs[0], inputs[1], outputs
    run_length, feature_run = _choose_runs(operator, source, weights)
    packed, steps = _plan_weights(operator, weights, feature_run, device)
    yield from steps

    panel_count, offset_count = packed.desc.shape[0], source.shape[1] * math.prod(weights.shape[2:])
    panel_length = packed.desc.size // LANES // panel_count
    pixel_count, group_outputs = output.size // output.shape[1], output.shape[1] // operator.groups
    span_panels = 1  # the blocks of different groups read different inputs
    if operator.groups == 1:
        span_panels = lanes.count_span_panels(pixel_count, panel_count, device)
    constants = {
        **make_cpu_constants(operator, inputs, output),
        **lanes.make_product_constants(pixel_count, span_panels, device),
        "RUN_LENGTH": Fixed(run_length),
        "FEATURE_RUN": Fixed(feature_run),
        "GROUPS": operator.groups,
        "GROUP_OFM_NUM": group_outputs,
        "MIXES_GROUPS": operator.groups > 1 and group_outputs % LANES > 0,
        "MAX_OFFSETS": Fixed(MAX_OFFSETS if offset_count > MAX_OFFSETS // 8 else MAX_OFFSETS // 8),
    }
    job_count = lanes.count_jobs(pixel_count * panel_count * panel_length, device)
    pixel_floats = source.size // pixel_count
    span_count, span_size = math.ceil(panel_count / span_panels), span_panels * panel_length
    job_counts = lanes.split_product(
        pixel_count, span_count, span_size, pixel_floats, job_count, device
    )
    buffers = lanes.list_packed_arguments(operator, inputs, "weights", packed)
    yield lanes.make_cpu_launch("convolution_cpu_direct", constants, buffers, job_counts)


@Convolution.register_kernel(
    "convolution_cpu_depthwise",
    declines=_decline_depthwise,
    prefers=prefer_blocked,
    priority=2,
    dtypes=FLOAT_TYPES,
    tuned_for=DeviceKind.CPU,
)
def plan_depthwise(
    operator: Convolution, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Step]:
    (output,) = outputs
    packed, steps = _plan_weights(operator, inputs[1], 1, device)
    yield from steps
    constants = make_cpu_constants(operator, inputs, output)
    window = operator.window
    width, stride = window.shape[-1], window.strides[-1]
    shares_columns = stride < width <= MAX_TAPS and window.dilations[-1] == 1
    constants |= {
        "TAPS": Fixed(width if shares_columns else 1),
        "COLUMNS_PER_PIXEL": Fixed(stride if shares_columns else 1),
        "PART_LANES": Fixed(LANES if device.vector_width >= LANES else LANES // 2),
    }
    if shares_columns:
        constants["FILTER_SIZE_X"] = Fixed(width)
    job_counts = lanes.split_image(output, math.prod(window.shape), device)
    buffers = lanes.list_packed_arguments(operator, inputs, "weights", packed)
    yield lanes.make_cpu_launch("convolution_cpu_depthwise", constants, buffers, job_counts)
