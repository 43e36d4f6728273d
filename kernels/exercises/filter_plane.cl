//: idea A convolution slides one set of weights over an image
//: hint Use two loops, `ky` over the window's rows and `kx` over its columns, and a private sum.
//: hint Weight (ky, kx) multiplies the input at (y + ky, x + kx).
//: hint The three buffers have three row lengths: `in_width`, `window_width` and `out_width`.
// output[y, x] = (input[y : y + window_height, x : x + window_width] * weights).sum(), for one
// plane and one filter. Only whole windows count. The launch is (out_width, out_height).
__kernel void filter_plane(__global const float* input, __global const float* weights,
                           __global float* output, int in_width, int out_width,
                           int window_height, int window_width)
{
    const int x = get_global_id(0), y = get_global_id(1);
//: solution
    float sum = 0.0f;
    for (int ky = 0; ky < window_height; ky++)
        for (int kx = 0; kx < window_width; kx++)
            sum += input[(y + ky) * in_width + x + kx] * weights[ky * window_width + kx];
    output[y * out_width + x] = sum;
//: starter
    // Your lines.
//: end
}
