//: idea Rotating each row of a tile spreads a column over all the banks
//: hint Start from your tiled_transpose. Only the two indices into the tile change.
//: hint Keep element (row, column) of the tile at `row * 32 + (column + row) % 32`.
//: hint The first loop has row k and column `lane`. The second has row `lane` and column k.
// The same transpose, but `tile` has exactly 32 * 32 floats, so there is no room to pad its rows.
// Budget: as before, and no bank conflicts.
__kernel void rotated_transpose(__global const float* input, __global float* output,
                                __local float* tile, int height, int width)
{
    const int lane = get_local_id(0), left = 32 * get_group_id(0), top = 32 * get_global_id(1);
//: solution
    for (int k = 0; k < 32; k++)
        tile[k * 32 + (lane + k) % 32] = input[(top + k) * width + left + lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 32; k++)
        output[(left + k) * height + top + lane] = tile[lane * 32 + (k + lane) % 32];
//: starter
    // Your lines.
//: end
}
