// A sum, mean, maximum or minimum on a GPU. One work-group computes one element of the output.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "group.h"
#include "reduction.h"
#include "group_reduction.h"

#define KEEP_EXTREME(a, b) (REDUCE_MAX_MODE ? MAXIMUM(a, b) : MINIMUM(a, b))

__kernel WHOLE_GROUP
void reduce_gpu_group(__global const INPUT0_TYPE* input,
                      FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_GROUP_POSITION
#if REDUCE_MAX_MODE || REDUCE_MIN_MODE
    float result = REDUCE_MAX_MODE ? -INFINITY : INFINITY;
    FOR_EACH_SHARED(const float value = READ_CURRENT(INPUT0, input);
                    result = KEEP_EXTREME(result, value);)
    COMBINE_GROUP(result, KEEP_EXTREME);
#else
    DECLARE_GROUP_SUM(result, READ_CURRENT(INPUT0, input));
#endif
    if (get_local_id(0) == 0)
        WRITE_OUTPUT(REDUCE_MEAN_MODE ? result / REDUCED_LENGTH : result, b0, f0, w0, z0, y0, x0);
}
