"""The host's side of lanes.h and register_tile.h, which the primitives' CPU kernels share."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from cltutor.core.descriptor import BLOCK, Desc, round_up
from cltutor.core.device import Device, DeviceKind
from cltutor.core.jit import Fixed
from cltutor.core.launch import Argument, Launch
from cltutor.core.operator import OperatorRequest, OptionalDescs
from cltutor.core.plan import Buffer, BufferKind, Plan, Step
from cltutor.ops.indexing import Constants, get_blocked_letter
from cltutor.ops.primitive import FLOAT_TYPES, Primitive

LANES = 16
RUN_LENGTH = 4  # the steps of a product that share one address calculation
JOBS_PER_CORE = 4  # with several, a core that finishes early can take another's
MIN_CORE_VECTORS = 2**12  # fewer vector operations are not worth sending to another core,
MIN_EXTRA_JOB_VECTORS = 2**17  # and fewer than these not worth another job on the same one
ACCESS_OPERATIONS = 3  # what a load or a store of a vector costs, if it misses the first cache
MAX_NARROW_ROWS, NARROW_TILE_SIZE = 2, 4  # the rows, and the rows times the panels
MIN_JOB_ROWS = 12  # of an image
MAX_CHUNK_ROWS = 256  # the most rows that pass by one panel of weights while it is in the cache
CHUNK_FLOATS = 2**16  # and the most values in those rows: half of a core's own cache

# The options with which each kernel is registered.
CPU_OPTIONS: dict[str, Any] = {"priority": 3, "dtypes": FLOAT_TYPES, "tuned_for": DeviceKind.CPU}


def count_vectors(length: int) -> int:
    return math.ceil(length / LANES)


def get_tile_rows(device: Device) -> int:
    """Return how many vectors of sums the registers hold. AVX-512 has 4 times the space of AVX."""
    return 12 if device.vector_width >= LANES else 6


def count_jobs(vector_operation_count: int, device: Device) -> int:
    """Return into how many work-items some work is best split."""
    core_count = max(1, min(device.compute_units, vector_operation_count // MIN_CORE_VECTORS))
    jobs_per_core = vector_operation_count // (core_count * MIN_EXTRA_JOB_VECTORS)
    return core_count * min(max(jobs_per_core, 1), JOBS_PER_CORE)


def split_product(
    row_count: int, span_count: int, span_size: int, row_floats: int, job_count: int, device: Device
) -> tuple[int, int]:
    """Return the number of shares of the spans, each of `span_size` vectors, and of row chunks.

    It takes the split whose busiest core has the least to compute and to load.
    """
    tile_rows, core_count = get_tile_rows(device), min(job_count, device.compute_units)
    chunk_rows = min(MAX_CHUNK_ROWS, max(8 * tile_rows, CHUNK_FLOATS // max(row_floats, 1)))
    min_chunk_count = math.ceil(row_count / chunk_rows)

    def estimate_cost(split: tuple[int, int]) -> int:
        spans, rows = math.ceil(span_count / split[0]), math.ceil(row_count / split[1])
        loaded_vectors = spans * span_size + rows * count_vectors(row_floats)
        job_cost = spans * span_size * max(rows, tile_rows) + ACCESS_OPERATIONS * loaded_vectors
        return math.ceil(math.prod(split) / core_count) * job_cost

    splits = (
        (min(n, span_count), min(round_up(min_chunk_count, job_count // n), row_count))
        for n in _list_divisors(job_count)
    )
    return min(splits, key=estimate_cost)


def _list_divisors(number: int) -> list[int]:
    return [n for n in range(1, number + 1) if number % n == 0]


def make_cpu_launch(
    kernel: str, constants: Constants, arguments: tuple[Argument, ...], job_counts: tuple[int, ...]
) -> Launch:
    """Return a launch of work-groups of one work-item, which gets every number at run time."""
    return Launch(kernel, constants, arguments, job_counts, (1,) * len(job_counts)).generalize()


def make_tile_constants(device: Device) -> Constants:
    return {
        "TILE_ROWS": Fixed(get_tile_rows(device)),
        "MAX_CHUNK_ROWS": Fixed(MAX_CHUNK_ROWS),
        "HAS_PREFETCH": device.kind is DeviceKind.CPU,
    }


def count_span_panels(row_count: int, panel_count: int, device: Device) -> int:
    """Return how many panels a product's tile spans."""
    # A product of few rows waits for the weights, and several streams arrive faster than one.
    if row_count <= MAX_NARROW_ROWS and panel_count >= NARROW_TILE_SIZE // row_count:
        return NARROW_TILE_SIZE // row_count
    # With one panel, AVX-512 would load a scalar for each multiply-add. An odd count repeats one.
    return 2 if device.vector_width >= LANES and (panel_count % 2 == 0 or panel_count > 8) else 1


def make_product_constants(row_count: int, span_panels: int, device: Device) -> Constants:
    """Return the constants of panel_product.h."""
    constants = make_tile_constants(device) | {"MAX_PANELS": Fixed(span_panels)}
    if row_count <= MAX_NARROW_ROWS and span_panels > 1:
        return constants | {"TILE_ROWS": Fixed(row_count), "HAS_PREFETCH": False}
    if row_count <= 2 * span_panels * get_tile_rows(device):  # each tile prefetches many lines
        return constants | {"RUN_PREFETCHES": Fixed(RUN_LENGTH)}
    return constants


def list_packed_arguments(
    operator: Primitive, inputs: OptionalDescs, name: str, packed: Buffer
) -> tuple[Argument, ...]:
    """Return the usual argument list, with the buffer `packed` in place of the input `name`."""
    usual = operator.list_arguments(inputs)
    return tuple(replace(a, buffer=packed.name) if a.name == name else a for a in usual)


def plan_packing(
    operator: Primitive, name: str, source: Desc, packed: Buffer, launch: Launch
) -> Iterator[Step]:
    """Yield the steps by which `launch` fills `packed`: once if input `name` is constant."""
    if name not in operator.constant_inputs:
        yield from (packed, launch)
        return
    output = Buffer(packed.name, BufferKind.OUTPUT, packed.desc)
    recipe = Plan.of([Buffer(name, BufferKind.INPUT, source), output, launch], (packed.name,))
    yield Buffer(packed.name, BufferKind.CONSTANT, packed.desc, recipe)


def decline_lanes(
    request: OperatorRequest,
    lane_axis: str,
    axes: str,
    others: Iterable[tuple[Desc | None, str]] = (),
) -> str | None:
    """Say why a kernel cannot use vectors along `lane_axis`.

    `axes` are the output's, and `others` pairs each other operand that it reads so with its axes.
    """
    operator, inputs = request.operator, request.inputs
    if any(desc and desc.size == 0 for desc in request.tensors):
        return "an operand is empty"
    if not operator.has_float_chain(inputs):
        return "its vectors hold floats, but a fused op compares, selects, casts or reads integers"
    written = [(desc, axes) for desc in (*request.outputs, *operator.get_fused_inputs(inputs))]
    for desc, letters in (*written, *others):
        if desc and get_blocked_letter(desc, letters) == lane_axis and desc.padding[1][0] % BLOCK:
            return f"feature 0 must start a block, but {desc.padding[1][0]} features pad it"
    return None


def split_image(output: Desc, window_size: int, device: Device) -> tuple[int, int]:
    """Return the jobs of a kernel that slides a window: shares of the rows, and of the blocks."""
    batch, features, *sizes = output.shape
    block_count, row_count = batch * count_vectors(features), (1, *sizes)[-2]
    job_count = count_jobs(block_count * math.prod(sizes) * window_size, device)
    return split_grid(row_count, block_count, job_count)


def split_grid(row_count: int, plane_count: int, job_count: int) -> tuple[int, int]:
    """Return the shares of the rows and of the planes that make the largest job smallest.

    Like a convolution, it splits a large image by rows and a small one by features. So a core
    mostly reads what it wrote itself, which is several times faster than another core's cache.
    """
    splits = (
        (min(n, row_count), min(job_count // n, plane_count))
        for n in reversed(_list_divisors(job_count))
        if n == 1 or row_count // n >= MIN_JOB_ROWS or plane_count < 2 * job_count
    )
    return min(splits, key=lambda n: math.ceil(row_count / n[0]) * math.ceil(plane_count / n[1]))
