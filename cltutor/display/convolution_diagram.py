"""Draw a traced convolution: each output linked to the inputs, weights and addresses it read."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cltutor.core.descriptor import BLOCK
from cltutor.display import colours, grids
from cltutor.display.fonts import measure_text
from cltutor.display.formatting import (
    format_address,
    format_number,
    format_pitches,
    get_memory_coordinates,
)
from cltutor.display.grids import Cell, get_window
from cltutor.display.picture import (
    MAX_WIDTH,
    Picture,
    add_title,
    column,
    overlay_pictures,
    row,
    text,
)
from cltutor.display.regions import PADDING_KEY, Regions, make_region
from cltutor.ops.window import Window
from cltutor.runtime.tensors import Tensor
from cltutor.tracer import Trace
from cltutor.tracer.analysis.findings import format_count

CACHE_LINE_BYTES = 64
MAX_CACHE_LINE_COUNT, MEMORY_CELL_WIDTH = 10, 21
MAX_SUM_LENGTH, MAX_TOOLTIP_LIST_LENGTH = 165, 70  # in characters


class Extent(NamedTuple):
    """The most that is drawn of each operand. A size counts rows, and also columns."""

    feature_count: int
    filter_count: int
    input_size: int
    filter_size: int
    output_size: int


# The first at which the three operands fit side by side is used.
EXTENTS = (
    Extent(3, 2, 9, 5, 5),
    Extent(2, 2, 9, 5, 5),
    Extent(1, 2, 9, 5, 4),
    Extent(1, 1, 7, 7, 3),
    Extent(1, 1, 5, 5, 3),
    Extent(1, 1, 3, 3, 2),
)


class ItemReads(NamedTuple):
    """The rows of `Trace.accesses` that one work-item read, in order."""

    item: int
    inputs: np.ndarray
    weights: np.ndarray  # weights[k] multiplies inputs[k]
    biases: np.ndarray

    def format_sum(self, max_length: int) -> str:
        pairs = zip(self.inputs["value"][:max_length], self.weights["value"], strict=False)
        terms = [f"{format_number(value)}×{_format_factor(weight)}" for value, weight in pairs]
        terms += [f"bias {format_number(value)}" for value in self.biases["value"]]
        return _join_truncated(terms, " + ", max_length) or "0"


class ConvolutionDiagram:
    """`selected` is the index (b, f, y, x) of the output whose reads are marked.

    A region's key is "x", "w" or "out" with an address, or "pad" with a position.
    """

    def __init__(
        self,
        trace: Trace,
        source: Tensor,
        weights: np.ndarray,
        window: Window,
        selected: Sequence[int],
    ) -> None:
        self.trace, self.desc, self.window, self.selected = trace, source.desc, window, selected
        self.memory, self.weights, self.output = source.memory(), weights, np.asarray(trace.result)
        self.pads = window.resolve_pads(self.desc)
        self.regions: Regions = {}
        self._extent = EXTENTS[0]
        self._writes = trace.accesses[trace.accesses["write"]]
        self._items = np.ascontiguousarray(trace.accesses["item"])
        reads = self._find_reads(selected)
        assert reads, "the trace must log the selected output's work-group"
        self.reads = reads
        self.marked_keys = set(self._list_links(selected, reads))

    def draw_picture(self) -> Picture:
        """Draw everything, and fill `regions`."""
        for self._extent in EXTENTS:
            self.regions = {PADDING_KEY: make_region("A slot that holds no element.")}
            operands = row(self._draw_input(), *self._draw_filters(), gap=18, width=math.inf)
            if operands.width <= MAX_WIDTH:
                break
        formula = f"{self._format_output(self.selected)} = {self.reads.format_sum(MAX_SUM_LENGTH)}"
        picture = column(operands, text(formula, "code"), self._draw_memory(), gap=10)
        for region in self.regions.values():
            region["links"] = [key for key in region["links"] if key in self.regions]
        return picture

    def _find_reads(self, index: Sequence[int]) -> ItemReads | None:
        """Return the reads of the work-item that wrote output `index`, if the trace logs it."""
        items = self._writes["item"][self._writes["index"] == _flatten_index(index, self.output)]
        if not len(items):
            return None
        rows = self.trace.accesses[slice(*np.searchsorted(self._items, items[0] + np.arange(2)))]
        buffers = (rows[rows["buffer"] == name] for name in ("input", "weights", "bias"))
        return ItemReads(int(items[0]), *buffers)

    def _list_window_positions(self, index: Sequence[int]) -> list[range]:
        """Return the input's rows and columns under the window of output `index`."""
        window = self.window
        return [
            range(start := position * stride - before, start + extent, dilation)
            for position, stride, (before, _), extent, dilation in zip(
                index[2:], window.strides, self.pads, window.extents, window.dilations, strict=True
            )
        ]

    def _list_links(self, index: Sequence[int], reads: ItemReads) -> list[str]:
        features = self._list_features(index[1])
        positions = itertools.product(features, *self._list_window_positions(index))
        return [
            *(f"x{address}" for address in reads.inputs["index"].tolist()),
            *(f"w{address}" for address in reads.weights["index"].tolist()),
            *(f"pad{f},{y},{x}" for f, y, x in positions if not self._is_in_image(y, x)),
        ]

    def _is_in_image(self, y: int, x: int) -> bool:
        return 0 <= y < self.desc.shape[2] and 0 <= x < self.desc.shape[3]

    def _list_features(self, f: int) -> range:
        """Return the input features to draw for output feature `f`: the first of its group."""
        filter_count, group_size = self.weights.shape[:2]
        first = f * self.desc.shape[1] // group_size // filter_count * group_size
        return range(first, first + min(group_size, self._extent.feature_count))

    def _list_filters(self) -> range:
        return get_window(len(self.weights), self._extent.filter_count, self.selected[1])

    def _draw_input(self) -> Picture:
        limit = self._extent.input_size
        visible = []  # the rows, then the columns, centred on the selected window
        for positions, size, (before, after) in zip(
            self._list_window_positions(self.selected), self.desc.shape[2:], self.pads, strict=True
        ):
            start = positions.start - max(0, limit - (positions.stop - positions.start)) // 2
            start = max(-before, min(start, size + after - limit))
            visible.append(range(start, min(start + limit, size + after)))
        features = sorted({k for f in self._list_filters() for k in self._list_features(f)})
        planes = [
            _draw_plane(f"f={f}", (self.selected[0], f), visible, self._make_input_cell)
            for f in features
        ]
        note = _format_shape(self.desc.shape, len(features), visible)
        return add_title("x", note, row(*planes, gap=10, width=math.inf))

    def _draw_filters(self) -> tuple[Picture, Picture]:
        """Draw the weights and the output, with each filter level with the plane that it makes."""
        b, _, *position = self.selected
        limits = [self._extent.output_size] * 2
        outputs = list(map(get_window, self.output.shape[2:], limits, position))
        taps = [range(min(size, self._extent.filter_size)) for size in self.window.shape]
        plane_count = len(self._list_features(0))  # of each filter
        filters, planes = [], []
        for f in self._list_filters():
            weights = (
                _draw_plane(f"[{f}, {k}]", (f, k), taps, self._make_weight_cell)
                for k in range(plane_count)
            )
            pair = (
                row(*weights, gap=10, width=math.inf),
                _draw_plane(f"f={f}", (b, f), outputs, self._make_output_cell),
            )
            height = Picture(0, max(picture.height for picture in pair))
            filters.append(overlay_pictures(pair[0], height))
            planes.append(overlay_pictures(pair[1], height))
        weights_note = _format_shape(self.weights.shape, len(filters) * plane_count, taps)
        output_note = _format_shape(self.output.shape, len(planes), outputs)
        return (
            add_title("weights", weights_note, column(*filters, gap=4)),
            add_title("output", output_note, column(*planes, gap=4)),
        )

    def _draw_memory(self) -> Picture:
        """Draw all of a small input buffer, or the cache lines that the selected output reads."""
        line_length = CACHE_LINE_BYTES // self.desc.dtype.itemsize
        read_lines = np.unique(self.reads.inputs["index"] // line_length).tolist()
        line_count = math.ceil(self.desc.length / line_length)
        lines = range(line_count) if line_count <= MAX_CACHE_LINE_COUNT else read_lines
        left = measure_text(str(self.desc.length), "tick") + 6
        strips = []
        for start in (line * line_length for line in lines[:MAX_CACHE_LINE_COUNT]):
            addresses = range(start, min(start + line_length, self.desc.length))
            cells = list(map(self._make_memory_cell, addresses))
            if any(len(cell.label) > 2 for cell in cells):  # too wide for MEMORY_CELL_WIDTH
                cells = [cell._replace(label="") for cell in cells]
            grid = grids.draw_grid(cells, line_length, MEMORY_CELL_WIDTH).translate(left, 0)
            strips.append(overlay_pictures(grids.draw_tick(str(start)).translate(0, 4), grid))
        line_rows = (row(*pair, gap=24) for pair in itertools.batched(strips, 2))
        summary = (
            f"Work-item {self.reads.item} of {self.trace.launches[0].kernel} reads "
            f"{format_count(len(self.reads.inputs), 'element')} of x from "
            f"{format_count(len(read_lines), 'cache line')}."
        )
        if len(strips) < line_count:
            summary += f" The buffer has {line_count:,}, and {len(strips)} are drawn."
        body = column(*line_rows, text(summary, "note"), gap=1)
        return add_title("x in memory, by cache line", format_pitches(self.desc), body)

    def _make_input_cell(self, index: Sequence[int]) -> Cell:
        _, f, y, x = index
        if not self._is_in_image(y, x):
            key = f"pad{f},{y},{x}"
            self.regions[key] = make_region(
                f"Position y = {y}, x = {x} is outside the image, and counts as zero.\n"
                "It has no address: the kernel tests the bounds, and skips the product."
            )
            return Cell("0", "", "mark dim" if key in self.marked_keys else "empty", key)
        address = self.desc.address(*index)
        key, value = f"x{address}", self.memory[address]
        tooltip = f"x{list(index)} = {format_number(value, 4)}\n{format_address(self.desc, index)}"
        self.regions[key] = make_region(tooltip)
        return self._make_operand_cell(value, f, key)

    def _make_memory_cell(self, address: int) -> Cell:
        position = get_memory_coordinates(self.desc, address)
        position["f"] += BLOCK * position.get("fs", 0)
        if position["f"] >= self.desc.shape[1]:
            return Cell("", "", "empty", PADDING_KEY)
        cell = self._make_input_cell([position[axis] for axis in self.desc.axes])
        return cell._replace(style="" if cell.key in self.marked_keys else "dim")

    def _make_weight_cell(self, index: Sequence[int]) -> Cell:
        address, value = _flatten_index(index, self.weights), self.weights[*index]
        f = self._list_features(index[0])[index[1]]
        self.regions[f"w{address}"] = make_region(
            f"weights{list(index)} = {format_number(value, 4)}, at address {address}\n"
            f"It multiplies feature {f} of x, for every output of feature {index[0]}."
        )
        return self._make_operand_cell(value, f, f"w{address}")

    def _make_operand_cell(self, value: np.number, f: int, key: str) -> Cell:
        style = "mark" if key in self.marked_keys else "dim"
        return Cell(format_number(value), colours.get_palette_fill(f), style, key)

    def _make_output_cell(self, index: Sequence[int]) -> Cell:
        address, tooltip = _flatten_index(index, self.output), self._format_output(index)
        links: list[str] = []
        if reads := self._find_reads(index):
            addresses = list(map(str, reads.inputs["index"][:MAX_TOOLTIP_LIST_LENGTH]))
            tooltip += (
                f", written by work-item {reads.item} at address {address}\n"
                f"= {reads.format_sum(MAX_TOOLTIP_LIST_LENGTH)}\naddresses read in x: "
                f"{_join_truncated(addresses, ', ', MAX_TOOLTIP_LIST_LENGTH) or 'none'}"
            )
            links = self._list_links(index, reads)
        else:
            tooltip += "\nClick it to trace its work-item."
        self.regions[f"out{address}"] = make_region(tooltip, links, output=address)
        style = "mark" if list(index) == list(self.selected) else ""
        return Cell(format_number(self.output[*index]), "", style, f"out{address}")

    def _format_output(self, index: Sequence[int]) -> str:
        return f"output{list(index)} = {format_number(self.output[*index])}"


def _draw_plane(
    caption: str,
    outer_index: tuple[int, int],
    visible: Sequence[range],
    make_cell: Callable[[Sequence[int]], Cell],
) -> Picture:
    """Draw the `visible` rows and columns of the plane at `outer_index`."""
    cells = [make_cell((*outer_index, *position)) for position in itertools.product(*visible)]
    if any(axis.start > 0 for axis in visible):
        caption += f" y≥{visible[0].start} x≥{visible[1].start}"
    return column(grids.draw_tick(caption), grids.draw_grid(cells, len(visible[1])), gap=0)


def _format_shape(shape: tuple[int, ...], plane_count: int, visible: Sequence[range]) -> str:
    """Write `shape`, and whether `plane_count` planes of `visible` positions are only a part."""
    drawn_shape = plane_count, *map(len, visible)
    is_whole = np.greater_equal(drawn_shape, (shape[0] * shape[1], *shape[2:])).all()
    return f"{shape}" if is_whole else f"part of {shape}"


def _format_factor(value: float) -> str:
    return f"({format_number(value)})" if value < 0 else format_number(value)


def _flatten_index(index: Sequence[int], array: np.ndarray) -> int:
    return int(np.ravel_multi_index(tuple(index), array.shape))


def _join_truncated(entries: Sequence[str], separator: str, max_length: int) -> str:
    """Join `entries`. Past `max_length` characters, an ellipsis stands for the rest."""
    joined = separator.join(entries)
    if len(joined) <= max_length:
        return joined
    return joined[:max_length].rpartition(separator)[0] + separator + "…"
