// Pooling of planar images on a CPU, for 16 adjacent outputs at a time. See planar_window.h.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "window.h"
#include "planar_window.h"

#define BORDER (MAX_POOLING ? -INFINITY : 0.0f)

// Whether input position i counts towards the divisor of an average.
#define IS_COUNTED(AXIS, i) (COUNT_INCLUDE_PAD ? IS_IN_PADDED_INPUT(AXIS, i) : IS_IN_INPUT(AXIS, i))

__kernel SINGLE_WORK_ITEM
void pooling_cpu_planar(__global const INPUT0_TYPE* input,
                        FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    FILL_BAND(BORDER);
    DECLARE_RANGE(first_band, stop_band, BANDS_LENGTH, 0);
    FOR_EACH_POSITION(BANDS, index, first_band, stop_band) {
        const int first_y = y * BAND_ROWS;
        COPY_BAND(BORDER, b, f, first_y)
        FOR_EACH_OUTPUT_VECTOR(first_y) {
            float16 result = BORDER;
            for (int ky = 0; ky < FILTER_SIZE_Y; ky++) {
                float16 partial = READ_WINDOWS(first_y, ky, 0);
                for (int kx = 1; kx < FILTER_SIZE_X; kx++) {
                    const float16 values = READ_WINDOWS(first_y, ky, kx);
                    partial = MAX_POOLING ? MAXIMUM(partial, values) : partial + values;
                }
                result = MAX_POOLING ? MAXIMUM(result, partial) : result + partial;
            }
#if !MAX_POOLING
            int row_count = 0;
            int16 column_counts = 0;  // a comparison of vectors gives -1 for true
            FOR_WINDOW(Y, y, ky, in_y)
                row_count += IS_COUNTED(Y, in_y);
            FOR_WINDOW(X, x, kx, in_x)
                column_counts -= IS_COUNTED(X, in_x + LANE_INDICES * STRIDE_SIZE_X);
            result /= convert_float16(max(row_count * column_counts, 1));
#endif
            WRITE_LANES(result, b, f, 0, 0, y, x);
        }
    }
}
