"""Assign the vertices of a directed acyclic graph to rows and columns, and long edges to lanes.

The longest path from an input has column 0 to itself. Its skip connections run to its left and its
branches to its right, so that the two do not cross.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

SIDE_COLUMNS = (1, 2)
LANE_COUNT = 4  # in each gutter
MAX_ROW_LOOKBACK = 6  # keeps the rows close to the order of execution
MAX_SEPARATE_EDGES = 3  # a vertex with more inputs or readers has one lane for all of them

type Adjacency = Sequence[Sequence[int]]
type Edge = tuple[int, int]  # (source, target)


class Lane(NamedTuple):
    gutter: float  # n + 0.5 lies to the right of column n
    track: int  # counted away from the boxes


@dataclass(frozen=True)
class GraphLayout:
    rows: list[int]  # for each vertex
    columns: list[int]
    occupied: set[tuple[int, int]]  # (row, column)
    lanes: dict[Edge, Lane] = field(default_factory=dict)  # for each edge that passes a box

    @cached_property
    def row_count(self) -> int:
        return max(self.rows, default=0) + 1

    @cached_property
    def column_count(self) -> int:
        return max(self.columns, default=0) + 1

    def is_column_free(self, source: int, target: int) -> bool:
        """Return whether an edge can descend in the column of `source` to the row of `target`."""
        rows = range(self.rows[source] + 1, self.rows[target])
        return not any((row, self.columns[source]) in self.occupied for row in rows)

    def is_row_free(self, position: float, vertex: int) -> bool:
        """Return whether no other box lies between `vertex` and the column or gutter `position`."""
        low, high = sorted((position, self.columns[vertex]))
        others = (c for c in (0, *SIDE_COLUMNS) if low <= c <= high and c != self.columns[vertex])
        return not any((self.rows[vertex], column) in self.occupied for column in others)


def compute_layout(sources: Adjacency, inputs: Collection[int] = (0,)) -> GraphLayout:
    """`sources[i]` lists the predecessors of vertex i, which are all below i. Edges point down."""
    readers: list[list[int]] = [[] for _ in sources]
    for target, predecessors in enumerate(sources):
        for source in predecessors:
            readers[source].append(target)
    main_path = _find_main_path(sources, inputs)
    rows = _assign_rows(sources, readers, main_path)
    columns = _assign_columns(sources, readers, main_path, rows)
    layout = GraphLayout(rows, columns, set(zip(rows, columns, strict=True)))
    layout.lanes.update(_assign_lanes(sources, layout))
    return layout


def _find_main_path(sources: Adjacency, inputs: Collection[int]) -> set[int]:
    lengths = [0] * len(sources)  # of the longest path from an input; 0 if there is none
    for vertex, predecessors in enumerate(sources):
        longest = max((lengths[source] for source in predecessors), default=0)
        lengths[vertex] = longest + 1 if longest or vertex in inputs else 0
    path: set[int] = set()
    candidates: Sequence[int] = range(len(sources))
    while candidates:
        path.add(vertex := max(candidates, key=lengths.__getitem__))
        candidates = sources[vertex]
    return path


def _find_hosts(
    sources: Adjacency, readers: Adjacency, main_path: set[int]
) -> tuple[list[int], list[int]]:
    """Return the vertex above which each one is drawn, and how many rows above.

    Most vertices are their own host. A chain of constants, or one of many slices of a tensor, is
    drawn next to its first reader instead of as high as possible.
    """
    follows_path = [False] * len(sources)
    for vertex, predecessors in enumerate(sources):
        follows_path[vertex] = vertex in main_path or any(follows_path[s] for s in predecessors)
    hosts, heights = list(range(len(sources))), [0] * len(sources)
    for vertex, predecessors in reversed(list(enumerate(sources))):
        is_slice = len(predecessors) == 1 and len(readers[predecessors[0]]) > MAX_SEPARATE_EDGES
        is_slice = is_slice and all(len(sources[reader]) > 1 for reader in readers[vertex])
        if readers[vertex] and vertex not in main_path and (is_slice or not follows_path[vertex]):
            host = hosts[vertex] = min(hosts[reader] for reader in readers[vertex])
            heights[vertex] = 1 + max(heights[r] for r in readers[vertex] if hosts[r] == host)
    return hosts, heights


def _assign_rows(sources: Adjacency, readers: Adjacency, main_path: set[int]) -> list[int]:
    hosts, heights = _find_hosts(sources, readers, main_path)
    rows, last_row = [-1] * len(sources), 0
    side_counts: Counter[int] = Counter()  # by row
    for vertex in sorted(range(len(sources)), key=hosts.__getitem__):
        host_row = max((rows[source] + 1 for source in sources[hosts[vertex]]), default=last_row)
        row = max(0, host_row - heights[vertex], *(rows[source] + 1 for source in sources[vertex]))
        if vertex not in main_path:
            row = max(row, last_row - MAX_ROW_LOOKBACK - heights[vertex])
            while side_counts[row] == len(SIDE_COLUMNS):
                row += 1
            side_counts[row] += 1
        rows[vertex], last_row = row, max(last_row, row)
    return rows


def _assign_columns(
    sources: Adjacency, readers: Adjacency, main_path: set[int], rows: list[int]
) -> list[int]:
    """A branch keeps its column. Of two new ones, the first to rejoin the path is the inner one."""
    join_rows = list(rows)
    side_vertices: dict[int, list[int]] = defaultdict(list)  # by row
    for vertex in reversed(range(len(sources))):
        if vertex not in main_path:
            join_rows[vertex] = min((join_rows[r] for r in readers[vertex]), default=len(sources))
            side_vertices[rows[vertex]].append(vertex)
    columns = [0] * len(sources)
    end_rows = dict.fromkeys(SIDE_COLUMNS, 0)  # down to which an edge descends in each column

    def find_preferred_column(vertex: int) -> float:
        return fmean([columns[s] for s in sources[vertex] if columns[s]] or SIDE_COLUMNS)

    for row, vertices in sorted(side_vertices.items()):
        vertices.sort(key=lambda vertex: (find_preferred_column(vertex), join_rows[vertex], vertex))
        preferred = find_preferred_column(vertices[0])
        ranked = sorted(SIDE_COLUMNS, key=lambda c: (end_rows[c] > row, abs(c - preferred)))
        for vertex, column in zip(vertices, SIDE_COLUMNS if vertices[1:] else ranked, strict=False):
            columns[vertex] = column
            end_rows[column] = max((rows[reader] for reader in readers[vertex]), default=row)
    return columns


def _assign_lanes(sources: Adjacency, layout: GraphLayout) -> dict[Edge, Lane]:
    """The edges of one source share a lane. Shorter lanes are inner ones, so they nest."""
    bundles: dict[tuple[float, int, bool], list[Edge]] = defaultdict(list)
    for target, predecessors in enumerate(sources):
        is_collector = len(predecessors) > MAX_SEPARATE_EDGES
        for source in predecessors:
            if not layout.is_column_free(source, target):
                column = max(layout.columns[source], layout.columns[target])
                gutter, owner = column + 0.5 if column else -0.5, target if is_collector else source
                bundles[gutter, owner, is_collector].append((source, target))
    spans = {
        key: range(min(layout.rows[s] for s, _ in edges), max(layout.rows[t] for _, t in edges))
        for key, edges in bundles.items()
    }
    used_rows: dict[Lane, int] = defaultdict(int)  # a bit for each row
    lanes: dict[Edge, Lane] = {}
    for key, span in sorted(spans.items(), key=lambda entry: len(entry[1])):
        mask = (1 << span.stop) - (1 << span.start)
        choices = [Lane(key[0], track) for track in range(LANE_COUNT)]
        lane = next((choice for choice in choices if not used_rows[choice] & mask), choices[-1])
        used_rows[lane] |= mask
        lanes |= dict.fromkeys(bundles[key], lane)
    return lanes
