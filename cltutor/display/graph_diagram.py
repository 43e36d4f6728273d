"""Draw a window of a graph as boxes and edges, beside an overview of the whole graph."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cltutor.display import colours
from cltutor.display.fonts import truncate_text
from cltutor.display.graph_layout import LANE_COUNT, Lane, compute_layout
from cltutor.display.network_formatting import shorten_name
from cltutor.display.picture import Picture, row
from cltutor.display.regions import Regions, make_region
from cltutor.display.svg import make_group, make_path, make_rect, make_text

WINDOW_ROW_COUNT = 10
BOX_HEIGHT, ROW_GAP = 28, 12
ROW_PITCH = BOX_HEIGHT + ROW_GAP
GRAPH_WIDTH, MAX_COLUMN_PITCH, COLUMN_GAP = 426, 190, 24
LANE_MARGIN, LANE_PITCH, PORT_MARGIN = 8, 4, 14
LEFT_MARGIN = LANE_MARGIN + LANE_PITCH * (LANE_COUNT - 1) + 1
PORT_HEIGHT = (
    9  # an edge enters a side this far below the top, and leaves this far above the bottom
)
OVERVIEW_WIDTH, MAX_OVERVIEW_PITCH, OVERVIEW_REGION_COUNT = 30, 12, 40
DIAGRAM_WIDTH = OVERVIEW_WIDTH + 8 + GRAPH_WIDTH
CHANGE_FILL = colours.make_tint(colours.ORANGE, 1)
NEUTRAL_FILL = "#b8c0c8"


@dataclass(frozen=True)
class Vertex:
    node: str | None  # None for an input or an output of the graph
    label: str
    caption: str
    tooltip: str
    inputs: Sequence[str]  # tensor names
    outputs: Sequence[str]
    fill: str = ""
    style: str = ""  # "empty" or "bad"
    is_blocked: bool = False  # whether its output has the blocked layout


class GraphDiagram:
    """`vertices` are in dependency order."""

    def __init__(self, vertices: Sequence[Vertex]) -> None:
        self.vertices = vertices
        self.indices = {v.node: index for index, v in enumerate(vertices) if v.node is not None}
        self.sources: list[list[int]] = []
        producers: dict[str, int] = {}
        for index, vertex in enumerate(vertices):
            self.sources.append([*{producers[n]: None for n in vertex.inputs if n in producers}])
            producers |= dict.fromkeys(vertex.outputs, index)
        inputs = {i for i, vertex in enumerate(vertices) if vertex.node is None and vertex.outputs}
        self.layout = compute_layout(self.sources, inputs)
        self.max_first_row = max(0, self.layout.row_count - WINDOW_ROW_COUNT)
        column_pitch = (GRAPH_WIDTH - LEFT_MARGIN) // self.layout.column_count
        self._column_pitch = min(MAX_COLUMN_PITCH, column_pitch)
        self._box_width = self._column_pitch - COLUMN_GAP

    def get_row(self, node: str) -> int:
        return self.layout.rows[self.indices[node]]

    def center_window(self, center_row: int) -> int:
        """Return the first row of a window around `center_row`."""
        return max(0, min(center_row - WINDOW_ROW_COUNT // 2 + 1, self.max_first_row))

    def draw_window(
        self, first_row: int, selected: str | None, notes: Mapping[str, str], regions: Regions
    ) -> Picture:
        """`notes` has a text for each node that is highlighted."""
        window = range(first_row, min(first_row + WINDOW_ROW_COUNT, self.layout.row_count))
        rows, boxes = self.layout.rows, []
        edges = {"wire": "", "curve": ""}
        for index, vertex in enumerate(self.vertices):
            for source in self.sources[index]:
                if rows[source] < window.stop and rows[index] >= window.start:
                    style = "curve" if self.vertices[source].is_blocked else "wire"
                    edges[style] += self._route_edge(source, index, window)
            if rows[index] in window:
                note, name = notes.get(vertex.node or "", ""), vertex.node
                is_selected = name is not None and name == selected
                boxes.append(self._draw_box(index, window, is_selected, bool(note)))
                click = {"node": None if is_selected else name, "row": first_row} if name else {}
                links = (f"vertex{source}" for source in self.sources[index])
                tooltip = f"{vertex.tooltip}\n{note}".strip()
                regions[f"vertex{index}"] = make_region(tooltip, links, **click)
        boxes += self._draw_names(window)
        body = "".join([*(make_path(path, style) for style, path in edges.items() if path), *boxes])
        graph = Picture(GRAPH_WIDTH, len(window) * ROW_PITCH + ROW_GAP, body)
        if not self.max_first_row:
            return graph.translate(4, 0)
        return row(self._draw_overview(window, graph.height, notes, regions), graph, gap=8)

    def _draw_names(self, window: range) -> Iterator[str]:
        """Write a node's name beside its box, if the rest of its row is empty."""
        layout, left = self.layout, LEFT_MARGIN + self._box_width + 10
        crossed_rows: set[int] = set()
        for index, sources in enumerate(self.sources):
            for source in (index, *sources):
                if layout.columns[source] or layout.columns[index]:
                    is_short = layout.rows[index] - layout.rows[source] == 1
                    start, stop = (
                        layout.rows[source] + is_short,
                        layout.rows[index] + (not is_short),
                    )
                    crossed_rows.update(range(max(start, window.start), min(stop, window.stop)))
        for name, index in self.indices.items():
            if layout.rows[index] in window and layout.rows[index] not in crossed_rows:
                label = shorten_name(name, "tick", GRAPH_WIDTH - left - 8)
                yield make_text(left, self._get_position(index, window)[1] + 23, label, "tick")

    def _get_position(self, index: int, window: range) -> tuple[int, int]:
        top = (self.layout.rows[index] - window.start) * ROW_PITCH + ROW_GAP
        return self.layout.columns[index] * self._column_pitch + LEFT_MARGIN, top

    def _draw_box(self, index: int, window: range, is_selected: bool, has_note: bool) -> str:
        vertex, width, (x, y) = (
            self.vertices[index],
            self._box_width,
            self._get_position(index, window),
        )
        border = x - 3, y - 3, width + 6, BOX_HEIGHT + 6
        box = make_rect(x, y, width, BOX_HEIGHT, fill=vertex.fill)
        label = truncate_text(vertex.label, "", width - 6)
        box += make_text(x + width / 2, y + (12 if vertex.caption else 18), label)
        box += make_text(
            x + width / 2, y + 24, truncate_text(vertex.caption, "tick", width - 6), "tick"
        )
        body = make_rect(*border, "hit-area")
        body += make_group(box, f"{'filled' if vertex.fill else 'plain'} {vertex.style}".strip())
        body += make_rect(x - 1, y - 1, 7, BOX_HEIGHT + 2, fill=CHANGE_FILL) * has_note
        return make_group(body + make_rect(*border, "current") * is_selected, "", f"vertex{index}")

    def _route_edge(self, source: int, target: int, window: range) -> str:
        """Return the path commands of the part of an edge that lies in `window`."""
        (source_x, source_y), (target_x, target_y) = (
            self._get_position(index, window) for index in (source, target)
        )
        width, height = self._box_width, len(window) * ROW_PITCH + ROW_GAP

        def find_port(left: int, x: int) -> int:
            return max(left + PORT_MARGIN, min(x, left + width - PORT_MARGIN))

        def cross_gap(top: int, start_x: int, end_x: int) -> str:
            curve = (
                f"M{start_x} {top}c0 {ROW_GAP - 3} {end_x - start_x} 3 {end_x - start_x} {ROW_GAP}"
            )
            return curve if 0 <= top < height else ""

        top, bottom = source_y + BOX_HEIGHT, target_y - ROW_GAP
        if top == bottom:
            start_x = find_port(source_x, target_x + width // 2)
            return cross_gap(top, start_x, find_port(target_x, source_x + width // 2))
        x, position = source_x + width // 2, float(self.layout.columns[source])
        path = f"M{x} {max(0, top)}"
        if lane := self.layout.lanes.get((source, target)):
            x, position = self._get_lane_x(lane), lane.gutter
            side_x, sign = (source_x, -1) if x < source_x else (source_x + width, 1)
            if top <= 0:
                path = f"M{x} 0"
            elif self.layout.is_row_free(position, source):
                path = f"M{side_x} {top - PORT_HEIGHT}H{x - 4 * sign}q{4 * sign} 0 {4 * sign} 4"
            else:
                path = cross_gap(top, find_port(source_x, x), x)
        if bottom >= height - ROW_GAP:
            return f"{path}V{height}"
        if target_x <= x <= target_x + width:
            return f"{path}V{target_y}"
        side_x, sign = (target_x, 1) if x < target_x else (target_x + width, -1)
        if self.layout.is_row_free(position, target):
            arrow = f"m{-4 * sign} -3l{4 * sign} 3 {-4 * sign} 3"
            return f"{path}V{target_y + PORT_HEIGHT - 4}q0 4 {4 * sign} 4H{side_x}{arrow}"
        return f"{path}V{bottom}" + cross_gap(bottom, x, find_port(target_x, x))

    def _get_lane_x(self, lane: Lane) -> int:
        distance = LANE_MARGIN + LANE_PITCH * lane.track
        if lane.gutter < 0:
            return LEFT_MARGIN - distance
        return LEFT_MARGIN + int(lane.gutter) * self._column_pitch + self._box_width + distance

    def _draw_overview(
        self, window: range, max_height: float, highlighted: Collection[str], regions: Regions
    ) -> Picture:
        """Draw every vertex as a small block. A click moves the window."""
        layout = self.layout
        pitch = min(MAX_OVERVIEW_PITCH, max_height / layout.row_count)
        width, height = (OVERVIEW_WIDTH - 9) // layout.column_count, pitch * layout.row_count
        block_height = max(1, round(0.75 * pitch))
        blocks: dict[tuple[int, int, int], str] = {}  # one for each pixel position
        for vertex, vertex_row, column in zip(
            self.vertices, layout.rows, layout.columns, strict=True
        ):
            y = round(vertex_row * pitch)
            blocks[7 + column * width, y, width - 1] = vertex.fill or NEUTRAL_FILL
            if vertex.node in highlighted:
                blocks[1, y, 4] = CHANGE_FILL
        paths = dict.fromkeys(blocks.values(), "")
        for (x, y, block_width), fill in blocks.items():
            paths[fill] += f"M{x} {y}h{block_width}v{block_height}h-{block_width}z"
        body = "".join(f'<path fill="{fill}" d="{path}"/>' for fill, path in paths.items())
        top, window_height = window.start * pitch - 2, len(window) * pitch + 2
        body += make_rect(-1, top, OVERVIEW_WIDTH + 1, max(4, window_height), "current")
        step = -(-layout.row_count // OVERVIEW_REGION_COUNT)
        for start in range(0, layout.row_count, step):
            area = make_rect(0, start * pitch, OVERVIEW_WIDTH, step * pitch, "hit-area")
            body += make_group(area, "", f"overview{start}")
            tooltip = f"The whole graph. Click to go to row {start} of {layout.row_count}."
            first_row = self.center_window(start + step // 2)
            regions[f"overview{start}"] = make_region(tooltip, row=first_row)
        return Picture(OVERVIEW_WIDTH, height, body)
