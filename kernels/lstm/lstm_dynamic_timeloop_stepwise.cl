// One step of the timeloop, for a GPU and an R too large for one work-group. The groups
// partition the units and the sequences, and only the end of a launch synchronises them.
#include "common.h"
#include "group.h"
#include "lstm_gates.h"
#include "lstm_gpu.h"
#include "lstm_step_product.h"
#include "lstm_timeloop.h"

#define ITEM_SEQUENCES (MAX_ROWS / SUBSETS)

// `states` has three planes: h before an even step, h before an odd step, and the cell. Each is
// (STATE_SIZE / 4, B, 4), so that neighbouring sequences are read from one cache line.
#define STATE(plane, b, unit) \
    ((((d * 3 + (plane)) * (STATE_SIZE / 4) + (unit) / 4) * BATCH_SIZE + (b)) * 4 + (unit) % 4)

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void lstm_dynamic_timeloop_stepwise(
    __global const float* gates,      // (B, T, D, 4H)
    __global const int* lengths,      // (B)
    __global UNIT_TYPE* output,       // (B, T, D, H)
    __global const float4* recurrent  // (D, blocks, STATE_SIZE, TILE_UNITS)
    OPTIONAL_PARAMETERS,
    __global float* states
    RUN_TIME_CONSTANTS)
{
    __local int active_count, sequences[MAX_ROWS], rows[MAX_ROWS], is_last_step[MAX_ROWS];
    __local float4 partial_sums[SUBSETS * ITEM_ROWS][UNIT_ITEMS];
    const int item = get_local_id(0), block = get_group_id(0), d = get_group_id(2);
    const int first_b = get_group_id(1) * GROUP_SEQUENCES;
    const int end_b = min(first_b + GROUP_SEQUENCES, BATCH_SIZE);

    if (STEP < 0) {  // initialise the states, and the results for steps that will never run
        const int unit = block * TILE_UNITS + item % TILE_UNITS;
        for (int b = first_b + item / TILE_UNITS; b < end_b; b += ITEMS / TILE_UNITS) {
            const float h = unit < HIDDEN_SIZE ? INITIAL_HIDDEN(STATE_ROW(b, d) + unit) : 0.0f;
            const float c = unit < HIDDEN_SIZE ? INITIAL_CELL(STATE_ROW(b, d) + unit) : 0.0f;
            states[STATE(0, b, unit)] = states[STATE(1, b, unit)] = h;
            states[STATE(2, b, unit)] = c;
            if (unit < HIDDEN_SIZE) {
                SAVE_HIDDEN(STATE_ROW(b, d) + unit, h);
                SAVE_CELL(STATE_ROW(b, d) + unit, c);
                for (int t = lengths[b]; t < MAX_SEQUENCE_LENGTH; t++)
                    STORE(UNIT_TYPE, output, OUTPUT_ROW(b, t, d) + unit, 0.0f);
            }
        }
    }

    // List the group's sequences that have not ended.
    const int item_sequence = first_b + item;
    const int item_length = item_sequence < end_b ? lengths[item_sequence] : 0;
    if (item == 0)
        active_count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (0 <= STEP && STEP < item_length) {
        const int index = atomic_inc(&active_count);
        sequences[index] = item_sequence;
        rows[index] = OUTPUT_ROW(item_sequence, TIME(d, STEP, item_length), d);
        is_last_step[index] = STEP == item_length - 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int count = active_count;  // continue even if 0: PoCL miscompiles a return before barriers

    const ThreadTile tile = get_thread_tile(item, max(count, 1));
    float4 sums[ITEM_ROWS][ITEM_UNITS] = {{(float4)0.0f}};
    if (count > 0 && (STEP > 0 || INIT_HIDDEN_TERM)) {  // R times zero is zero
        __global const float4* h = (__global const float4*)(states + STATE(STEP % 2, 0, 0));
        recurrent += (d * get_num_groups(0) + block) * STATE_SIZE * TILE_UNITS;
        if (tile.slices <= 4)  // partial_sums is not needed yet, so it holds the stages
            multiply_staged(sums, tile, recurrent, h, BATCH_SIZE, sequences, count, partial_sums[0]);
        else
            multiply_directly(sums, tile, recurrent, h, BATCH_SIZE, sequences, count);
    }

    // A work-item finishes ITEM_UNITS units of up to ITEM_SEQUENCES sequences. It loads all their gates
    // and cells at once, so that their latencies overlap.
    const int lane = item % UNIT_ITEMS, first_unit = block * TILE_UNITS + lane;
    float4 input_gates[ITEM_UNITS][ITEM_SEQUENCES];
    float c[ITEM_UNITS][ITEM_SEQUENCES];
    UNROLL for (int u = 0; u < ITEM_UNITS; u++) {
        UNROLL for (int n = 0; n < ITEM_SEQUENCES; n++) {
            const int r = item / UNIT_ITEMS + n * SUBSETS, unit = first_unit + u * UNIT_ITEMS;
            if (r < count && unit < HIDDEN_SIZE) {
                input_gates[u][n] = load_gates(gates + 4 * rows[r] + unit);
                c[u][n] = states[STATE(2, sequences[r], unit)];
            }
        }
    }
    UNROLL for (int u = 0; u < ITEM_UNITS; u++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int r = 0; r < ITEM_ROWS; r++)
            if (tile.slice < tile.slices)
                partial_sums[(tile.slice * ITEM_ROWS + r) * tile.row_blocks + tile.row_block]
                            [UNIT_INDEX(item)] = sums[r][u];
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int n = 0; n < ITEM_SEQUENCES; n++) {
            const int r = item / UNIT_ITEMS + n * SUBSETS, unit = first_unit + u * UNIT_ITEMS;
            if (r >= count || unit >= HIDDEN_SIZE)
                continue;
            float4 sum = 0.0f;
            #pragma unroll 4
            for (int slice = 0; slice < tile.slices; slice++)
                sum += partial_sums[slice * ITEM_ROWS * tile.row_blocks + r][lane];
            sum += input_gates[u][n];
            const int b = sequences[r];
            const float h = UPDATE_UNIT(sum, &c[u][n], d, unit);
            states[STATE(2, b, unit)] = c[u][n];
            states[STATE((STEP + 1) % 2, b, unit)] = h;
            STORE(UNIT_TYPE, output, rows[r] + unit, h);
            if (is_last_step[r]) {
                SAVE_HIDDEN(STATE_ROW(b, d) + unit, h);
                SAVE_CELL(STATE_ROW(b, d) + unit, c[u][n]);
            }
        }
    }
}
