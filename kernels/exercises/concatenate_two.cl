//: idea A concatenation on any axis joins rows
//: hint The first `length0` elements of an output row come from input0, and the rest from input1.
//: hint The three tensors have rows of three different lengths.
//: hint Element i of the output row is element `i - length0` of input1's row.
// output = np.concatenate([input0, input1], axis=1), where input0 is (rows, length0) and input1 is
// (rows, length1). The launch is (length0 + length1, rows).
__kernel void concatenate_two(__global const float* input0, __global const float* input1,
                              __global float* output, int length0, int length1)
{
    const int i = get_global_id(0), row = get_global_id(1);
//: solution
    const int index = row * (length0 + length1) + i;
    output[index] = i < length0 ? input0[row * length0 + i] : input1[row * length1 + i - length0];
//: starter
    // Your lines.
//: end
}
