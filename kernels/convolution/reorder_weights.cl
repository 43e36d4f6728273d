// Pack convolution weights in the order in which the CPU kernels read them:
// (block of 16 outputs, run of input features, ky, kx, feature in the run, 16 outputs).
// One work-item writes one vector. Lanes beyond the last feature are zeros.
#include "common.h"
#include "primitive.h"
#include "lanes.h"

__kernel void reorder_weights(__global const FILTER_TYPE* weights,
                              __global float16* packed RUN_TIME_CONSTANTS)
{
    DECLARE_ELEMENT(PACKED);
    const int lane_count = min(16, FILTER_OFM_NUM - 16 * b);
    const int feature = f * FEATURE_RUN + x % FEATURE_RUN, kx = x / FEATURE_RUN;
    packed[get_global_id(0)] = READ_LANES(FILTER, weights, 16 * b, feature, w, z, y, kx);
}
