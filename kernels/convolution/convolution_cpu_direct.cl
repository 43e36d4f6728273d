// Direct convolution on a CPU, as a matrix product whose rows are the windows of the pixels.
// A work-item takes some pixels and some blocks of 16 output features. The input's padding holds
// the zeros around the image, so every window has the same offsets and needs no bounds check.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "register_tile.h"
#define ROW_TYPE INPUT0_TYPE
#define STEP_OFFSET(k) offsets[k]
#include "panel_product.h"

__kernel SINGLE_WORK_ITEM
void convolution_cpu_direct(__global const INPUT0_TYPE* input, __global const float16* weights,
#if BIAS_TERM
                            __global const BIAS_TYPE* bias,
#endif
                            FUSED_OPS_DECLS __global OUTPUT_TYPE* output RUN_TIME_CONSTANTS)
{
    DECLARE_RANGE(first_pixel, stop_pixel, OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * OUTPUT_SIZE_X, 1);
    const int pixel_count = stop_pixel - first_pixel;

    // List where each run of a window starts, counted from its first. A run is FEATURE_RUN
    // features of a blocked input, or else part of a row of the window.
    const int depth = FILTER_IFM_NUM * FILTER_SIZE_Y * FILTER_SIZE_X;
    int offsets[MAX_OFFSETS], run_count = 0;
    NO_UNROLL for (int f = 0; f < INPUT0_FEATURE_NUM; f += FEATURE_RUN)
        NO_UNROLL for (int ky = 0; ky < FILTER_SIZE_Y; ky++)
            NO_UNROLL for (int kx = 0; kx < FILTER_SIZE_X; kx += RUN_LENGTH / FEATURE_RUN)
                offsets[run_count++] = INPUT0_GET_INDEX(0, f, 0, 0, ky * DILATION_SIZE_Y,
                                                        kx * DILATION_SIZE_X) - INPUT0_OFFSET;

    // List the pixels, which may span rows and images, and where their windows start.
    int starts[MAX_CHUNK_ROWS + TILE_ROWS];
    int bs[MAX_CHUNK_ROWS], ys[MAX_CHUNK_ROWS], xs[MAX_CHUNK_ROWS];
    int x = first_pixel % OUTPUT_SIZE_X, y = first_pixel / OUTPUT_SIZE_X % OUTPUT_SIZE_Y;
    int b = first_pixel / OUTPUT_SIZE_X / OUTPUT_SIZE_Y;
    NO_UNROLL for (int n = 0; n < pixel_count; n++) {
        starts[n] = INPUT0_GET_INDEX(b, 0, 0, 0, y * STRIDE_SIZE_Y - PADDING_SIZE_Y,
                                     x * STRIDE_SIZE_X - PADDING_SIZE_X);
        bs[n] = b, ys[n] = y, xs[n] = x;
        if (++x == OUTPUT_SIZE_X)
            x = 0, y++;
        if (y == OUTPUT_SIZE_Y)
            y = 0, b++;
    }
    FOR_EACH_ROW(row, TILE_ROWS)
        starts[pixel_count + row] = starts[0];

    const int prefetch_step = MAX_PANELS * GET_PREFETCH_STEP(pixel_count);
    FOR_EACH_SPAN(span, start, OUTPUT_BLOCK_COUNT) {
        const int first_group = 16 * start / GROUP_OFM_NUM;
        __global const float16* panel = weights + start * depth;
        ByteAddress next = (ByteAddress)(panel + MAX_PANELS * depth);
        FOR_EACH_TILE(first, count, pixel_count) {
            float16 results[MAX_PANELS * TILE_ROWS];
#define MULTIPLY_GROUP(sums, rows, group) \
    multiply_panels(sums, rows, MAX_PANELS, input, starts + first, \
                    offsets + (group) * (depth / RUN_LENGTH), panel, depth, next, prefetch_step)
#define MULTIPLY(rows) MULTIPLY_GROUP(results, rows, first_group)
            WITH_FIXED_ROWS(count, MULTIPLY)
#if MIXES_GROUPS  // each further group in the block replaces the lanes from its first feature on
            for (int group = first_group + 1, lane;
                 lane = group * GROUP_OFM_NUM - 16 * start, lane < 16 && group < GROUPS; group++) {
                float16 sums[TILE_ROWS];
                MULTIPLY_GROUP(sums, TILE_ROWS, group);
                for (int row = 0; row < count; row++)
                    results[row] = LANE_INDICES < lane ? results[row] : sums[row];
            }
#endif
            next += depth * prefetch_step;
            FOR_EACH_PANEL(block, span, start) {
                const int f = 16 * block, lane_count = COUNT_LANES(OUTPUT_FEATURE_NUM - f);
                const float16 biases = READ_BIASES(f);
                const float16* sums = results + (block - start) * GET_FIXED_ROWS(count);
                NO_UNROLL for (int n = first; n < first + count; n++)
                    WRITE_LANES(sums[n - first] + biases, bs[n], f, 0, 0, ys[n], xs[n]);
            }
        }
    }
}
