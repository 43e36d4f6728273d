//: idea Every gate is two dot products and a bias
//: hint Work-item `row` needs one row of W, which has N values, and one row of R, which has H.
//: hint Start a private sum from `bias[row]`, add to it in two loops, and write it once.
// gates = W @ x + R @ h + bias, for one step of one sequence. W is (4H, N) and R is (4H, H).
// There is one work-item for each of the 4H rows.
__kernel void gate_sums(__global const float* W, __global const float* x,
                        __global const float* R, __global const float* h,
                        __global const float* bias, __global float* gates, int N, int H)
{
    const int row = get_global_id(0);
//: solution
    float sum = bias[row];
    for (int k = 0; k < N; k++)
        sum += W[row * N + k] * x[k];
    for (int k = 0; k < H; k++)
        sum += R[row * H + k] * h[k];
    gates[row] = sum;
//: starter
    // Your lines.
//: end
}
