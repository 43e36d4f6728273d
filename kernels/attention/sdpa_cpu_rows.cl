// Attention on a CPU for a few queries, as when a decoder adds one token. They could not fill the
// lanes, so a lane is a feature here, and in the softmax a key. Keys are taken 16 at a time, and
// the sums so far are scaled to each new maximum.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"

// Loop over `size` features, 16 at a time.
#define FOR_EACH_VECTOR(n, size) \
    NO_UNROLL for (int n = 0, lane_count; \
                   lane_count = COUNT_LANES(size - 16 * n), 16 * n < size; n++)

__kernel SINGLE_WORK_ITEM
void sdpa_cpu_rows(__global const QUERY_TYPE* query, __global const KEY_TYPE* key,
                   __global const VALUE_TYPE* value,
#if MASK_TERM
                   __global const MASK_TYPE* mask,
#endif
                   __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    float16 queries[MAX_HEAD_SIZE / 16], sums[MAX_HEAD_SIZE / 16];
    DECLARE_RANGE(first_row, stop_row, ROWS_LENGTH, 0);
    FOR_EACH_POSITION(ROWS, row, first_row, stop_row) {
        FOR_EACH_VECTOR(n, HEAD_SIZE)
            queries[n] = SCALE * READ_LANES(QUERY, query, b, f, w, z, y, 16 * n);
        FOR_EACH_VECTOR(n, OUTPUT_SIZE_X)
            sums[n] = 0.0f;

        float maximum = -FLT_MAX, total = 0.0f, values[16] = {0.0f};
        const int key_count = IS_CAUSAL ? min(y + 1, KEY_COUNT) : KEY_COUNT;
        for (int first = 0; first < key_count; first += 16) {
            const int count = min(16, key_count - first);
            NO_UNROLL for (int k = 0; k < count; k++) {
                float16 products = 0.0f;
                FOR_EACH_VECTOR(n, HEAD_SIZE) {
                    const float16 keys = READ_LANES(KEY, key, b, f, w, z, first + k, 16 * n);
                    products += fill_tail(queries[n] * keys, lane_count, 0.0f);
                }
                values[k] = sum_lanes(products);
            }
            float16 scores = vload16(0, values);
#if MASK_TERM
            const int lane_count = count;
            const float16 masks = READ_LANES(MASK, mask, b, f, w, z, y, first);
            scores = !IS_BOOL_MASK ? scores + masks : masks != 0.0f ? scores : (float16)-INFINITY;
#endif
            scores = fill_tail(scores, count, -INFINITY);

            const float old_maximum = maximum;
            maximum = fmax(maximum, max_lanes(scores));
            const float correction = exp_lanes(old_maximum - maximum).x;
            const float16 weights = exp_lanes(scores - maximum);
            total = total * correction + sum_lanes(weights);
            vstore16(weights, 0, values);
            FOR_EACH_VECTOR(n, OUTPUT_SIZE_X) {
                float16 sum = 0.0f;
                NO_UNROLL for (int k = 0; k < count; k++)
                    sum += values[k] * READ_LANES(VALUE, value, b, f, w, z, first + k, 16 * n);
                sums[n] = sums[n] * correction + sum;
            }
        }
        const bool is_zero = ZEROES_MASKED_ROWS && total == 0.0f;
        FOR_EACH_VECTOR(n, OUTPUT_SIZE_X)
            WRITE_LANES(is_zero ? (float16)0.0f : sums[n] / total, b, f, w, z, y, 16 * n);
    }
}
