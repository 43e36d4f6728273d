//: idea A border and blocks of features turn a convolution into vector multiply-adds
//: hint Loop over `k`, `ky` and `kx`, with no bounds test. The border moves the image down and right
//:      by one, so the window's corner is at (y, x) of the padded plane.
//: hint Input feature k of a pixel is at
//:      `((k / 16 * (height + 2) + y + ky) * (width + 2) + x + kx) * 16 + k % 16`.
//: hint `vload16` counts whole vectors. The one that you need is number
//:      `((block * in_features + k) * 3 + ky) * 3 + kx`.
// A 3 x 3 convolution with padding 1 and no bias, for one image. A work-item computes one block of
// 16 output features of one pixel, so the launch is (width, height, output blocks).
//   input    [k / 16][height + 2][width + 2][k % 16], for input feature k; the border holds zeros
//   weights  [block][k][ky][kx][16], packed so that the 16 filters of a block lie side by side
//   output   [block][height][width][16]
// Budget: weights load 16 at a time, and each value read from input serves all 16 filters.
__kernel void blocked_convolution(__global const float* input, __global const float* weights,
                                  __global float* output, int in_features, int height, int width)
{
    const int x = get_global_id(0), y = get_global_id(1), block = get_global_id(2);
    float16 sum = 0.0f;
//: solution
    for (int k = 0; k < in_features; k++) {
        for (int ky = 0; ky < 3; ky++) {
            for (int kx = 0; kx < 3; kx++) {
                const int pixel = (k / 16 * (height + 2) + y + ky) * (width + 2) + x + kx;
                const int vector = ((block * in_features + k) * 3 + ky) * 3 + kx;
                sum += input[pixel * 16 + k % 16] * vload16(vector, weights);
            }
        }
    }
//: starter
    // Your lines: add one input times one vector of weights to sum, for each k, ky and kx.
//: end
    vstore16(sum, (block * height + y) * width + x, output);
}
