// Layer norm on a GPU. One work-group normalizes one row.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "group.h"
#include "reduction.h"
#include "group_reduction.h"

__kernel WHOLE_GROUP
void mvn_gpu_group(__global const INPUT0_TYPE* input,
#if SCALE_TERM
                   __global const SCALE_TYPE* scale,
#define APPLY_SCALE(value) ((value) * READ_CURRENT(SCALE, scale))
#else
#define APPLY_SCALE(value) (value)
#endif
#if BIAS_TERM
                   __global const BIAS_TYPE* bias,
#define ADD_BIAS(value) ((value) + READ_CURRENT(BIAS, bias))
#else
#define ADD_BIAS(value) (value)
#endif
                   FUSED_OPS_DECLS __global OUTPUT_TYPE* restrict output RUN_TIME_CONSTANTS)
{
    DECLARE_GROUP_POSITION
    DECLARE_GROUP_SUM(total, READ_CURRENT(INPUT0, input));
    const float mean = total / REDUCED_LENGTH;
#define DEVIATION (READ_CURRENT(INPUT0, input) - mean)
    DECLARE_GROUP_SUM(squares, DEVIATION * DEVIATION);
    const float inverse_deviation = 1.0f / sqrt(squares / REDUCED_LENGTH + EPSILON);
    FOR_EACH_SHARED(WRITE_CURRENT(ADD_BIAS(APPLY_SCALE(DEVIATION * inverse_deviation)));)
}
