// softmax(SCALE * query @ key^T + mask) @ value on a GPU. A work-group takes TILE queries, and
// meets the keys TILE at a time, so only one tile of scores ever exists, in local memory.
// A vector runs along 4 queries. A work-item has 4 keys of the scores, and 4 features of each
// TILE features of the output.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "group.h"
#define ITEM_ROWS 4
#define ITEM_VECTORS 1
#include "item_tile.h"

#define WIDTH (TILE / 4)
#define PITCH (WIDTH + 1)  // in vectors; + 1 spreads a column over the banks
#define VALUE_TILES ((VALUE_SIZE + TILE - 1) / TILE)

// Copy TILE tokens of P to `target`, (feature, token). Adjacent work-items read 8 features.
#define COPY_TRANSPOSED(target, P, buffer, first, count) \
    UNROLL for (int n = 0; n < (HEAD_SIZE + 7) / 8 * 4; n++) { \
        const int d = n / 4 * 8 + item % 8, token = n % 4 * 8 + item / 8; \
        if (HEAD_SIZE % 8 == 0 || d < HEAD_SIZE) \
            ((__local float*)target)[4 * PITCH * d + token] = \
                READ(P, buffer, b, f, w, z, min(first + token, count - 1), d); \
    }

__kernel WHOLE_GROUP
void sdpa_gpu_tiled(__global const QUERY_TYPE* query, __global const KEY_TYPE* key,
                    __global const VALUE_TYPE* value,
#if MASK_TERM
                    __global const MASK_TYPE* mask,
#endif
                    __global OUTPUT_TYPE* restrict output RUN_TIME_CONSTANTS)
{
    __local float4 queries[HEAD_SIZE * PITCH], weights[TILE * PITCH], partials[WIDTH * PITCH];
    __local float4 operands[OPERAND_VECTORS];  // first the keys, and then their values
    DECLARE_COORDINATES(TILES, get_group_id(0));
    const int item = get_local_id(0) % GROUP_SIZE, first_query = y * TILE;
    const int row = GET_GRID_COLUMN(item, WIDTH), column = GET_GRID_ROW(item, WIDTH);
    const int4 positions = first_query + 4 * column + (int4)(0, 1, 2, 3);
    COPY_TRANSPOSED(queries, QUERY, query, first_query, OUTPUT_SIZE_Y)

    float4 maximum = -INFINITY, total = 0.0f, sums[VALUE_TILES][4][1] = {{{(float4)0.0f}}};
    const int key_stop = IS_CAUSAL ? min(first_query + TILE, KEY_COUNT) : KEY_COUNT;
    #pragma unroll 1
    for (int first_key = 0; first_key < key_stop; first_key += TILE) {
        COPY_TRANSPOSED(operands, KEY, key, first_key, KEY_COUNT)
        barrier(CLK_LOCAL_MEM_FENCE);
        float4 scores[4][1] = {{(float4)0.0f}}, largest = maximum;
        #pragma unroll 16
        for (int d = 0; d < HEAD_SIZE; d++)
            update_tile(scores, operands + d * PITCH + row, queries + d * PITCH + column, 0);
        UNROLL for (int r = 0; r < 4; r++) {
            const int k = first_key + 4 * row + r;
            float4 score = SCALE * scores[r][0];
#if MASK_TERM
#define READ_MASK(lane) \
    READ(MASK, mask, b, f, w, z, min(positions.lane, OUTPUT_SIZE_Y - 1), min(k, KEY_COUNT - 1))
            const float4 masks = {READ_MASK(s0), READ_MASK(s1), READ_MASK(s2), READ_MASK(s3)};
            score = !IS_BOOL_MASK ? score + masks : masks != 0.0f ? score : (float4)-INFINITY;
#endif
            const int4 stops = IS_CAUSAL ? min(positions + 1, KEY_COUNT) : (int4)KEY_COUNT;
            scores[r][0] = k < stops ? score : (float4)-INFINITY;
            largest = fmax(largest, scores[r][0]);
        }
        partials[row * PITCH + column] = largest;
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL for (int n = 0; n < VALUE_TILES * TILE * TILE / GROUP_SIZE; n++) {
            const int slot = n * GROUP_SIZE + item;
            const int k = first_key + slot / (VALUE_TILES * TILE), d = slot % (VALUE_TILES * TILE);
            ((__local float*)operands)[slot] =
                k < KEY_COUNT && d < VALUE_SIZE ? READ(VALUE, value, b, f, w, z, k, d) : 0.0f;
        }
        // When a new maximum appears, the sums so far are scaled down to match it.
        UNROLL for (int other = 0; other < WIDTH; other++)
            largest = fmax(largest, partials[other * PITCH + column]);
        const float4 shift = largest == -INFINITY ? (float4)0.0f : largest;
        const float4 correction = exp(maximum - shift);
        maximum = largest;
        total *= correction;
        UNROLL for (int r = 0; r < 4; r++) {
            const float4 weight = exp(scores[r][0] - shift);
            weights[(4 * row + r) * PITCH + column] = weight;
            total += weight;
            UNROLL for (int n = 0; n < VALUE_TILES; n++)
                sums[n][r][0] *= correction;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 16
        for (int k = 0; k < TILE; k++)
            UNROLL for (int n = 0; n < VALUE_TILES; n++)
                update_tile(sums[n], operands + (k * VALUE_TILES + n) * WIDTH + row,
                            weights + k * PITCH + column, 0);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    partials[row * PITCH + column] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0.0f;
    UNROLL for (int other = 0; other < WIDTH; other++)
        total += partials[other * PITCH + column];
    UNROLL for (int n = 0; n < 4 * VALUE_TILES; n++) {
        const int d = n / 4 * TILE + 4 * row + n % 4;
        float4 results = sums[n / 4][n % 4][0] / total;
        if (ZEROES_MASKED_ROWS)
            results = total == 0.0f ? (float4)0.0f : results;
        UNROLL for (int lane = 0; lane < 4; lane++)
            if (d < VALUE_SIZE && positions.s0 + lane < OUTPUT_SIZE_Y)
                WRITE_OUTPUT(GET_LANE(results, lane), b, f, w, z, positions.s0 + lane, d);
    }
}
