//: idea Sequences in one batch end at different steps
//: hint Update the state only while `t < lengths[b]`, but write the output at all T steps.
//: hint Write `last` after the loop. Then a sequence of length 0 keeps its initial state.
// A small recurrence: state = state / 2 + x[t], starting from initial[b]. x and output are (B, T).
// Past lengths[b] the output is zero. last[b] is the final state. One work-item for each sequence.
__kernel void stop_at_length(__global const float* x, __global const int* lengths,
                             __global const float* initial, __global float* output,
                             __global float* last, int T)
{
    const int b = get_global_id(0);
//: solution
    float state = initial[b];
    for (int t = 0; t < lengths[b]; t++) {
        state = state / 2 + x[b * T + t];
        output[b * T + t] = state;
    }
    for (int t = lengths[b]; t < T; t++)
        output[b * T + t] = 0.0f;
    last[b] = state;
//: starter
    // Your lines.
//: end
}
