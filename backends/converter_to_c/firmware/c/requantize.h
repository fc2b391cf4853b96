/* From a sum to the scale of the output, with the roundings of LiteRT's reference kernels. */
#ifndef FIRMWARE_REQUANTIZE_H
#define FIRMWARE_REQUANTIZE_H

#include "basics.h"

#if defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__) && !defined(__ARM_BIG_ENDIAN)
#define HAS_DSP
#endif

/* What an operator stores: the zero point, and the range that its type and its activation leave. */
typedef struct {
    int32_t zero_point, low, high;
    int32_t has_large_factor; /* Whether any factor on the way here is a half or more. */
} encoding;

/* The factor multiplier / 2**(31 + shift), where the multiplier is from 2**30 to 2**31 - 1. */
typedef struct {
    int32_t multiplier, shift;
} factor;

/* x * multiplier / 2**31, with halves up. */
INLINE int32_t multiply_high(int32_t x, int32_t multiplier) {
#ifdef HAS_DSP
    /* Twice the multiplier wraps to 2**32 less than itself, and adding x makes up for that. */
    int32_t y;
    __asm__("smmlar %0, %1, %2, %1" : "=r"(y) : "r"(x), "r"((uint32_t)multiplier << 1));
    return y;
#else
    return (int32_t)(((int64_t)x * multiplier + (1 << 30)) >> 31);
#endif
}

/* For a factor of at least a half, which is rare. */
SHARED int32_t scale_up(int32_t x, int32_t multiplier, int32_t shift) {
    const int64_t y = ((((int64_t)x * multiplier) >> (30 + shift)) + 1) >> 1;
    return y<-(1 << 30) ? -(1 << 30) : y>(1 << 30) ? 1 << 30 : (int32_t)y;
}

/* x times a factor below a half, plus `offset`. The second rounding takes halves away from zero. */
INLINE int32_t scale_down(int32_t x, factor f, int32_t offset) {
    return (((multiply_high(x, f.multiplier) + (x >> 31)) >> (f.shift - 1)) + (2 * offset + 1)) >> 1;
}

INLINE int32_t scale(int32_t x, factor f, int32_t offset) {
    return f.shift > 0 ? scale_down(x, f, offset) : scale_up(x, f.multiplier, f.shift) + offset;
}

INLINE int8_t requantize(int32_t x, factor f, const encoding *out) {
    const int32_t y = out->has_large_factor ? scale(x, f, out->zero_point) : scale_down(x, f, out->zero_point);
    return (int8_t)clamp(y, out->low, out->high);
}

/* x * mantissa / 2**shift as a processor with doubles would give it: the product keeps 53 bits, and then halves go away
   from zero. |x| and the mantissa are below 2**53, and the shift is from 22 to 127. */
SHARED int32_t scale_as_float64(int64_t x, uint64_t mantissa, int32_t shift) {
    const uint64_t size = (uint64_t)(x < 0 ? -x : x), word = 0xffffffff;
    const uint64_t lowest = (size & word) * (mantissa & word);
    const uint64_t middle = (lowest >> 32) + (size >> 32) * (mantissa & word) + (size & word) * (mantissa >> 32);
    uint64_t high = (size >> 32) * (mantissa >> 32) + (middle >> 32), low = middle << 32 | (lowest & word);

    /* Rounding to 53 bits matters only where it reaches a half, which it does if half of the last kept bit does. */
    uint64_t half_bit = high << 11 | low >> 53;
    for (int bits = 1; bits < 64; bits *= 2) half_bit |= half_bit >> bits;
    half_bit -= half_bit >> 1;
    low += half_bit;
    if (low < half_bit) high++;

    const int32_t bits = shift - 1;
    uint64_t halves = bits >= 64 ? high >> (bits - 64) : high << (64 - bits) | low >> bits;
    if (halves > 1u << 30 || (bits < 64 && high >> bits)) halves = 1u << 30;
    return x < 0 ? -(int32_t)((halves + 1) >> 1) : (int32_t)((halves + 1) >> 1);
}

/* The same for a mantissa that is split into its 32 high and its 21 low bits. The high word of the product with the
   high bits is less than 2 too small, so it nearly always decides the answer. */
INLINE int32_t scale_word_as_float64(int32_t x, uint32_t high_bits, const uint32_t *low_bits, int32_t shift) {
    const uint32_t size = x < 0 ? 0 - (uint32_t)x : (uint32_t)x, bits = (uint32_t)(shift - 54);
    if (bits < 32) {
        const uint32_t estimate = (uint32_t)((uint64_t)size * high_bits >> 32), halves = estimate >> bits;
        const int32_t steps = (int32_t)((halves + 1) >> 1);
        if (halves == (estimate + 2) >> bits) return x < 0 ? -steps : steps;
    }
    return scale_as_float64(x, (uint64_t)high_bits << 21 | *low_bits, shift);
}

#endif
