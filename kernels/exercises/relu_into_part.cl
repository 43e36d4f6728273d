//: idea Producers that write their own parts make a concatenation free
//: hint To this launch, the other parts of `joined` are padding, as in lesson 3.
//: hint The padding changes the pitch of a row, and the offset of its first element.
//: hint Write only your own part. What looks like padding is another launch's result.
// max(input, 0) for an input of shape (rows, length), written straight into its part of `joined`.
// In each row of `joined`, `before` elements precede this part and `after` elements follow it.
// The grader launches this kernel three times, once for each part. A launch is (length, rows).
__kernel void relu_into_part(__global const float* input, __global float* joined,
                             int before, int length, int after)
{
    const int i = get_global_id(0), row = get_global_id(1);
//: solution
    const int pitch = before + length + after;
    joined[row * pitch + before + i] = fmax(input[row * length + i], 0.0f);
//: starter
    // Your lines.
//: end
}
