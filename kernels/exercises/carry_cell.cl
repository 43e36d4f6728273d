//: idea Time is a loop inside the work-item
//: hint Step t needs step t - 1, so the steps cannot be separate work-items. The units can.
//: hint Keep c in a private variable that lives outside the loop over t.
//: hint Step t of this unit is at `t * H + unit` in all three buffers.
// The cell through time: c starts at 0, and at each step c = keep[t] * c + add[t]. Store every c.
// All three buffers are (T, H). There is one work-item for each of the H units.
__kernel void carry_cell(__global const float* keep, __global const float* add,
                         __global float* cells, int T, int H)
{
    const int unit = get_global_id(0);
//: solution
    float c = 0.0f;
    for (int t = 0; t < T; t++) {
        c = keep[t * H + unit] * c + add[t * H + unit];
        cells[t * H + unit] = c;
    }
//: starter
    // Your lines.
//: end
}
