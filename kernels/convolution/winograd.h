// Winograd's F(m x m, 3 x 3) computes a patch of m x m outputs from (m + 2) x (m + 2) inputs:
//     outputs = A^T [ (G weights G^T) * (B^T inputs B) ] A, where * is element-wise.
// For m = 4 that takes 36 multiplications where direct convolution takes 144.
// Each function applies one of the matrices along one axis, to POINT_TYPE values. m is PATCH_SIZE.
#define POINTS (PATCH_SIZE + 2)
#ifndef POINT_TYPE
#define POINT_TYPE float16
#endif

#if PATCH_SIZE == 4
INLINE void transform_weights(POINT_TYPE* out, const POINT_TYPE* g)
{
    const POINT_TYPE even = g[0] + g[2], scaled = g[0] / 24.0f + g[2] / 6.0f;
    out[0] = g[0] / 4.0f;
    out[1] = (even + g[1]) / -6.0f;
    out[2] = (even - g[1]) / -6.0f;
    out[3] = scaled + g[1] / 12.0f;
    out[4] = scaled - g[1] / 12.0f;
    out[5] = g[2];
}

INLINE void transform_inputs(POINT_TYPE* out, const POINT_TYPE* d)
{
    const POINT_TYPE even = d[4] - 4.0f * d[2], odd = d[3] - 4.0f * d[1];
    const POINT_TYPE outer_even = d[4] - d[2], outer_odd = d[3] - d[1];
    out[0] = 4.0f * d[0] + (d[4] - 5.0f * d[2]);
    out[1] = even + odd;
    out[2] = even - odd;
    out[3] = outer_even + 2.0f * outer_odd;
    out[4] = outer_even - 2.0f * outer_odd;
    out[5] = 4.0f * d[1] + (d[5] - 5.0f * d[3]);
}

INLINE void transform_products(POINT_TYPE* out, const POINT_TYPE* p)
{
    const POINT_TYPE sum = p[1] + p[2], difference = p[1] - p[2];
    const POINT_TYPE outer_sum = p[3] + p[4], outer_difference = p[3] - p[4];
    out[0] = p[0] + sum + outer_sum;
    out[1] = difference + 2.0f * outer_difference;
    out[2] = sum + 4.0f * outer_sum;
    out[3] = difference + 8.0f * outer_difference + p[5];
}
#else
INLINE void transform_weights(POINT_TYPE* out, const POINT_TYPE* g)
{
    out[0] = g[0];
    out[1] = 0.5f * (g[0] + g[1] + g[2]);
    out[2] = 0.5f * (g[0] - g[1] + g[2]);
    out[3] = g[2];
}

INLINE void transform_inputs(POINT_TYPE* out, const POINT_TYPE* d)
{
    out[0] = d[0] - d[2];
    out[1] = d[1] + d[2];
    out[2] = d[2] - d[1];
    out[3] = d[3] - d[1];
}

INLINE void transform_products(POINT_TYPE* out, const POINT_TYPE* p)
{
    out[0] = p[0] + p[1] + p[2];
    out[1] = p[1] - p[2] + p[3];
}
#endif
