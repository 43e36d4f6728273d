// A chain of element-wise functions on a CPU, 16 elements at a time.
// The lanes run along x, or along the features if the output is blocked.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"

__kernel SINGLE_WORK_ITEM
void eltwise_cpu_vector(FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    const int column_count = IS_BLOCKED ? OUTPUT_SIZE_X : (OUTPUT_SIZE_X + 15) / 16;
    DECLARE_RANGE(first_column, stop_column, column_count, 0);
    DECLARE_RANGE(first_row, stop_row, OUTPUT_SIZE_Y, 1);
    DECLARE_RANGE(first_plane, stop_plane, PLANES_LENGTH, 2);

    FOR_EACH_POSITION(PLANES, plane, first_plane, stop_plane) {
        const int feature = IS_BLOCKED ? 16 * f : f;  // if the output is blocked, f counts blocks
        for (int row = first_row; row < stop_row; row++)
            NO_UNROLL for (int n = first_column; n < stop_column; n++) {
                const int column = IS_BLOCKED ? n : 16 * n;
                const int lane_count =
                    COUNT_LANES(IS_BLOCKED ? OUTPUT_FEATURE_NUM - feature : OUTPUT_SIZE_X - column);
                WRITE_LANES(0.0f, b, feature, w, z, row, column);
            }
    }
}
