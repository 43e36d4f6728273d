//: idea Each row reverses by its own length
//: hint Step t of the output comes from step `length - 1 - t`, but only while t < length.
//: hint From `length` on, an element stays where it is.
// Each row of `input` has T slots, of which the first lengths[b] hold a sequence. Reverse each
// sequence, and copy the rest of its row as it is. The launch is (T, rows).
__kernel void reverse_sequences(__global const float* input, __global const int* lengths,
                                __global float* output, int T)
{
    const int t = get_global_id(0), b = get_global_id(1);
//: solution
    const int length = lengths[b];
    output[b * T + t] = input[b * T + (t < length ? length - 1 - t : t)];
//: starter
    // Your lines.
//: end
}
