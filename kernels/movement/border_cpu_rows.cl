// Pad a tensor on a CPU. A work-item takes some rows. It finds the source of each row once, and
// copies its interior 16 elements at a time. Both tensors have a pitch of 1 along x.
#include "common.h"
#include "primitive.h"
#include "lanes.h"
#include "border.h"

__kernel SINGLE_WORK_ITEM
void border_cpu_rows(__global const UNIT_TYPE* input,
#if VALUE_TERM
                     __global const UNIT_TYPE* value,
#endif
                     __global UNIT_TYPE* output RUN_TIME_CONSTANTS)
{
#if VALUE_TERM
    const UNIT_TYPE fill = value[VALUE_OFFSET];
#else
    const UNIT_TYPE fill = 0;
#endif
    DECLARE_RANGE(first_row, stop_row, ROWS_LENGTH, 0);
    FOR_EACH_POSITION(ROWS, row, first_row, stop_row) {
        const int in_b = SOURCE(b, BATCH_NUM), in_f = SOURCE(f, FEATURE_NUM);
        const int in_w = SOURCE(w, SIZE_W), in_z = SOURCE(z, SIZE_Z), in_y = SOURCE(y, SIZE_Y);
        __global UNIT_TYPE* to = output + OUTPUT_GET_INDEX(b, f, w, z, y, 0);
        if ((in_b | in_f | in_w | in_z | in_y) < 0) {
            for (int column = 0; column < OUTPUT_SIZE_X; column++)
                to[column] = fill;
            continue;
        }
        __global const UNIT_TYPE* from = input + INPUT0_GET_INDEX(in_b, in_f, in_w, in_z, in_y, 0);

        // The last vector is moved back to end with the interior.
        for (int n = 0; n < INPUT0_SIZE_X; n += 16) {
            const int column = min(n, INPUT0_SIZE_X - 16);
            vstore16(vload16(0, from + column), 0, to + BEGIN_SIZE_X + column);
        }
        NO_UNROLL for (int n = 0; n < OUTPUT_SIZE_X - INPUT0_SIZE_X; n++) {
            const int column = n < BEGIN_SIZE_X ? n : n + INPUT0_SIZE_X;
            const int source = SOURCE(column, SIZE_X);
            to[column] = source < 0 ? fill : from[source];
        }
    }
}
