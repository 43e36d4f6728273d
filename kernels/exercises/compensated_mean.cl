//: idea A second float keeps what rounding takes from a sum
//: hint Element k of this work-item's row is at `(row * length + k) * inner + column`.
//: hint Keep `sum` and `lost`, both from 0. Add `term = value + lost`, not the value itself.
//: hint With `next = sum + term`, the sum really grew by `next - sum`. So the new `lost` is
//:      `term - (next - sum)`.
// output = input.mean(axis=1), where input is (rows, length, inner) and output is (rows, inner).
// One value may be millions of times the others, and they must still count. Use floats alone.
// The launch is (rows, inner).
__kernel void compensated_mean(__global const float* input, __global float* output,
                               int length, int inner)
{
    const int row = get_global_id(0), column = get_global_id(1);
//: solution
    float sum = 0.0f, lost = 0.0f;
    for (int k = 0; k < length; k++) {
        const float term = input[(row * length + k) * inner + column] + lost;
        const float next = sum + term;
        lost = term - (next - sum);
        sum = next;
    }
    output[row * inner + column] = sum / length;
//: starter
    // Your lines.
//: end
}
