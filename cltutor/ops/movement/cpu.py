"""Partition a copy between cores for copy_blocks.cl, and choose one of its three code paths."""

import math
from collections.abc import Iterator

from cltutor.core.device import Device, DeviceKind
from cltutor.core.jit import Constant, Fixed
from cltutor.core.launch import Launch
from cltutor.ops.movement.strided_copy import Copy, Move

VECTOR_SIZE = 16  # elements that move at once
CACHE_BYTES = 12 * 2**20  # bytes; a larger input probably comes from main memory
CACHE_LINE_BYTES = 64
MIN_JOB_BYTES = 2**17  # fewer are copied sooner than another core can start
MIN_TRANSPOSE_JOB_BYTES = 2**15


def plan_copy_blocks(move: Move, device: Device, block_bytes: int = 2**18) -> Iterator[Launch]:
    element_bytes = move.source.dtype.itemsize
    for original in move.copies:
        transposed = original.transpose()
        copy = (transposed or original).pad_rank()
        columns, rows, *_ = copy.axes
        min_bytes = MIN_TRANSPOSE_JOB_BYTES if transposed else MIN_JOB_BYTES
        size_per_job = max(copy.size // (8 * device.compute_units), min_bytes // element_bytes)
        block_size = min(size_per_job, block_bytes // element_bytes)

        # A transpose needs a block that is long on both sides, and anything else whole rows.
        max_columns = max(4 * VECTOR_SIZE, block_size // rows.size) if transposed else block_size
        block_columns = min(columns.size, max_columns // VECTOR_SIZE * VECTOR_SIZE)
        max_rows = block_size // block_columns
        block_rows = min(
            rows.size, math.ceil(max_rows / VECTOR_SIZE) * VECTOR_SIZE if transposed else max_rows
        )
        block_planes = min(copy.plane_count, max(1, block_size // (block_columns * block_rows)))
        constants: dict[str, Constant] = {
            "BLOCK_COLUMNS": block_columns,
            "BLOCK_ROWS": block_rows,
            "BLOCK_PLANES": block_planes,
            "PLANES": copy.plane_count,
            "HAS_PREFETCH": device.kind is DeviceKind.CPU,
            **dict.fromkeys(("TRANSPOSE", "SHUFFLE", "PREFETCH"), False),
            **(_plan_transposed_tile(copy) or _plan_shuffled_tile(copy) or _plan_rows(copy, move)),
        }
        blocks = (
            columns.size // block_columns,
            rows.size // block_rows,
            copy.plane_count // block_planes,
        )
        yield move.make_launch("copy_blocks", copy, constants, blocks)


def _find_tile(copy: Copy) -> tuple[int, int] | None:
    """Return the columns and rows of a tile that whole vectors can write, if there is one."""
    columns, rows, *_ = copy.axes
    if columns.output_pitch != 1 or columns.gathered:
        return None
    if columns.size >= VECTOR_SIZE:
        return VECTOR_SIZE, min(rows.size, VECTOR_SIZE) if copy.transpose() else 1
    # A vector spans several short rows, so there must be no gaps between them.
    is_contiguous = rows.size >= VECTOR_SIZE and rows.output_pitch == columns.size
    return (columns.size, VECTOR_SIZE) if is_contiguous and copy.is_large else None


def _plan_transposed_tile(copy: Copy) -> dict[str, Constant] | None:
    """Return the constants for a tile whose 16 rows are adjacent in the input."""
    tile, rows = _find_tile(copy), copy.axes[1]
    if not tile or tile[1] != VECTOR_SIZE or rows.input_pitch != 1 or rows.gathered:
        return None
    return {"TRANSPOSE": True, "TILE_COLUMNS": Fixed(tile[0]), "TILE_ROWS": Fixed(VECTOR_SIZE)}


def _plan_shuffled_tile(copy: Copy) -> dict[str, Constant] | None:
    """Return the constants for a tile that lies within a few vectors of the input."""
    tile, (columns, rows, *_) = _find_tile(copy), copy.axes
    if not tile or not copy.is_large or (rows.gathered and tile[1] > 1):
        return None
    extents = (tile[0] - 1) * columns.input_pitch, (tile[1] - 1) * rows.input_pitch
    span = sum(map(abs, extents)) + 1
    if not VECTOR_SIZE < span <= VECTOR_SIZE * VECTOR_SIZE:
        return None
    fixed = {
        "TILE_COLUMNS": tile[0],
        "TILE_ROWS": tile[1],
        "TILE_START": sum(min(0, extent) for extent in extents),
        "TILE_SPAN": span,
        "INPUT_PITCH_0": columns.input_pitch,
    }
    if tile[1] > 1:
        fixed["INPUT_PITCH_1"] = rows.input_pitch
    return {"SHUFFLE": True} | {name: Fixed(value) for name, value in fixed.items()}


def _plan_rows(copy: Copy, move: Move) -> dict[str, Constant]:
    """Return the constants for a copy that goes row by row."""
    columns = copy.axes[0]
    step = columns.input_pitch
    constants: dict[str, Constant] = {}
    if columns.size < VECTOR_SIZE and copy.is_large:  # the compiler can unroll it, and join moves
        constants["SIZE_0"] = Fixed(columns.size)
        if abs(step) == columns.output_pitch == 1:
            constants |= {"INPUT_PITCH_0": Fixed(step), "OUTPUT_PITCH_0": Fixed(1)}

    length = move.source.shape[move.gathered_axis or 0] if columns.gathered else columns.size
    span, element_bytes = abs(step) * (length - 1) + 1, move.source.dtype.itemsize
    is_irregular = step < 0 or (columns.gathered and not move.source.blocked)
    uses_most_lines = (
        span * element_bytes <= CACHE_LINE_BYTES * columns.size // 2
    )  # or few of the lines would be used
    misses_cache = (
        CACHE_LINE_BYTES < span * element_bytes <= 2**16 and move.source.nbytes > CACHE_BYTES
    )
    if is_irregular and uses_most_lines and misses_cache:
        constants |= {"PREFETCH": True, "ROW_START": min(0, step * (length - 1)), "ROW_SPAN": span}
    return constants
