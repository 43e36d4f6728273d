// Shared by the CPU kernels of reduce, softmax and layer norm.

// A sum of vectors. Runs of 64 are added plainly, and the runs by Kahan's summation.
typedef struct {
    float16 run, total, error;
    int count;
} VectorSum;

INLINE void clear_sum(VectorSum* sum)
{
    sum->run = sum->total = sum->error = 0.0f;
    sum->count = 0;
}

INLINE void add_vector(VectorSum* sum, float16 values)
{
    sum->run += values;
    if (++sum->count % 64 == 0) {
        const float16 corrected = sum->run - sum->error, total = sum->total + corrected;
        sum->error = isfinite(total) ? (total - sum->total) - corrected : (float16)0.0f;
        sum->total = total;
        sum->run = 0.0f;
    }
}
#define GET_TOTAL(sum) (sum.total + sum.run)

// Loop over a row along x, 16 elements at a time. The last vector may have fewer lanes.
#define FOR_EACH_VECTOR(column) \
    NO_UNROLL for (int column = 0, lane_count; \
                   (lane_count = COUNT_LANES(REDUCED_SIZE_X - column)), column < REDUCED_SIZE_X; \
                   column += 16)
