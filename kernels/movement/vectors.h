// How a CPU copies a row or a tile, in vectors of 16 elements.

typedef JOIN(UNIT_TYPE, 4) QuarterVector;
typedef JOIN(UNIT_TYPE, 8) HalfVector;
typedef JOIN(UNIT_TYPE, 16) Vector;

// A tile has fixed sizes. So its loops unroll, and its arrays become registers.
#define UNROLLED(i, count) UNROLL for (int i = 0; i < (count); i++)
#define VECTOR_COUNT (TILE_ROWS * TILE_COLUMNS / 16)

#if TRANSPOSE

// Each pass moves the even elements in front of the odd ones. After four passes, elements that were
// 16 apart are adjacent, which separates the 16 rows.
static void copy_tile(__global const UNIT_TYPE* from, int column_pitch, int row_pitch,
                      __global UNIT_TYPE* to, int vector_pitch)
{
    Vector vectors[VECTOR_COUNT];
    HalfVector half_vectors[2 * VECTOR_COUNT];
    UNROLLED(v, VECTOR_COUNT) vectors[v] = vload16(0, from + v * column_pitch);
    UNROLLED(pass, 4) {
        UNROLLED(v, VECTOR_COUNT) half_vectors[v] = vectors[v].even;
        UNROLLED(v, VECTOR_COUNT) half_vectors[VECTOR_COUNT + v] = vectors[v].odd;
        UNROLLED(v, VECTOR_COUNT)
            vectors[v] = (Vector)(half_vectors[2 * v], half_vectors[2 * v + 1]);
    }
    UNROLLED(v, VECTOR_COUNT) vstore16(vectors[v], 0, to + v * vector_pitch);
}

#elif SHUFFLE

// The tile's elements lie close together, as with a step of 2 or with 16 pixels of 3 colours.
// Load the whole span and select them; the compiler turns the selection into shuffles.
#define LOAD_COUNT ((TILE_SPAN + 15) / 16)

static void copy_tile(__global const UNIT_TYPE* from, int column_pitch, int row_pitch,
                      __global UNIT_TYPE* to, int vector_pitch)
{
    UNIT_TYPE span[16 * LOAD_COUNT], selected[16 * VECTOR_COUNT];
    const int overlap = 16 * LOAD_COUNT - TILE_SPAN;  // the last load ends with the span
    UNROLLED(v, LOAD_COUNT) {
        const int offset = TILE_START + 16 * v - (v == LOAD_COUNT - 1 ? overlap : 0);
        vstore16(vload16(0, from + offset), v, span);
    }
    UNROLLED(i, 16 * VECTOR_COUNT) {
        const int offset =
            i / TILE_COLUMNS * row_pitch + i % TILE_COLUMNS * column_pitch - TILE_START;
        selected[i] = span[offset / 16 == LOAD_COUNT - 1 ? offset + overlap : offset];
    }
    UNROLLED(v, VECTOR_COUNT) vstore16(vload16(v, selected), 0, to + v * vector_pitch);
}

#else

// Load 16 adjacent elements, forwards (step 1) or backwards (step -1).
static Vector load_vector(__global const UNIT_TYPE* from, int step)
{
#if HAS_PREFETCH
    if (step < 0)  // the next rows follow in memory, but the hardware prefetches backwards
        __builtin_prefetch((__global const char*)from + 2048, 0, 3);
#endif
    return step == 1 ? vload16(0, from) : vload16(0, from - 15).sfedcba9876543210;
}

// The last vector is moved back to end with the row: copying a few elements twice is faster
// than copying the remainder one by one.
static void copy_row(__global const UNIT_TYPE* from, int step, __global UNIT_TYPE* to, long count)
{
    const long last = count - 16;
#pragma unroll 4
    for (long x = 0; x < last; x += 16)
        vstore16(load_vector(from + x * step, step), 0, to + x);
    vstore16(load_vector(from + last * step, step), 0, to + last);
}

#endif
