// Where the elements of a padded tensor come from.

// Return the input position for position i, which may lie outside 0..size-1, or -1 if it has none.
INLINE int find_source(int i, int size)
{
    if (i >= 0 && i < size)
        return i;
#if BORDER_TYPE_CONSTANT
    return -1;
#elif BORDER_TYPE_EDGE
    return clamp(i, 0, size - 1);
#elif BORDER_TYPE_WRAP
    return (i % size + size) % size;
#else
    const int period = max(2 * size - 2, 1), phase = abs(i) % period;  // reflect: 0 1 2 1 0 1 ...
    return min(phase, period - phase);
#endif
}
#define SOURCE(i, SIZE) find_source(i - BEGIN_##SIZE, INPUT0_##SIZE)
