// The timeloop for a CPU. A work-item takes some of the sequences, and a share of the units.
// If it has all the units, it depends on no other work-item, and one launch runs every step.
// If not, each step is a launch of its own, since only a launch synchronizes all cores.
//
// With FUSED_INPUT, it also computes W x + bias, for as many steps at a time as fill CHUNK_ROWS
// rows. The gates then stay in the core's cache, and the layer needs no other launch.
#include "common.h"
#include "primitive.h"
#include "lanes.h"
#include "register_tile.h"
#define ROW_TYPE float
#define RUN_LENGTH 4
#define STEP_OFFSET(k) (4 * (k))
#define MAX_PANELS 4
#include "panel_product.h"
#define TARGET_TYPE UNIT_TYPE
#include "lstm_cpu.h"
#include "lstm_cpu_product.h"
#include "lstm_gates.h"
#include "lstm_timeloop.h"

// The fields of a row of scratch memory. A sequence keeps its states in the row of its slot.
#define STATE_SIZE (BLOCKS * LANES)
#define GATES(row) (rows + (row) * ROW_PITCH)
#define HIDDEN_BEFORE(step, slot) (GATES(slot) + (4 + (step) % 2) * STATE_SIZE)
#define CELL(slot) (GATES(slot) + 6 * STATE_SIZE)
#define INPUTS(row) (GATES(row) + 7 * STATE_SIZE)

#if PEEPHOLE_TERM
#define PEEPHOLES(gate) load_block(peepholes + (d * 3 + gate) * HIDDEN_SIZE, block)
#else
#define PEEPHOLES(gate) 0.0f
#endif

// Fill `slots` with this work-item's sequences, longest first, and return their number. Those that
// have not ended are then always the first slots. `share_count` work-items split each bundle of
// sequences: they take one each in turn, forth and back, so that their totals are nearly equal.
static int assign_slots(int* slots, __global const int* lengths, int batch_size, int share_count)
{
    const int bundle = get_global_id(0) / share_count, share = get_global_id(0) % share_count;
    const int bundle_count = get_global_size(0) / share_count;
    const int first = SPLIT(batch_size, bundle, bundle_count);
    const int count = SPLIT(batch_size, bundle + 1, bundle_count) - first;
    for (int n = 0; n < count; n++) {  // an insertion sort
        int index = n;
        for (; index > 0 && lengths[slots[index - 1]] < lengths[first + n]; index--)
            slots[index] = slots[index - 1];
        slots[index] = first + n;
    }
    int slot = 0;
    for (int n; (n = slot * share_count + (slot % 2 ? share_count - 1 - share : share)) < count;)
        slots[slot++] = slots[n];
    return slot;
}

__kernel SINGLE_WORK_ITEM void lstm_dynamic_timeloop_cpu(
#if FUSED_INPUT
    __global const INPUT_TYPE* input,  // (B, T, N)
#else
    __global const float* gates,       // (B, T, D, 4H)
#endif
    __global const int* lengths,       // (B)
    __global UNIT_TYPE* output,        // (B, T, D, H)
    __global const float16* recurrent  // (D, PANELS, H padded)
    OPTIONAL_PARAMETERS,
    __global float* scratch            // (get_global_size(0), D, CHUNK_ROWS + 1, ROW_PITCH)
#if FUSED_INPUT
    , __global const float16* weights  // (D, PANELS, N padded)
#endif
#if BIAS_TERM
    , __global const float* bias       // (D, 4H)
#endif
    RUN_TIME_CONSTANTS)
{
    DECLARE_RANGE(first_block, stop_block, BLOCKS, 1);
    const int first_panel = first_block * BLOCK_PANELS, stop_panel = stop_block * BLOCK_PANELS;
    const int d = get_global_id(2), stop_step = STEP + STEP_COUNT;
    __global float* rows =
        scratch + (get_global_id(0) * DIRECTIONS + d) * (CHUNK_ROWS + 1) * ROW_PITCH;
    int slots[MAX_BUNDLE_SIZE];
    const int slot_count = assign_slots(slots, lengths, BATCH_SIZE, SHARE_COUNT);

    // Step -1 initializes the states.
    for (int slot = 0; slot < slot_count && STEP < 0; slot++) {
        for (int unit = first_block * LANES; unit < stop_block * LANES; unit++) {
            const int i = STATE_ROW(slots[slot], d) + unit;
            HIDDEN_BEFORE(0, slot)[unit] = unit < HIDDEN_SIZE ? INITIAL_HIDDEN(i) : 0.0f;
            CELL(slot)[unit] = unit < HIDDEN_SIZE ? INITIAL_CELL(i) : 0.0f;
        }
    }
#if FUSED_INPUT
    for (int panel = first_panel; panel < stop_panel; panel++)
        vstore16(LOAD_BIASES(d, panel), panel, GATES(CHUNK_ROWS));
#endif

    int active_count = slot_count, first_row = 0, row_count = 0;
    for (int step = max(STEP, 0); step < stop_step; step++, first_row += active_count) {
        while (active_count > 0 && lengths[slots[active_count - 1]] <= step)
            active_count--;
        if (active_count == 0)
            break;

        // When the chunk is used up, fill its rows with W x + bias for the next steps.
        if (first_row == row_count) {
            first_row = row_count = 0;
            for (int s = step; s < stop_step && row_count + active_count <= CHUNK_ROWS; s++) {
                for (int slot = 0; slot < active_count && s < lengths[slots[slot]]; slot++) {
                    const int b = slots[slot], t = TIME(d, s, lengths[b]);
#if FUSED_INPUT
                    __global const INPUT_TYPE* x = input + (b * MAX_SEQUENCE_LENGTH + t) * INPUT_SIZE;
                    for (int k = 0; k + 16 <= INPUT_SIZE; k += 16)
                        vstore16(LOAD_BLOCK(INPUT_TYPE, x + k), 0, INPUTS(row_count) + k);
                    UNROLL for (int k = INPUT_SIZE / 16 * 16; k < PAD_DEPTH(INPUT_SIZE); k++)
                        INPUTS(row_count)[k] = k < INPUT_SIZE ? LOAD(INPUT_TYPE, x, k) : 0.0f;
#else
                    for (int panel = first_panel; panel < stop_panel; panel++)
                        vstore16(load_gates(gates + 4 * OUTPUT_ROW(b, t, d), panel), panel,
                                 GATES(row_count));
#endif
#if FUSED_INPUT && HAS_PREFETCH && HIDDEN_SIZE <= 256
                    // In a small layer, a step takes little longer than a cache miss on its output.
                    UNROLL for (int unit = 0; unit < HIDDEN_SIZE; unit += 16)
                        __builtin_prefetch(output + OUTPUT_ROW(b, t, d) + unit, 1, 3);
#endif
                    row_count++;
                }
            }
#if FUSED_INPUT
            const int depth = PAD_DEPTH(INPUT_SIZE);
            const Product product = {GATES(0), GATES(CHUNK_ROWS), 0, INPUTS(0),
                                     weights + d * PANELS * depth, depth};
            compute_product(&product, row_count, first_panel, stop_panel, false);
#endif
        }

        // Add R h, unless h is zero. The order alternates, so a step begins with cached weights.
        if (step > 0 || INIT_HIDDEN_TERM) {
            const int depth = PAD_DEPTH(HIDDEN_SIZE);
            const Product product = {GATES(first_row), GATES(first_row), ROW_PITCH,
                                     HIDDEN_BEFORE(step, 0), recurrent + d * PANELS * depth, depth};
            compute_product(&product, active_count, first_panel, stop_panel, step % 2);
        }

        // Two short loops keep more blocks in flight than one long one would.
#define GATE(index) VECTOR(vload)(4 * block + index, GATES(first_row + slot))  // f, i, z, o
        for (int slot = 0; slot < active_count; slot++) {
            NO_UNROLL for (int block = first_block; block < stop_block; block++) {
                const floatn c = compute_cell(GATE(1), GATE(0), GATE(2),
                                              VECTOR(vload)(block, CELL(slot)), CLIP_LIMIT,
                                              PEEPHOLES(0), PEEPHOLES(2));
                VECTOR(vstore)(c, block, CELL(slot));
            }
        }
        for (int slot = 0; slot < active_count; slot++) {
            const int b = slots[slot], output_row = OUTPUT_ROW(b, TIME(d, step, lengths[b]), d);
            NO_UNROLL for (int block = first_block; block < stop_block; block++) {
                const floatn h = compute_hidden(GATE(3), VECTOR(vload)(block, CELL(slot)),
                                                CLIP_LIMIT, PEEPHOLES(1));
                VECTOR(vstore)(h, block, HIDDEN_BEFORE(step + 1, slot));
                store_block(output + output_row, block, h);
            }
            // The product reads a few lanes past H, where an infinite input would leave NaN.
            for (int unit = HIDDEN_SIZE; unit < PAD_DEPTH(HIDDEN_SIZE) && stop_block == BLOCKS; unit++)
                HIDDEN_BEFORE(step + 1, slot)[unit] = 0.0f;
        }
    }

    for (int slot = 0; slot < slot_count && stop_step == MAX_SEQUENCE_LENGTH; slot++) {
        const int b = slots[slot];
        for (int t = lengths[b]; t < MAX_SEQUENCE_LENGTH; t++)
            for (int block = first_block; block < stop_block; block++)
                store_block(output + OUTPUT_ROW(b, t, d), block, 0.0f);
        for (int unit = first_block * LANES; unit < min(stop_block * LANES, HIDDEN_SIZE); unit++) {
            SAVE_HIDDEN(STATE_ROW(b, d) + unit, HIDDEN_BEFORE(lengths[b], slot)[unit]);
            SAVE_CELL(STATE_ROW(b, d) + unit, CELL(slot)[unit]);
        }
    }
}
