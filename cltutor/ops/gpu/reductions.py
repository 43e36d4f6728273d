"""The kernels of reduce, softmax and layer norm for a GPU: one work-group for each row."""

import math
from collections.abc import Iterator
from typing import Any

from cltutor.core.device import Device
from cltutor.core.launch import Launch
from cltutor.core.operator import Descs, OperatorRequest
from cltutor.ops.gpu.groups import GPU_OPTIONS, decline_group, make_group_launch
from cltutor.ops.layer_norm import LayerNorm
from cltutor.ops.primitive import Primitive
from cltutor.ops.reduce import Reduce, decline_mode
from cltutor.ops.reduction import split_shape
from cltutor.ops.softmax import Softmax

GROUP_SIZES = (64, 256)
MIN_LONG_ROW = 1024  # the shortest row that gets the larger work-group
MIN_ROW = 16  # a shorter row leaves most of a work-group idle
ITEMS_PER_UNIT = 512  # the work-items that keep one compute unit busy

# The number of rows is not among the literals, so a text of another length needs no new build.
LITERAL_PATTERN = r"^REDUCED_|_(OFFSET|X_PITCH)$"


def _decline(request: OperatorRequest, device: Device) -> str | None:
    operator = request.operator
    if isinstance(operator, Reduce) and (cause := decline_mode(operator)):
        return cause
    return decline_group(request, device, GROUP_SIZES[0])


def _avoid(request: OperatorRequest, device: Device) -> str | None:
    assert request.inputs[0]
    kept_shape, reduced_shape = split_shape(request.inputs[0], request.operator.axes)
    has_many_rows = math.prod(kept_shape) >= ITEMS_PER_UNIT * device.compute_units
    is_strided = reduced_shape[-1:] == (1,)
    if has_many_rows and (is_strided or math.prod(reduced_shape) < MIN_ROW):
        return "its rows are short or strided, and numerous enough for one work-item each"
    return None


def _register_kernel(primitive: type[Primitive], name: str) -> None:
    @primitive.register_kernel(name, declines=_decline, avoids=_avoid, **GPU_OPTIONS)
    def plan_group(
        operator: Any, inputs: Descs, outputs: Descs, device: Device
    ) -> Iterator[Launch]:
        row_count, length = map(math.prod, split_shape(inputs[0], operator.axes))
        is_long = length >= MIN_LONG_ROW and device.max_1d_group_size >= GROUP_SIZES[1]
        yield make_group_launch(
            name,
            operator.make_constants(inputs, outputs[0]),
            operator.list_arguments(inputs),
            GROUP_SIZES[is_long],
            (row_count,),
            64 * inputs[0].size,  # an element costs about that many operations without literals
            LITERAL_PATTERN,
        )


_register_kernel(LayerNorm, "mvn_gpu_group")
_register_kernel(Reduce, "reduce_gpu_group")
_register_kernel(Softmax, "softmax_gpu_group")
