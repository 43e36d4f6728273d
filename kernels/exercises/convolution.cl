//: idea A convolution layer sums over the window and over every input feature
//: hint Loop over `ky`, `kx` and the input feature `k`. The window's row `ky` lies on the input's
//:      row `y * stride_y - pad_y + ky * dilation_y`, and columns are alike.
//: hint Skip a position unless its row is from 0 to `in_height - 1` and its column from 0 to
//:      `in_width - 1`. `continue` goes on to the next turn of a loop.
//: hint The input's address is `((b * in_features + k) * in_height + in_y) * in_width + in_x`.
//:      Build the weight's in the same way, from (f, k, ky, kx).
// The formula above. input is (batch, in_features, in_height, in_width), and weights is
// (out_features, in_features, window_height, window_width). A position outside the image counts
// as zero. `groups` is always 1 here. The launch is (out_width, out_height, batch * out_features).
__kernel void convolution(__global const float* input, __global const float* weights,
                          __global const float* bias, __global float* output,
                          int in_features, int out_features, int groups,
                          int in_height, int in_width, int out_height, int out_width,
                          int window_height, int window_width, int stride_y, int stride_x,
                          int pad_y, int pad_x, int dilation_y, int dilation_x)
{
    const int x = get_global_id(0), y = get_global_id(1), plane = get_global_id(2);
    const int b = plane / out_features, f = plane % out_features;
    float sum = bias[f];
//: solution
    for (int ky = 0; ky < window_height; ky++) {
        for (int kx = 0; kx < window_width; kx++) {
            const int in_y = y * stride_y - pad_y + ky * dilation_y;
            const int in_x = x * stride_x - pad_x + kx * dilation_x;
            if (in_y >= 0 && in_y < in_height && in_x >= 0 && in_x < in_width) {
                for (int k = 0; k < in_features; k++) {
                    const int source = ((b * in_features + k) * in_height + in_y) * in_width + in_x;
                    const int row = (f * in_features + k) * window_height + ky;
                    sum += input[source] * weights[row * window_width + kx];
                }
            }
        }
    }
//: starter
    // Your lines: add every product to sum.
//: end
    output[(plane * out_height + y) * out_width + x] = sum;
}
