//: idea A register tile uses each weight for several rows
//: hint Keep 12 sums, `float8 sum[3][4]`: three rows by four slots.
//: hint At each k, read the three values of x first. Then load each slot's weights once, and
//:      add them to all three rows.
//: hint Put `#pragma unroll` above every short loop, or the sums will live in memory.
// Rung 4. A work-item computes three rows of its 8 units; 3 divides the number of rows. The launch
// is (rows / 3, H / 8). Budget: as before, and each vector of weights serves all three rows.
__kernel void gemm_tile(__global const float* x, __global const float* packed,
                        __global float* gates, int K, int H)
{
    const int first_row = 3 * get_global_id(0), block = get_global_id(1);
//: solution
    float8 sum[3][4] = {{0.0f}};
    for (int k = 0; k < K; k++) {
        float value[3];
        #pragma unroll
        for (int r = 0; r < 3; r++)
            value[r] = x[(first_row + r) * K + k];
        #pragma unroll
        for (int slot = 0; slot < 4; slot++) {
            const float8 weights = vload8((block * K + k) * 4 + slot, packed);
            #pragma unroll
            for (int r = 0; r < 3; r++)
                sum[r][slot] += value[r] * weights;
        }
    }
    #pragma unroll
    for (int r = 0; r < 3; r++)
        #pragma unroll
        for (int slot = 0; slot < 4; slot++)
            vstore8(sum[r][slot], block, gates + ((first_row + r) * 4 + slot) * H);
//: starter
    // Your lines.
//: end
}
