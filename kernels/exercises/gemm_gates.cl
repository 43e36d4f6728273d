//: idea Independent sums keep the processor busy
//: hint Keep four sums, `float8 sum[4]`. An addition need not wait for one to another sum.
//: hint At each k, read x into a private float first, and then loop over the four slots.
//: hint `#pragma unroll` above a loop over the slots lets the four sums stay in registers.
// Rung 3. A work-item computes all four slots of its 8 units. The launch is (rows, H / 8).
// Budget: weights load 8 at a time, and each value read from x serves all four slots.
__kernel void gemm_gates(__global const float* x, __global const float* packed,
                         __global float* gates, int K, int H)
{
    const int row = get_global_id(0), block = get_global_id(1);
//: solution
    float8 sum[4] = {0.0f};
    for (int k = 0; k < K; k++) {
        const float value = x[row * K + k];
        #pragma unroll
        for (int slot = 0; slot < 4; slot++)
            sum[slot] += value * vload8((block * K + k) * 4 + slot, packed);
    }
    #pragma unroll
    for (int slot = 0; slot < 4; slot++)
        vstore8(sum[slot], block, gates + (row * 4 + slot) * H);
//: starter
    // Your lines.
//: end
}
