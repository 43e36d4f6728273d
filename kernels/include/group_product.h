// The body of a kernel in which a work-group computes TILE_ROWS x TILE_COLUMNS elements of a matrix
// product. The kernel defines ROW_COUNT, COLUMN_COUNT, the depth K, and three macros:
//     FETCH_ROW(value, row, first_k, k)          value = left operand[row][first_k + k]
//     FETCH_COLUMN(value, column, first_k, k)    value = right operand[first_k + k][column]
//     WRITE_SUM(sum, row, column, is_inside)     store an element of the result, if is_inside
// A stage copies STAGE_DEPTH steps of both operands to local memory. A small product has too few
// tiles to fill a GPU, so each of SLICES grids of work-items takes a part of every stage.

#define GRID_WIDTH (TILE_COLUMNS / (4 * ITEM_VECTORS))
#define GRID_ITEMS (GROUP_SIZE / SLICES)
#define SLICE_DEPTH (STAGE_DEPTH / SLICES)
#define STAGE_COUNT ((K + STAGE_DEPTH - 1) / STAGE_DEPTH)
#define LINE_VECTORS ((TILE_ROWS + TILE_COLUMNS) / 4 + 1)  // + 1 spreads the steps over the banks
#define IS_IN_DEPTH(k) (K % STAGE_DEPTH == 0 || (k) < K)

// Loop over the elements that this work-item copies, of an operand with `size` rows or columns.
// The group covers `span` of them at once, and adjacent work-items read adjacent addresses.
#define FOR_EACH_COPIED(size, span, is_along_k) \
    UNROLL for (int n = 0; n < (size) * STAGE_DEPTH / GROUP_SIZE; n++) { \
        const int depth = GROUP_SIZE / (span), span_count = (size) / (span); \
        const int slot = (is_along_k ? item / depth : item % (span)) + n % span_count * (span); \
        const int k = (is_along_k ? item % depth : item / (span)) + n / span_count * depth;
#define FOR_EACH_COPIED_ROW FOR_EACH_COPIED(TILE_ROWS, ROW_SPAN, ROWS_ALONG_K)
#define FOR_EACH_COPIED_COLUMN FOR_EACH_COPIED(TILE_COLUMNS, COLUMN_SPAN, COLUMNS_ALONG_K)

// The columns of a work-item's vector lie GRID_WIDTH apart, so that the results' stores coalesce.
#define GET_COLUMN(vector, lane) \
    (first_column + ((vector) / GRID_WIDTH * 4 + (lane)) * GRID_WIDTH + (vector) % GRID_WIDTH)

// A tile that overhangs the matrix repeats its last row or column.
#define CLAMP_ROW(row) (ROWS_OVERHANG ? min(row, ROW_COUNT - 1) : (row))
#define CLAMP_COLUMN(column) (COLUMNS_OVERHANG ? min(column, COLUMN_COUNT - 1) : (column))

#define FETCH_STAGE(first_k) \
    FOR_EACH_COPIED_ROW \
        FETCH_ROW(next_rows[n], CLAMP_ROW(first_row + slot), first_k, k); \
    } \
    FOR_EACH_COPIED_COLUMN \
        FETCH_COLUMN(next_columns[n], CLAMP_COLUMN(GET_COLUMN(slot / 4, slot % 4)), first_k, k); \
    }

__local float4 lines[STAGE_DEPTH * LINE_VECTORS];
const int item = get_local_id(0) % GROUP_SIZE, slice = item / GRID_ITEMS;
const int grid_row = GET_GRID_ROW(item % GRID_ITEMS, GRID_WIDTH);
const int grid_column = GET_GRID_COLUMN(item, GRID_WIDTH);
const int column_tile_count = (COLUMN_COUNT + TILE_COLUMNS - 1) / TILE_COLUMNS;
const int first_row = (int)get_group_id(0) / column_tile_count * TILE_ROWS;
const int first_column = (int)get_group_id(0) % column_tile_count * TILE_COLUMNS;

float4 sums[ITEM_ROWS][ITEM_VECTORS] = {{(float4)0.0f}};
float next_rows[TILE_ROWS * STAGE_DEPTH / GROUP_SIZE];
float next_columns[TILE_COLUMNS * STAGE_DEPTH / GROUP_SIZE];
FETCH_STAGE(0)
#pragma unroll 1
for (int stage = 0; stage < STAGE_COUNT; stage++) {
    FOR_EACH_COPIED_ROW
        ((__local float*)lines)[4 * LINE_VECTORS * k + slot] = next_rows[n];
    }
    FOR_EACH_COPIED_COLUMN
        ((__local float*)lines)[4 * LINE_VECTORS * k + TILE_ROWS + slot] = next_columns[n];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // The next stage arrives from global memory while this one is multiplied.
    const int next_k = min(stage + 1, STAGE_COUNT - 1) * STAGE_DEPTH;
    FETCH_STAGE(next_k)
    UNROLL for (int step = 0; step < SLICE_DEPTH; step++) {
        __local const float4* line = lines + (slice * SLICE_DEPTH + step) * LINE_VECTORS;
        update_tile(sums, line + grid_row * (ITEM_ROWS / 4),
                    line + TILE_ROWS / 4 + grid_column, GRID_WIDTH);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Add up the slices. Each then owns some of the rows, and keeps their totals in its first sums.
#define OWNED_ROWS ((ITEM_ROWS + SLICES - 1) / SLICES)
#if SLICES > 1
UNROLL for (int row = 0; row < ITEM_ROWS; row++) {
    UNROLL for (int n = 0; n < ITEM_VECTORS; n++)
        lines[n * GROUP_SIZE + item] = sums[row][n];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice == row / OWNED_ROWS) {
        UNROLL for (int n = 0; n < ITEM_VECTORS; n++) {
            float4 total = 0.0f;
            UNROLL for (int other = 0; other < SLICES; other++)
                total += lines[n * GROUP_SIZE + other * GRID_ITEMS + item % GRID_ITEMS];
            sums[row % OWNED_ROWS][n] = total;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
#endif

if (slice * OWNED_ROWS < ITEM_ROWS) {
    UNROLL for (int r = 0; r < OWNED_ROWS; r++) {
        UNROLL for (int n = 0; n < 4 * ITEM_VECTORS; n++) {
            const int row = first_row + grid_row * ITEM_ROWS + slice * OWNED_ROWS + r;
            const int column = GET_COLUMN(n / 4 * GRID_WIDTH + grid_column, n % 4);
            WRITE_SUM(GET_LANE(sums[r][n / 4], n % 4), CLAMP_ROW(row), CLAMP_COLUMN(column),
                      row == CLAMP_ROW(row) && column == CLAMP_COLUMN(column));
        }
    }
}
