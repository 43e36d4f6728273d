//: idea Each tensor has its own addresses
//: hint Trace it, and compare where work-item 0 reads with where it writes.
//: hint An element keeps its position (y, x), but not its address: only the input is padded.
// Bug hunt. x[None] only adds an axis of size 1, so this kernel is a plain copy into a dense output.
// The launch is (X, Y). It works until the layer before it pads its result.
__kernel void bug_new_axis(__global const float* input, __global float* output,
                           int X, int input_offset, int input_pitch)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int address = input_offset + y * input_pitch + x;
//: solution
    output[y * X + x] = input[address];
//: starter
    output[address] = input[address];
//: end
}
