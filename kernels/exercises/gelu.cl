//: idea A recognized pattern keeps its intermediate tensors in registers
//: hint Read `input0[i]` into a private float. Each node then becomes one step of an expression.
//: hint OpenCL C has `erf` and `sqrt`. Give them floats: `sqrt(2.0f)`, not `sqrt(2)`.
// One kernel for these five nodes, with one work-item for each of the `length` elements:
//     a = Div(x, sqrt(2))    b = Erf(a)    c = Add(b, 1)    d = Mul(x, c)    output = Div(d, 2)
// Budget: each element of x, which is input0, is read once, and each output is written once.
__kernel void gelu(__global const float* input0, __global float* output, int length)
{
    const int i = get_global_id(0);
//: solution
    const float x = input0[i];
    output[i] = x * (erf(x / sqrt(2.0f)) + 1.0f) / 2.0f;
//: starter
    // Your lines.
//: end
}
