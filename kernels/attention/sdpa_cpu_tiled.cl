// Attention on a CPU. A lane is a query, so that softmax needs no sum across lanes, and key and
// value are read one scalar at a time, in any order of axes. Keys are taken KEY_CHUNK at a time:
// only their scores exist, in private memory, and the sums so far are scaled to each new maximum.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "register_tile.h"

#define KEY_CHUNK 144  // a multiple of TILE_ROWS

// results[row] = results[row] * factor + the sum over k of matrix[row, k] * vectors[k].
INLINE void multiply_tile(float16* results, int rows, int count, float16 factor,
                          __global const KEY_TYPE* matrix, int row_pitch, size_t pitch,
                          const float16* vectors, int depth, bool accumulates)
{
    float16 sums[TILE_ROWS];
    __global const KEY_TYPE* lines[TILE_ROWS];
    FOR_EACH_ROW(row, rows) {
        sums[row] = accumulates && row < count ? results[row] * factor : (float16)0.0f;
        lines[row] = matrix + min(row, count - 1) * row_pitch;
    }
    NO_UNROLL for (size_t k = 0; k < depth; k++)
        UPDATE_TILE(sums, rows, row, LOAD(KEY_TYPE, lines[row], k * pitch), vectors[k]);
    FOR_EACH_ROW(row, rows)
        if (row < count)
            results[row] = sums[row];
}

__kernel SINGLE_WORK_ITEM
void sdpa_cpu_tiled(__global const QUERY_TYPE* query, __global const KEY_TYPE* key,
                    __global const VALUE_TYPE* value,
#if MASK_TERM
                    __global const MASK_TYPE* mask,
#endif
                    __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    float16 queries[MAX_HEAD_SIZE], sums[MAX_HEAD_SIZE], scores[KEY_CHUNK];
    DECLARE_RANGE(first_vector, stop_vector, VECTORS_LENGTH, 0);
    FOR_EACH_POSITION(VECTORS, vector, first_vector, stop_vector) {  // y counts 16 queries as one
        const int top = 16 * y, lane_count = COUNT_LANES(OUTPUT_SIZE_Y - top);
        const int key_count = IS_CAUSAL ? min(top + 16, KEY_COUNT) : KEY_COUNT;
        NO_UNROLL for (int d = 0; d < HEAD_SIZE; d++)
            queries[d] = SCALE * READ_LANES(QUERY, query, b, f, w, z, top, d);

        float16 maximum = -FLT_MAX, total = 0.0f;
        for (int first_key = 0; first_key < key_count; first_key += KEY_CHUNK) {
            const int chunk_size = min(KEY_CHUNK, key_count - first_key);
            FOR_EACH_TILE(first, count, chunk_size) {
#define SCORE(rows) \
    multiply_tile(scores + first, rows, count, 0.0f, \
                  key + KEY_GET_INDEX(b, f, w, z, first_key + first, 0), \
                  KEY_Y_PITCH, KEY_X_PITCH, queries, HEAD_SIZE, false)
                WITH_FIXED_ROWS(count, SCORE)
            }

            const float16 old_maximum = maximum;
            NO_UNROLL for (int k = 0; k < chunk_size; k++) {
                float16 score = scores[k];
#if MASK_TERM
                const float16 masks = READ_LANES(MASK, mask, b, f, w, z, top, first_key + k);
                score = !IS_BOOL_MASK ? score + masks : masks != 0.0f ? score : (float16)-INFINITY;
#endif
                if (IS_CAUSAL)
                    score = top + LANE_INDICES >= first_key + k ? score : (float16)-INFINITY;
                scores[k] = score;
                maximum = score > maximum ? score : maximum;
            }
            const float16 correction = exp_lanes(old_maximum - maximum);
            total *= correction;
            NO_UNROLL for (int k = 0; k < chunk_size; k++) {
                scores[k] = exp_lanes(scores[k] - maximum);
                total += scores[k];
            }

            FOR_EACH_TILE(first, count, OUTPUT_SIZE_X) {
#define WEIGH(rows) \
    multiply_tile(sums + first, rows, count, correction, \
                  value + VALUE_GET_INDEX(b, f, w, z, first_key, first), \
                  VALUE_X_PITCH, VALUE_Y_PITCH, scores, chunk_size, first_key > 0)
                WITH_FIXED_ROWS(count, WEIGH)
            }
        }
        const float16 factor = 1.0f / total;
        NO_UNROLL for (int d = 0; d < OUTPUT_SIZE_X; d++) {
            float16 values = sums[d] * factor;
            if (ZEROES_MASKED_ROWS)
                values = total == 0.0f ? (float16)0.0f : values;
            WRITE_LANES(values, b, f, w, z, top, d);
        }
    }
}
