//: idea Each output element asks where it comes from
//: hint Output element 0 is `input[begin]`. Which is output element 1?
//: hint The same formula serves a negative step. The kernel never needs `end`.
// output = input[begin:end:step]. The host has worked out the length of the result, and launches
// one work-item for each of its elements. `begin` is a valid index; `step` may be negative.
__kernel void slice_line(__global const float* input, __global float* output, int begin, int step)
{
    const int i = get_global_id(0);
//: solution
    output[i] = input[begin + i * step];
//: starter
    // Your line.
//: end
}
