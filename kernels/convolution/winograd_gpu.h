// Winograd's convolution on a GPU is three launches: transform the inputs, multiply POINTS x POINTS
// pairs of matrices with gemm_gpu_tiled, and transform the products. See winograd.h.

// out = T in T^T, where `transform` applies T, which turns `in_size` values into `out_size`.
#define TRANSFORM_PATCH(transform, out, out_size, in, in_size) \
    do { \
        float rows[in_size][out_size], line[in_size], column[out_size]; \
        UNROLL for (int i = 0; i < in_size; i++) \
            transform(rows[i], in[i]); \
        UNROLL for (int j = 0; j < out_size; j++) { \
            UNROLL for (int i = 0; i < in_size; i++) \
                line[i] = rows[i][j]; \
            transform(column, line); \
            UNROLL for (int i = 0; i < out_size; i++) \
                out[i][j] = column[i]; \
        } \
    } while (0)

#define FOR_EACH_POINT(i, j, size) \
    UNROLL for (int i = 0; i < size; i++) UNROLL for (int j = 0; j < size; j++)

// A transformed tensor has one plane for each point, and a plane has one value for each work-item.
#define GET_POINT_INDEX(i, j, item) (((i) * POINTS + (j)) * ITEMS_LENGTH + (item))
#define POINT_TYPE float
