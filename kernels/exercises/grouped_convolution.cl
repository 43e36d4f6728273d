//: idea A group of output features reads only its own group of input features
//: hint Each group has `in_features / groups` inputs and `out_features / groups` outputs.
//: hint Output feature f is in group `f / (out_features / groups)`. That group's inputs follow
//:      those of all the groups before it.
//: hint Loop c over the inputs of one group. The weights count c from 0, but the input counts from
//:      the group's first feature.
// Lesson 17's convolution, in groups. input is (batch, in_features, in_height, in_width), and
// weights is (out_features, in_features / groups, window_height, window_width).
// The launch is (out_width, out_height, batch * out_features).
__kernel void grouped_convolution(
    __global const float* input, __global const float* weights, __global const float* bias,
    __global float* output, int in_features, int out_features, int groups,
    int in_height, int in_width, int out_height, int out_width, int window_height, int window_width,
    int stride_y, int stride_x, int pad_y, int pad_x, int dilation_y, int dilation_x)
{
    const int x = get_global_id(0), y = get_global_id(1), plane = get_global_id(2);
    const int b = plane / out_features, f = plane % out_features;
//: solution
    const int feature_count = in_features / groups;
    const int first_feature = f / (out_features / groups) * feature_count;
//: starter
    // Your lines: correct these two, which are right only for one group.
    const int feature_count = in_features;
    const int first_feature = 0;
//: end
    float sum = bias[f];
    for (int c = 0; c < feature_count; c++) {
        const int image = (b * in_features + first_feature + c) * in_height * in_width;
        __global const float* w = weights + (f * feature_count + c) * window_height * window_width;
        for (int i = 0; i < window_height; i++)
            for (int j = 0; j < window_width; j++) {
                const int row = y * stride_y - pad_y + i * dilation_y;
                const int column = x * stride_x - pad_x + j * dilation_x;
                if (row >= 0 && row < in_height && column >= 0 && column < in_width)
                    sum += input[image + row * in_width + column] * w[i * window_width + j];
            }
    }
    output[(plane * out_height + y) * out_width + x] = sum;
}
