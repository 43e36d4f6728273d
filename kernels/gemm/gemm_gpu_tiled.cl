// ALPHA * a @ b + BETA * c on a GPU. group_product.h multiplies; this file finds the elements.
// Dimension 1 of the launch counts the matrices of a batch. If they all share one b, their rows
// form a single matrix.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "group.h"
#include "item_tile.h"

#if HAS_BATCH
#define DECLARE_ROW(row) DECLARE_COORDINATES(ROWS, (int)get_group_id(1) * ROW_COUNT + (row))
#else
#define DECLARE_ROW(row) const int b = 0, f = 0, w = 0, z = 0, y = row
#endif

#define FETCH_ROW(value, row, first_k, k) \
    DECLARE_ROW(row); \
    value = IS_IN_DEPTH(first_k + k) ? READ(INPUT0, input0, b, f, w, z, y, first_k + k) : 0.0f

#define FETCH_COLUMN(value, column, first_k, k) \
    DECLARE_ROW(0); \
    value = IS_IN_DEPTH(first_k + k) ? READ(INPUT1, input1, b, f, w, z, first_k + k, column) : 0.0f

#if INPUT2_TERM
#define ADD_BIAS(sum, column) ((sum) + BETA * READ(INPUT2, input2, b, f, w, z, y, column))
#else
#define ADD_BIAS(sum, column) (sum)
#endif

#define WRITE_SUM(sum, row, column, is_inside) \
    DECLARE_ROW(row); \
    WRITE_OUTPUT_IF(is_inside, ADD_BIAS(ALPHA * (sum), column), b, f, w, z, y, column)

__kernel WHOLE_GROUP
void gemm_gpu_tiled(__global const INPUT0_TYPE* input0, __global const INPUT1_TYPE* input1,
#if INPUT2_TERM
                    __global const INPUT2_TYPE* input2,
#endif
                    FUSED_OPS_DECLS __global OUTPUT_TYPE* restrict output RUN_TIME_CONSTANTS)
{
#include "group_product.h"
}
