//: idea Pitches make one kernel serve transposed and broadcast matrices
//: hint This is lesson 12's first rung, with each address written as a sum of index times pitch.
//: hint The loop over k moves along the columns of `a`, and along the rows of `b`.
//: hint `alpha` scales the whole sum, and `c` is added once, after the loop.
// output = alpha * a @ b + beta * c for each matrix of a batch, where a is (M, K), b is (K, N), and
// c is (M, N). Each input has its element at batch * batch_pitch + row * row_pitch +
// column * column_pitch. The output is a dense (batch, M, N). The launch is (N, M, batch).
__kernel void gemm_pitches(__global const float* a, __global const float* b,
                           __global const float* c, __global float* output, int M, int N, int K,
                           int a_batch_pitch, int a_row_pitch, int a_column_pitch,
                           int b_batch_pitch, int b_row_pitch, int b_column_pitch,
                           int c_batch_pitch, int c_row_pitch, int c_column_pitch,
                           float alpha, float beta)
{
    const int column = get_global_id(0), row = get_global_id(1), batch = get_global_id(2);
//: solution
    const int a_start = batch * a_batch_pitch + row * a_row_pitch;
    const int b_start = batch * b_batch_pitch + column * b_column_pitch;
    const int c_index = batch * c_batch_pitch + row * c_row_pitch + column * c_column_pitch;
    float sum = 0.0f;
    for (int k = 0; k < K; k++)
        sum += a[a_start + k * a_column_pitch] * b[b_start + k * b_row_pitch];
    output[(batch * M + row) * N + column] = alpha * sum + beta * c[c_index];
//: starter
    // Your lines.
//: end
}
