// gates = W x + bias as a tiled matrix product, for a CPU. A row is one step of one sequence.
// A work-item takes up to MAX_CHUNK_ROWS rows and a share of the panels, in one direction.
#include "common.h"
#include "primitive.h"
#include "lanes.h"
#include "register_tile.h"
#define ROW_TYPE UNIT_TYPE
#define RUN_LENGTH (INPUT_SIZE % 4 ? 1 : 4)
#define STEP_OFFSET(k) (RUN_LENGTH * (k))
#include "panel_product.h"
#define TARGET_TYPE float
#include "lstm_cpu.h"

// Write one panel's columns of a row of (4 gates, H) values.
INLINE void store_gates(__global float* row, int panel, float16 values)
{
    const int block = panel / BLOCK_PANELS, gate = panel % BLOCK_PANELS * 16 / LANES;
#if LANES == 16
    store_block(row + gate * HIDDEN_SIZE, block, values);
#else
    store_block(row + gate * HIDDEN_SIZE, block, values.lo);
    store_block(row + (gate + 1) * HIDDEN_SIZE, block, values.hi);
#endif
}

__kernel SINGLE_WORK_ITEM
void lstm_dynamic_input_cpu(__global const UNIT_TYPE* input,  // (B, T, N)
                            __global const int* lengths,      // (B)
                            __global float* gates,            // (B, T, D, 4H)
                            __global const float16* weights   // (D, PANELS, N padded)
#if BIAS_TERM
                            , __global const float* bias      // (D, 4H)
#endif
                            RUN_TIME_CONSTANTS)
{
    DECLARE_RANGE(first_row, stop_row, BATCH_SIZE * MAX_SEQUENCE_LENGTH, 0);
    DECLARE_RANGE(first_panel, stop_panel, PANELS, 1);
    const int d = get_global_id(2);

    // List the rows that are not padding. A short tile repeats the first one.
    int rows[MAX_CHUNK_ROWS], starts[MAX_CHUNK_ROWS + TILE_ROWS], row_count = 0;
    NO_UNROLL for (int row = first_row; row < stop_row; row++) {
        if (row % MAX_SEQUENCE_LENGTH < lengths[row / MAX_SEQUENCE_LENGTH]) {
            rows[row_count] = row;
            starts[row_count++] = row * INPUT_SIZE;
        }
    }
    if (row_count == 0)
        return;
    FOR_EACH_ROW(row, TILE_ROWS)
        starts[row_count + row] = starts[0];

    const int prefetch_step = GET_PREFETCH_STEP(row_count);
    for (int n = first_panel; n < stop_panel; n++) {
        __global const float16* panel = weights + (d * PANELS + n) * PAD_DEPTH(INPUT_SIZE);
        ByteAddress next = (ByteAddress)(panel + INPUT_SIZE);
        const float16 biases = LOAD_BIASES(d, n);
        FOR_EACH_TILE(first, count, row_count) {
            float16 sums[TILE_ROWS];
#define MULTIPLY(rows) \
    multiply_panel(sums, rows, input, starts + first, 0, panel, INPUT_SIZE, next, prefetch_step)
            WITH_FIXED_ROWS(count, MULTIPLY)
            next += INPUT_SIZE * prefetch_step;
            NO_UNROLL for (int r = 0; r < count; r++)
                store_gates(gates + (rows[first + r] * DIRECTIONS + d) * 4 * HIDDEN_SIZE, n,
                            sums[r] + biases);
        }
    }
}
