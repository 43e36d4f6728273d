// Rearrange W or R once, into the order in which a fast kernel reads it, and convert it to float.
// The units are split into blocks of LANES, and each block's weights become contiguous.
// They form one or more panels of (PACKED_COLUMNS, PANEL_WIDTH).
// Zeros pad the last block, and the columns from COLUMNS to PACKED_COLUMNS.
#include "common.h"

__kernel void lstm_pack(__global const WEIGHTS_TYPE* weights,  // (D, 4H, COLUMNS)
                        __global float* packed                 // (D, blocks, panels, ...)
                        RUN_TIME_CONSTANTS)
{
    const int unit = get_global_id(0), k = get_global_id(1), d = get_global_id(2);
    const int block = (d * get_global_size(0) + unit) / LANES;
    for (int gate = 0; gate < 4; gate++) {
        float weight = 0.0f;
        if (unit < HIDDEN_SIZE && k < COLUMNS)
            weight = LOAD(WEIGHTS_TYPE, weights, ((d * 4 + gate) * HIDDEN_SIZE + unit) * COLUMNS + k);
        const int index = block * 4 * LANES + gate * GATE_PITCH + unit % LANES * LANE_PITCH;
        const int panel = index / PANEL_WIDTH;
        packed[(panel * PACKED_COLUMNS + k) * PANEL_WIDTH + index % PANEL_WIDTH] = weight;
    }
}
