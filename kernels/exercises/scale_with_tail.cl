//: idea A scalar tail lifts the precondition
//: hint Work-item i owns elements 4 * i to 4 * i + 3. Are all four below n?
//: hint If they are, use vload4 and vstore4. If not, loop from 4 * i up to n.
// out = factor * x again, now for any n. There are n / 4 work-items, rounded up.
// Budget: every whole group of four moves as one vector.
__kernel void scale_with_tail(__global const float* x, __global float* out, float factor, int n)
{
    const int i = get_global_id(0);
//: solution
    if (4 * i + 4 <= n)
        vstore4(factor * vload4(i, x), i, out);
    else
        for (int k = 4 * i; k < n; k++)
            out[k] = factor * x[k];
//: starter
    // Your lines.
//: end
}
