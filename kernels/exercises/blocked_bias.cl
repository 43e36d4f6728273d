//: idea An element-wise kernel can keep the layout that it gets
//: hint The element stays at address i, so all that you need from i is its feature.
//: hint The lane is `i % 16`. A block takes `16 * pixels` addresses, and holds 16 features.
//: hint A spare lane has a feature of F or more. Write a zero there, and do not read the bias.
// output = input + bias[f], for one image of F features. Both stay in b_fs_yx_fsv16, which is
// stored as [f / 16][pixel][f % 16]. There is one work-item for each address, including the spare
// lanes of the last block, which must be zero.
__kernel void blocked_bias(__global const float* input, __global const float* bias,
                           __global float* output, int F, int pixels)
{
    const int i = get_global_id(0);
//: solution
    const int f = i / (16 * pixels) * 16 + i % 16;
    output[i] = f < F ? input[i] + bias[f] : 0.0f;
//: starter
    // Your lines.
//: end
}
