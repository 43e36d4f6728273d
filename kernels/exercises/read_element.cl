//: idea An address is a sum of index times pitch
//: hint One step along x moves 1 element. How many does one step along y move?
//: hint A step along y skips a row of X elements, and a step along f a whole plane of Y * X.
//: hint The four pitches are F * Y * X, Y * X, X and 1. Multiply each by its index, and add.
// `memory` holds a tensor of shape (B, F, Y, X) in the layout bfyx. Fetch element (b, f, y, x).
__kernel void read_element(__global const float* memory, __global float* value,
                           int F, int Y, int X, int b, int f, int y, int x)
{
//: solution
    value[0] = memory[b * F * Y * X + f * Y * X + y * X + x];
//: starter
    // Your line: value[0] = memory[...];
//: end
}
