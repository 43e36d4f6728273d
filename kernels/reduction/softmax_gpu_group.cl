// Softmax, or its logarithm, on a GPU. One work-group normalizes one row.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "group.h"
#include "reduction.h"
#include "group_reduction.h"

__kernel WHOLE_GROUP
void softmax_gpu_group(__global const INPUT0_TYPE* input,
                       FUSED_OPS_DECLS __global OUTPUT_TYPE* restrict output RUN_TIME_CONSTANTS)
{
    DECLARE_GROUP_POSITION
    float maximum = -INFINITY;
    FOR_EACH_SHARED(maximum = fmax(maximum, READ_CURRENT(INPUT0, input));)
    COMBINE_GROUP(maximum, fmax);
#define SHIFTED (READ_CURRENT(INPUT0, input) - maximum)
    DECLARE_GROUP_SUM(total, exp(SHIFTED));
    FOR_EACH_SHARED(WRITE_CURRENT(IS_LOG ? SHIFTED - log(total) : exp(SHIFTED) / total);)
}
