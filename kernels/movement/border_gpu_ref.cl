// Pad a tensor, which clDNN calls a border. One work-item moves one element of the output.
#include "common.h"
#include "primitive.h"
#include "border.h"

__kernel void border_gpu_ref(__global const UNIT_TYPE* input,
#if VALUE_TERM
                             __global const UNIT_TYPE* value,
#endif
                             __global UNIT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_ELEMENT(OUTPUT);

    const int in_b = SOURCE(b, BATCH_NUM), in_f = SOURCE(f, FEATURE_NUM), in_w = SOURCE(w, SIZE_W);
    const int in_z = SOURCE(z, SIZE_Z), in_y = SOURCE(y, SIZE_Y), in_x = SOURCE(x, SIZE_X);
    UNIT_TYPE result = 0;
    if ((in_b | in_f | in_w | in_z | in_y | in_x) >= 0)
        result = input[INPUT0_GET_INDEX(in_b, in_f, in_w, in_z, in_y, in_x)];
#if VALUE_TERM
    else
        result = value[VALUE_OFFSET];
#endif
    output[OUTPUT_GET_INDEX(b, f, w, z, y, x)] = result;
}
