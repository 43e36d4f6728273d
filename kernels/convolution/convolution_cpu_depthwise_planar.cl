// Depthwise convolution of planar images on a CPU, for 16 adjacent outputs at a time.
// See planar_window.h.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "window.h"
#include "planar_window.h"

__kernel SINGLE_WORK_ITEM
void convolution_cpu_depthwise_planar(__global const INPUT0_TYPE* input,
                                      __global const FILTER_TYPE* weights,
#if BIAS_TERM
                                      __global const BIAS_TYPE* bias,
#endif
                                      FUSED_OPS_DECLS __global OUTPUT_TYPE* output
                                      RUN_TIME_CONSTANTS)
{
    FILL_BAND(0.0f);
    DECLARE_RANGE(first_band, stop_band, BANDS_LENGTH, 0);
    FOR_EACH_POSITION(BANDS, index, first_band, stop_band) {
        const int first_y = y * BAND_ROWS;
        COPY_BAND(0.0f, b, f, first_y)
        FOR_EACH_OUTPUT_VECTOR(first_y) {
            float16 sum = 0.0f;
#if BIAS_TERM
            sum = READ(BIAS, bias, 0, f, 0, 0, 0, 0);
#endif
            for (int ky = 0; ky < FILTER_SIZE_Y; ky++) {
                float16 partial = 0.0f;  // so that a row need not wait for the sum of the last one
                for (int kx = 0; kx < FILTER_SIZE_X; kx++)
                    partial += READ(FILTER, weights, f, 0, 0, 0, ky, kx)
                             * READ_WINDOWS(first_y, ky, kx);
                sum += partial;
            }
            WRITE_LANES(sum, b, f, 0, 0, y, x);
        }
    }
}
