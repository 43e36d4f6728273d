//: idea The padding of a maximum is not zero
//: hint The loops over the window and the bounds test are the convolution's. There is no loop over
//:      features: output plane `plane` reads only input plane `plane`.
//: hint Start the maximum at `-INFINITY`, and skip the positions outside the image.
// Each output is the largest input under its window, in its own plane. Positions outside the image
// do not count, and inputs may be negative. input is (planes, in_height, in_width), where planes
// is batch * features. The launch is (out_width, out_height, planes).
__kernel void max_pool_2d(__global const float* input, __global float* output,
                          int in_height, int in_width, int out_height, int out_width,
                          int window_height, int window_width, int stride_y, int stride_x,
                          int pad_y, int pad_x, int dilation_y, int dilation_x)
{
    const int x = get_global_id(0), y = get_global_id(1), plane = get_global_id(2);
//: solution
    float maximum = -INFINITY;
    for (int ky = 0; ky < window_height; ky++) {
        for (int kx = 0; kx < window_width; kx++) {
            const int in_y = y * stride_y - pad_y + ky * dilation_y;
            const int in_x = x * stride_x - pad_x + kx * dilation_x;
            if (in_y >= 0 && in_y < in_height && in_x >= 0 && in_x < in_width)
                maximum = fmax(maximum, input[(plane * in_height + in_y) * in_width + in_x]);
        }
    }
    output[(plane * out_height + y) * out_width + x] = maximum;
//: starter
    // Your lines.
//: end
}
