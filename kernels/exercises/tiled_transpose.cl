//: idea A tile lets both the reads and the writes coalesce
//: hint In both loops, `lane` must be the fastest part of the global address. Only the tile's
//:      indices are swapped.
//: hint First, for each k, copy input (top + k, left + lane) to `tile[k][lane]`. Then wait.
//: hint The tile's corner in the output is (left, top), and a row of the output is `height` long.
//:      Output (left + k, top + lane) gets `tile[lane][k]`.
// output = input.T, where input is (height, width), and 32 divides both. A group of 32 work-items
// moves the 32 x 32 tile whose corner in the input is (top, left), one row at a time.
// Budget: each segment of input is fetched once, and each segment of output is written once.
__kernel void tiled_transpose(__global const float* input, __global float* output,
                              int height, int width)
{
    __local float tile[32][32];
    const int lane = get_local_id(0), left = 32 * get_group_id(0), top = 32 * get_global_id(1);
//: solution
    for (int k = 0; k < 32; k++)
        tile[k][lane] = input[(top + k) * width + left + lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 32; k++)
        output[(left + k) * height + top + lane] = tile[lane][k];
//: starter
    // Your lines.
//: end
}
