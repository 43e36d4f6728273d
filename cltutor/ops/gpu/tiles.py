"""The host's side of group_product.h: the tile that suits a matrix product, and its constants."""

import math
from typing import NamedTuple

from cltutor.core.descriptor import round_up
from cltutor.core.device import Device
from cltutor.core.jit import Fixed
from cltutor.core.operator import OperatorRequest
from cltutor.ops.gpu.groups import decline_group
from cltutor.ops.indexing import Constants

SECTOR_FLOATS = 8  # what one transaction with global memory carries
# In multiply-adds, the cost of copying an element to local memory, and of also transposing it.
COPY_COSTS = (8, 9)


class Tile(NamedTuple):
    rows: int  # of the product, for a work-group
    columns: int
    item_rows: int  # for a work-item
    item_columns: int
    slices: int  # the grids of work-items that share the depth
    stage_depth: int

    @property
    def group_size(self) -> int:
        return self.rows // self.item_rows * self.columns // self.item_columns * self.slices

    @property
    def local_bytes(self) -> int:
        return 4 * self.stage_depth * (self.rows + self.columns + 4)


TILES = (
    Tile(16, 16, 4, 4, slices=16, stage_depth=128),
    Tile(32, 16, 4, 4, slices=8, stage_depth=128),
    Tile(16, 32, 4, 4, slices=8, stage_depth=64),
    Tile(32, 32, 4, 4, slices=4, stage_depth=64),
    Tile(64, 32, 8, 4, slices=2, stage_depth=32),
    Tile(64, 64, 8, 8, slices=2, stage_depth=32),
    Tile(128, 64, 8, 8, slices=1, stage_depth=16),
    Tile(64, 128, 8, 8, slices=1, stage_depth=16),
    Tile(128, 128, 8, 8, slices=1, stage_depth=16),
)
VARIANTS = [{"rows": tile.rows, "columns": tile.columns} for tile in TILES]


def decline_tiles(request: OperatorRequest, device: Device) -> str | None:
    group_size = max(tile.group_size for tile in TILES)
    return decline_group(request, device, group_size, max(tile.local_bytes for tile in TILES))


class TiledProduct(NamedTuple):
    """`matrix_count` products of shape (row_count, depth) @ (depth, column_count)."""

    row_count: int
    column_count: int
    depth: int
    matrix_count: int
    rows_along_k: bool = False  # whether adjacent elements of the left operand differ in k
    columns_along_k: bool = False

    def count_groups(self, tile: Tile) -> tuple[int, int]:
        """Return the work-groups along both dimensions of the launch."""
        row_tiles = math.ceil(self.row_count / tile.rows)
        return row_tiles * math.ceil(self.column_count / tile.columns), self.matrix_count

    def choose_tile(self, device: Device, variant: dict[str, int]) -> Tile:
        """A large tile copies less, but leaves more compute units idle."""

        def estimate_cost(tile: Tile) -> int:
            step_cost = tile.rows * tile.columns
            step_cost += tile.rows * COPY_COSTS[self.rows_along_k]
            step_cost += tile.columns * COPY_COSTS[self.columns_along_k]
            wave_count = math.ceil(math.prod(self.count_groups(tile)) / device.compute_units)
            return wave_count * round_up(self.depth, tile.stage_depth) * step_cost

        return TILES[VARIANTS.index(variant)] if variant else min(TILES, key=estimate_cost)

    def make_constants(self, tile: Tile) -> Constants:
        def compute_span(size: int, is_along_k: bool) -> int:
            return math.gcd(size, tile.group_size // (SECTOR_FLOATS if is_along_k else 1))

        sizes = {
            "TILE_ROWS": tile.rows,
            "TILE_COLUMNS": tile.columns,
            "ITEM_ROWS": tile.item_rows,
            "ITEM_VECTORS": tile.item_columns // 4,
            "SLICES": tile.slices,
            "STAGE_DEPTH": tile.stage_depth,
            "ROW_SPAN": compute_span(tile.rows, self.rows_along_k),
            "COLUMN_SPAN": compute_span(tile.columns, self.columns_along_k),
        }
        return {
            **{name: Fixed(size) for name, size in sizes.items()},
            "ROW_COUNT": self.row_count,
            "COLUMN_COUNT": self.column_count,
            "K": self.depth,
            "ROWS_ALONG_K": self.rows_along_k,
            "COLUMNS_ALONG_K": self.columns_along_k,
            "ROWS_OVERHANG": self.row_count % tile.rows > 0,
            "COLUMNS_OVERHANG": self.column_count % tile.columns > 0,
        }
