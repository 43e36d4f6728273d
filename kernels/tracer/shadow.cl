// Find races and reads of uninitialized memory, in shadow memory.
//
// A buffer is divided into cells that every access covers whole. A cell has one shadow word for
// each level at which work-items run concurrently:
//
//     level        owner                                 time
//     groups       the work-group (global memory only)   constant: nothing orders two groups
//     0            the work-item, or its sub-group       barriers that fence this memory
//     1            the work-item in its sub-group        those, and sub-group barriers
//
// Level 1 exists only in kernels with sub-group barriers. A word holds a stamp (a time and the
// first owner at that time), the kinds of access made at that time, and whether a second owner
// made any. Two owners may both read, or both be atomic; every other pair is a race. Whichever
// access comes second sees the first, so every racy cell is found on every schedule.

enum {
    TRACER_PLAIN_READ = 1,
    TRACER_PLAIN_WRITE = 2,
    TRACER_ATOMIC_ACCESS = 4,
    TRACER_KINDS = 7,
    TRACER_SHARED = 8,
    TRACER_EVER_WRITTEN = 16,
    TRACER_STAMP_SHIFT = 5
};

TRACER_INLINE uint tracer_get_kinds(uint flags) {
    uint kinds = flags & TRACER_ATOMIC ? TRACER_ATOMIC_ACCESS
                                       : (flags / TRACER_READ) & (TRACER_PLAIN_READ | TRACER_PLAIN_WRITE);
    return kinds | (flags & TRACER_WRITE ? TRACER_EVER_WRITTEN : 0);
}

TRACER_INLINE uint tracer_get_conflicting_kinds(uint kinds) {
    return kinds & TRACER_PLAIN_WRITE ? TRACER_KINDS : TRACER_KINDS & ~kinds;
}

// Add an access to a word. Return the old word if it has another owner at this time, else only its
// TRACER_EVER_WRITTEN.
TRACER_INLINE uint tracer_update_word(volatile __global uint* word, uint stamp, uint time_mask,
                                      uint kinds) {
    for (uint old = *word;;) {
        uint difference = (old ^ stamp) >> TRACER_STAMP_SHIFT << TRACER_STAMP_SHIFT;
        uint updated = (old & TRACER_KINDS) && !(difference & time_mask)
                           ? old | kinds | (difference ? TRACER_SHARED : 0)
                           : stamp | kinds | (old & TRACER_EVER_WRITTEN);
        uint seen = updated == old ? old : atomic_cmpxchg(word, old, updated);
        if (seen == old) return updated & TRACER_SHARED ? old : old & TRACER_EVER_WRITTEN;
        old = seen;
    }
}

TRACER_INLINE __global uint* tracer_get_cell(tracer_state state, __global tracer_buffer* buffer,
                                             uint is_local, long offset) {
    return state->shadow[is_local] + buffer->shadow_start +
           (offset >> buffer->cell_shift) * (TRACER_LEVEL_COUNT + !is_local);
}

// The common cases of tracer_update_word. Return false instead if the word shows a race, lacks the
// bit `required`, or is updated concurrently.
TRACER_INLINE bool tracer_try_word(volatile __global uint* word, uint stamp, uint time_mask,
                                   uint kinds, uint required) {
    uint old = *word, difference = old ^ stamp, updated = old | kinds;
    uint shared_read = TRACER_PLAIN_READ | TRACER_SHARED | required;
    if (kinds == TRACER_PLAIN_READ && (difference & (time_mask | TRACER_KINDS | shared_read)) == shared_read)
        return true;
    if (~old & required) return false;
    if (!(old & TRACER_KINDS) || (difference & time_mask)) {
        updated = stamp | kinds | (old & TRACER_EVER_WRITTEN);
    } else if (difference >> TRACER_STAMP_SHIFT || (old & TRACER_SHARED)) {
        if (old & tracer_get_conflicting_kinds(kinds)) return false;
        updated |= TRACER_SHARED;
    }
    return updated == old || atomic_cmpxchg(word, old, updated) == old;
}

// Record an access that covers one cell and fails no check. After false, tracer_check_shared must
// follow. It does not matter to that function if a word already holds this access.
TRACER_INLINE bool tracer_try_shared(tracer_state state, __global tracer_buffer* buffer,
                                     uint is_local, long offset, uint size, uint flags) {
    if (TRACER_LEVEL_COUNT > 1 || size != 1 << buffer->cell_shift || offset & (size - 1)) return false;
    __global uint* word = tracer_get_cell(state, buffer, is_local, offset);
    uint kinds = tracer_get_kinds(flags);
    uint required = is_local && (flags & TRACER_READ) ? TRACER_EVER_WRITTEN : 0;
    return tracer_try_word(word, state->stamp[is_local][0], state->time_mask[0], kinds, required) &&
           (is_local || tracer_try_word(word + 1, state->group << TRACER_STAMP_SHIFT, 0, kinds, 0));
}

// Check an access to global or local memory. Return TRACER_RACED and TRACER_UNSET as they apply.
TRACER_INLINE uint tracer_check_shared(tracer_state state, __global tracer_buffer* buffer,
                                       uint is_local, long location, uint size, uint flags,
                                       uint site, uint line) {
    uint kinds = tracer_get_kinds(flags), conflicting = tracer_get_conflicting_kinds(kinds);
    __global uint* word = tracer_get_cell(state, buffer, is_local, location >> 8);
    uint in_any_cell = 0, in_all_cells = TRACER_EVER_WRITTEN, other_group = 0;
    TRACER_FOR (uint remaining = size >> buffer->cell_shift; remaining; remaining--) {
        uint old = 0;
        for (uint level = 0; level < TRACER_LEVEL_COUNT; level++)
            old |= tracer_update_word(word++, state->stamp[is_local][level], state->time_mask[level], kinds);
        if (!is_local) {
            uint across = tracer_update_word(word++, state->group << TRACER_STAMP_SHIFT, 0, kinds);
            if (across & conflicting) other_group = 1 + (across >> TRACER_STAMP_SHIFT);
            old |= across;
        }
        in_any_cell |= old;
        in_all_cells &= old;
    }

    uint marks = 0;
    if (in_any_cell & conflicting) {
        bool only_writes = ((in_any_cell | kinds) & TRACER_KINDS) == TRACER_PLAIN_WRITE;
        if (!only_writes && !buffer->has_race) buffer->has_race = 1;
        tracer_report(state, only_writes ? TRACER_CHECK_WRITE_RACE : TRACER_CHECK_RACE, site, line,
                      location, size, flags, other_group);
        marks = TRACER_RACED;
    }
    uint written = flags & TRACER_AGGREGATE ? in_any_cell : in_all_cells;
    if (is_local && (flags & TRACER_READ) && !(written & TRACER_EVER_WRITTEN)) {
        tracer_report(state, TRACER_CHECK_UNSET, site, line, location, size, flags, 0);
        marks |= TRACER_UNSET;
    }
    return marks;
}

// A launch in which only writes conflict is run again, with a value word for every two bytes. The
// word holds the last value written, and whether values have differed: at this time, or ever.
enum {
    TRACER_HAS_VALUE = 1 << 16,
    TRACER_DIFFERS_NOW = 1 << 17,
    TRACER_DIFFERS_EVER = 1 << 18,
    TRACER_VALUE_TIME_SHIFT = 19
};

// Return whether work-items that conflict in these cells have now written different values.
TRACER_INLINE bool tracer_compare_values(tracer_state state, __global tracer_buffer* buffer,
                                         uint is_local, long offset, uint size,
                                         const __private uchar* value) {
    uint shift = buffer->cell_shift != 0, differs = 0;
    uint time = state->stamp[is_local][0] >> (TRACER_STAMP_SHIFT + state->run->header.owner_bits);
    TRACER_FOR (uint byte = 0; byte < size; byte += 1 << shift) {
        volatile __global uint* word =
            state->shadow[is_local] + buffer->value_start + ((offset + byte) >> shift);
        uint bits = value[byte] | value[byte + shift] << 8, old, updated;
        do {
            old = *word;
            uint changed = (old & TRACER_HAS_VALUE) && (old & 0xffff) != bits
                               ? TRACER_DIFFERS_NOW | TRACER_DIFFERS_EVER : 0;
            updated = time << TRACER_VALUE_TIME_SHIFT | TRACER_HAS_VALUE | bits;
            uint kept = (old ^ updated) >> TRACER_VALUE_TIME_SHIFT
                            ? TRACER_DIFFERS_EVER : TRACER_DIFFERS_NOW | TRACER_DIFFERS_EVER;
            updated |= (old | changed) & kept;
        } while (atomic_cmpxchg(word, old, updated) != old);

        __global uint* cell = tracer_get_cell(state, buffer, is_local, offset + byte);
        TRACER_FOR (uint level = 0; level < TRACER_LEVEL_COUNT + !is_local; level++)
            if (updated & (level < TRACER_LEVEL_COUNT ? TRACER_DIFFERS_NOW : TRACER_DIFFERS_EVER))
                differs |= atomic_or(cell + level, 0) & TRACER_SHARED;
    }
    return differs;
}

// Record an access to tracked private memory that lies in one word, and reads no unset byte.
TRACER_INLINE bool tracer_try_private(tracer_state state, __global tracer_buffer* buffer,
                                      uint first, uint size, uint flags) {
    if (!TRACER_PRIVATE_WORD_COUNT || first % 32 + size > 32) return false;
    __private uint* word = state->set_bytes + buffer->shadow_start + first / 32;
    uint mask = ~0u >> (32 - size) << first % 32;
    if (!(flags & TRACER_READ)) *word |= mask;
    return (*word & mask) == mask;
}

// Check an access to a private variable that was declared without an initializer. Unset bytes read
// as zeros, so that what follows is the same on every driver.
TRACER_INLINE uint tracer_check_private(tracer_state state, __global tracer_buffer* buffer,
                                        long location, uint size, uint flags, uint site, uint line) {
    __private uint* words = state->set_bytes + buffer->shadow_start;
    uint first = location >> 8, unset_count = 0;
    if (tracer_try_private(state, buffer, first, size, flags)) return 0;
    TRACER_FOR (uint byte = first; byte < first + size; byte++) {
        if (words[byte / 32] >> byte % 32 & 1) continue;
        ((__private uchar*)state->base[location & 255])[byte] = 0;
        unset_count++;
    }
    bool is_fault = (flags & TRACER_READ) && unset_count > (flags & TRACER_AGGREGATE ? size - 1 : 0);
    if (is_fault || (flags & TRACER_WRITE))  // one mistake is reported at its first read alone
        TRACER_FOR (uint byte = first; byte < first + size; byte++) words[byte / 32] |= 1u << byte % 32;
    if (!is_fault) return 0;
    tracer_report(state, TRACER_CHECK_UNSET, site, line, location, size, flags, 0);
    return TRACER_UNSET;
}

// Called at the declaration of such a variable. Return 0.
TRACER_INLINE size_t tracer_clear_private(tracer_state state, uint first_word, uint word_count) {
    for (uint word = 0; word < word_count; word++) state->set_bytes[first_word + word] = 0;
    return 0;
}

// A scalar or vector whose address is never taken has a mask of set lanes instead.
#define TRACER_REQUIRE_LANES(set_lanes, lanes, site, line)                                     \
    (~set_lanes & lanes ? tracer_report(tracer_, TRACER_CHECK_UNSET, site, line, 0,            \
                                        ~set_lanes & lanes, TRACER_READ, 0), set_lanes |= lanes : 0)
