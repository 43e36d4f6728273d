"""The convolution kernels for a GPU: a tiled matrix product, and Winograd's algorithm."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cltutor.core.descriptor import C_TYPES, describe
from cltutor.core.device import Device
from cltutor.core.jit import Fixed
from cltutor.core.launch import Argument, Launch, arguments
from cltutor.core.operator import Descs, OperatorRequest, plan_operator
from cltutor.core.plan import Buffer, BufferKind, Step
from cltutor.ops import lanes
from cltutor.ops.convolution.operator import Convolution, Inputs
from cltutor.ops.convolution.patches import compute_patches_shape, count_patches, decline_window
from cltutor.ops.gemm import Gemm
from cltutor.ops.gpu import gemm, tiles
from cltutor.ops.gpu.groups import GPU_OPTIONS, make_group_launch
from cltutor.ops.indexing import Constants, make_index_constants, make_size_constants
from cltutor.ops.reorder import Reorder

MIN_GROUP_FEATURES = 8  # with fewer outputs in a group, most rows of a tile are computed in vain
PATCH_SIZE, POINT_COUNT = 4, 36
MIN_WINOGRAD_FEATURES, MIN_WINOGRAD_PATCHES = 32, 32
MIN_WINOGRAD_FLOPS = 2**22  # for each compute unit
TRANSFORM_GROUP_SIZE = 128
WINOGRAD_OPTIONS: dict[str, Any] = GPU_OPTIONS | {"priority": 2}


def _avoid_tiled(request: OperatorRequest, device: Device) -> str | None:
    groups, weights = request.operator.groups, request.inputs[1]
    if weights and groups > 1 and weights.shape[0] < MIN_GROUP_FEATURES * groups:
        return f"it suits at least {MIN_GROUP_FEATURES} output features in each group"
    return None


@Convolution.register_kernel(
    "convolution_gpu_tiled",
    declines=tiles.decline_tiles,
    avoids=_avoid_tiled,
    variants=tiles.VARIANTS,
    **GPU_OPTIONS,
)
def plan_tiled(
    operator: Convolution, inputs: Inputs, outputs: Descs, device: Device, **variant: int
) -> Iterator[Step]:
    weights, (output,), axes = inputs[1], outputs, operator.window.axes
    reorder = plan_operator(Reorder(weights.axes[2:] + "fb"), (weights,), device)
    packed = Buffer("transposed_weights", BufferKind.SCRATCH, reorder.buffers["output"].desc)
    buffers = arguments(("INPUT", "input", "weights"), ("OUTPUT", "output", packed.name))
    launch = replace(reorder.launches[0], buffer_arguments=buffers)
    yield from lanes.plan_packing(operator, "weights", weights, packed, launch)

    pixels_shape = (output.shape[0], 1, *output.shape[2:])
    row_count, depth = output.shape[1] // operator.groups, math.prod(weights.shape[1:])
    tiled = tiles.TiledProduct(row_count, math.prod(pixels_shape), depth, operator.groups)
    tile = tiled.choose_tile(device, variant)
    constants = {
        "FILTER_TYPE": C_TYPES[weights.dtype.name],
        **make_size_constants("PIXELS", pixels_shape, axes),
        **tiled.make_constants(tile),
        **operator.make_constants(inputs),
        **operator.make_output_constants(inputs, output, axes),
    }
    yield make_group_launch(
        "convolution_gpu_tiled",
        constants,
        lanes.list_packed_arguments(operator, inputs, "weights", packed),
        tile.group_size,
        tiled.count_groups(tile),
        operator.count_flops(inputs),
    )


def _decline_winograd(request: OperatorRequest, device: Device) -> str | None:
    return decline_window(request.operator) or tiles.decline_tiles(request, device)


def _avoid_winograd(request: OperatorRequest, device: Device) -> str | None:
    weights, output = request.inputs[1], request.outputs[0]
    assert weights and output
    if min(weights.shape[:2]) < MIN_WINOGRAD_FEATURES:
        return f"it suits {MIN_WINOGRAD_FEATURES} or more features, which share its transforms"
    if count_patches(output, PATCH_SIZE) < MIN_WINOGRAD_PATCHES:
        return f"the output has fewer than {MIN_WINOGRAD_PATCHES} patches to share each weight"
    if request.operator.count_flops(request.inputs) < MIN_WINOGRAD_FLOPS * device.compute_units:
        return "for so little work, its two extra launches cost more than it saves"
    return None


@Convolution.register_kernel(
    "convolution_gpu_winograd",
    declines=_decline_winograd,
    avoids=_avoid_winograd,
    **WINOGRAD_OPTIONS,
)
def plan_winograd(
    operator: Convolution, inputs: Inputs, outputs: Descs, device: Device
) -> Iterator[Step]:
    weights, (output,) = inputs[1], outputs
    output_features, input_features = weights.shape[:2]
    patches_shape = compute_patches_shape(output, PATCH_SIZE)
    packed, transformed, products = (
        Buffer(name, BufferKind.SCRATCH, describe((POINT_COUNT, *shape), "float32"))
        for name, shape in (
            ("winograd_weight_planes", (input_features, output_features)),
            ("winograd_inputs", (input_features, math.prod(patches_shape))),
            ("winograd_products", (output_features, math.prod(patches_shape))),
        )
    )

    def make_transform(
        kernel: str, constants: Constants, buffers: tuple[Argument, ...], shape: tuple[int, ...]
    ) -> Launch:
        """Return the launch with one work-item for each element of `shape`."""
        items = make_size_constants("ITEMS", shape, "bfyx"[-len(shape) :])
        constants = {"PATCH_SIZE": Fixed(PATCH_SIZE), **items, **constants}
        group_count = math.ceil(math.prod(shape) / TRANSFORM_GROUP_SIZE)
        operation_count = 4 * POINT_COUNT * math.prod(shape)
        return make_group_launch(
            kernel, constants, buffers, TRANSFORM_GROUP_SIZE, (group_count,), operation_count
        )

    filter_constants = make_index_constants("FILTER", weights, "bfyx")
    buffers = arguments(("INPUT", "weights"), ("OUTPUT", "transformed", packed.name))
    launch = make_transform(
        "winograd_gpu_weights", filter_constants, buffers, packed.desc.shape[1:]
    )
    yield from lanes.plan_packing(operator, "weights", weights, packed, launch.generalize())
    yield from (transformed, products)

    constants = operator.make_constants(inputs)
    buffers = arguments(("INPUT", "input"), ("OUTPUT", "transformed", transformed.name))
    yield make_transform(
        "winograd_gpu_inputs", constants, buffers, (input_features, *patches_shape)
    )

    operands = packed.desc, transformed.desc, None
    (launch,) = gemm.plan_tiled(Gemm(transpose_a=True), operands, (products.desc,), device)
    buffers = arguments(
        ("INPUT", "a", packed.name),
        ("INPUT", "b", transformed.name),
        ("OUTPUT", "output", products.name),
    )
    yield replace(launch, buffer_arguments=buffers)

    constants |= filter_constants | operator.make_output_constants(inputs, output, "bfyx")
    buffers = arguments(("INTERNAL_BUFFER", "products", products.name))
    buffers += operator.list_arguments(inputs)
    yield make_transform(
        "winograd_gpu_outputs", constants, buffers, (output_features, *patches_shape)
    )
