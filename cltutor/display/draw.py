"""One-line pictures for notebooks. Each function returns a Picture, which displays itself."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cltutor.core.descriptor import describe
from cltutor.core.errors import ArgumentError
from cltutor.display import colours, grids
from cltutor.display.charts import bars, listing, table
from cltutor.display.fonts import measure_text
from cltutor.display.formatting import format_number
from cltutor.display.grids import Cell, make_number_cell
from cltutor.display.picture import (
    MAX_WIDTH,
    Picture,
    add_title,
    column,
    overlay_pictures,
    row,
    text,
)
from cltutor.display.svg import make_text
from cltutor.runtime import tensors
from cltutor.runtime.tensors import Tensor, operand

__all__ = [
    "Picture",
    "bars",
    "column",
    "heat",
    "listing",
    "memory",
    "row",
    "table",
    "tensor",
    "text",
]

MAX_HEAT_ROWS, MAX_HEAT_COLUMNS = 32, 64
MIN_LABEL_PITCH = 15  # in pixels, between labelled rows, or between columns with rotated labels


def tensor(
    array: ArrayLike,
    title: str = "",
    marks: Mapping[int, str] | Mapping[tuple[int, ...], str] | None = None,
    coloured: bool = True,
) -> Picture:
    """Draw values in logical order. `marks` maps an index to "bad", "mark", "dim" or "empty"."""
    values = np.asarray(operand(array, "array"))
    desc = describe(values.shape, values.dtype)
    styles = {
        desc.address(*(index if isinstance(index, tuple) else (index,))): style
        for index, style in (marks or {}).items()
    }

    def get_cell(flat_index: int) -> Cell:
        fill = colours.get_element_fill(flat_index, values.shape) if coloured else ""
        return make_number_cell(values.flat[flat_index], fill, styles.get(flat_index, ""))

    return add_title(title, "", grids.draw_planes(values.shape, get_cell, next(iter(styles), 0)))


def memory(array: ArrayLike, title: str = "", marks: Mapping[int, str] | None = None) -> Picture:
    """Draw a Tensor's device buffer, or an array's values in order. `marks` maps addresses."""
    styles = marks or {}
    source = operand(array, "array")
    element_ids = np.arange(1, math.prod(source.shape) + 1, dtype=np.int32)  # 0 is padding
    if isinstance(source, Tensor):
        values, padding = source.memory(), dict(enumerate(source.desc.padding))
        id_tensor = tensors.tensor(element_ids.reshape(source.shape), source.layout, padding)
        element_ids = id_tensor.memory()
    else:
        values = source.ravel()

    def get_cell(address: int) -> Cell:
        element_id = int(element_ids[address])
        fill = colours.get_element_fill(element_id - 1, source.shape) if element_id else ""
        return make_number_cell(values[address], fill, styles.get(address, "" if fill else "empty"))

    return add_title(title, "", grids.draw_buffer(len(values), get_cell, next(iter(styles), 0)))


def heat(
    matrix: ArrayLike,
    title: str = "",
    labels: Sequence[object] = (),
    rows: Sequence[object] = (),
    limit: float | None = None,
) -> Picture:
    """Draw the first 32 rows and 64 columns. `labels` names the columns, and `rows` the rows.

    Colours saturate at `limit`, which by default is the largest magnitude.
    """
    full_matrix = np.atleast_2d(operand(matrix, "matrix"))
    if full_matrix.ndim != 2 or not full_matrix.size:
        raise ArgumentError(f"a heat map needs rows and columns, not shape {full_matrix.shape}")
    values = full_matrix[:MAX_HEAT_ROWS, :MAX_HEAT_COLUMNS].astype(float)
    row_count, column_count = values.shape
    row_labels = [str(label) for label in rows[:row_count]]
    left = max((measure_text(label, "code") + 8 for label in row_labels), default=0)
    height = max(min(20, 256 // row_count), MIN_LABEL_PITCH * bool(row_labels))
    max_width = max(4, int(MAX_WIDTH - left) // column_count)
    header, width = _draw_column_labels([str(label) for label in labels[:column_count]], max_width)
    limit = limit or np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    lowest = f"{format_number(-limit)} (blue)" if (values < 0).any() else "0"
    note = f"from {lowest} to {format_number(limit)} (orange)"
    if values.shape != full_matrix.shape:
        note += f"; showing {values.shape} of {full_matrix.shape}"
    heat_map = column(header, grids.draw_heat_map(values, width, height, limit), gap=0)
    top = header.height + height / 2 + 4
    names = (make_text(0, top + i * height, name, "code") for i, name in enumerate(row_labels))
    body = overlay_pictures(Picture(body="".join(names)), heat_map.translate(left, 0))
    return add_title(title, note, body)


def _draw_column_labels(labels: list[str], max_width: int) -> tuple[Picture, int]:
    """Return the labels and the column width. Labels wider than `max_width` are rotated."""
    width = min(28, max_width)
    if not labels:
        return Picture(), width
    label_width = max(map(measure_text, labels))
    is_single_character = max(map(len, labels)) <= 1
    required_width = math.ceil(max(label_width, 11) if is_single_character else label_width + 6)
    if required_width <= max_width or is_single_character:
        width = max(width, required_width)
        texts = (make_text((i + 0.5) * width, 11, t, "centered") for i, t in enumerate(labels))
        return Picture(0, 15, "".join(texts)), width
    width = max(width, MIN_LABEL_PITCH)
    texts = (make_text(-label_width, (i + 0.5) * width + 4, t) for i, t in enumerate(labels))
    return Picture(0, label_width + 4, f'<g transform="rotate(-90)">{"".join(texts)}</g>'), width
