//: idea At the border, an average divides by the pixels that exist
//: hint Window position (i, j) is at row `y * stride_y - pad_y + i`, and likewise for the column.
//: hint Skip a position outside the image, and count those that you do add.
//: hint Plane p of the input starts at `p * in_height * in_width`. Divide the sum by the count.
// Each output is the mean of those pixels under its window that lie inside the image: the padding
// does not count. input is (planes, in_height, in_width), and both dilations are 1.
// The launch is (out_width, out_height, planes).
__kernel void average_pool(
    __global const float* input, __global float* output,
    int in_height, int in_width, int out_height, int out_width, int window_height, int window_width,
    int stride_y, int stride_x, int pad_y, int pad_x, int dilation_y, int dilation_x)
{
    const int x = get_global_id(0), y = get_global_id(1), plane = get_global_id(2);
//: solution
    float sum = 0.0f;
    int count = 0;
    for (int i = 0; i < window_height; i++)
        for (int j = 0; j < window_width; j++) {
            const int row = y * stride_y - pad_y + i, column = x * stride_x - pad_x + j;
            if (row >= 0 && row < in_height && column >= 0 && column < in_width) {
                sum += input[(plane * in_height + row) * in_width + column];
                count++;
            }
        }
    output[(plane * out_height + y) * out_width + x] = sum / count;
//: starter
    // Your lines.
//: end
}
