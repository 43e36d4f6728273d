//: idea Padding adds an offset and widens the pitch
//: hint How long is one row of the input, padding included? That is its y pitch.
//: hint Element (0, 0) lies `top` whole rows and `left` more elements into the buffer.
//: hint The output has no padding, so its y pitch is plain X.
// `input` is an image X wide, stored with `top` rows of padding above it and `left` and `right`
// elements beside each row. Copy it to `output`, which has none. One work-item for each pixel.
__kernel void drop_padding(__global const float* input, __global float* output,
                           int X, int top, int left, int right)
{
    const int x = get_global_id(0), y = get_global_id(1);
//: solution
    const int pitch = left + X + right;
    const int offset = top * pitch + left;
    output[y * X + x] = input[offset + y * pitch + x];
//: starter
    // Your lines.
//: end
}
