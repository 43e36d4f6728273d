// Winograd's transforms spread an infinity or a NaN over its whole patch. So a row of a patch that
// is not finite is computed again, from its own windows alone.

// A sum across lanes is cheaper than any(), and an overflow in it only costs time.
INLINE bool has_nonfinite_lane(float16 values)
{
    return !(fabs(sum_lanes(values)) < INFINITY);
}

// The inverse of transform_weights: g[k], given the expression POINT(i) for out[i].
#define RESTORE(k, POINT) \
    ((k) == 0   ? POINT(0) * (PATCH_SIZE == 4 ? 4.0f : 1.0f) \
     : (k) == 1 ? (POINT(1) - POINT(2)) * (PATCH_SIZE == 4 ? -3.0f : 1.0f) \
                : POINT(POINTS - 1))

INLINE float16 restore_in_row(__global const float16* points, int pitch, int kx)
{
#define IN_ROW(j) points[(j) * pitch]
    return RESTORE(kx, IN_ROW);
}

// Return weight (ky, kx) of a window whose transformed points are `pitch` vectors apart.
INLINE float16 restore_weight(__global const float16* points, int pitch, int ky, int kx)
{
#define IN_COLUMN(i) restore_in_row(points + (i) * POINTS * pitch, pitch, kx)
    return RESTORE(ky, IN_COLUMN);
}

// Compute PATCH_SIZE outputs of row y of image b, from column `left` on.
#define CONVOLVE_DIRECTLY(result, filters, b, y, left) \
    NO_UNROLL for (int j = 0; j < PATCH_SIZE; j++) { \
        float16 sum = 0.0f; \
        NO_UNROLL for (int k = 0; k < 9; k++) { \
            const int in_y = (y) - PADDING_SIZE_Y + k / 3; \
            const int in_x = left + j - PADDING_SIZE_X + k % 3; \
            if (IS_IN_INPUT(Y, in_y) && IS_IN_INPUT(X, in_x)) \
                NO_UNROLL for (int feature = 0; feature < FILTER_IFM_NUM; feature++) \
                    sum += READ(INPUT0, input, b, feature, 0, 0, in_y, in_x) \
                         * restore_weight(filters + feature, DEPTH, k / 3, k % 3); \
        } \
        result[j] = sum; \
    }
