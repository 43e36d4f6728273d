// Check and log the accesses to memory, and check indices and divisors.
//
// An instrumented kernel never holds a real address. Its pointers carry the number of the buffer
// that they came from in their top byte, and a byte offset below that. Pointer arithmetic, casts and
// helper functions all keep that tag, so tracer_open can check any access against the right buffer
// before it returns the real address.

__constant uchar tracer_zeros[TRACER_MAX_ACCESS] __attribute__((aligned(TRACER_ALIGNMENT))) = {0};

// Whether `space` is this one. The code for a space that the kernel never accesses is left out.
#define TRACER_USES(SPACE) ((TRACER_USED_SPACES >> TRACER_##SPACE & 1) && space == TRACER_##SPACE)

// The position of the tag. Local and private pointers are narrower on some GPUs.
TRACER_INLINE uint tracer_get_tag_shift(uint space) {
    return 8 * (space == TRACER_LOCAL ? sizeof(__local void*)
                : space == TRACER_PRIVATE ? sizeof(__private void*) : sizeof(size_t)) - 8;
}

// Return the tagged pointer for a buffer's real address. Offset 0 is in the middle of the range, so
// that stepping before the buffer leaves the tag alone.
TRACER_INLINE size_t tracer_tag(tracer_state state, uint number, uint space, size_t address) {
    state->base[number] = address;
    return (2 * (size_t)number + 1) << (tracer_get_tag_shift(space) - 1);
}

// PoCL 7 keeps a private array across a barrier only if it sees the array itself used afterwards.
TRACER_HOT size_t tracer_tag_private(tracer_state state, uint number,
                                     const volatile __private void* address) {
    return tracer_tag(state, number, TRACER_PRIVATE, (size_t)address);
}

// Unpack a tagged pointer into its location: offset << 8 | buffer number.
TRACER_INLINE long tracer_locate(size_t pointer, uint flags) {
    uint shift = tracer_get_tag_shift(flags >> TRACER_SPACE_SHIFT & 7);
    ulong number = pointer >> shift & 255;
    return (pointer - ((2 * number + 1) << (shift - 1))) << 8 | number;
}

TRACER_INLINE uint tracer_get_space(tracer_state state, size_t generic_pointer) {
    return state->run->buffers[tracer_locate(generic_pointer, 0) & 255].space;
}

TRACER_INLINE bool tracer_is_valid(__global tracer_buffer* buffer, long offset, uint size, uint flags) {
    uint alignment = 1 << (flags >> TRACER_ALIGNMENT_SHIFT);
    return !((flags & (TRACER_INNER_INDEX | TRACER_MISALIGNED)) | (offset & (alignment - 1))) &&
           offset >= 0 && offset + size <= buffer->size;
}

// Report an invalid access, and return the address of zeros that stand in for its memory. Reads
// have storage of their own, so that they never see what another work-item has written.
TRACER_OUTLINE size_t tracer_refuse(tracer_state state, long location, uint size, uint flags,
                                    uint site, uint line) {
    if ((location & 255) >= TRACER_BUFFER_COUNT) location = 0;
    uint space = flags >> TRACER_SPACE_SHIFT & 7, start = flags & TRACER_WRITE ? TRACER_MAX_ACCESS : 0;
    if (flags & TRACER_READ) flags &= ~TRACER_WRITE;
    tracer_report(state, TRACER_CHECK_BOUNDS, site, line, location, size, flags, 0);
    state->record_count++;
    if (state->is_logging) tracer_append(state, size, location, line, flags | TRACER_REFUSED);

    if (TRACER_USES(CONSTANT)) return (size_t)tracer_zeros;
    if (TRACER_USES(LOCAL)) {
        __local uchar* bytes = (__local uchar*)state->local_dummy_address + start;
        TRACER_FOR (uint byte = 0; byte < size; byte++) bytes[byte] = 0;
        return (size_t)bytes;
    }
    if (TRACER_USES(PRIVATE)) {
        TRACER_FOR (uint byte = 0; byte < size; byte++) state->dummy_storage[start + byte] = 0;
        return (size_t)(state->dummy_storage + start);
    }
    return (size_t)state->shadow[0] + start;  // the host reserves the first bytes
}

// Return log2 of the bytes that one record of this access covers.
TRACER_INLINE uint tracer_get_record_shift(__global tracer_buffer* buffer, uint flags) {
    return (flags & TRACER_WIDTH) < buffer->element_shift ? flags & TRACER_WIDTH : buffer->element_shift;
}

TRACER_INLINE void tracer_count_records(tracer_state state, __global tracer_buffer* buffer, uint size,
                                        uint flags) {
    uint element_count = flags & TRACER_UNLOGGED ? 0 : size >> tracer_get_record_shift(buffer, flags);
    state->record_count += element_count << (flags & TRACER_READ && flags & TRACER_WRITE);
}

// Log one record for each element of an access, whose value is at `address` in `space`.
TRACER_OUTLINE void tracer_log(tracer_state state, long location, uint size, uint flags, uint line,
                               uint space, size_t address) {
    uint shift = tracer_get_record_shift(state->run->buffers + (location & 255), flags);
    flags = (flags & ~TRACER_WIDTH) | shift;
    ulong bits = 0;
    TRACER_FOR (uint byte = 0; byte < size; byte++) {
        uint position = byte & ((1 << shift) - 1);
        ulong value = space == TRACER_PRIVATE ? ((const __private uchar*)address)[byte]
                      : TRACER_USES(LOCAL)    ? ((const __local uchar*)address)[byte]
                      : TRACER_USES(CONSTANT) ? ((const __constant uchar*)address)[byte]
                                              : ((const __global uchar*)address)[byte];
        bits |= value << 8 * position;
        if (position + 1 < 1 << shift) continue;
        tracer_append(state, bits, location + ((long)(byte - position) << 8), line, flags);
        flags |= TRACER_CONTINUES;
        bits = 0;
    }
}

// Check an access, and return its real address. A read is logged here, and a write by tracer_close.
TRACER_OUTLINE size_t tracer_open(tracer_state state, size_t pointer, uint size, uint flags,
                                  uint site, uint line) {
    long location = tracer_locate(pointer, flags), offset = location >> 8;
    __global tracer_buffer* buffer = state->run->buffers + (location & 255);
    if (!tracer_is_valid(buffer, offset, size, flags))
        return tracer_refuse(state, location, size, flags, site, line);

#if TRACER_HAS_COPIES
    for (uint pending = state->pending_copies; pending; pending &= pending - 1) {
        __private tracer_copy_state* copy = state->copies + 31 - clz(pending & -pending);
        long distance = location - copy->location;
        if (!(distance & 255) && distance >= 0 && distance >> 8 < copy->size)
            tracer_report(state, TRACER_CHECK_UNWAITED_COPY, copy->site, copy->line, location, size,
                          flags, line);
    }
#endif
    uint marks = 0;
    if (buffer->is_tracked || (flags & TRACER_WRITE)) {
        uint misfit = (offset | size | 16) & 31;
        if (buffer->space == TRACER_PRIVATE) {
            if (TRACER_PRIVATE_WORD_COUNT && buffer->is_tracked)
                marks = tracer_check_private(state, buffer, location, size, flags, site, line);
        } else if (buffer->is_tracked && !(misfit & ((1 << buffer->cell_shift) - 1))) {
            marks = tracer_check_shared(state, buffer, buffer->space == TRACER_LOCAL, location, size,
                                        flags, site, line);
        } else if (misfit & ~buffer->misfits) {
            atomic_or(&buffer->misfits, misfit);  // the host starts again, with cells that fit
        }
    }
    size_t address = state->base[location & 255] + offset;
    if (state->is_counting && !(flags & TRACER_UNLOGGED)) {
        tracer_count_records(state, buffer, size, flags);
        state->write_marks = (marks & TRACER_RACED) | (flags & TRACER_CONTINUES ? state->write_marks : 0);
        if (state->is_logging && (flags & TRACER_READ))
            tracer_log(state, location, size, (flags & ~TRACER_WRITE) | marks, line, buffer->space, address);
    }
    return address;
}

// Define the fast path of tracer_open, for an access that fails no check and is not logged.
#define TRACER_DEFINE_OPEN(NAME, SPACE, TRY_RECORD)                                            \
    TRACER_HOT size_t NAME(tracer_state state, size_t pointer, uint size, uint flags,          \
                           uint site, uint line) {                                             \
        long location = tracer_locate(pointer, SPACE << TRACER_SPACE_SHIFT), offset = location >> 8; \
        __global tracer_buffer* buffer = state->run->buffers + (location & 255);               \
        if (state->is_logging || tracer_has_pending_copy(state) ||                             \
            !tracer_is_valid(buffer, offset, size, flags) || !(TRY_RECORD))                    \
            return tracer_open(state, pointer, size, flags, site, line);                       \
        if (state->is_counting) tracer_count_records(state, buffer, size, flags);              \
        return state->base[location & 255] + offset;                                           \
    }
TRACER_DEFINE_OPEN(tracer_open_global, TRACER_GLOBAL,
                   buffer->is_tracked ? tracer_try_shared(state, buffer, false, offset, size, flags)
                                      : !(flags & TRACER_WRITE))
TRACER_DEFINE_OPEN(tracer_open_local, TRACER_LOCAL,
                   buffer->is_tracked && tracer_try_shared(state, buffer, true, offset, size, flags))
TRACER_DEFINE_OPEN(tracer_open_private, TRACER_PRIVATE,
                   !buffer->is_tracked || tracer_try_private(state, buffer, offset, size, flags))

TRACER_OUTLINE void tracer_record_write(tracer_state state, size_t pointer, uint size, uint flags,
                                        uint site, uint line, const __private void* value) {
    long location = tracer_locate(pointer, flags), offset = location >> 8;
    __global tracer_buffer* buffer = state->run->buffers + (location & 255);
    if (!tracer_is_valid(buffer, offset, size, flags)) return;
    flags &= ~TRACER_READ;
    bool is_atomic = flags & TRACER_ATOMIC;
    if (state->compares_values && !is_atomic && buffer->is_tracked && !buffer->misfits &&
        buffer->space != TRACER_PRIVATE &&
        tracer_compare_values(state, buffer, buffer->space == TRACER_LOCAL, offset, size, value))
        tracer_report(state, TRACER_CHECK_RACE, site, line, location, size, flags, 0);
    if (state->is_logging && !(flags & TRACER_UNLOGGED))
        tracer_log(state, location, size, flags | state->write_marks, line,
                   is_atomic ? buffer->space : TRACER_PRIVATE,
                   is_atomic ? state->base[location & 255] + offset : (size_t)value);
}

// Called after a write, with a copy of the value written. An atomic function has none.
TRACER_HOT void tracer_close(tracer_state state, size_t pointer, uint size, uint flags, uint site,
                             uint line, const __private void* value) {
    if (state->is_logging | state->compares_values)
        tracer_record_write(state, pointer, size, flags, site, line, value);
}

// An index into a row of a larger array, or into an array inside a struct.
TRACER_INLINE long tracer_check_index(__private uint* flags, long index, long length) {
    if (index < 0 || index >= length) *flags |= TRACER_INNER_INDEX;
    return index;
}

// An index into a vector, as in v[lane].
TRACER_INLINE long tracer_check_lane(tracer_state state, uint site, uint line, uint lane_count,
                                     long lane) {
    if (lane >= 0 && lane < lane_count) return lane;
    tracer_report(state, TRACER_CHECK_LANE, site, line, (ulong)lane << 8, lane_count, 0, 0);
    return 0;
}

// Define a function that returns its divisor, with 1 in each lane whose division is undefined.
// MINIMUM is the lowest value of a signed LANE, and 0 for an unsigned one.
#define TRACER_DEFINE_DIVISOR_CHECK(TYPE, LANE, LANE_COUNT, MINIMUM)                           \
    TRACER_HOT TYPE tracer_check_divisor_##TYPE(tracer_state state, uint site, uint line,      \
                                                TYPE dividend, TYPE divisor) {                 \
        TRACER_FOR (uint index = 0; index < LANE_COUNT; index++) {                             \
            LANE numerator = ((__private LANE*)&dividend)[index];                              \
            __private LANE* lane = (__private LANE*)&divisor + index;                          \
            if (*lane && !(MINIMUM && numerator == MINIMUM && *lane == -1)) continue;          \
            tracer_report(state, *lane ? TRACER_CHECK_DIVISION_OVERFLOW                        \
                                       : TRACER_CHECK_ZERO_DIVISOR, site, line, 0, 0, 0, 0);   \
            *lane = 1;                                                                         \
        }                                                                                      \
        return divisor;                                                                        \
    }
