// Multiply a tile of rows by one panel of packed weights. A row has `depth` elements, in runs of
// RUN_LENGTH that are adjacent in memory, and run k starts at input[starts[row] + STEP_OFFSET(k)].
// The kernel defines that macro, which may read `offsets`, and ROW_TYPE.
#ifndef RUN_LENGTH
#define RUN_LENGTH 1
#endif

#ifndef RUN_PREFETCHES
#define RUN_PREFETCHES 1
#endif

#ifndef MAX_PANELS
#define MAX_PANELS 1
#endif

// A tile of few rows may span several panels, one after another. `results` is (panels, rows).
INLINE void multiply_panels(float16* results, int rows, int panels, __global const ROW_TYPE* input,
                            const int* starts, const int* offsets, __global const float16* panel,
                            int depth, ByteAddress prefetched, size_t prefetch_step)
{
    float16 sums[MAX_PANELS * TILE_ROWS];
    __global const ROW_TYPE* lines[TILE_ROWS];
    FOR_EACH_ROW(row, panels * rows)
        sums[row] = 0.0f;
    FOR_EACH_ROW(row, rows)
        lines[row] = input + starts[row];
    // If this loop is unrolled, the compiler moves loads ahead and runs out of registers.
    NO_UNROLL for (size_t k = 0; k < (uint)depth / RUN_LENGTH; k++, panel += RUN_LENGTH) {
        const size_t offset = STEP_OFFSET(k);
        UNROLL for (int n = 0; n < RUN_LENGTH; n++)
            // The operands along the shorter side of the tile are those that stay in registers.
            UNROLL for (int i = 0; i < rows * panels; i++) {
                const int row = rows > panels ? i / panels : i % rows;
                const int p = rows > panels ? i % panels : i / rows;
                const float scalar = LOAD(ROW_TYPE, lines[row], offset + n);
                sums[p * rows + row] += scalar * panel[p * depth + n];
            }
        UNROLL for (int n = 0; n < RUN_PREFETCHES; n++)
            PREFETCH_STEP(prefetched, prefetch_step * RUN_LENGTH / RUN_PREFETCHES);
    }
    FOR_EACH_ROW(row, panels * rows)
        results[row] = sums[row];
}

// Loop over this work-item's spans of MAX_PANELS panels, which dimension 0 splits. The tile covers
// the panels from `start` on. The last moves back to stay inside, and so repeats some panels.
#define FOR_EACH_SPAN(span, start, panel_count) \
    DECLARE_RANGE(first_span, stop_span, ((panel_count) + MAX_PANELS - 1) / MAX_PANELS, 0); \
    for (int span = first_span, start; \
         start = min(span * MAX_PANELS, (panel_count) - MAX_PANELS), span < stop_span; span++)

// Loop over the panels that are new in a span.
#define FOR_EACH_PANEL(n, span, start) \
    NO_UNROLL for (int n = MAX_PANELS > 1 ? span * MAX_PANELS : start; n < start + MAX_PANELS; n++)

INLINE void multiply_panel(float16* results, int rows, __global const ROW_TYPE* input,
                           const int* starts, const int* offsets, __global const float16* panel,
                           int depth, ByteAddress prefetched, size_t prefetch_step)
{
    multiply_panels(results, rows, 1, input, starts, offsets, panel, depth, prefetched,
                    prefetch_step);
}
