// The sum, mean, maximum or minimum on a CPU, 16 elements at a time. If the lanes run along a kept
// axis, each is a result of its own. If they run along x and that is reduced, they are combined.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "reduction.h"
#include "vector_sum.h"

#define IS_EXTREME (REDUCE_MAX_MODE || REDUCE_MIN_MODE)
#define SIGN (REDUCE_MIN_MODE ? -1.0f : 1.0f)  // min(x) is -max(-x)
#define NEUTRAL (IS_EXTREME ? -INFINITY : 0.0f)

__kernel SINGLE_WORK_ITEM
void reduce_cpu_vector(__global const INPUT0_TYPE* input,
                       FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_RANGE(first, stop, VECTORS_LENGTH, 0);
    FOR_EACH_POSITION(VECTORS, n, first, stop) {  // along the lanes' axis it counts vectors
        const int feature = LANES_ALONG_F ? 16 * f : f, column = LANES_ALONG_F ? x : 16 * x;
        const int lane_count =
            min(16, LANES_ALONG_F ? KEPT_FEATURE_NUM - feature : KEPT_SIZE_X - column);
        const int output_lane_count = lane_count;

        VectorSum sum;
        clear_sum(&sum);
        float16 result = NEUTRAL;
        FOR_EACH_REDUCED_FROM(b, feature, w, z, y, column, COMBINES_LANES ? 16 : 1) {
            const int lane_count =
                COMBINES_LANES ? min(16, REDUCED_SIZE_X - in_x) : output_lane_count;
            float16 values = SIGN * READ_LANES(INPUT0, input, in_b, in_f, in_w, in_z, in_y, in_x);
            if (COMBINES_LANES)
                values = fill_tail(values, lane_count, NEUTRAL);
            if (IS_EXTREME)
                result = MAXIMUM(result, values);
            else
                add_vector(&sum, values);
        }
        if (!IS_EXTREME)
            result = GET_TOTAL(sum);
        if (COMBINES_LANES)
            result = !IS_EXTREME ? sum_lanes(result) : any(isnan(result)) ? NAN : max_lanes(result);
        if (REDUCE_MEAN_MODE)
            result /= (float)REDUCED_LENGTH;
        WRITE_LANES(SIGN * result, b, feature, w, z, y, column);
    }
}
