// Convolution on a GPU, as a matrix product whose right operand is never stored. A row is an output
// feature, a column is a pixel, and the depth runs over (tap of the window, input feature).
// Dimension 1 of the launch counts the groups. group_product.h multiplies.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "group.h"
#include "window.h"
#include "item_tile.h"

#define GET_FEATURE(row) ((int)get_group_id(1) * ROW_COUNT + (row))

// The weights have been reordered to (tap, input feature, output feature).
#define FETCH_ROW(value, row, first_k, k) \
    const int index = (first_k + k) * OUTPUT_FEATURE_NUM + GET_FEATURE(row); \
    value = IS_IN_DEPTH(first_k + k) ? LOAD(FILTER_TYPE, weights, index) : 0.0f

// If a stage lies within one tap, all its elements share the tap's arithmetic and bounds checks.
#define GET_POSITION(AXIS, at, tap) \
    ((at) * STRIDE_SIZE_##AXIS - PADDING_SIZE_##AXIS + (int)(tap) * DILATION_SIZE_##AXIS)
#define FETCH_COLUMN(value, column, first_k, k) \
    DECLARE_COORDINATES(PIXELS, column); \
    const uint tap = (uint)(first_k + (FILTER_IFM_NUM % STAGE_DEPTH ? k : 0)) / FILTER_IFM_NUM; \
    const int feature = ((int)get_group_id(1) - (int)tap) * FILTER_IFM_NUM + first_k + k; \
    const int in_x = GET_POSITION(X, x, tap % FILTER_SIZE_X); \
    const int in_y = GET_POSITION(Y, y, tap / FILTER_SIZE_X % FILTER_SIZE_Y); \
    const int in_z = GET_POSITION(Z, z, tap / FILTER_SIZE_X / FILTER_SIZE_Y % FILTER_SIZE_Z); \
    const bool is_inside = IS_IN_INPUT(Z, in_z) & IS_IN_INPUT(Y, in_y) & IS_IN_INPUT(X, in_x); \
    value = is_inside && IS_IN_DEPTH(first_k + k) \
          ? READ(INPUT0, input, b, feature, 0, in_z, in_y, in_x) : 0.0f

#if BIAS_TERM
#define ADD_BIAS(sum, feature) ((sum) + READ(BIAS, bias, 0, feature, 0, 0, 0, 0))
#else
#define ADD_BIAS(sum, feature) (sum)
#endif

#define WRITE_SUM(sum, row, column, is_inside) \
    DECLARE_COORDINATES(PIXELS, column); \
    WRITE_OUTPUT_IF(is_inside, ADD_BIAS(sum, GET_FEATURE(row)), b, GET_FEATURE(row), w, z, y, x)

__kernel WHOLE_GROUP
void convolution_gpu_tiled(__global const INPUT0_TYPE* input, __global const FILTER_TYPE* weights,
#if BIAS_TERM
                           __global const BIAS_TYPE* bias,
#endif
                           FUSED_OPS_DECLS __global OUTPUT_TYPE* restrict output RUN_TIME_CONSTANTS)
{
#include "group_product.h"
}
