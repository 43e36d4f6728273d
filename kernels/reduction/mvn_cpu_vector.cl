// Layer norm along the last axis on a CPU, 16 elements at a time. A work-item takes some rows.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "vector_sum.h"

#define READ_ROW(P, buffer, column) READ_LANES(P, buffer, b, f, w, z, y, column)

__kernel SINGLE_WORK_ITEM
void mvn_cpu_vector(__global const INPUT0_TYPE* input,
#if SCALE_TERM
                    __global const SCALE_TYPE* scale,
#endif
#if BIAS_TERM
                    __global const BIAS_TYPE* bias,
#endif
                    FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_RANGE(first_row, stop_row, KEPT_LENGTH, 0);
    FOR_EACH_POSITION(KEPT, row, first_row, stop_row) {
        VectorSum sum;
        clear_sum(&sum);
        FOR_EACH_VECTOR(column)
            add_vector(&sum, fill_tail(READ_ROW(INPUT0, input, column), lane_count, 0.0f));
        const float mean = sum_lanes(GET_TOTAL(sum)) / REDUCED_SIZE_X;

        clear_sum(&sum);
        FOR_EACH_VECTOR(column) {
            const float16 deviations = READ_ROW(INPUT0, input, column) - mean;
            add_vector(&sum, fill_tail(deviations * deviations, lane_count, 0.0f));
        }
        const float factor = 1.0f / sqrt(sum_lanes(GET_TOTAL(sum)) / REDUCED_SIZE_X + EPSILON);

        FOR_EACH_VECTOR(column) {
            float16 values = (READ_ROW(INPUT0, input, column) - mean) * factor;
#if SCALE_TERM
            values *= READ_ROW(SCALE, scale, column);
#endif
#if BIAS_TERM
            values += READ_ROW(BIAS, bias, column);
#endif
            WRITE_LANES(values, b, f, w, z, y, column);
        }
    }
}
