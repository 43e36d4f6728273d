// Pooling on a CPU, 16 features at a time. A work-item takes some rows of some blocks of features.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"

// Return the range (first, stop) of the steps from `start` on that lie in 0..size-1.
INLINE int2 clip_window(int start, int size, int steps, int dilation)
{
    if (start >= 0 && start + (steps - 1) * dilation < size)
        return (int2)(0, steps);
    const int first = (max(-start, 0) + dilation - 1) / dilation;
    return (int2)(first, max(first, min(steps, (size - start + dilation - 1) / dilation)));
}
#define CLIP(AXIS, start, size) clip_window(start, size, FILTER_SIZE_##AXIS, DILATION_SIZE_##AXIS)

// How many steps along AXIS count towards the divisor of an average.
#define COUNT(AXIS, start, steps) \
    (COUNT_INCLUDE_PAD ? CLIP(AXIS, start, INPUT0_SIZE_##AXIS + PADDING_AFTER_SIZE_##AXIS).y \
                       : steps.y - steps.x)

__kernel SINGLE_WORK_ITEM
void pooling_cpu_blocked(__global const INPUT0_TYPE* input,
                         FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_RANGE(first_y, stop_y, OUTPUT_SIZE_Y, 0);
    FOR_EACH_BLOCK(b, f) for (int y = first_y; y < stop_y; y++) {
        const int lane_count = COUNT_LANES(OUTPUT_FEATURE_NUM - f);
        const int top = y * STRIDE_SIZE_Y - PADDING_SIZE_Y;
        const int2 rows = CLIP(Y, top, INPUT0_SIZE_Y);
        for (int x = 0; x < OUTPUT_SIZE_X; x++) {
            const int left = x * STRIDE_SIZE_X - PADDING_SIZE_X;
            const int2 columns = CLIP(X, left, INPUT0_SIZE_X);
            float16 result = MAX_POOLING ? -INFINITY : 0.0f;
            NO_UNROLL for (int ky = rows.x; ky < rows.y; ky++) {
                float16 partial = MAX_POOLING ? -INFINITY : 0.0f;
                NO_UNROLL for (int kx = columns.x; kx < columns.y; kx++) {
                    const int in_y = top + ky * DILATION_SIZE_Y, in_x = left + kx * DILATION_SIZE_X;
                    const float16 values = READ_LANES(INPUT0, input, b, f, 0, 0, in_y, in_x);
                    partial = MAX_POOLING ? MAXIMUM(partial, values) : partial + values;
                }
                result = MAX_POOLING ? MAXIMUM(result, partial) : result + partial;
            }
            if (!MAX_POOLING)
                result /= (float)max(COUNT(Y, top, rows) * COUNT(X, left, columns), 1);
            WRITE_LANES(result, b, f, 0, 0, y, x);
        }
    }
}
