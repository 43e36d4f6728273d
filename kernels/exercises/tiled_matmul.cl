//: idea A tile is read once and used many times
//: hint Each work-item loads one element of each tile: `a` at (row, start + x), and `b` at
//:      (start + y, column). Where that lies outside the matrix, it stores a zero.
//: hint After a barrier, add `tile_a[y][k] * tile_b[k][x]` for the four values of k.
//: hint A second barrier keeps the next round's loads from replacing a tile that is still in use.
// c = a @ b, where a is (M, K) and b is (K, N). A group of 4 x 4 work-items computes a 4 x 4 tile
// of c; the launch is (N, M) rounded up. Budget: a group reads each value that it needs only once.
__kernel void tiled_matmul(__global const float* a, __global const float* b, __global float* c,
                           int M, int K, int N)
{
    __local float tile_a[4][4], tile_b[4][4];
    const int column = get_global_id(0), row = get_global_id(1);
    const int x = get_local_id(0), y = get_local_id(1);
    float sum = 0.0f;
    for (int start = 0; start < K; start += 4) {
//: solution
        tile_a[y][x] = row < M && start + x < K ? a[row * K + start + x] : 0.0f;
        tile_b[y][x] = column < N && start + y < K ? b[(start + y) * N + column] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 4; k++)
            sum += tile_a[y][k] * tile_b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
//: starter
        // Your lines: load both tiles together, then add their product to sum.
//: end
    }
    if (row < M && column < N)
        c[row * N + column] = sum;
}
