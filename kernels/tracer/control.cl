// Check barriers, asynchronous copies and loops, and begin and end a work-item.

// Barriers are numbered from 1, once for each path of calls that leads to them; 0 is the end of a
// function. A group's arrival word holds the barrier at which its first work-item has arrived, that
// work-item's local index, and the parity of its barrier count.
enum {
    TRACER_ARRIVAL_WORD = 0,
    TRACER_DIVERGENCE_WORD = 1,  // the barrier count at which the group diverged
    TRACER_FINAL_COUNT_WORD = 2,  // the barrier count of the first work-item to finish
    TRACER_LOCAL_INDEX_SHIFT = 1,
    TRACER_BARRIER_ID_SHIFT = 16,
    TRACER_CASE_SHIFT = 16,
    TRACER_BARRIER_SITE = 0
};

// PoCL sends a whole group down one branch if a real barrier depends on it. A work-item notices that
// the branch it runs is not the one that it has chosen. `id` is that of the next barrier in the
// source, and from TRACER_CASE_SHIFT up it holds the number of a label in a switch.
TRACER_INLINE void tracer_confirm_branch(tracer_state state, uint id, uint line) {
    if (state->chosen_barrier != id)
        tracer_report(state, TRACER_CHECK_DIVERGENCE, TRACER_BARRIER_SITE, id ? line : state->chosen_line,
                      (long)(ushort)(id ? id : state->chosen_barrier) << 8, 0, 0, 0);
    state->chosen_barrier = 0;
}
TRACER_OUTLINE bool tracer_choose_branch(tracer_state state, uint id, uint line, bool condition) {
    tracer_confirm_branch(state, 0, 0);
    state->chosen_barrier = condition ? id : 0;
    state->chosen_line = line;
    return state->chosen_barrier;  // volatile, so that no compiler infers it from the branch
}
TRACER_OUTLINE void tracer_enter_branch(tracer_state state, uint id, uint line) {
    tracer_confirm_branch(state, id, line);
}

// Check that the whole group arrives at the same barrier. The caller then waits at a real one.
TRACER_OUTLINE void tracer_arrive(tracer_state state, uint id) {
    if (TRACER_HAS_BRANCH_CHECKS) tracer_confirm_branch(state, 0, 0);
    if (TRACER_HAS_BRANCH_CHECKS && id) state->shadow[1][TRACER_LAST_BARRIER_WORD] = id;
    volatile __global uint* words = state->shadow[1];
    uint count = ++state->barrier_count, first = words[TRACER_ARRIVAL_WORD];
    if ((first ^ count) & 1) {
        uint own = id << TRACER_BARRIER_ID_SHIFT | state->local_index << TRACER_LOCAL_INDEX_SHIFT | (count & 1);
        uint seen = atomic_cmpxchg(words + TRACER_ARRIVAL_WORD, first, own);
        first = seen == first ? own : seen;
    }
    uint first_id = first >> TRACER_BARRIER_ID_SHIFT;
    if (first_id != id && !atomic_cmpxchg(words + TRACER_DIVERGENCE_WORD, 0, count))
        tracer_report(state, TRACER_CHECK_DIVERGENCE, TRACER_BARRIER_SITE, 0, (long)id << 8, first_id, 0,
                      1 + (first % (1 << TRACER_BARRIER_ID_SHIFT) >> TRACER_LOCAL_INDEX_SHIFT));
}

// After a real barrier, return whether the group goes on. All its work-items get one answer, and
// PoCL needs them to get it from one branch.
TRACER_OUTLINE bool tracer_can_resume(tracer_state state, uint resume_point) {
    uint count = ((volatile __global uint*)state->shadow[1])[TRACER_DIVERGENCE_WORD];
    return resume_point && !(count && count <= state->barrier_count);
}

// On NVIDIA, a warp whose work-items wait at two barriers never continues. So once a group has
// diverged, they wait no more: those that end release those that are waiting.
TRACER_INLINE void tracer_wait(tracer_state state) {
#ifdef __NV_CL_C_VERSION
    if (((volatile __global uint*)state->shadow[1])[TRACER_DIVERGENCE_WORD]) return;
#endif
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

// Advance the time of the fenced memory, at `first_level` of shadow.cl and at the levels inside it.
TRACER_INLINE void tracer_advance_time(tracer_state state, uint fences, uint first_level) {
    uint step = 1 << (TRACER_STAMP_SHIFT + state->run->header.owner_bits);
    for (uint is_local = 0; is_local < 2; is_local++) {
        if (!(fences & (is_local ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE))) continue;
        for (uint level = first_level; level < TRACER_LEVEL_COUNT; level++)
            if ((state->stamp[is_local][level] += step) < step)
                atomic_cmpxchg(&state->run->header.stop_reason, 0, TRACER_STOP_BARRIER_LIMIT);
    }
}

TRACER_OUTLINE void tracer_reach_barrier(tracer_state state, uint id, uint line, uint fences) {
    state->work += state->run->header.barrier_work;
    state->record_count++;
    if (state->is_logging) {
        uint logged_fences = (fences & CLK_LOCAL_MEM_FENCE ? TRACER_LOCAL_FENCE : 0) |
                             (fences & CLK_GLOBAL_MEM_FENCE ? TRACER_GLOBAL_FENCE : 0);
        tracer_append(state, logged_fences, (long)id << 8 | TRACER_BARRIER, line, TRACER_READ);
    }
    tracer_advance_time(state, fences, 0);
    tracer_arrive(state, id);
}

// Check that a whole sub-group reaches one of its collective functions. Its lanes run under a mask,
// so a reduction counts those that are here.
#define TRACER_DEFINE_SUB_GROUP_CHECK                                                          \
    TRACER_INLINE void tracer_check_sub_group(tracer_state state, uint site, uint line) {      \
        uint count = sub_group_reduce_add(1u), size = get_sub_group_size();                    \
        if (count != size)                                                                     \
            tracer_report(state, TRACER_CHECK_SUB_GROUP_DIVERGENCE, site, line, 0, size, 0, count); \
    }

#if TRACER_LEVEL_COUNT > 1
TRACER_INLINE uint tracer_reach_sub_group_barrier(tracer_state state, uint fences) {
    tracer_advance_time(state, fences, 1);
    return fences;
}
#endif

#if TRACER_HAS_COPIES
// An asynchronous copy is run as a loop that the group shares, and its wait as a barrier. These
// macros serve the original text, which remains inside __typeof__.
#undef async_work_group_copy
#undef async_work_group_strided_copy
#define event_t size_t
#define async_work_group_copy(target, source, count, event) ((event_t)0)
#define async_work_group_strided_copy(target, source, count, stride, event) ((event_t)0)

// Drivers let a copy and its wait share an event that was never set, and published kernels do so.
#define TRACER_UNSET_EVENT (1u << 31)

// Return the event of a copy that has been started. It fills `size` contiguous bytes at `location`.
TRACER_INLINE event_t tracer_start_copy(tracer_state state, uint event, long location, long size,
                                        uint site, uint line) {
    if (!event) event = state->pending_copies == ~0u ? 1 : ~state->pending_copies & (state->pending_copies + 1);
    state->pending_copies |= event;
    __private tracer_copy_state* copy = state->copies + 31 - clz(event);
    copy->location = location, copy->size = size, copy->site = site, copy->line = line;
    return event;
}
#endif

// Return whether this loop must stop. Loops stop from the inside out, and the first one that holds
// most of the work-item's work is reported.
TRACER_OUTLINE bool tracer_poll(tracer_state state, uint loop, uint line) {
    volatile __global tracer_header* header = &state->run->header;
    if (state->work > header->iteration_limit)
        atomic_cmpxchg(&header->stop_reason, 0, TRACER_STOP_ITERATION_LIMIT);
    if (!header->stop_reason) {
        state->next_poll = state->work + 64;
        return false;
    }
    ulong work = state->work - state->loop_start[loop];
    if (2 * work > state->work && work > 2 * header->loop_work) {
        header->loop_work = work;
        header->loop_line = line;
    }
    return true;
}

// Called at the top of every iteration.
TRACER_INLINE bool tracer_must_stop(tracer_state state, uint loop, uint line) {
    return ++state->work >= state->next_poll && tracer_poll(state, loop, line);
}

#define TRACER_PARAMETERS                                                                      \
    __global tracer_run* tracer_shared, __global uint* tracer_global_shadow,                   \
    __global uint* tracer_group_shadows, __global const uint* tracer_group_list,               \
    __global tracer_range* tracer_ranges, __global tracer_record* tracer_records

#if TRACER_USED_SPACES >> TRACER_LOCAL & 1
#define TRACER_LOCAL_DUMMY                                                                     \
    __local uchar tracer_local_dummy[2 * TRACER_MAX_ACCESS] __attribute__((aligned(TRACER_ALIGNMENT))); \
    tracer_->local_dummy_address = (size_t)tracer_local_dummy;
#else
#define TRACER_LOCAL_DUMMY
#endif

#define TRACER_BEGIN                                                                           \
    tracer_item_state tracer_own;                                                              \
    const tracer_state tracer_ = &tracer_own;                                                  \
    const unsigned tracer_line = 0, tracer_barrier_base = 0;                                   \
    TRACER_LOCAL_DUMMY                                                                         \
    tracer_begin(tracer_, tracer_shared, tracer_global_shadow, tracer_group_shadows,           \
                 tracer_group_list, tracer_ranges, tracer_records);

// The enqueued work-groups lie along dimension 0, and stand for the launch's groups in order.
TRACER_INLINE void tracer_begin(tracer_state state, TRACER_PARAMETERS) {
    __global tracer_header* header = &tracer_shared->header;
    if (!header->has_started) header->has_started = 1;
    uint position = header->first_group + get_group_id(0);
    uint group = header->has_group_list ? tracer_group_list[position] : position;
    uint x = group, y = 0, z = 0;
    if (x >= header->group_counts[0]) y = x / header->group_counts[0], x -= y * header->group_counts[0];
    if (y >= header->group_counts[1]) z = y / header->group_counts[1], y -= z * header->group_counts[1];
    state->group = group;
    state->group_id[0] = x, state->group_id[1] = y, state->group_id[2] = z, state->group_id[3] = 0;
    uint i = get_local_id(0), j = get_local_id(1), k = get_local_id(2);
    uint width = get_local_size(0), height = get_local_size(1), depth = get_local_size(2);
    state->local_id[0] = i, state->local_id[1] = j, state->local_id[2] = k, state->local_id[3] = 0;
    state->local_index = i + width * (j + height * k);
    state->item = x * width + i + header->group_counts[0] * width *
                  (y * height + j + header->group_counts[1] * height * (z * depth + k));

    state->run = tracer_shared;
    state->shadow[0] = tracer_global_shadow;
    state->shadow[1] = tracer_group_shadows + get_group_id(0) * header->group_word_count;
    state->records = tracer_records;
    state->range = tracer_ranges + (position * tracer_get_group_size() + state->local_index);
    state->is_counting = header->is_counting;
    state->is_logging = header->is_logging;
    state->compares_values = header->compares_values;
    state->work = state->loop_start[0] = state->record_count = state->tallied_sites = 0;
    state->next_poll = state->barrier_count = state->logged_count = 0;
    if (TRACER_HAS_BRANCH_CHECKS) state->chosen_barrier = 0;

    uint owner = state->local_index;
#if TRACER_LEVEL_COUNT > 1
    // Level 1 counts the sub-group as part of the time, so that it compares no two sub-groups.
    uint lane_bits = 32 - clz(get_max_sub_group_size() - 1);
    owner = get_sub_group_id();
    state->stamp[0][1] = state->stamp[1][1] =
        (owner << lane_bits | get_sub_group_local_id()) << TRACER_STAMP_SHIFT;
    state->time_mask[1] = ~0u << (TRACER_STAMP_SHIFT + lane_bits);
#endif
    state->stamp[0][0] = state->stamp[1][0] = owner << TRACER_STAMP_SHIFT;
    state->time_mask[0] = ~0u << (TRACER_STAMP_SHIFT + header->owner_bits);
#if TRACER_HAS_COPIES
    state->pending_copies = 0;
#endif
}

TRACER_INLINE void tracer_end(tracer_state state) {
#if TRACER_HAS_COPIES
    if (state->pending_copies) {
        __private tracer_copy_state* copy = state->copies + 31 - clz(state->pending_copies);
        tracer_report(state, TRACER_CHECK_UNWAITED_COPY, copy->site, copy->line, 0, 0, 0, 0);
    }
#endif
    if (TRACER_HAS_BRANCH_CHECKS) {
        // PoCL may drop a diverged work-item, or let it go on alone. The host checks this count.
        uint first = atomic_cmpxchg(state->shadow[1] + TRACER_FINAL_COUNT_WORD, 0, state->barrier_count);
        if (!first || first == state->barrier_count) atomic_inc(state->shadow[1] + TRACER_FINISHED_ITEMS_WORD);
    }
    if (state->is_counting) state->range->count = state->record_count >> 32 ? UINT_MAX : state->record_count;
    volatile __global tracer_header* header = &state->run->header;
    if (state->local_index == tracer_get_group_size() - 1 && !header->has_progressed)
        header->has_progressed = 1;
}
