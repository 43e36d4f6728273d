// ALPHA * a @ b + BETA * c on a CPU. A work-item takes some rows of a, and some panels of 16
// columns of the packed b. Each panel stays in the cache while all those rows pass by it.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "register_tile.h"
#define ROW_TYPE INPUT0_TYPE
#define STEP_OFFSET(k) ((k) * RUN_LENGTH * offsets[0])
#include "panel_product.h"

__kernel SINGLE_WORK_ITEM
void gemm_cpu_tiled(__global const INPUT0_TYPE* input0, __global const float16* packed,
#if INPUT2_TERM
                    __global const INPUT2_TYPE* input2,
#endif
                    FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    // ROW_COUNT rows share one matrix of b: those of the whole batch, if b has only one.
    const int panel_count = (OUTPUT_SIZE_X + 15) / 16;
    DECLARE_RANGE(first_row, stop_row, ROW_COUNT, 1);
    const int row_count = stop_row - first_row;

    int starts[MAX_CHUNK_ROWS + TILE_ROWS], positions[MAX_CHUNK_ROWS][5], matrix = 0;
    const int base = get_global_id(2) * ROW_COUNT + first_row;
    NO_UNROLL FOR_EACH_POSITION(ROWS, row, base, base + row_count) {
        const int n = row - base;
        starts[n] = INPUT0_GET_INDEX(b, f, w, z, y, 0);
        matrix = MATRIX_GET_INDEX(b, f, w, z, 0, 0);
        int* at = positions[n];
        at[0] = b, at[1] = f, at[2] = w, at[3] = z, at[4] = y;
    }
    FOR_EACH_ROW(row, TILE_ROWS)
        starts[row_count + row] = starts[0];

    const int pitch[1] = {INPUT0_LANE_PITCH};
    const int prefetch_step = MAX_PANELS * GET_PREFETCH_STEP(row_count);
    FOR_EACH_SPAN(span, start, panel_count) {
        __global const float16* panel = packed + (matrix * panel_count + start) * K;
        ByteAddress next = (ByteAddress)(panel + MAX_PANELS * K);
        FOR_EACH_TILE(first, count, row_count) {
            float16 results[MAX_PANELS * TILE_ROWS];
#define MULTIPLY(rows) \
    multiply_panels(results, rows, MAX_PANELS, input0, starts + first, pitch, panel, K, next, \
                    prefetch_step)
            WITH_FIXED_ROWS(count, MULTIPLY)
            next += K * prefetch_step;
            FOR_EACH_PANEL(n, span, start) NO_UNROLL for (int row = 0; row < count; row++) {
                const int x = 16 * n, lane_count = COUNT_LANES(OUTPUT_SIZE_X - x);
                const int* at = positions[first + row];
                float16 values = ALPHA * results[(n - start) * GET_FIXED_ROWS(count) + row];
#if INPUT2_TERM
                values += BETA * READ_LANES(INPUT2, input2, at[0], at[1], at[2], at[3], at[4], x);
#endif
                WRITE_LANES(values, at[0], at[1], at[2], at[3], at[4], x);
            }
        }
    }
}
