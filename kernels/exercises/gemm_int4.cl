//: idea Two weights share a byte, and are unpacked in registers
//: hint Loop over the `K / 2` bytes of row n. Byte i holds the weights for k = 2 * i and k = 2 * i + 1.
//: hint Read it into an `int pair`. The even weight's code is `(pair & 15) - 8`, and the odd one's is `(pair >> 4) - 8`.
//: hint Both weights of a byte are in group `2 * i / group_size`, and a row has `K / group_size` scales.
// The same product with 4-bit codes. `packed` is (N, K / 2): a byte holds code + 8 of an even k in
// its low four bits, and of the next k in its high four. `scales` is (N, K / group_size); group_size
// is even, and divides K. The launch is (N, rows). Budget: a work-item reads each byte only once.
__kernel void gemm_int4(__global const float* x, __global const uchar* packed,
                        __global const float* scales, __global float* out,
                        int K, int N, int group_size)
{
    const int n = get_global_id(0), row = get_global_id(1);
//: solution
    float sum = 0.0f;
    for (int i = 0; i < K / 2; i++) {
        const int pair = packed[n * (K / 2) + i], k = 2 * i;
        const float even = (pair & 15) - 8, odd = (pair >> 4) - 8;
        const float scale = scales[n * (K / group_size) + k / group_size];
        sum += scale * (even * x[row * K + k] + odd * x[row * K + k + 1]);
    }
    out[row * N + n] = sum;
//: starter
    // Your lines.
//: end
}
