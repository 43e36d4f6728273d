// Transform the input into (point, feature, patch). A work-item takes one feature of one patch.
#include "common.h"
#include "primitive.h"
#include "window.h"
#include "winograd_gpu.h"
#include "winograd.h"

__kernel void winograd_gpu_inputs(__global const INPUT0_TYPE* input,
                                  __global float* transformed RUN_TIME_CONSTANTS)
{
    DECLARE_ELEMENT(ITEMS);  // b is the feature, f the image, and (y, x) the patch
    float patch[POINTS][POINTS], points[POINTS][POINTS];
    FOR_EACH_POINT(i, j, POINTS) {
        const int in_y = y * PATCH_SIZE - PADDING_SIZE_Y + i;
        const int in_x = x * PATCH_SIZE - PADDING_SIZE_X + j;
        const bool is_inside = IS_IN_INPUT(Y, in_y) & IS_IN_INPUT(X, in_x);
        patch[i][j] = is_inside ? READ(INPUT0, input, f, b, 0, 0, in_y, in_x) : 0.0f;
    }
    TRANSFORM_PATCH(transform_inputs, points, POINTS, patch, POINTS);
    FOR_EACH_POINT(i, j, POINTS)
        transformed[GET_POINT_INDEX(i, j, (int)get_global_id(0))] = points[i][j];
}
