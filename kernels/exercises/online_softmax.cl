//: idea A running total can be rescaled when the maximum grows
//: hint In the first loop keep `maximum`, from `-INFINITY`, and `total`, from 0. Read each score into a variable.
//: hint With `new_maximum = fmax(maximum, score)`, the total becomes `total * exp(maximum - new_maximum) + exp(score - new_maximum)`.
//: hint If the first score is masked, both differences are infinity minus infinity, which is NaN. Skip a masked score with `continue`.
// Softmax along the middle axis of (outer, length, inner): a work-item's element k is at
// start + k * inner. Some scores are -INFINITY, but never all. The launch is (outer, inner).
// Budget: each score is read only twice, and each result is written once.
__kernel void online_softmax(__global const float* input, __global float* output,
                             int length, int inner)
{
    const int start = get_global_id(0) * length * inner + get_global_id(1);
//: solution
    float maximum = -INFINITY, total = 0.0f;
    for (int k = 0; k < length; k++) {
        const float score = input[start + k * inner];
        if (score == -INFINITY)
            continue;
        const float new_maximum = fmax(maximum, score);
        total = total * exp(maximum - new_maximum) + exp(score - new_maximum);
        maximum = new_maximum;
    }
    for (int k = 0; k < length; k++)
        output[start + k * inner] = exp(input[start + k * inner] - maximum) / total;
//: starter
    // Your lines.
//: end
}
