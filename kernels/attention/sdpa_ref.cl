// softmax(SCALE * query @ key^T + mask) @ value. One work-item computes row y of the output.
// No score is stored: when a new maximum appears, the sums so far are scaled down to match it.
#include "common.h"
#include "functions.h"
#include "primitive.h"

__kernel void sdpa_ref(__global const QUERY_TYPE* query, __global const KEY_TYPE* key,
                       __global const VALUE_TYPE* value,
#if MASK_TERM
                       __global const MASK_TYPE* mask,
#endif
                       __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_ELEMENT(ROWS);  // x counts chunks of CHUNK_SIZE columns, which fit in private memory
    const int first = x * CHUNK_SIZE, count = min(CHUNK_SIZE, OUTPUT_SIZE_X - first);

    float maximum = -INFINITY, total = 0.0f, sums[CHUNK_SIZE] = {0.0f};
    for (int k = 0; k < (IS_CAUSAL ? min(y + 1, KEY_COUNT) : KEY_COUNT); k++) {
        float product = 0.0f;
        for (int d = 0; d < HEAD_SIZE; d++)
            product += READ(QUERY, query, b, f, w, z, y, d) * READ(KEY, key, b, f, w, z, k, d);
        product *= SCALE;
#if MASK_TERM
        const float mask_value = READ(MASK, mask, b, f, w, z, y, k);
        product = !IS_BOOL_MASK ? product + mask_value : mask_value != 0.0f ? product : -INFINITY;
#endif
        const float score = product;  // the Attention widget reads this and new_maximum
        if (score == -INFINITY)
            continue;
        const float new_maximum = fmax(maximum, score);
        const float correction = exp(maximum - new_maximum), weight = exp(score - new_maximum);
        maximum = new_maximum;
        total = total * correction + weight;
        for (int d = 0; d < count; d++)
            sums[d] = sums[d] * correction + weight * READ(VALUE, value, b, f, w, z, k, first + d);
    }
    const bool is_zero = ZEROES_MASKED_ROWS && total == 0.0f;
    for (int d = 0; d < count; d++)
        WRITE_OUTPUT(is_zero ? 0.0f : sums[d] / total, b, f, w, z, y, first + d);
}
