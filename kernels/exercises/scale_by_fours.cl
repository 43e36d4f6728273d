//: idea A fast kernel has a precondition
//: hint `vload4(i, x)` reads x[4 * i] to x[4 * i + 3] as one float4. Its offset counts vectors.
//: hint A float4 times a float is a float4. `vstore4(v, i, out)` writes it.
// out = factor * x. The selector picks this kernel only if 4 divides the length, and launches one
// work-item for every four elements. Budget: one load and one store for each work-item.
__kernel void scale_by_fours(__global const float* x, __global float* out, float factor)
{
    const int i = get_global_id(0);
//: solution
    vstore4(factor * vload4(i, x), i, out);
//: starter
    // Your line.
//: end
}
