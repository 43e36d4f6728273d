// Slide a window over planar images on a CPU, for 16 adjacent outputs at a time. A work-item copies
// a band of rows to private memory, inside a border, so the loop over the window checks no bounds.
// Dimension 0 of the launch splits the bands of all planes, each of BAND_ROWS output rows.

#define FILL_BAND(border) \
    float band[BAND_FLOATS]; \
    NO_UNROLL for (int n = 0; n < BAND_PITCH * BAND_INPUT_ROWS; n += 16) \
        vstore16((float16)(border), 0, band + n)

// Copy the input of the output rows from `first_y` on. The columns of the border never change.
#define COPY_BAND(border, b, f, first_y) \
    for (int row = 0; row < BAND_INPUT_ROWS; row++) { \
        const int in_y = (first_y) * STRIDE_SIZE_Y - PADDING_SIZE_Y + row; \
        float* line = band + row * BAND_PITCH + PADDING_SIZE_X; \
        NO_UNROLL for (int in_x = 0; in_x < INPUT0_SIZE_X; in_x += 16) { \
            const int lane_count = min(16, INPUT0_SIZE_X - in_x); \
            float16 values = border; \
            if (IS_IN_INPUT(Y, in_y)) \
                values = READ_LANES(INPUT0, input, b, f, 0, 0, in_y, in_x); \
            if (lane_count < 16) \
                values = LANE_INDICES < lane_count ? values : (float16)(border); \
            vstore16(values, 0, line + in_x); \
        } \
    }

// Loop over the vectors of outputs in that band. The statement gets their position, (y, x).
#define FOR_EACH_OUTPUT_VECTOR(first_y) \
    for (int y = first_y; y < min((first_y) + BAND_ROWS, OUTPUT_SIZE_Y); y++) \
        NO_UNROLL for (int x = 0, lane_count; \
                       lane_count = COUNT_LANES(OUTPUT_SIZE_X - x), x < OUTPUT_SIZE_X; x += 16)

// Element (ky, kx) of the windows of those 16 outputs. STRIDE_SIZE_X is 1 or 2.
#define READ_WINDOWS(first_y, ky, kx) \
    load_strided(band + ((y - (first_y)) * STRIDE_SIZE_Y + (ky) * DILATION_SIZE_Y) * BAND_PITCH \
                 + x * STRIDE_SIZE_X + (kx) * DILATION_SIZE_X)

INLINE float16 load_strided(const float* first)
{
    const float16 values = vload16(0, first);
    return STRIDE_SIZE_X == 1 ? values : (float16)(values.even, vload16(1, first).even);
}
