// Shared by the primitives' CPU kernels, which compute on vectors of 16 floats.
// The lanes of a vector run along one axis. In tensor P they are P_LANE_PITCH elements apart.

// Each work-item occupies one core, and is vectorized explicitly.
#define SINGLE_WORK_ITEM __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float16)))

#define NO_UNROLL _Pragma("nounroll")  // smaller code builds faster

// The start of `part`, when `total` elements are split into `parts` nearly equal parts.
#define SPLIT(total, part, parts) ((int)((long)(total) * (part) / (parts)))

// Declare this work-item's part of 0..total-1, which dimension `dimension` of the launch splits.
#define DECLARE_RANGE(first, stop, total, dimension) \
    const int first = SPLIT(total, get_global_id(dimension), get_global_size(dimension)), \
              stop = SPLIT(total, get_global_id(dimension) + 1, get_global_size(dimension))

// Loop over elements first..stop-1 of P, with their coordinates in b, f, w, z, y and x.
// Only the first is decoded with divisions, which take longer than a short row of vectors.
#define FOR_EACH_POSITION(P, n, first, stop) \
    for (int n = first, rest = n, x = take_digit(&rest, P##_SIZE_X), \
             y = take_digit(&rest, P##_SIZE_Y), z = take_digit(&rest, P##_SIZE_Z), \
             w = take_digit(&rest, P##_SIZE_W), f = take_digit(&rest, P##_FEATURE_NUM), b = rest; \
         n < stop; \
         n++, b += CARRIES(x, P##_SIZE_X) && CARRIES(y, P##_SIZE_Y) && CARRIES(z, P##_SIZE_Z) \
                   && CARRIES(w, P##_SIZE_W) && CARRIES(f, P##_FEATURE_NUM))
#define CARRIES(digit, base) ((digit = digit + 1 < (base) ? digit + 1 : 0) == 0)

INLINE int take_digit(int* number, int base)
{
    const int digit = *number % base;
    *number /= base;
    return digit;
}

// Loop over this work-item's blocks of 16 output features. Dimension 1 splits those of all images.
#define OUTPUT_BLOCK_COUNT ((OUTPUT_FEATURE_NUM + 15) / 16)
#define FOR_EACH_BLOCK(b, f) \
    DECLARE_RANGE(first_block, stop_block, OUTPUT_BATCH_NUM * OUTPUT_BLOCK_COUNT, 1); \
    for (int block = first_block, b, f; b = block / OUTPUT_BLOCK_COUNT, \
         f = block % OUTPUT_BLOCK_COUNT * 16, block < stop_block; block++)

// The lanes of the next vector, if `remaining` elements are left along the output's lane axis.
#define COUNT_LANES(remaining) (HAS_PARTIAL_VECTOR ? min(16, remaining) : 16)

#define VLOAD_float(n, address) JOIN(vload, n)(0, address)
#define VLOAD_half(n, address) JOIN(vload_half, n)(0, address)
#define VLOAD_uchar(n, address) convert_float##n(vload##n(0, address))
#define VSTORE_uchar(n, values, address) vstore##n(convert_uchar##n(values), 0, address)
#define VSTORE_float(n, values, address) vstore##n(values, 0, address)
#define VSTORE_half(n, values, address) vstore_half##n(values, 0, address)

// Four lanes, straight into a register: a vector load would wait for scalar stores to an array.
#define GATHER_4(type, lane) \
    LOAD_##type(first, (lane) * pitch), LOAD_##type(first, (lane + 1) * pitch), \
    LOAD_##type(first, (lane + 2) * pitch), LOAD_##type(first, (lane + 3) * pitch)

// Define load_lanes_float and store_lanes_float, or those of another type. Both move `count` lanes.
// Adjacent lanes move in one piece for each binary digit of `count`. A load zeroes the other lanes.
#define DEFINE_LANE_ACCESS(type) \
    INLINE float16 load_lanes_##type(__global const type* first, int pitch, int count) \
    { \
        if (pitch == 0) \
            return (float16)(LOAD_##type(first, 0)); \
        if (pitch == 1 && count == 16) \
            return VLOAD_##type(16, first); \
        if (pitch == 1) { \
            float4 four = 0.0f; \
            if (count & 1) four.x = LOAD_##type(first, count - 1); \
            if (count & 2) four = (float4)(VLOAD_##type(2, first + (count & 12)), four.lo); \
            float8 eight = (float8)(four, (float4)0.0f); \
            if (count & 4) eight = (float8)(VLOAD_##type(4, first + (count & 8)), four); \
            if (count & 8) return (float16)(VLOAD_##type(8, first), eight); \
            return (float16)(eight, (float8)0.0f); \
        } \
        if (count == 16) \
            return (float16)(GATHER_4(type, 0), GATHER_4(type, 4), GATHER_4(type, 8), \
                             GATHER_4(type, 12)); \
        float lanes[16] = {0.0f}; \
        NO_UNROLL for (int lane = 0; lane < count; lane++) \
            lanes[lane] = LOAD_##type(first, lane * pitch); \
        return vload16(0, lanes); \
    } \
    INLINE void store_lanes_##type(__global type* first, int pitch, int count, float16 values) \
    { \
        if (pitch == 1 && count == 16) { \
            VSTORE_##type(16, values, first); \
        } else if (pitch == 1) { \
            const float8 eight = count & 8 ? values.hi : values.lo; \
            const float4 four = count & 4 ? eight.hi : eight.lo; \
            if (count & 8) VSTORE_##type(8, values.lo, first); \
            if (count & 4) VSTORE_##type(4, eight.lo, first + (count & 8)); \
            if (count & 2) VSTORE_##type(2, four.lo, first + (count & 12)); \
            if (count & 1) STORE_##type(first, count - 1, count & 2 ? four.z : four.x); \
        } else { \
            float lanes[16]; \
            vstore16(values, 0, lanes); \
            UNROLL for (int lane = 0; lane < 16; lane++, first += lane < count ? pitch : 0) \
                if (lane < count) \
                    STORE_##type(first, 0, lanes[lane]); \
        } \
    }
DEFINE_LANE_ACCESS(float)
DEFINE_LANE_ACCESS(half)
DEFINE_LANE_ACCESS(uchar)  // for a bool mask

#define LANE_INDICES (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

// `values`, with `fill` in the lanes from `lane_count` on.
INLINE float16 fill_tail(float16 values, int lane_count, float fill)
{
    if (lane_count == 16)
        return values;
    return LANE_INDICES < lane_count ? values : (float16)fill;
}

// The vector of tensor P that starts at these coordinates. The kernel declares `lane_count`.
// A block is moved whole: its lanes beyond the last feature are padding, and are written as zeros.
#define READ_LANES(P, buffer, b, f, w, z, y, x) \
    JOIN(load_lanes_, P##_TYPE)(buffer + P##_GET_INDEX(b, f, w, z, y, x), \
                                P##_LANE_PITCH, P##_HAS_WHOLE_VECTORS ? 16 : lane_count)

// Apply the fused ops to a vector, and store the result from these coordinates of the output on.
#define WRITE_LANES(values, b, f, w, z, y, x) \
    do { \
        FUSED_OPS(values, b, f, w, z, y, x) \
        JOIN(store_lanes_, OUTPUT_TYPE)( \
            output + OUTPUT_GET_INDEX(b, f, w, z, y, x), OUTPUT_LANE_PITCH, \
            OUTPUT_HAS_WHOLE_VECTORS ? 16 : lane_count, \
            fill_tail(FUSED_OPS_RESULT, OUTPUT_HAS_WHOLE_VECTORS ? lane_count : 16, 0.0f)); \
    } while (0)

// A convolution's biases, from feature f on.
#if BIAS_TERM
#define READ_BIASES(f) READ_LANES(BIAS, bias, 0, f, 0, 0, 0, 0)
#else
#define READ_BIASES(f) (float16)0.0f
#endif

INLINE float sum_lanes(float16 values)
{
    const float8 half_sums = values.lo + values.hi;
    const float4 sums = half_sums.lo + half_sums.hi;
    return (sums.x + sums.y) + (sums.z + sums.w);
}

// The largest lane. A NaN is ignored or returned, depending on its lane.
INLINE float max_lanes(float16 values)
{
    const float8 eight = values.lo < values.hi ? values.hi : values.lo;
    const float4 four = eight.lo < eight.hi ? eight.hi : eight.lo;
    const float2 two = four.lo < four.hi ? four.hi : four.lo;
    return two.x < two.y ? two.y : two.x;
}

// A whole block of a blocked tensor. Lanes beyond the last feature are padding, and so readable.
#define LOAD_BLOCK(type, address) JOIN(VLOAD_, type)(16, address)

// exp(x) for x <= 0, within 3 units in the last place. Below -87, where exp is slow, it gives 0.
// With x = n ln 2 + r, the result is a polynomial in r, times a float whose exponent is n.
INLINE float16 exp_lanes(float16 x)
{
    const float16 shifted = x * 1.44269504f + 12583039.0f;  // its low bits hold n + 127
    const float16 n = shifted - 12583039.0f;
    const float16 r = x - n * 0.693359375f + n * 2.12194440e-4f;
    float16 series = (8.29029306e-3f * r + 4.18981204e-2f) * r + 0.166676376f;
    series = ((series * r + 0.499991481f) * r + 0.999999706f) * r + 1.0f;
    return x < -87.0f ? (float16)0.0f : series * as_float16(as_uint16(shifted) << 23);
}

INLINE float16 sigmoid_lanes(float16 x)
{
    const float16 power = exp_lanes(-fabs(x));
    return (x < 0.0f ? power : (float16)1.0f) / (1.0f + power);
}

// A ratio of polynomials, within 3 units in the last place. From 9 on, tanh is 1 to that precision.
INLINE float16 tanh_lanes(float16 x)
{
    const float16 s = x * x;
    float16 p = (1.33841443e-8f * s + 2.06357176e-5f) * s + 3.49745135e-3f;
    float16 q = (7.79018947e-7f * s + 3.28850697e-4f) * s + 2.58843369e-2f;
    p = (p * s + 0.13382682f) * s + 1.0f;
    q = (q * s + 0.467160032f) * s + 1.0f;
    const float16 ratio = x * p / q;
    return (s > 81.0f) | (fabs(ratio) > 1.0f) ? copysign((float16)1.0f, x) : ratio;
}

// x * P(X < x) for a standard normal X. The logarithm of its tail, P(X > |x|), is close to a
// polynomial in |x|: the result is within 3e-7 of the exact one, or 3e-7 of x if that is larger.
INLINE float16 gelu_lanes(float16 x)
{
    const float16 a = fabs(x);
    float16 series = (4.23711663e-06f * a - 2.24681116e-05f) * a - 3.43075051e-04f;
    series = ((series * a + 5.20465150e-03f) * a - 3.65878344e-02f) * a - 3.18237811e-01f;
    series = (series * a - 7.97892094e-01f) * a - 6.93147063e-01f;
    const float16 tail = a > 6.0f ? (float16)0.0f : exp_lanes(series);
    return x * (x < 0.0f ? tail : 1.0f - tail);
}
