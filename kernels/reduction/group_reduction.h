// Shared by reduce, softmax and layer norm on a GPU. A whole work-group has one position along the
// KEPT axes, and its work-items take turns along the REDUCED ones, so that their reads coalesce.

#define DECLARE_GROUP_POSITION \
    __local float4 partials[GROUP_SIZE / 4]; \
    int b0, f0, w0, z0, y0, x0; \
    { \
        DECLARE_COORDINATES(KEPT, get_group_id(0)); \
        b0 = b, f0 = f, w0 = w, z0 = z, y0 = y, x0 = x; \
    }

// Run the statements for this work-item's elements, which READ_CURRENT and WRITE_CURRENT address.
#define FOR_EACH_SHARED(statements) \
    _Pragma("unroll 4") for (int n = get_local_id(0); n < REDUCED_LENGTH; n += GROUP_SIZE) { \
        DECLARE_COORDINATES(REDUCED, n); \
        const int in_b = b0 + b, in_f = f0 + f, in_w = w0 + w; \
        const int in_z = z0 + z, in_y = y0 + y, in_x = x0 + x; \
        statements \
    }

// Replace each work-item's `value` by the combination of the whole group's.
#define COMBINE_GROUP(value, COMBINE) \
    do { \
        ((__local float*)partials)[get_local_id(0)] = value; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        float4 lanes = partials[0]; \
        for (int n = 1; n < GROUP_SIZE / 4; n++) \
            lanes = COMBINE(lanes, partials[n]); \
        value = COMBINE(COMBINE(lanes.s0, lanes.s1), COMBINE(lanes.s2, lanes.s3)); \
        barrier(CLK_LOCAL_MEM_FENCE); \
    } while (0)
#define ADD(a, b) ((a) + (b))

// Declare `name`: the sum of `term` over the reduced axes.
#define DECLARE_GROUP_SUM(name, term) \
    float2 name##_share = 0.0f; \
    FOR_EACH_SHARED(name##_share = add_compensated(name##_share, term);) \
    float name = name##_share.x; \
    COMBINE_GROUP(name, ADD)
