//: idea An option needs a test from an independent source
//: hint Trace it. With input_forget, should the slot of f be read at all?
//: hint The option changes how much of the old cell is kept, and nothing about the candidate.
// Bug hunt. The new cell from `gates`, which is (4H) in the order iofz. With input_forget, the
// forget gate is 1 minus the input gate. Its author's own reference agreed; ONNX Runtime does not.
float sigmoid(float v) { return 1.0f / (1.0f + exp(-v)); }

__kernel void bug_input_forget(__global const float* gates, __global const float* cell,
                               __global float* new_cell, int H, int input_forget)
{
    const int unit = get_global_id(0);
    const float input_gate = sigmoid(gates[unit]);
    float added = input_gate * tanh(gates[3 * H + unit]);
//: solution
    const float forget_gate = input_forget ? 1.0f - input_gate : sigmoid(gates[2 * H + unit]);
//: starter
    const float forget_gate = sigmoid(gates[2 * H + unit]);
    if (input_forget)
        added *= 1.0f - gates[2 * H + unit];
//: end
    new_cell[unit] = forget_gate * cell[unit] + added;
}
