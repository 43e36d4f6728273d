//: idea An atomic update is safe across groups
//: hint `counts[v] += 1` is a read and then a write. Two work-items can both read the old count.
//: hint A barrier cannot help, as it reaches only one group. Use `atomic_inc(&counts[v])`.
// Count how often each value occurs: counts = np.bincount(values). `counts` starts as zeros.
// The launch is n rounded up to groups of 4. Budget: each value is read once.
__kernel void histogram(__global const int* values, __global int* counts, int n)
{
    const int i = get_global_id(0);
//: solution
    if (i < n)
        atomic_inc(&counts[values[i]]);
//: starter
    // Your lines.
//: end
}
