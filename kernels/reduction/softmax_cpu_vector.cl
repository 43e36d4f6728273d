// Softmax along the last axis on a CPU, 16 elements at a time. A work-item takes some rows.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "vector_sum.h"

#define READ_ROW(column) READ_LANES(INPUT0, input, b, f, w, z, y, column)

__kernel SINGLE_WORK_ITEM
void softmax_cpu_vector(__global const INPUT0_TYPE* input,
                        FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_RANGE(first_row, stop_row, KEPT_LENGTH, 0);
    float16 cached[CACHED_COLUMNS / 16];  // these keep their exponentials for the last pass
    FOR_EACH_POSITION(KEPT, row, first_row, stop_row) {
        float16 maxima = -INFINITY;
        FOR_EACH_VECTOR(column) {
            const float16 values = fill_tail(READ_ROW(column), lane_count, -INFINITY);
            maxima = values > maxima ? values : maxima;
        }
        const float maximum = max_lanes(maxima);

        VectorSum sum;
        clear_sum(&sum);
        FOR_EACH_VECTOR(column) {
            const float16 weights = exp_lanes(READ_ROW(column) - maximum);
            if (column < CACHED_COLUMNS)
                cached[column / 16] = weights;
            add_vector(&sum, fill_tail(weights, lane_count, 0.0f));
        }
        const float total = sum_lanes(GET_TOTAL(sum));

        const float log_total = IS_LOG ? log(total) : 0.0f, factor = 1.0f / total;
        FOR_EACH_VECTOR(column) {
            float16 values;
            if (IS_LOG)
                values = READ_ROW(column) - maximum - log_total;
            else if (column < CACHED_COLUMNS)
                values = cached[column / 16] * factor;
            else
                values = exp_lanes(READ_ROW(column) - maximum) * factor;
            WRITE_LANES(values, b, f, w, z, y, column);
        }
    }
}
