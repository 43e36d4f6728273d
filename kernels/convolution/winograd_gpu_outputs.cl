// Transform the products, (point, feature, patch), into the output. A work-item takes one feature
// of one patch. The group then redistributes the results, so that its stores coalesce.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "group.h"
#include "window.h"
#include "winograd_gpu.h"
#include "winograd.h"

__kernel WHOLE_GROUP
void winograd_gpu_outputs(__global const float* products, __global const INPUT0_TYPE* input,
                          __global const FILTER_TYPE* weights,
#if BIAS_TERM
                          __global const BIAS_TYPE* bias,
#endif
                          FUSED_OPS_DECLS __global OUTPUT_TYPE* restrict output RUN_TIME_CONSTANTS)
{
    __local float lines[PATCH_SIZE][GROUP_SIZE * PATCH_SIZE];
    const int item = get_local_id(0), first_item = get_group_id(0) * GROUP_SIZE;
    float points[POINTS][POINTS], patch[PATCH_SIZE][PATCH_SIZE];
    const int index = min(first_item + item, ITEMS_LENGTH - 1);
    FOR_EACH_POINT(i, j, POINTS)
        points[i][j] = products[GET_POINT_INDEX(i, j, index)];
    TRANSFORM_PATCH(transform_products, patch, PATCH_SIZE, points, POINTS);
    float total = 0.0f;
    FOR_EACH_POINT(i, j, PATCH_SIZE) {
        lines[i][item * PATCH_SIZE + j] = patch[i][j];
        total += patch[i][j];
    }
    // The transforms spread an infinity or a NaN over the patch, so it is then computed directly.
    #pragma unroll 1
    for (int n = 0; n < (isfinite(total) ? 0 : PATCH_SIZE * PATCH_SIZE); n++) {
        DECLARE_COORDINATES(ITEMS, index);  // b is the feature, f the image, and (y, x) the patch
        float sum = 0.0f;
        FOR_WINDOW(Y, y * PATCH_SIZE + n / PATCH_SIZE, ky, in_y)
        FOR_WINDOW(X, x * PATCH_SIZE + n % PATCH_SIZE, kx, in_x)
            for (int k = 0; k < FILTER_IFM_NUM && IS_IN_INPUT(Y, in_y) && IS_IN_INPUT(X, in_x); k++)
                sum += READ(INPUT0, input, f, k, 0, 0, in_y, in_x)
                     * READ(FILTER, weights, b, k, 0, 0, ky, kx);
        lines[n / PATCH_SIZE][item * PATCH_SIZE + n % PATCH_SIZE] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_POINT(part, i, PATCH_SIZE) {
        const int slot = part * GROUP_SIZE + item, owner = first_item + slot / PATCH_SIZE;
        DECLARE_COORDINATES(ITEMS, min(owner, ITEMS_LENGTH - 1));
        const int out_y = y * PATCH_SIZE + i, out_x = x * PATCH_SIZE + slot % PATCH_SIZE;
        float value = lines[i][slot];
#if BIAS_TERM
        value += READ(BIAS, bias, 0, b, 0, 0, 0, 0);
#endif
        WRITE_OUTPUT_IF(owner < ITEMS_LENGTH && out_y < OUTPUT_SIZE_Y && out_x < OUTPUT_SIZE_X,
                        value, f, b, 0, 0, min(out_y, OUTPUT_SIZE_Y - 1),
                        min(out_x, OUTPUT_SIZE_X - 1));
    }
}
