//: idea #if removes code before the compiler sees it
//: hint With a plain `if (LEAKY)` the compiler still reads both branches, and meets SLOPE.
//: hint Write two versions of the line, between `#if LEAKY`, `#else` and `#endif`.
// out = x where x is positive. Elsewhere it is SLOPE * x if LEAKY is 1, and zero if LEAKY is 0.
// Both are JIT constants, but SLOPE is defined only when LEAKY is 1.
__kernel void leaky_or_not(__global const float* x, __global float* out)
{
    const int i = get_global_id(0);
//: solution
#if LEAKY
    out[i] = fmax(x[i], 0.0f) + SLOPE * fmin(x[i], 0.0f);
#else
    out[i] = fmax(x[i], 0.0f);
#endif
//: starter
    // Your lines.
//: end
}
