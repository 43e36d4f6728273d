// Transform 3 x 3 weights into (point, input feature, output feature). A work-item has one window.
#include "common.h"
#include "primitive.h"
#include "winograd_gpu.h"
#include "winograd.h"

__kernel void winograd_gpu_weights(__global const FILTER_TYPE* weights,
                                   __global float* transformed RUN_TIME_CONSTANTS)
{
    DECLARE_ELEMENT(ITEMS);  // y is the input feature, and x the output feature
    float window[3][3], points[POINTS][POINTS];
    FOR_EACH_POINT(i, j, 3)
        window[i][j] = READ(FILTER, weights, x, y, 0, 0, i, j);
    TRANSFORM_PATCH(transform_weights, points, POINTS, window, 3);
    FOR_EACH_POINT(i, j, POINTS)
        transformed[GET_POINT_INDEX(i, j, (int)get_global_id(0))] = points[i][j];
}
