//: idea Neighbouring work-items should read neighbouring addresses
//: hint In the first turn of the loop, the starter's work-items read x[0], x[share], x[2 * share]
//:      and so on. Which elements should they read, to touch as few segments as they can?
//: hint Let work-item i take x[i], x[i + item_count], x[i + 2 * item_count] and so on.
//: hint `sum_partials` has a single work-item, which loops over all `count` partial sums.
// total[0] = x.sum(), in two launches. First, each work-item of sum_shares adds up its share of x.
// That kernel is right, but it is over budget. Then one work-item runs sum_partials.
// Budget: each segment of x is fetched once, and the work-items' shares are equal.
__kernel void sum_shares(__global const float* x, __global float* partials, int n)
{
    const int i = get_global_id(0), item_count = get_global_size(0);
    float sum = 0.0f;
//: solution
    for (int k = i; k < n; k += item_count)
        sum += x[k];
//: starter
    const int share = (n + item_count - 1) / item_count;
    for (int k = i * share; k < min((i + 1) * share, n); k++)
        sum += x[k];
//: end
    partials[i] = sum;
}

__kernel void sum_partials(__global const float* partials, __global float* total, int count)
{
//: solution
    float sum = 0.0f;
    for (int k = 0; k < count; k++)
        sum += partials[k];
    total[0] = sum;
//: starter
    // Your lines: total[0] is the sum of the `count` partial sums.
//: end
}
