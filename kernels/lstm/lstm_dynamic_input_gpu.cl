// gates = W x + bias as a tiled matrix product, for a GPU. A row is one step of one sequence.
// A work-group makes a tile of TILE_ROWS rows by TILE_UNITS units, staging TILE_DEPTH columns of
// both operands in local memory at a time.
#include "common.h"
#include "group.h"
#define ITEM_VECTORS ITEM_UNITS
#include "item_tile.h"
#include "lstm_gpu.h"

#define TILE_ROWS (SUBSETS * ITEM_ROWS)
#define STAGES ((INPUT_SIZE + TILE_DEPTH - 1) / TILE_DEPTH)
#define X_LOADS (TILE_ROWS * TILE_DEPTH / ITEMS)  // what each work-item fetches for a stage
#define W_LOADS (TILE_UNITS * TILE_DEPTH / ITEMS)

INLINE void load_stage(int stage, float* x, __global const UNIT_TYPE* input, const int* starts,
                       int column, float4* w, __global const float4* weights)
{
    const bool in_bounds = INPUT_SIZE % TILE_DEPTH == 0 || stage * TILE_DEPTH + column < INPUT_SIZE;
    UNROLL for (int n = 0; n < X_LOADS; n++)
        x[n] = in_bounds ? LOAD(UNIT_TYPE, input + starts[n], stage * TILE_DEPTH) : 0.0f;
    UNROLL for (int n = 0; n < W_LOADS; n++)
        w[n] = weights[stage * TILE_DEPTH * TILE_UNITS + n * ITEMS];
}

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void lstm_dynamic_input_gpu(__global const UNIT_TYPE* input,  // (B, T, N)
                            __global const int* lengths,      // (B)
                            __global float* gates,            // (B, T, D, 4H)
                            __global const float4* weights    // (D, blocks, N padded, TILE_UNITS)
#if BIAS_TERM
                            , __global const float* bias      // (D, 4H)
#endif
                            RUN_TIME_CONSTANTS)
{
    // The tiles are double-buffered, so that filling one never waits for the readers of the other.
    __local float4 x_tile[2][TILE_DEPTH][TILE_ROWS / 4 + 1];  // + 1 spreads a column over the banks
    __local float4 w_tile[2][TILE_DEPTH * TILE_UNITS];
    __local int rows[TILE_ROWS];
    const int item = get_local_id(0), d = get_group_id(2);
    const int blocks = (HIDDEN_SIZE + TILE_UNITS - 1) / TILE_UNITS;
    const int block = get_group_id(0) % blocks, tile = get_group_id(0) / blocks;

    // Tiles count only the rows that are not padding, within a window of TILE_ROWS sequences.
    const int first_b = get_group_id(1) * TILE_ROWS, end_b = min(first_b + TILE_ROWS, BATCH_SIZE);
    for (int r = item; r < TILE_ROWS; r += ITEMS) {
        int row = -1, t = tile * TILE_ROWS + r;
        #pragma unroll 16
        for (int b = first_b; b < end_b; b++) {
            row = t >= 0 ? b * MAX_SEQUENCE_LENGTH + t : row;
            t -= lengths[b];
        }
        rows[r] = t < 0 ? row : -1;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int stages = rows[0] < 0 ? 0 : STAGES;  // for padding; PoCL miscompiles a return here

    // The elements that this work-item loads into the shared tiles.
    const int column = item % TILE_DEPTH, fetched_row = item / TILE_DEPTH;
    int starts[X_LOADS];
    UNROLL for (int n = 0; n < X_LOADS; n++)
        starts[n] = max(rows[fetched_row + n * ITEMS / TILE_DEPTH], 0) * INPUT_SIZE + column;
    weights += (d * blocks + block) * STAGES * TILE_DEPTH * TILE_UNITS + item;
    // The position of its own sums.
    const int item_unit = UNIT_INDEX(item), item_row = SUBSET_INDEX(item) * ITEM_ROWS;
    float4 sums[ITEM_ROWS][ITEM_UNITS] = {{(float4)0.0f}};

    float next_x[X_LOADS];
    float4 next_w[W_LOADS];
    load_stage(0, next_x, input, starts, column, next_w, weights);
    #pragma unroll 1
    for (int stage = 0; stage < stages; stage++) {
        const int parity = stage % 2;
        __local float* x_column = (__local float*)x_tile[parity][column];
        UNROLL for (int n = 0; n < X_LOADS; n++)
            x_column[fetched_row + n * ITEMS / TILE_DEPTH] = next_x[n];
        UNROLL for (int n = 0; n < W_LOADS; n++)
            w_tile[parity][item + n * ITEMS] = next_w[n];
        barrier(CLK_LOCAL_MEM_FENCE);

        // The next stage is prefetched from global memory while this one is multiplied.
        load_stage(min(stage + 1, STAGES - 1), next_x, input, starts, column, next_w, weights);
        UNROLL for (int k = 0; k < TILE_DEPTH; k++)
            update_tile(sums, x_tile[parity][k] + item_row / 4,
                        w_tile[parity] + k * TILE_UNITS + item_unit, UNIT_ITEMS);
    }

    UNROLL for (int u = 0; u < ITEM_UNITS; u++) {
        const int unit = block * TILE_UNITS + u * UNIT_ITEMS + item_unit;
        if (unit >= HIDDEN_SIZE)
            continue;
        float4 biases = 0.0f;
#if BIAS_TERM
        biases = load_gates(bias + d * 4 * HIDDEN_SIZE + unit);
#endif
        UNROLL for (int r = 0; r < ITEM_ROWS; r++) {
            const int row = rows[item_row + r];
            if (row >= 0)
                store_gates(gates + 4 * (row * DIRECTIONS + d) * HIDDEN_SIZE + unit,
                            sums[r][u] + biases);
        }
    }
}
