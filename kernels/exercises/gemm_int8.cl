//: idea A row's scale comes out of the sum
//: hint `x[row * K + k] * codes[n * K + k]` is a float: C converts the char for you.
//: hint The scale is the same in every term of the sum, so multiply by it once, after the loop.
// out = x @ (codes * scales[:, None]).T. `x` is (rows, K), `codes` is (N, K), `scales` is (N) and
// `out` is (rows, N). The launch is (N, rows). Budget: a work-item reads its scale only once.
__kernel void gemm_int8(__global const float* x, __global const char* codes,
                        __global const float* scales, __global float* out, int K, int N)
{
    const int n = get_global_id(0), row = get_global_id(1);
//: solution
    float sum = 0.0f;
    for (int k = 0; k < K; k++)
        sum += x[row * K + k] * codes[n * K + k];
    out[row * N + n] = scales[n] * sum;
//: starter
    // Your lines.
//: end
}
