//: idea A comparison that NaN fails must be written as "not close"
//: hint Both kernels need a guard. `atomic_min(first, i)` keeps the lowest index that is offered.
//: hint In the first kernel, call `atomic_max(scale_bits, as_int(fabs(expected[i])))`.
//: hint In the second, the scale is `as_float(scale_bits[0])`. Every comparison with NaN is false,
//:      so test `!(error <= limit)`.
// Two launches, each rounded up to groups of 4. find_scale leaves the bits of max(abs(expected))
// in scale_bits[0], which starts as 0. find_first then lowers first[0], which starts as n, to the
// first index at which actual is NaN, or is more than tolerance * scale away from expected.
__kernel void find_scale(__global const float* expected, __global int* scale_bits, int n)
{
    const int i = get_global_id(0);
//: solution
    if (i < n)
        atomic_max(scale_bits, as_int(fabs(expected[i])));
//: starter
    // Your lines.
//: end
}

__kernel void find_first(__global const float* actual, __global const float* expected,
                         __global const int* scale_bits, __global int* first,
                         int n, float tolerance)
{
    const int i = get_global_id(0);
//: solution
    const float limit = tolerance * as_float(scale_bits[0]);
    if (i < n && !(fabs(actual[i] - expected[i]) <= limit))
        atomic_min(first, i);
//: starter
    // Your lines.
//: end
}
