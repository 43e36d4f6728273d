//: idea An address can come from memory
//: hint Output row i is a copy of one row of the table. `indices[i]` says which.
//: hint Read from `indices[i] * width + column`.
// output = table[indices]: look up one row of `width` values for each index, as an embedding does.
// The launch is (width, number of indices). Every index is valid, and none is negative.
__kernel void gather_rows(__global const float* table, __global const int* indices,
                          __global float* output, int width)
{
    const int column = get_global_id(0), i = get_global_id(1);
//: solution
    output[i * width + column] = table[indices[i] * width + column];
//: starter
    // Your line.
//: end
}
