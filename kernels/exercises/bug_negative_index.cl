//: idea An unsigned index cannot count from the end
//: hint Trace it, and look at the index of the read that is out of bounds.
//: hint What does -1 become in a `uint`? Can the test on the next line ever be true?
// Bug hunt. output = np.take(input, indices), where an index from -size to -1 counts from the end.
// It passed every test, until a model asked for its last element.
__kernel void bug_negative_index(__global const float* input, __global const int* indices,
                                 __global float* output, int size)
{
    const int i = get_global_id(0);
//: solution
    int index = indices[i];
//: starter
    uint index = indices[i];
//: end
    if (index < 0)
        index += size;
    output[i] = input[index];
}
