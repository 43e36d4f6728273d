//: idea Every step waits for all units of the step before
//: hint The previous h is already in the output: unit k of it is at `(b * T + t - 1) * H + k`.
//: hint At t = 0 there is no previous step, so skip the sum.
//: hint Other work-items wrote those values. End each step with `barrier(CLK_GLOBAL_MEM_FENCE);`.
// h[t] = tanh(gates[t] + R @ h[t - 1]), starting from h = 0. gates and output are (B, T, H), and
// R is (H, H). The launch is (H, B), with one work-group for each sequence.
__kernel void recurrent_loop(__global const float* gates, __global const float* R,
                             __global float* output, int T, int H)
{
    const int unit = get_local_id(0), b = get_global_id(1);
    for (int t = 0; t < T; t++) {
//: solution
        const int row = (b * T + t) * H;
        float sum = gates[row + unit];
        if (t > 0)
            for (int k = 0; k < H; k++)
                sum += R[unit * H + k] * output[row - H + k];
        output[row + unit] = tanh(sum);
        barrier(CLK_GLOBAL_MEM_FENCE);
//: starter
        // Your lines.
//: end
    }
}
