//: idea The global id replaces the loop
//: hint Write only the body of the loop `for i in range(n)`. The launch runs it n times.
//: hint `get_global_id(0)` tells a work-item which i it is.
// out = a + b. There is one work-item for each element.
__kernel void add_vectors(__global const float* a, __global const float* b, __global float* out)
{
//: solution
    const int i = get_global_id(0);
    out[i] = a[i] + b[i];
//: starter
    // Your lines: find out which element is yours, then add.
//: end
}
