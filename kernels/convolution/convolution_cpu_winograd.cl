// 3 x 3 convolution with stride 1 on a CPU, by Winograd's method (see winograd.h).
// Each work-item occupies a core. It takes a chunk of patches at a time, transforms their inputs
// into scratch memory that stays in its cache, multiplies at each point, and transforms back.
#include "common.h"
#include "functions.h"
#include "primitive.h"
#include "lanes.h"
#include "register_tile.h"
#define ROW_TYPE float
#define STEP_OFFSET(k) ((k) * RUN_LENGTH)
#include "panel_product.h"
#include "window.h"
#include "winograd.h"
#include "winograd_fallback.h"

// Declare b, top and left: the position of a patch in the output.
#define DECLARE_PATCH(patch) \
    const int b = (patch) / PATCHES_X / PATCHES_Y, left = (patch) % PATCHES_X * PATCH_SIZE, \
              top = (patch) / PATCHES_X % PATCHES_Y * PATCH_SIZE

__kernel SINGLE_WORK_ITEM
void convolution_cpu_winograd(__global const INPUT0_TYPE* input, __global const float16* weights,
#if BIAS_TERM
                              __global const BIAS_TYPE* bias,
#endif
                              FUSED_OPS_DECLS __global OUTPUT_TYPE* output,
                              __global float16* scratch RUN_TIME_CONSTANTS)
{
    // Each point has a plane of transformed inputs, (patch, input block), followed by its products.
    const int input_blocks = (FILTER_IFM_NUM + 15) / 16;
    __global float16* planes = scratch + get_global_id(0) * POINTS * POINTS * PLANE_PITCH;
    __global float16* products = planes + input_blocks * CHUNK_PITCH;
    float16 line[POINTS], result[POINTS], rows[POINTS][POINTS], sums[TILE_ROWS];
    int starts[TILE_ROWS];
    FOR_EACH_ROW(row, TILE_ROWS)
        starts[row] = row * 16 * input_blocks;

    DECLARE_RANGE(first_job, stop_job, CHUNK_COUNT * SHARE_COUNT, 0);
    for (int job = first_job; job < stop_job; job++) {
        const int chunk = job / SHARE_COUNT, share = job % SHARE_COUNT;
        const int first_patch = SPLIT(PATCH_COUNT, chunk, CHUNK_COUNT);
        const int patch_count = SPLIT(PATCH_COUNT, chunk + 1, CHUNK_COUNT) - first_patch;

        // The previous job leaves the transformed inputs of its chunk behind.
        for (int n = 0; n < patch_count && (share == 0 || job == first_job); n++) {
            DECLARE_PATCH(first_patch + n);
            const long first_x = left - PADDING_SIZE_X;
            for (int block = 0; block < input_blocks; block++) {
                NO_UNROLL for (int i = 0; i < POINTS; i++) {
                    const int y = top - PADDING_SIZE_Y + i;
                    const long start = INPUT0_GET_INDEX(b, 16 * block, 0, 0, (long)y, first_x);
                    const ulong width = IS_IN_INPUT(Y, y) ? INPUT0_SIZE_X : 0;
                    UNROLL for (int j = 0; j < POINTS; j++) {
                        line[j] = 0.0f;
                        if ((ulong)(first_x + j) < width)  // false if it is negative
                            line[j] = LOAD_BLOCK(INPUT0_TYPE, input + (start + 16 * j));
                    }
                    UNROLL for (int j = 0; j < POINTS && HAS_PARTIAL_RUN; j++)
                        line[j] = fill_tail(line[j], FILTER_IFM_NUM - 16 * block, 0.0f);
                    transform_inputs(rows[i], line);
                }
                NO_UNROLL for (int j = 0; j < POINTS; j++) {
                    UNROLL for (int i = 0; i < POINTS; i++)
                        line[i] = rows[i][j];
                    transform_inputs(result, line);
                    __global float16* target = planes + j * PLANE_PITCH + n * input_blocks + block;
                    UNROLL for (int i = 0; i < POINTS; i++)
                        target[i * POINTS * PLANE_PITCH] = result[i];
                }
            }
        }

        const int prefetch_step = GET_PREFETCH_STEP(patch_count);
        const int first_block = SPLIT(OUTPUT_BLOCK_COUNT, share, SHARE_COUNT);
        const int stop_block = SPLIT(OUTPUT_BLOCK_COUNT, share + 1, SHARE_COUNT);
        for (int block = first_block; block < stop_block; block++) {
            __global const float16* filters = weights + block * POINTS * POINTS * DEPTH;
            __global const float16* panel = filters;
            for (int point = 0; point < POINTS * POINTS; point++, panel += DEPTH) {
                ByteAddress next = (ByteAddress)(panel + DEPTH);
                FOR_EACH_TILE(first, count, patch_count) {
                    const int start = point * PLANE_PITCH + first * input_blocks;
#define MULTIPLY(rows) \
    multiply_panel(sums, rows, (__global const float*)(planes + start), starts, starts, panel, \
                   DEPTH, next, prefetch_step); \
    FOR_EACH_ROW(row, rows) products[point * PLANE_PITCH + first + row] = sums[row]
                    WITH_FIXED_ROWS(count, MULTIPLY)
                    next += DEPTH * prefetch_step;
                }
            }

            const int f = 16 * block, lane_count = COUNT_LANES(OUTPUT_FEATURE_NUM - f);
            const float16 biases = READ_BIASES(f);
            for (int n = 0; n < patch_count; n++) {
                DECLARE_PATCH(first_patch + n);
                NO_UNROLL for (int j = 0; j < POINTS; j++) {
                    UNROLL for (int i = 0; i < POINTS; i++)
                        line[i] = products[(i * POINTS + j) * PLANE_PITCH + n];
                    transform_products(rows[j], line);
                }
                NO_UNROLL for (int i = 0; i < min(PATCH_SIZE, OUTPUT_SIZE_Y - top); i++) {
                    UNROLL for (int j = 0; j < POINTS; j++)
                        line[j] = rows[j][i];
                    transform_products(result, line);
                    if (has_nonfinite_lane(result[0] + result[PATCH_SIZE - 1]))
                        CONVOLVE_DIRECTLY(result, filters, b, top + i, left);
                    NO_UNROLL for (int j = 0; j < min(PATCH_SIZE, OUTPUT_SIZE_X - left); j++)
                        WRITE_LANES(result[j] + biases, b, f, 0, 0, top + i, left + j);
                }
            }
        }
    }
}
