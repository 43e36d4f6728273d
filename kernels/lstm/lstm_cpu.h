// What the CPU kernels share. The H units are split into blocks of LANES, and the columns of their
// products are ordered (block, 4 gates, LANES), so one vector holds one gate of one block.
// Each kernel first defines the type that it writes, TARGET_TYPE.
#define VECTOR(name) JOIN(name, LANES)  // VECTOR(float) is float16 if LANES is 16
#define VECTORIZED 1
#define BLOCKS ((HIDDEN_SIZE + LANES - 1) / LANES)
#define BLOCK_PANELS (4 * LANES / 16)  // the packed weights are panels of 16 columns
#define PANELS (BLOCKS * BLOCK_PANELS)
#define PAD_DEPTH(depth) (((depth) + 3) / 4 * 4)  // a panel's rows; the extra ones are zeros
typedef VECTOR(float) floatn;

// Read or write one block of a row of H values. The last block may be partial.
#define IS_FULL_BLOCK(block) (HIDDEN_SIZE % LANES == 0 || (block) < BLOCKS - 1)
#define STORE_VECTOR(type) VECTOR(PASTE(vstore_for_, type))
#define vstore_for_float vstore
#define vstore_for_half vstore_half

INLINE floatn load_block(__global const float* row, int block)
{
    if (IS_FULL_BLOCK(block))
        return VECTOR(vload)(block, row);
    float lanes[LANES] = {0.0f};
    UNROLL for (int lane = 0; lane < HIDDEN_SIZE % LANES; lane++)
        lanes[lane] = row[block * LANES + lane];
    return VECTOR(vload)(0, lanes);
}

INLINE void store_block(__global TARGET_TYPE* row, int block, floatn values)
{
    if (IS_FULL_BLOCK(block)) {
        STORE_VECTOR(TARGET_TYPE)(values, block, row);
        return;
    }
    float lanes[LANES];
    VECTOR(vstore)(values, 0, lanes);
    UNROLL for (int lane = 0; lane < HIDDEN_SIZE % LANES; lane++)
        STORE(TARGET_TYPE, row, block * LANES + lane, lanes[lane]);
}

// Read one panel's columns of a row of (4 gates, H) values.
INLINE float16 load_gates(__global const float* row, int panel)
{
    const int block = panel / BLOCK_PANELS, gate = panel % BLOCK_PANELS * 16 / LANES;
#if LANES == 16
    return load_block(row + gate * HIDDEN_SIZE, block);
#else
    return (float16)(load_block(row + gate * HIDDEN_SIZE, block),
                     load_block(row + (gate + 1) * HIDDEN_SIZE, block));
#endif
}

#if BIAS_TERM
#define LOAD_BIASES(d, panel) load_gates(bias + (d) * 4 * HIDDEN_SIZE, panel)
#else
#define LOAD_BIASES(d, panel) (float16)0.0f
#endif
