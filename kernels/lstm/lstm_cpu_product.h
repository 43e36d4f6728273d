// The CPU timeloop's products, on rows of its scratch memory that are ROW_PITCH floats apart.
// A step may have a single row, so each number of rows has a tile of its own. A tile spans a whole
// block if it has so few rows, or the CPU so many registers, that one panel would leave most idle.
#define GET_TILE_PANELS(rows) (LANES == 16 || (rows) <= 2 ? BLOCK_PANELS : 1)

// sums = addends + factors @ weights
typedef struct {
    __global float* sums;
    __global const float* addends;
    int addend_pitch;                 // 0 adds the same row to each
    __global const float* factors;    // rows of `depth` floats
    __global const float16* weights;  // (PANELS, depth)
    int depth;
} Product;

INLINE void compute_tile(const Product* p, int first_row, int rows, int panel,
                         ByteAddress prefetched, int prefetch_step)
{
    float16 results[MAX_PANELS * TILE_ROWS];
    int starts[TILE_ROWS];
    FOR_EACH_ROW(row, rows)
        starts[row] = row * ROW_PITCH;
    multiply_panels(results, rows, GET_TILE_PANELS(rows), p->factors + first_row * ROW_PITCH, starts,
                    0, p->weights + panel * p->depth, p->depth, prefetched, prefetch_step);
    __global const float* addends = p->addends + first_row * p->addend_pitch + 16 * panel;
    __global float* sums = p->sums + first_row * ROW_PITCH + 16 * panel;
    UNROLL for (int n = 0; n < GET_TILE_PANELS(rows); n++)
        FOR_EACH_ROW(row, rows)
            vstore16(results[n * rows + row] + vload16(n, addends + row * p->addend_pitch), n,
                     sums + row * ROW_PITCH);
}

// Compute `row_count` rows of some panels, in ascending or descending order of those.
// W x and R h share one copy of this code, which halves the build time.
static __attribute__((noinline))
void compute_product(const Product* p, int row_count, int first_panel, int stop_panel,
                     bool is_descending)
{
    // The tiles are nearly equal, since 4 + 4 rows are faster than 6 + 2.
    const int tile_count = (row_count + TILE_ROWS - 1) / TILE_ROWS;
    const int short_rows = row_count / tile_count, long_count = row_count % tile_count;
    const int width = GET_TILE_PANELS(row_count), stride = is_descending ? -width : width;
    const int prefetch_step = tile_count > 1 ? GET_PREFETCH_STEP(row_count) : 0;
    for (int panel = is_descending ? stop_panel - width : first_panel;
         first_panel <= panel && panel < stop_panel; panel += stride) {
        ByteAddress next = (ByteAddress)(p->weights + (panel + stride) * p->depth);
        for (int tile = 0, row = 0; tile < tile_count; tile++) {
            const int count = short_rows + (tile < long_count);
            switch (count) {
            case 1: compute_tile(p, row, 1, panel, next, prefetch_step); break;
            case 2: compute_tile(p, row, 2, panel, next, prefetch_step); break;
            case 3: compute_tile(p, row, 3, panel, next, prefetch_step); break;
            case 4: compute_tile(p, row, 4, panel, next, prefetch_step); break;
            case 5: compute_tile(p, row, 5, panel, next, prefetch_step); break;
            default: compute_tile(p, row, 6, panel, next, prefetch_step);
            }
            next += p->depth * prefetch_step;
            row += count;
        }
    }
}
