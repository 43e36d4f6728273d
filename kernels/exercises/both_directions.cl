//: idea The order of the work is not the order in memory
//: hint Count `step` from 0 to length - 1 in both directions, and work out t from it.
//: hint Backwards, `t = length - 1 - step`. Read at t, and store at t too.
//: hint Element (b, t, d) of the output is at `(b * T + t) * 2 + d`.
// state = state / 2 + x[t] again, from 0. Direction 0 walks forwards, and direction 1 backwards
// from the sequence's last step. x is (B, T). The output is (B, T, 2) and starts as zeros; store
// each state at the t of the x that it has just read. The launch is (B, 2).
__kernel void both_directions(__global const float* x, __global const int* lengths,
                              __global float* output, int T)
{
    const int b = get_global_id(0), d = get_global_id(1), length = lengths[b];
//: solution
    float state = 0.0f;
    for (int step = 0; step < length; step++) {
        const int t = d == 1 ? length - 1 - step : step;
        state = state / 2 + x[b * T + t];
        output[(b * T + t) * 2 + d] = state;
    }
//: starter
    // Your lines.
//: end
}
