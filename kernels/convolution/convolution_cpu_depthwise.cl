// Depthwise convolution on a CPU: each feature has its own window, so a lane is a feature.
// A work-item takes some rows of some blocks of 16 features. It computes PIXELS outputs together,
// so that it loads each input once for all the windows that contain it.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "window.h"

#define PIXELS 7

// TAPS weights of a row stay in registers. If that is the whole row, the windows overlap in a run
// of adjacent columns. Otherwise TAPS is 1, and each pixel has a column of its own.
#define COLUMNS ((PIXELS - 1) * COLUMNS_PER_PIXEL + TAPS)
#define COLUMN_STEP (TAPS > 1 ? 1 : STRIDE_SIZE_X)

// A part of a block that fills one register. Whole blocks would need twice as many as AVX has.
typedef JOIN(float, PART_LANES) Part;
#define LOAD_PART(type, address) JOIN(VLOAD_, type)(PART_LANES, address)
#define PARTS (16 / PART_LANES)

__kernel SINGLE_WORK_ITEM
void convolution_cpu_depthwise(__global const INPUT0_TYPE* input, __global const Part* weights,
#if BIAS_TERM
                               __global const BIAS_TYPE* bias,
#endif
                               FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    FOR_EACH_BLOCK(b, f) {
        const int lane_count = COUNT_LANES(OUTPUT_FEATURE_NUM - f);
        const float16 biases = READ_BIASES(f);
        __global const Part* filter = weights + f / 16 * FILTER_SIZE_Y * FILTER_SIZE_X * PARTS;
        __global const INPUT0_TYPE* image = input + INPUT0_GET_INDEX(b, f, 0, 0, 0, 0);

        DECLARE_RANGE(first_y, stop_y, OUTPUT_SIZE_Y, 0);
        for (int y = first_y; y < stop_y; y++)
            for (int first_x = 0; first_x < OUTPUT_SIZE_X; first_x += PIXELS) {
                union { Part parts[PARTS]; float16 block; } results[PIXELS];
                NO_UNROLL for (int part = 0; part < PARTS; part++) {
                    Part sums[PIXELS], taps[TAPS];
                    UNROLL for (int n = 0; n < PIXELS; n++)
                        sums[n] = 0.0f;
                    NO_UNROLL FOR_WINDOW(Y, y, ky, in_y) {
                        if (!IS_IN_INPUT(Y, in_y))
                            continue;
                        NO_UNROLL for (int kx = 0; kx < FILTER_SIZE_X; kx += TAPS) {
                            UNROLL for (int t = 0; t < TAPS; t++)
                                taps[t] = filter[(ky * FILTER_SIZE_X + kx + t) * PARTS + part];
                            const long left = (long)first_x * STRIDE_SIZE_X - PADDING_SIZE_X
                                            + kx * DILATION_SIZE_X;
                            const long start = in_y * INPUT0_Y_PITCH + part * PART_LANES;
                            UNROLL for (int column = 0; column < COLUMNS; column++) {
                                const long in_x = left + (long)column * COLUMN_STEP;
                                if ((ulong)in_x >= INPUT0_SIZE_X)  // also if it is negative
                                    continue;
                                const Part values =
                                    LOAD_PART(INPUT0_TYPE, image + (start + in_x * 16));
                                UNROLL for (int n = 0; n < PIXELS; n++) {
                                    const int t = column - n * COLUMNS_PER_PIXEL;
                                    if (t >= 0 && t < TAPS)
                                        sums[n] += values * taps[t];
                                }
                            }
                        }
                    }
                    UNROLL for (int n = 0; n < PIXELS; n++)
                        results[n].parts[part] = sums[n];
                }
                NO_UNROLL for (int n = 0; n < min(PIXELS, OUTPUT_SIZE_X - first_x); n++)
                    WRITE_LANES(results[n].block + biases, b, f, 0, 0, y, first_x + n);
            }
    }
}
