//: idea A variance is accurate only if the mean is subtracted first
//: hint Three loops over the row: one for the mean, one for the variance, and one for the results.
//: hint The variance is the mean of `(x - mean) * (x - mean)`. Divide by `length`, not `length - 1`.
//: hint `scale` and `bias` have one row, so their index has no `start`.
// Each row of `input` becomes (x - mean) / sqrt(variance + epsilon) * scale + bias. There is one
// work-item for each row; `scale` and `bias` hold one row. You need only `length` and `epsilon`.
__kernel void layer_norm_rows(__global const float* input, __global const float* scale,
                              __global const float* bias, __global float* output,
                              int length, int inner, int scale_repeat, int scale_length,
                              int bias_repeat, int bias_length, float epsilon)
{
    const int start = get_global_id(0) * length;
//: solution
    float sum = 0.0f, squares = 0.0f;
    for (int i = 0; i < length; i++)
        sum += input[start + i];
    const float mean = sum / length;
    for (int i = 0; i < length; i++) {
        const float difference = input[start + i] - mean;
        squares += difference * difference;
    }
    const float deviation = sqrt(squares / length + epsilon);
    for (int i = 0; i < length; i++)
        output[start + i] = (input[start + i] - mean) / deviation * scale[i] + bias[i];
//: starter
    // Your lines.
//: end
}
