//: idea An epilogue finishes a result before it is stored
//: hint `sum` is the convolution's result. Apply the three other nodes to it, in their order.
//: hint `bias` has one value for each feature, and `residual` has the same shape as the output.
//: hint Relu is `fmax(value, 0.0f)`. It comes last, just before the only store.
// Four nodes in one launch: output = relu(weights @ input + bias + residual). The product is a
// 1 × 1 convolution: weights is (F, K), input is (K, pixels) and bias is (F). residual and output
// are (F, pixels), and the launch is (pixels, F). Budget: each output is written once.
__kernel void fused_epilogue(__global const float* input, __global const float* weights,
                             __global const float* bias, __global const float* residual,
                             __global float* output, int K, int pixels)
{
    const int pixel = get_global_id(0), f = get_global_id(1);
    float sum = 0.0f;
    for (int k = 0; k < K; k++)
        sum += weights[f * K + k] * input[k * pixels + pixel];
//: solution
    const int index = f * pixels + pixel;
    output[index] = fmax(sum + bias[f] + residual[index], 0.0f);
//: starter
    // Your epilogue.
//: end
}
