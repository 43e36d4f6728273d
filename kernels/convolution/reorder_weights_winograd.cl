// Transform 3 x 3 weights for convolution_cpu_winograd, into
// (block of 16 outputs, point, input feature, 16 outputs). One work-item takes 16 windows.
// Features of zeros complete the last run.
#include "common.h"
#include "primitive.h"
#include "lanes.h"
#include "winograd.h"

__kernel SINGLE_WORK_ITEM
void reorder_weights_winograd(__global const FILTER_TYPE* weights,
                              __global float16* packed RUN_TIME_CONSTANTS)
{
    const int feature = get_global_id(0), block = get_global_id(1);
    const int lane_count = min(16, FILTER_OFM_NUM - 16 * block);

    float16 line[3], rows[3][POINTS], column[POINTS];
    NO_UNROLL for (int ky = 0; ky < 3; ky++) {
        NO_UNROLL for (int kx = 0; kx < 3; kx++)
            line[kx] = feature < FILTER_IFM_NUM
                ? READ_LANES(FILTER, weights, 16 * block, feature, 0, 0, ky, kx) : (float16)0.0f;
        transform_weights(rows[ky], line);
    }
    NO_UNROLL for (int j = 0; j < POINTS; j++) {
        for (int ky = 0; ky < 3; ky++)
            line[ky] = rows[ky][j];
        transform_weights(column, line);
        for (int i = 0; i < POINTS; i++)
            packed[((block * POINTS + i) * POINTS + j) * get_global_size(0) + feature] = column[i];
    }
}
