// The matrix product that convolution, gemm and attention share on a CPU.
// A tile is up to TILE_ROWS rows of 16 sums, as many as the vector registers hold. Each step loads
// one vector and one scalar for each row, so it does far more arithmetic than loading.

#define FOR_EACH_ROW(row, rows) UNROLL for (int row = 0; row < (rows); row++)

// sums[row] += scalar * vector for each row. `scalar` is an expression of `row`.
#define UPDATE_TILE(sums, rows, row, scalar, vector) \
    do { \
        const float16 shared_vector = vector; \
        FOR_EACH_ROW(row, rows) \
            sums[row] += (scalar) * shared_vector; \
    } while (0)

// The sums stay in registers only if the compiler knows how many there are, so MULTIPLY(rows) is
// compiled for two counts. A tile that has fewer rows than that computes the others in vain.
#define SHORT_ROWS (TILE_ROWS > 3 ? TILE_ROWS * 2 / 3 : TILE_ROWS)
#define GET_FIXED_ROWS(count) ((count) > SHORT_ROWS ? TILE_ROWS : SHORT_ROWS)
#define WITH_FIXED_ROWS(count, MULTIPLY) \
    if (count > SHORT_ROWS) { MULTIPLY(TILE_ROWS); } else { MULTIPLY(SHORT_ROWS); }

// Split `total` rows into tiles. Where 6 + 2 would compute two rows in vain, it takes 4 + 4.
#define FOR_EACH_TILE(first, count, total) \
    for (int first = 0, count; (count = GET_TILE_SIZE((total) - first)) > 0; first += count)
#define GET_TILE_SIZE(rows) \
    ((rows) <= TILE_ROWS ? (rows) : (rows) <= 2 * SHORT_ROWS ? SHORT_ROWS : TILE_ROWS)

// A panel is the weights of 16 columns. While the tiles of `total` rows use one panel, each step
// prefetches a few bytes of the next, whose first tile would otherwise wait for main memory.
#define GET_PREFETCH_STEP(total) (64 / (((total) + TILE_ROWS - 1) / TILE_ROWS) + 1)
#if HAS_PREFETCH  // OpenCL's own prefetch is a function call on Intel's runtime
#define PREFETCH_STEP(address, step) (__builtin_prefetch(address, 0, 2), address += step)
#else
#define PREFETCH_STEP(address, step)
#endif
typedef __global const char* ByteAddress;
