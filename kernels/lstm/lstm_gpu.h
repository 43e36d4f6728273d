// What the GPU kernels share. A float4 holds the four gates of one unit, in the order f, i, z, o.

// In a tiled product, a work-item has ITEM_ROWS rows by ITEM_UNITS units, and a subset of
// UNIT_ITEMS work-items shares its rows.
#define ITEMS (UNIT_ITEMS * SUBSETS)
#define TILE_UNITS (UNIT_ITEMS * ITEM_UNITS)
#define UNIT_INDEX(item) GET_GRID_COLUMN(item, UNIT_ITEMS)
#define SUBSET_INDEX(item) GET_GRID_ROW(item, UNIT_ITEMS)

// Add four values times their four columns of weights, which lie `pitch` apart.
#define ADD_PRODUCTS(sum, v, weights, pitch) \
    ((sum) + (v).s0 * (weights)[0] + (v).s1 * (weights)[pitch] \
           + (v).s2 * (weights)[2 * (pitch)] + (v).s3 * (weights)[3 * (pitch)])

// One unit's new hidden state. This also updates its cell.
#define UPDATE_UNIT(gates, cell, d, unit) \
    lstm_step(gates.s1, gates.s3, gates.s0, gates.s2, cell, CLIP_LIMIT, \
              PEEPHOLE(d, 0, unit), PEEPHOLE(d, 1, unit), PEEPHOLE(d, 2, unit))

// In `gates` and `bias`, a unit's gates lie HIDDEN_SIZE apart. `first` points to its gate f.
static inline float4 load_gates(__global const float* first)
{
    return (float4)(first[0], first[HIDDEN_SIZE], first[2 * HIDDEN_SIZE], first[3 * HIDDEN_SIZE]);
}

static inline void store_gates(__global float* first, float4 values)
{
    first[0] = values.s0;
    first[HIDDEN_SIZE] = values.s1;
    first[2 * HIDDEN_SIZE] = values.s2;
    first[3 * HIDDEN_SIZE] = values.s3;
}
