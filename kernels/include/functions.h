// The helpers that FUSED_OPS calls. T is float or a vector of floats.

// Unlike fmax and fmin, these return NaN if either argument is NaN, as NumPy does.
#define MAXIMUM(a, b) ((a) < (b) || (b) != (b) ? (b) : (a))
#define MINIMUM(a, b) ((a) > (b) || (b) != (b) ? (b) : (a))

// The same in one instruction, for a `bound` that is not NaN.
#define AT_LEAST(a, bound) ((a) < (bound) ? (bound) : (a))
#define AT_MOST(a, bound) ((a) > (bound) ? (bound) : (a))
#define SATURATE(T, a) AT_MOST(AT_LEAST(a, (T)0.0f), (T)1.0f)

// Python's // and %: the quotient is rounded down, so the remainder has the sign of b.
#define SIGNS_DIFFER(remainder, b) ((remainder) != 0 && ((remainder) < 0) != ((b) < 0))
#define MODULO(T, a, b) (fmod(a, b) + (SIGNS_DIFFER(fmod(a, b), b) ? (b) : (T)0.0f))
#define FLOOR_DIVIDE(T, a, b) \
    ((b) == 0.0f ? (a) / (b) : \
     rint(((a) - fmod(a, b)) / (b)) - (SIGNS_DIFFER(fmod(a, b), b) ? (T)1.0f : (T)0.0f))

// A division by 0, or of the lowest integer by -1, traps on some devices. These follow NumPy.
#define IS_MINUS_ONE(b) ((b) < 0 && (b) == -1)
#define SAFE_DIVISOR(b) ((b) == 0 || IS_MINUS_ONE(b) ? 1 : (b))
#define REMAINDER(a, b) ((a) % SAFE_DIVISOR(b))
#define DIVIDE_INTEGERS(a, b) \
    ((b) == 0 ? 0 : IS_MINUS_ONE(b) ? 0 - (ulong)(a) : (a) / SAFE_DIVISOR(b))
#define FLOOR_DIVIDE_INTEGERS(a, b) (DIVIDE_INTEGERS(a, b) - SIGNS_DIFFER(REMAINDER(a, b), b))
#define MODULO_INTEGERS(a, b) (REMAINDER(a, b) + (SIGNS_DIFFER(REMAINDER(a, b), b) ? (b) : 0))

// base ** exponent by repeated squaring. With a negative exponent, the result is truncated.
INLINE long raise_integer(long base, long exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    ulong result = 1, factor = base;
    for (ulong bits = exponent; bits; bits >>= 1, factor *= factor)
        result *= bits & 1 ? factor : 1;
    return result;
}
#define RAISE_INTEGER_TO_FLOAT(a, b) \
    ((b) == floor(b) ? raise_integer(a, (long)(b)) : (long)pow((float)(a), b))

// The nearest half: 11 significant bits, with steps of at least 2^-24 and a maximum of 65504.
INLINE float round_to_half(float value)
{
    if (!(fabs(value) < 65520.0f))
        return value * INFINITY;
    const float step = fmax(as_float(as_uint(value) & 0x7f800000) / 1024.0f, 1.0f / 16777216.0f);
    return rint(value / step) * step;
}
