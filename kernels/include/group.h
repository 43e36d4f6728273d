// Shared by the fast GPU kernels.

#define WHOLE_GROUP __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))

// The work-items of a group form a grid that is `width` wide. Rows of the grid are interleaved in
// pairs, so that two adjacent work-items load the same vector in one transaction.
#define GET_GRID_COLUMN(item, width) ((item) / 2 % (width))
#define GET_GRID_ROW(item, width) ((item) / (2 * (width)) * 2 + (item) % 2)

// WRITE_OUTPUT with only the store under a condition, so that the loads of many can overlap.
#define WRITE_OUTPUT_IF(condition, value, b, f, w, z, y, x) \
    do { \
        FUSED_OPS(value, b, f, w, z, y, x) \
        if (condition) \
            STORE(OUTPUT_TYPE, output, OUTPUT_GET_INDEX(b, f, w, z, y, x), FUSED_OPS_RESULT); \
    } while (0)
