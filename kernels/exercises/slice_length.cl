//: idea A slice's length rounds up, and is never negative
//: hint range(0, 7, 3) has 3 elements, but 7 / 3 is 2 in C. To round up: `(a + b - 1) / b`.
//: hint For a negative step, measure from end up to begin, and divide by `-step`.
//: hint range(5, 2, 1) is empty. Use `max(..., 0)`.
// length[i] = len(range(begin[i], end[i], step[i])). A step is positive or negative, never zero.
__kernel void slice_length(__global const int* begin, __global const int* end,
                           __global const int* step, __global int* length)
{
    const int i = get_global_id(0);
//: solution
    const int distance = step[i] > 0 ? end[i] - begin[i] : begin[i] - end[i];
    const int stride = abs(step[i]);
    length[i] = max((distance + stride - 1) / stride, 0);
//: starter
    // Your lines.
//: end
}
