"""Grids of cells: a logical tensor, a flat buffer, an indexed matrix or a heat map."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cltutor.core.descriptor import AXES_OF_RANK
from cltutor.display.fonts import measure_text
from cltutor.display.formatting import (
    FLOAT_TYPES,
    Number,
    format_distinct_numbers,
    format_number,
    format_range,
)
from cltutor.display.picture import MAX_WIDTH, Picture, column, overlay_pictures, row, text
from cltutor.display.svg import make_group, make_path, make_rect, make_text

CELL_SIZE = 24  # in pixels
COMPACT_CELL_HEIGHT = 19
MAX_CELLS = 128  # a larger tensor or buffer shows a window
MAX_MATRIX_ROWS, MAX_MATRIX_COLUMNS = 18, 24  # a 16 × 16 tile fits, with padding or a halo


class Cell(NamedTuple):
    label: str
    fill: str = ""
    style: str = ""  # any of "empty", "dim", "mark", "bad" and "header"
    key: str = ""  # of its HoverRegion
    value: Number | None = None  # a float is formatted together with its neighbours
    prefix: str = ""  # precedes the formatted `value`


CellGetter = Callable[[int], Cell]  # takes a flat index


def make_number_cell(value: Number, fill: str = "", style: str = "", key: str = "") -> Cell:
    return Cell(format_number(value), fill, style, key, value)


def _get_cells(get_cell: CellGetter, indices: Sequence[int]) -> list[Cell]:
    """Return the cells at `indices`, with enough digits to tell their values apart."""
    cells = [get_cell(index) for index in indices]
    values = {i: c.value for i, c in enumerate(cells) if isinstance(c.value, FLOAT_TYPES)}
    for i, label in zip(values, format_distinct_numbers([*values.values()]), strict=True):
        cells[i] = cells[i]._replace(label=cells[i].prefix + label)
    return cells


def get_window(size: int, max_length: int, focus: int = 0) -> range:
    """Return at most `max_length` consecutive indices below `size` that include `focus`."""
    start = min(max(focus, 0), max(size - 1, 0)) // max_length * max_length
    start = max(0, min(start, size - max_length))
    return range(start, min(size, start + max_length))


def get_cell_width(cells: Sequence[Cell]) -> int:
    label_width = max(map(measure_text, [cell.label for cell in cells]), default=0)
    return max(CELL_SIZE, 8 + math.ceil(label_width))


def _make_cell_svg(cell: Cell, x: int, y: int, width: int, height: int) -> str:
    if "mark" in cell.style:  # the gap inside the outline keeps it visible against any fill
        inset = min(3 if height == CELL_SIZE else 2, (width - 2 - measure_text(cell.label)) // 2)
        body = make_rect(x, y, width - 2, height - 2, "outline")
        inner_size = width - 2 - 2 * inset, height - 2 - 2 * inset
        body += make_rect(x + inset, y + inset, *inner_size, fill=cell.fill)
    else:
        body = make_rect(x, y, width - 2, height - 2, fill=cell.fill)
    if cell.label:
        body += make_text(x + width / 2 - 1, y + height // 2 + 3, cell.label)
    return make_group(body, f"{'filled' if cell.fill else 'plain'} {cell.style}".strip(), cell.key)


def draw_grid(
    cells: Sequence[Cell], column_count: int = 32, width: int = 0, height: int = CELL_SIZE
) -> Picture:
    """Draw rows of `column_count` cells, or of as many as fit. Each is `width` by `height`."""
    width = width or get_cell_width(cells)
    column_count = max(1, min(column_count, MAX_WIDTH // width))
    body = "".join(
        _make_cell_svg(cell, i % column_count * width, i // column_count * height, width, height)
        for i, cell in enumerate(cells)
    )
    row_count = math.ceil(len(cells) / column_count)
    return Picture(width * min(column_count, len(cells)), height * row_count, body)


def draw_named_rows(rows: Mapping[str, Sequence[Cell]]) -> Picture:
    """Draw aligned rows of cells, each with its name on the left."""
    width = get_cell_width([cell for cells in rows.values() for cell in cells])
    left = max((measure_text(name, "code") for name in rows), default=0) + 8
    lines = (
        overlay_pictures(
            text(name, "code").translate(0, 2), draw_grid(cells, width=width).translate(left, 0)
        )
        for name, cells in rows.items()
    )
    return column(*lines, gap=0)


def draw_tick(label: str) -> Picture:
    """Draw a small caption for the cells below it."""
    if not label:
        return Picture()
    return Picture(measure_text(label, "tick"), 14, make_text(0, 10, label, "tick"))


def draw_window_note(description: str) -> Picture:
    return replace(text(f"showing {description}", "note"), is_cropped=True)


def _get_window_shape(shape: tuple[int, ...], max_columns: int) -> list[int]:
    """Return how much of each axis to show: all of it, or a corner of a few planes."""
    *outer_shape, rows, columns = shape
    planes = math.prod(outer_shape)
    if planes * rows == 1:  # only a single row may wrap
        max_columns *= 4
    if math.prod(shape) <= MAX_CELLS and planes <= 32 and rows <= 12 and columns <= max_columns:
        return list(shape)
    corner = (4, 6) if planes > 1 else (8, 12) if rows > 1 else (1, 48)
    window_shape = [min(rows, corner[0]), min(columns, corner[1], max_columns)]
    for size in reversed(outer_shape):
        window_shape.insert(0, min(size, 8, max(1, 48 // math.prod(window_shape))))
    return window_shape


def draw_planes(shape: tuple[int, ...], get_cell: CellGetter, focus: int = 0) -> Picture:
    """Draw a tensor as NumPy prints it. `get_cell` and `focus` use flat indices in C order."""
    if 0 in shape:
        return text("no elements", "note")
    full_shape = (1,) * (2 - len(shape)) + shape
    focus_index = np.unravel_index(min(focus, math.prod(full_shape) - 1), full_shape)

    def select_cells(max_columns: int) -> tuple[list[range], list[Cell]]:
        window_shape = _get_window_shape(full_shape, max_columns)
        windows = list(map(get_window, full_shape, window_shape, map(int, focus_index)))
        indices = np.ravel_multi_index(np.ix_(*windows), full_shape)
        return windows, _get_cells(get_cell, np.ravel(indices).tolist())

    windows, cells = select_cells(MAX_WIDTH // CELL_SIZE)
    width = get_cell_width(cells)
    if len(windows[-1]) * width > MAX_WIDTH:
        windows, cells = select_cells(MAX_WIDTH // width)

    planes = []
    plane_cells = itertools.batched(cells, len(windows[-2]) * len(windows[-1]))
    for outer_index, plane in zip(itertools.product(*windows[:-2]), plane_cells, strict=True):
        axes = zip(AXES_OF_RANK[len(full_shape)], outer_index, full_shape, strict=False)
        caption = " ".join(f"{axis}={i}" for axis, i, size in axes if size > 1)
        planes.append(column(draw_tick(caption), draw_grid(plane, len(windows[-1]), width), gap=0))
    if len(cells) == math.prod(shape):
        return row(*planes, gap=10)
    slices = ", ".join(f"{window.start}:{window.stop}" for window in windows[-len(shape) :])
    return column(row(*planes, gap=10), draw_window_note(f"[{slices}] of {shape}"), gap=2)


def draw_buffer(
    length: int, get_cell: CellGetter, focus: int = 0, max_cells: int = MAX_CELLS
) -> Picture:
    """Draw a flat buffer with its addresses, or a window of it that includes address `focus`."""
    if not length:
        return text("no elements", "note")
    if length <= max_cells:
        window, max_rows = range(length), max(3, max_cells // 16 if max_cells > MAX_CELLS else 0)
    else:
        window, max_rows = get_window(length, min(max_cells, MAX_CELLS // 2), focus), 2
    cells = _get_cells(get_cell, window)
    width = get_cell_width(cells)
    column_counts = [n for n in (32, 16, 8, 24, 12, 4) if n * width <= MAX_WIDTH] or [4]
    column_count = min(column_counts, key=lambda n: math.ceil(len(cells) / n))
    visible = get_window(len(cells), max_rows * column_count, focus - window.start)
    rows = []
    for offsets in itertools.batched(visible, column_count):
        ticks = (
            draw_tick(str(window[offset])).translate(4 * width * i, 0)
            for i, offset in enumerate(offsets[::4])
        )
        grid = draw_grid([cells[offset] for offset in offsets], column_count, width)
        rows.append(column(overlay_pictures(*ticks), grid, gap=-1))
    if len(visible) < length:
        addresses = window[visible.start : visible.stop]
        rows.append(draw_window_note(format_range(addresses, length, "addresses")))
    return column(*rows, gap=2)


def draw_matrix(
    shape: tuple[int, int],
    get_cell: CellGetter,
    focus: int,
    get_row_label: Callable[[int], str],
    get_column_label: Callable[[int], str] = str,
) -> Picture:
    """Draw a matrix with labelled rows and columns, or a window of it that includes `focus`."""
    row_count, column_count = shape
    focus_row, focus_column = divmod(focus, column_count)
    rows = get_window(row_count, row_count if row_count <= MAX_MATRIX_ROWS else 16, focus_row)
    left = max(measure_text(get_row_label(i), "tick") for i in rows) + 6
    max_columns = column_count if column_count <= MAX_MATRIX_COLUMNS else 16
    while True:
        columns = get_window(column_count, max_columns, focus_column)
        cells = _get_cells(get_cell, [i * column_count + j for i in rows for j in columns])
        width = get_cell_width([*cells, Cell(get_column_label(columns[-1]))])
        if left + width * len(columns) <= MAX_WIDTH or max_columns == 1:
            break
        max_columns //= 2
    height = CELL_SIZE if len(rows) <= 4 else COMPACT_CELL_HEIGHT
    labels = [
        make_text(left + (j + 0.5) * width - 1, 10, label, "tick centered")
        for j, label in enumerate(map(get_column_label, columns))
        if label
    ]
    for i, label in enumerate(map(get_row_label, rows)):
        labels.append(make_text(0, 14 + i * height + height // 2 + 2, label, "tick"))
    grid = draw_grid(cells, len(columns), width, height).translate(left, 14)
    axes = ((rows, row_count, "rows"), (columns, column_count, "columns"))
    cropped = ", ".join(format_range(*axis) for axis in axes if len(axis[0]) < axis[1])
    note = draw_window_note(cropped) if cropped else Picture()
    return column(overlay_pictures(Picture(body="".join(labels)), grid), note, gap=2)


def draw_heat_map(
    matrix: np.ndarray, width: float, height: float, limit: float = 1.0, has_frame: bool = True
) -> Picture:
    """Draw negative values blue and positive ones orange, saturated at `limit`. NaN is blank."""
    levels = np.rint(8 * np.clip(matrix.astype(float) / limit, -1, 1))
    row_count, column_count = matrix.shape
    commands_by_level: dict[float, str] = defaultdict(str)
    for y, row_levels in enumerate(levels.tolist()):
        for x, level in enumerate(row_levels):
            if not math.isnan(level):
                commands_by_level[level] += f"M{x} {y}h1"
    strokes = []
    for level, commands in sorted(commands_by_level.items()):
        stroke = make_path(commands, "positive" if level > 0 else "negative" if level else "zero")
        strokes.append(f'<g opacity="{abs(level) / 8 or 1:g}">{stroke}</g>')
    scaled = f'<g transform="scale({width} {height}) translate(0 .5)">{"".join(strokes)}</g>'
    size = column_count * width, row_count * height
    return Picture(*size, scaled + make_rect(0, 0, *size, "frame") * has_frame)


def draw_legend(*entries: tuple[Cell, str]) -> Picture:
    """Draw each sample cell beside its meaning."""
    pictures = (
        row(draw_grid([cell]), text(meaning, "note").translate(0, 2), gap=3)
        for cell, meaning in entries
    )
    return row(*pictures, gap=14)
