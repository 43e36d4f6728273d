//: idea The reverse pass must not read the padding
//: hint Trace it, and see which elements of x a short sequence reads.
//: hint It takes the right number of steps. Where should the first one be?
// Bug hunt. Walk each sequence backwards with state = state / 2 + x[t], and keep the last state.
// x is (B, T), padded past lengths[b]. A sentence's result changes with the batch that it is in.
__kernel void bug_reverse_start(__global const float* x, __global const int* lengths,
                                __global float* last, int T)
{
    const int b = get_global_id(0), length = lengths[b];
    float state = 0.0f;
    for (int step = 0; step < length; step++) {
//: solution
        const int t = length - 1 - step;
//: starter
        const int t = T - 1 - step;
//: end
        state = state / 2 + x[b * T + t];
    }
    last[b] = state;
}
