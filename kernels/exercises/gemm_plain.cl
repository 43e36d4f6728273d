//: idea A running sum belongs in a register
//: hint This gate is the dot product of row `row` of x and row `gate` of W. Both have K values.
//: hint Add into a private float, and write `gates[row * 4 * H + gate]` once, after the loop.
// Rung 1. gates = x @ W.T, where x is (rows, K), W is (4H, K) and gates is (rows, 4H). A row is
// one step of one sequence. The launch is (4H, rows). Budget: each gate is written once.
__kernel void gemm_plain(__global const float* x, __global const float* W, __global float* gates,
                         int K, int H)
{
    const int gate = get_global_id(0), row = get_global_id(1);
//: solution
    float sum = 0.0f;
    for (int k = 0; k < K; k++)
        sum += x[row * K + k] * W[gate * K + k];
    gates[row * 4 * H + gate] = sum;
//: starter
    // Your lines.
//: end
}
