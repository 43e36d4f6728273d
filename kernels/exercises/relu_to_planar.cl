//: idea A kernel that writes another layout than it reads makes a reorder unnecessary
//: hint Work out two addresses for element (b, f, pixel), one in each layout.
//: hint Think of the input as a plain array of shape (B, blocks, pixels, 16).
//: hint Each image takes whole blocks: F / 16 of them, rounded up.
// A relu and a reorder in one launch: output = max(input, 0), for B images of F features. The input
// is in b_fs_yx_fsv16, stored as [b][f / 16][pixel][f % 16]. The output is in bfyx, stored as
// [b][f][pixel]. The launch is (pixels, F, B).
__kernel void relu_to_planar(__global const float* input, __global float* output, int F, int pixels)
{
    const int pixel = get_global_id(0), f = get_global_id(1), b = get_global_id(2);
//: solution
    const int block_count = (F + 15) / 16;
    const int source = ((b * block_count + f / 16) * pixels + pixel) * 16 + f % 16;
    output[(b * F + f) * pixels + pixel] = fmax(input[source], 0.0f);
//: starter
    // Your lines.
//: end
}
