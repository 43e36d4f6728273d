//: idea Broadcasting is a division and a remainder
//: hint To use each element `repeat` times in a row, divide i by `repeat`.
//: hint To start again after `length` elements, take the remainder of that quotient.
// output = input0 + input1, with NumPy's broadcasting. There is one work-item for each of the
// `length` outputs. As i counts up, each element of input0 is used input0_repeat times in a row,
// and after its input0_length elements input0 starts again. The same goes for input1.
__kernel void broadcast_add(__global const float* input0, __global const float* input1,
                            __global float* output, int length,
                            int input0_repeat, int input0_length,
                            int input1_repeat, int input1_length)
{
    const int i = get_global_id(0);
//: solution
    const int index0 = i / input0_repeat % input0_length;
    const int index1 = i / input1_repeat % input1_length;
    output[i] = input0[index0] + input1[index1];
//: starter
    // Your lines.
//: end
}
