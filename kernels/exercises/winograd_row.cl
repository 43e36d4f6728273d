//: idea Winograd's method trades multiplications for additions that many outputs share
//: hint `transform_weights` writes the table's four values of u to `transformed[4 * k]` and the next
//:      three slots. Its weights start at `3 * k`.
//: hint In `convolve_pairs`, keep the four sums m0 to m3, and add to each for every feature k. The
//:      four inputs start at `k * in_width + 2 * pair`.
//: hint After the loop, write m0 + m1 + m2 to `output[2 * pair]`, and m1 - m2 - m3 after it.
// output[i] = (input[:, i : i + 3] * weights).sum(), by Winograd's method, in two launches. input
// is (features, in_width), weights is (features, 3), and transformed is (features, 4).
// Budget: for each feature, a pair of outputs reads four transformed weights and four inputs.
__kernel void transform_weights(__global const float* weights, __global float* transformed)
{
    const int k = get_global_id(0);  // one work-item for each feature
//: solution
    const float g0 = weights[3 * k], g1 = weights[3 * k + 1], g2 = weights[3 * k + 2];
    transformed[4 * k] = g0;
    transformed[4 * k + 1] = (g0 + g1 + g2) / 2;
    transformed[4 * k + 2] = (g0 - g1 + g2) / 2;
    transformed[4 * k + 3] = g2;
//: starter
    // Your lines: u0 to u3.
//: end
}

__kernel void convolve_pairs(__global const float* input, __global const float* transformed,
                             __global float* output, int features, int in_width)
{
    const int pair = get_global_id(0);  // it computes outputs 2 * pair and 2 * pair + 1
//: solution
    float m0 = 0.0f, m1 = 0.0f, m2 = 0.0f, m3 = 0.0f;
    for (int k = 0; k < features; k++) {
        const int start = k * in_width + 2 * pair;
        const float d0 = input[start], d1 = input[start + 1];
        const float d2 = input[start + 2], d3 = input[start + 3];
        m0 += (d0 - d2) * transformed[4 * k];
        m1 += (d1 + d2) * transformed[4 * k + 1];
        m2 += (d2 - d1) * transformed[4 * k + 2];
        m3 += (d1 - d3) * transformed[4 * k + 3];
    }
    output[2 * pair] = m0 + m1 + m2;
    output[2 * pair + 1] = m1 - m2 - m3;
//: starter
    // Your lines: sum m0 to m3 over the features, and then combine them.
//: end
}
