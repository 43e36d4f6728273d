"""The host's side of planar_window.h: pooling and depthwise convolution with no reorder."""

import math
from collections.abc import Iterator
from typing import Any

from cltutor.core.descriptor import Desc, round_up
from cltutor.core.device import Device
from cltutor.core.jit import Fixed
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, OperatorRequest
from cltutor.ops import lanes
from cltutor.ops.convolution.operator import Convolution
from cltutor.ops.indexing import get_pitches, make_index_constants, make_size_constants
from cltutor.ops.pooling import Pooling
from cltutor.ops.window import Window

BAND_FLOATS = 2**13  # the size of a core's first cache
MIN_OUTPUT_WIDTH = 12  # with less, a vector's unused lanes cost more than two reorders
MAX_UNROLLED_WIDTH = 5


def _compute_band_pitch(window: Window, source: Desc, output: Desc) -> int:
    """Return the floats in a row of the band, which whole vectors are written to and read from."""
    written = window.resolve_pads(source)[-1][0] + round_up(source.shape[-1], lanes.LANES)
    read = round_up(output.shape[-1], lanes.LANES) * window.strides[-1] + window.extents[-1] - 1
    return round_up(max(written, read), lanes.LANES)


def _decline(request: OperatorRequest, device: Device) -> str | None:
    operator, source, output = request.operator, request.inputs[0], request.outputs[0]
    assert source and output
    window = operator.window
    is_convolution = isinstance(operator, Convolution)
    if is_convolution and not operator.groups == source.shape[1] == output.shape[1]:
        return "it needs groups of one input and one output feature"
    if len(window.shape) != 2 or window.strides[1] > 2:
        return "it needs 2 spatial axes, and a stride of 1 or 2 along x"
    if _compute_band_pitch(window, source, output) * window.extents[0] > BAND_FLOATS:
        return f"the rows of one window must fit in {BAND_FLOATS} floats"
    return lanes.decline_lanes(request, "x", window.axes)


def _avoid(request: OperatorRequest, device: Device) -> str | None:
    source, output = request.inputs[0], request.outputs[0]
    assert source and output
    if get_pitches(source, request.operator.window.axes).get("x") != 1:
        return "it suits an input whose pixels are adjacent along x"
    if output.shape[-1] < MIN_OUTPUT_WIDTH:
        return f"it suits an output that is at least {MIN_OUTPUT_WIDTH} wide"
    return None


def _register_kernel(primitive: type[Convolution | Pooling], name: str) -> None:
    options: dict[str, Any] = lanes.CPU_OPTIONS | {"priority": 1}

    @primitive.register_kernel(name, declines=_decline, avoids=_avoid, **options)
    def plan_planar(
        operator: Any, inputs: Descs, outputs: Descs, device: Device
    ) -> Iterator[Launch]:
        window, (output,) = operator.window, outputs
        pitch = _compute_band_pitch(window, inputs[0], output)
        max_rows = (BAND_FLOATS // pitch - window.extents[0]) // window.strides[0] + 1
        band_count = math.ceil(output.shape[2] / max_rows)
        band_rows = math.ceil(output.shape[2] / band_count)
        bands_shape = (*output.shape[:2], band_count)
        constants = {
            **operator.make_constants(inputs, "x"),
            **operator.make_output_constants(inputs, output, "bfyx", "x"),
            **make_size_constants("BANDS", bands_shape, "bfy"),
            "BAND_FLOATS": Fixed(BAND_FLOATS),
            "BAND_PITCH": pitch,
            "BAND_ROWS": band_rows,
            "BAND_INPUT_ROWS": (band_rows - 1) * window.strides[0] + window.extents[0],
            "STRIDE_SIZE_X": Fixed(window.strides[1]),
        }
        if primitive is Convolution:
            constants |= make_index_constants("FILTER", inputs[1], "bfyx")
        if max(window.shape) <= MAX_UNROLLED_WIDTH:
            constants["FILTER_SIZE_Y"], constants["FILTER_SIZE_X"] = map(Fixed, window.shape)
        job_count = lanes.count_jobs(operator.count_flops(inputs) // lanes.LANES, device)
        job_count = min(job_count, math.prod(bands_shape))
        yield lanes.make_cpu_launch(name, constants, operator.list_arguments(inputs), (job_count,))


_register_kernel(Convolution, "convolution_cpu_depthwise_planar")
_register_kernel(Pooling, "pooling_cpu_planar")
