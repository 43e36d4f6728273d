// The matrix product that convolution, gemm, attention and the LSTM share on a GPU.
// A work-item keeps ITEM_ROWS rows of ITEM_VECTORS vectors of sums in registers. With 8 x 2, a step
// makes 64 multiply-adds for 4 loads from local memory.

// sums[row][n] += (float number `row` of scalars) * vectors[n * vector_pitch]
INLINE void update_tile(float4 sums[ITEM_ROWS][ITEM_VECTORS], __local const float4* scalars,
                        __local const float4* vectors, int vector_pitch)
{
    UNROLL for (int row = 0; row < ITEM_ROWS; row += 4) {
        const float4 factors = scalars[row / 4];
        UNROLL for (int n = 0; n < ITEM_VECTORS; n++) {
            const float4 vector = vectors[n * vector_pitch];
            sums[row][n] += factors.s0 * vector;
            sums[row + 1][n] += factors.s1 * vector;
            sums[row + 2][n] += factors.s2 * vector;
            sums[row + 3][n] += factors.s3 * vector;
        }
    }
}

// Element number `lane` of a vector of four. In an unrolled loop it compiles to no instruction.
#define GET_LANE(v, lane) \
    ((lane) == 0 ? (v).s0 : (lane) == 1 ? (v).s1 : (lane) == 2 ? (v).s2 : (v).s3)
