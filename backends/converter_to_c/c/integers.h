/* Vectors of 32-bit sums: products of narrow integers, and the way back to those with the source's rounding. */
#ifndef INTEGERS_H
#define INTEGERS_H
#include "vector.h"

typedef int16_t short_vec __attribute__((vector_size(4 * LANES)));
typedef uint16_t short_bit_vec __attribute__((vector_size(4 * LANES)));
typedef uint64_t long_bit_vec __attribute__((vector_size(4 * LANES)));
typedef int16_t lane_shorts __attribute__((vector_size(2 * LANES)));
typedef int8_t lane_bytes __attribute__((vector_size(LANES)));

INLINE int_vec load_integers(const int32_t *from, int count) { return (int_vec)load((const float *)from, count); }
INLINE int_vec add_wrapping(int_vec a, int_vec b) { return (int_vec)((bit_vec)a + (bit_vec)b); }

/* Adds to each 32-bit lane of `sum` the two products of the 16-bit integers in that lane of a and b. */
INLINE int_vec multiply_add_pairs(int_vec a, int_vec b, int_vec sum) {
#if LANES == 16 && defined(__AVX512VNNI__) && defined(__clang__)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#elif LANES == 16 && defined(__AVX512VNNI__)
    return __builtin_ia32_vpdpwssd_v16si(sum, a, b);
#elif LANES > 4
    int_vec pairs;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(a), "v"(b));
    return sum;
#elif defined(__SSE2__)
    return add_wrapping(sum, __builtin_ia32_pmaddwd128((short_vec)a, (short_vec)b));
#elif defined(__aarch64__)
    int_vec pairs, high;
    __asm__("smull %0.4s, %2.4h, %3.4h\n\tsmull2 %1.4s, %2.8h, %3.8h\n\taddp %0.4s, %0.4s, %1.4s"
            : "=&w"(pairs), "=&w"(high)
            : "w"(a), "w"(b));
    return add_wrapping(sum, pairs);
#else
    const int_vec low = ((int_vec)((bit_vec)a << 16) >> 16) * ((int_vec)((bit_vec)b << 16) >> 16);
    return add_wrapping(sum, low + (a >> 16) * (b >> 16));
#endif
}

#if (LANES == 16 && defined(__AVX512VNNI__)) || (LANES == 8 && defined(__AVXVNNI__))
#define HAS_QUADS 1
#define LOWERS_BYTES 0
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
#define HAS_QUADS 1
#define LOWERS_BYTES 1 /* ARM's instruction wants signed bytes, so each is taken less 128, and the bias makes up for it */
#else
#define HAS_QUADS 0
#define LOWERS_BYTES 0
#endif

/* The same for four products of the unsigned bytes of a and the signed ones of b. */
INLINE int_vec multiply_add_quads(int_vec a, int_vec b, int_vec sum) {
#if !HAS_QUADS
    sum = multiply_add_pairs((int_vec)((short_bit_vec)a & 0xff), (int_vec)((short_vec)((short_bit_vec)b << 8) >> 8), sum);
    sum = multiply_add_pairs((int_vec)((short_bit_vec)a >> 8), (int_vec)((short_vec)b >> 8), sum);
#elif LOWERS_BYTES
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"((bit_vec)a ^ 0x80808080), "w"(b));
#elif LANES == 8
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(__clang__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    sum = __builtin_ia32_vpdpbusd_v16si(sum, a, b);
#endif
    return sum;
}

/* x * multiplier / 2^31, with halves rounded up. The multiplier is not negative. */
INLINE int_vec multiply_fraction(int_vec x, int_vec multiplier) {
#if LANES > 4
    long_bit_vec even, odd;
    __asm__("vpmuldq %2, %1, %0" : "=v"(even) : "v"(x), "v"(multiplier));
    __asm__("vpmuldq %2, %1, %0" : "=v"(odd) : "v"((long_bit_vec)x >> 32), "v"((long_bit_vec)multiplier >> 32));
    even = (even + (1 << 30)) >> 31, odd = (odd + (1 << 30)) << 1;
#if LANES == 16
    __asm__("vpblendmd %2, %1, %0%{%3%}" : "=v"(x) : "v"(even), "v"(odd), "Yk"((uint16_t)0xaaaa));
#else
    __asm__("vpblendd $0xaa, %2, %1, %0" : "=x"(x) : "x"(even), "x"(odd));
#endif
#elif defined(__aarch64__)
    __asm__("sqrdmulh %0.4s, %0.4s, %1.4s" : "+w"(x) : "w"(multiplier));
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = (int32_t)(((int64_t)x[lane] * multiplier[lane] + (1 << 30)) >> 31);
#endif
    return x;
}

INLINE int_vec clamp_integers(int_vec x, int low, int high) {
    const int_vec lows = (int_vec){0} + low, highs = (int_vec){0} + high;
#if LANES > 4
    __asm__("vpmaxsd %1, %0, %0\n\tvpminsd %2, %0, %0" : "+&v"(x) : "v"(lows), "v"(highs));
#elif defined(__aarch64__)
    __asm__("smax %0.4s, %0.4s, %1.4s\n\tsmin %0.4s, %0.4s, %2.4s" : "+&w"(x) : "w"(lows), "w"(highs));
#else
    x = (int_vec)choose(x < lows, (vec)lows, choose(x > highs, (vec)highs, (vec)x));
#endif
    return x;
}

/* x * multiplier / 2^(32 + shift). Halves go up after 31 bits, and away from zero after the rest. */
INLINE int_vec requantize(int_vec x, int_vec multiplier, int_vec shift, int zero_point, int low, int high) {
    x = multiply_fraction(x, multiplier);
    if (low < zero_point) x += x >> 31;
    return clamp_integers(((x >> shift) + 1) >> 1, low - zero_point, high - zero_point) + zero_point;
}

/* These three hold each narrow integer in a lane of its own. */
INLINE int_vec load_shorts(const int16_t *from, int count) {
    int_vec x;
#if LANES == 16
    __asm__("vpmovsxwd %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(*(const int16_t(*)[LANES])from), "Yk"(lane_mask(count)));
#else
    lane_shorts shorts = {0};
    if (count == LANES) memcpy(&shorts, from, sizeof shorts);
    else copy_part(&shorts, from, 2 * count);
#if LANES == 8
    __asm__("vpmovsxwd %1, %0" : "=x"(x) : "xm"(shorts));
#else
    x = __builtin_convertvector(shorts, int_vec);
#endif
#endif
    return x;
}

INLINE lane_shorts to_shorts(int_vec x) {
#if LANES == 8
    lane_shorts shorts;
    __asm__("vextracti128 $1, %1, %0\n\tvpackssdw %0, %x1, %0" : "=&x"(shorts) : "x"(x));
    return shorts;
#else
    return __builtin_convertvector(x, lane_shorts);
#endif
}

INLINE void store_shorts(void *to, int count, int_vec x) {
#if LANES == 16
    __asm__("vpmovdw %1, %0%{%2%}" : "+m"(*(int16_t(*)[LANES])to) : "v"(x), "Yk"(lane_mask(count)));
#else
    const lane_shorts shorts = to_shorts(x);
    if (count == LANES) memcpy(to, &shorts, sizeof shorts);
    else copy_part(to, &shorts, 2 * count);
#endif
}

INLINE void store_bytes(void *to, int count, int_vec x) {
#if LANES == 16
    __asm__("vpmovdb %1, %0%{%2%}" : "+m"(*(uint8_t(*)[LANES])to) : "v"(x), "Yk"(lane_mask(count)));
#else
    const lane_bytes bytes = __builtin_convertvector(to_shorts(x), lane_bytes);
    if (count == LANES) memcpy(to, &bytes, sizeof bytes);
    else copy_part(to, &bytes, count);
#endif
}

#endif
