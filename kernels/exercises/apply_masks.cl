//: idea A mask holds one bit for each axis
//: hint `(mask >> axis) & 1` is the bit of this axis.
//: hint With a positive step, the whole axis runs from 0 to its size.
//: hint With a negative step, it runs from size - 1 to -1, one before the first element.
// One work-item for each axis. Where its bit of begin_mask is set, overwrite begin[axis] so that
// the slice starts as early as its step allows. Likewise end_mask and end: stop as late as it can.
// These are positions, already clamped: -1 means "before element 0".
__kernel void apply_masks(__global const int* size, __global const int* step,
                          __global int* begin, __global int* end, int begin_mask, int end_mask)
{
    const int axis = get_global_id(0);
//: solution
    const bool forwards = step[axis] > 0;
    if ((begin_mask >> axis) & 1)
        begin[axis] = forwards ? 0 : size[axis] - 1;
    if ((end_mask >> axis) & 1)
        end[axis] = forwards ? size[axis] : -1;
//: starter
    // Your lines.
//: end
}
