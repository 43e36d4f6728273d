//: idea The kernel's parameters must match the host's list
//: hint `#if` works inside a parameter list too. Put each comma in front of its own parameter.
//: hint Arguments are matched by position, so `cell` must come before `last_cell`.
//: hint The body needs the same two `#if`s: a parameter that is absent cannot be named.
// Running sums along each row of x, which is (B, T), with one work-item for each row. The host
// passes x, sums and T; then `cell` if INIT_CELL_TERM is 1; then `last_cell` if LAST_CELL_TERM is 1.
// Each holds B floats. A sum starts from cell[b], or else zero, and ends up in last_cell[b].
__kernel void optional_states(__global const float* x, __global float* sums, int T
//: solution
#if INIT_CELL_TERM
                              , __global const float* cell
#endif
#if LAST_CELL_TERM
                              , __global float* last_cell
#endif
//: starter
                              // Your parameters.
//: end
                              )
{
    const int b = get_global_id(0);
    float c = 0.0f;
//: solution
#if INIT_CELL_TERM
    c = cell[b];
#endif
//: starter
    // Your lines: start from the cell, if there is one.
//: end
    for (int t = 0; t < T; t++) {
        c += x[b * T + t];
        sums[b * T + t] = c;
    }
//: solution
#if LAST_CELL_TERM
    last_cell[b] = c;
#endif
//: starter
    // Your lines: save the last cell, if it is wanted.
//: end
}
