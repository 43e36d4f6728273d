//: idea A launch can have two dimensions
//: hint `get_global_id(0)` is the column and `get_global_id(1)` is the row.
//: hint Both dimensions are rounded up, so both need a guard.
//: hint Element (row, column) is at `row * columns + column`. Its bias is `bias[column]`.
// out = x + bias, where x is (rows, columns) and bias is (columns). Dimension 0 of the launch
// covers the columns and dimension 1 the rows, each rounded up to groups of 4 x 2.
__kernel void add_bias(__global const float* x, __global const float* bias, __global float* out,
                       int rows, int columns)
{
//: solution
    const int column = get_global_id(0), row = get_global_id(1);
    if (row < rows && column < columns)
        out[row * columns + column] = x[row * columns + column] + bias[column];
//: starter
    // Your lines.
//: end
}
