//: idea Division and remainder turn an address back into coordinates
//: hint It is like turning seconds into hours, minutes and seconds. In C, `/` on ints rounds down.
//: hint x is `address % X`. What is left, `address / X`, counts whole rows.
//: hint Repeat on what is left: `% Y` gives y, and `/ Y` counts whole planes.
// Work-item `address` writes the coordinates (b, f, y, x) of that address in a bfyx tensor
// of shape (B, F, Y, X) into its own row of `coordinates`.
__kernel void unravel(__global int* coordinates, int F, int Y, int X)
{
    const int address = get_global_id(0);
    __global int* row = coordinates + 4 * address;
//: solution
    row[0] = address / X / Y / F;
    row[1] = address / X / Y % F;
    row[2] = address / X % Y;
    row[3] = address % X;
//: starter
    // Your lines: row[0] is b, row[1] is f, row[2] is y and row[3] is x.
//: end
}
