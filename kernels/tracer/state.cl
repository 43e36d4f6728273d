// The state of one work-item, and the two ways in which it tells the host something: a finding
// for a failed check, and a record for the log.
//
// state.cl, shadow.cl, access.cl and control.cl precede every instrumented kernel, in this order.
// cltutor/tracer/records.py defines the TRACER_ constants and the structs that the host reads.

#define TRACER_INLINE static inline __attribute__((always_inline))
#define TRACER_OUTLINE static __attribute__((noinline))
// For the fast path of each check. Inlining it speeds up a long run, but lengthens the build.
#ifdef __CLTUTOR_INLINE_CHECKS__
#define TRACER_HOT TRACER_INLINE
#else
#define TRACER_HOT TRACER_OUTLINE
#endif
// Unrolling or vectorizing these short loops would only lengthen the build.
#define TRACER_FOR _Pragma("nounroll") for

// An asynchronous copy that has not been waited for.
typedef struct {
    long location, size;  // of its target
    uint site, line;
} tracer_copy_state;

typedef struct {
    uchar dummy_storage[2 * TRACER_MAX_ACCESS] __attribute__((aligned(TRACER_ALIGNMENT)));
    size_t local_dummy_address;
    size_t base[TRACER_BUFFER_COUNT];  // the real address of each buffer
    __global tracer_run* run;
    __global uint* shadow[2];  // of global memory, and of this group's local memory
    __global tracer_record* records;
    __global tracer_range* range;
    ulong work, next_poll, loop_start[TRACER_LOOP_COUNT];  // in loop iterations
    ulong record_count, tallied_sites;
    uint group_id[4], local_id[4];  // the fourth stands for every dimension that does not exist
    uint item, group, local_index, barrier_count;  // the ids are flat, with dimension 0 fastest
    uint stamp[2][TRACER_LEVEL_COUNT], time_mask[TRACER_LEVEL_COUNT];  // see shadow.cl
    uint is_counting, is_logging, compares_values, logged_count, write_marks;
    uint set_bytes[TRACER_PRIVATE_WORD_COUNT + 1];  // a bit for each byte of tracked private memory
    volatile uint chosen_barrier, chosen_line;  // see tracer_choose_branch
#if TRACER_HAS_COPIES
    uint pending_copies;  // an event is one bit of this
    tracer_copy_state copies[32];
#endif
} tracer_item_state;
typedef __private tracer_item_state* tracer_state;
typedef size_t tracer_size;  // for the rewritten source, in which any other name may be shadowed

// The host enqueues a launch a few work-groups at a time, so the driver's ids are not the
// kernel's. Saved local ids also avoid PoCL 7's wrong ones after a conditional barrier.
#define TRACER_DIMENSION (dimension < 3 ? dimension : 3)
TRACER_INLINE size_t tracer_get_local_id(tracer_state state, uint dimension) {
    return state->local_id[TRACER_DIMENSION];
}
TRACER_INLINE size_t tracer_get_group_id(tracer_state state, uint dimension) {
    return state->group_id[TRACER_DIMENSION];
}
TRACER_INLINE size_t tracer_get_num_groups(tracer_state state, uint dimension) {
    return state->run->header.group_counts[TRACER_DIMENSION];
}
TRACER_INLINE size_t tracer_get_global_offset(tracer_state state, uint dimension) {
    return state->run->header.global_offset[TRACER_DIMENSION];
}
TRACER_INLINE size_t tracer_get_global_size(tracer_state state, uint dimension) {
    return tracer_get_num_groups(state, dimension) * (dimension < 3 ? get_local_size(dimension) : 1);
}
TRACER_INLINE size_t tracer_get_global_id(tracer_state state, uint dimension) {
    return tracer_get_global_offset(state, dimension) + tracer_get_local_id(state, dimension) +
           tracer_get_group_id(state, dimension) * get_local_size(dimension);
}

TRACER_INLINE uint tracer_get_group_size(void) {
    return get_local_size(0) * get_local_size(1) * get_local_size(2);
}

TRACER_INLINE bool tracer_has_pending_copy(tracer_state state) {
#if TRACER_HAS_COPIES
    return state->pending_copies;
#else
    return false;
#endif
}

// Report a failed check. Of the work-items that fail one check at one site, the lowest is kept, so
// that the message does not depend on the schedule.
TRACER_OUTLINE void tracer_report(tracer_state state, uint check, uint site, uint line,
                                  long location, uint size, uint flags, uint other) {
    volatile __global tracer_run* run = state->run;
    if (run->header.stop_reason) return;  // loops are being abandoned, which causes false faults
    uint index = site * TRACER_CHECKS_PER_SITE + check % TRACER_CHECKS_PER_SITE;
    volatile __global tracer_tally* tally = run->tallies + index;
    ulong site_bit = 1ul << (index % 61);
    if (!(state->tallied_sites & site_bit) && tally->count < TRACER_TALLY_LIMIT)
        atomic_inc(&tally->count);
    state->tallied_sites |= site_bit;

    if (tally->inverted_item >= ~state->item) return;
    uint previous = atomic_max(&tally->inverted_item, ~state->item);
    if (previous >= ~state->item) return;
    if (previous) {  // the tally's own finding is taken
        uint extra_index = atomic_inc(&run->header.finding_count);
        if (extra_index >= TRACER_EXTRA_FINDINGS) return;
        index = TRACER_SITE_COUNT * TRACER_CHECKS_PER_SITE + extra_index;
    }
    __global tracer_finding* finding = state->run->findings + index;
    finding->location = location;
    finding->item = state->item;
    finding->other = other;
    finding->site = site;
    finding->size = size;
    finding->check = check;
    finding->line = line;
    finding->flags = flags | TRACER_REFUSED;  // never 0
}

// Append a record to this work-item's range, which an earlier run has sized. A kernel that does not
// repeat itself may need more, and continues in the shared overflow area.
TRACER_OUTLINE void tracer_append(tracer_state state, ulong bits, long location, uint line,
                                  uint flags) {
    volatile __global tracer_header* header = &state->run->header;
    uint index = state->range->start + state->logged_count;
    if (state->logged_count < state->range->capacity) {
        state->logged_count++;
    } else {
        if (header->overflow_count >= header->overflow_capacity) return;
        index = atomic_inc(&header->overflow_count);
        if (index >= header->overflow_capacity) return;
        index += header->overflow_start;
    }
    __global tracer_record* record = state->records + index;
    record->bits = bits;
    record->location = location;
    record->item = state->item;
    record->line = line;
    record->flags = flags;
}
