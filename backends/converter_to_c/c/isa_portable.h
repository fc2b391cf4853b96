/* What each operation on vectors does, for any processor. See vector.h for how an instruction set replaces one. */
#ifndef LANES
#define LANES 4
#include "vector_types.h"
#endif

/* The number of vector registers, which decides the tiles of gemm.h. */
#ifndef VECTOR_REGISTERS
#define VECTOR_REGISTERS 16
#endif

/* Loads and stores touch the first `count` lanes alone. The other lanes of a load are 0. */
#ifndef load
static __attribute__((noinline, unused)) vec load_part(const float *from, int count) {
    vec x = {0};
    memcpy(&x, from, sizeof *from * (size_t)count);
    return x;
}

INLINE vec load(const float *from, int count) {
    if (count == LANES) return *(const unaligned_vec *)from;
    return load_part(from, count);
}
#endif

#ifndef store
static __attribute__((noinline, unused)) void store_part(float *to, int count, vec x) {
    memcpy(to, &x, sizeof *to * (size_t)count);
}

INLINE void store(float *to, int count, vec x) {
    if (count == LANES) *(unaligned_vec *)to = x;
    else store_part(to, count, x);
}
#endif

/* x itself. A compiler for x86 would otherwise load it again for each instruction that uses it. */
#ifndef in_register
INLINE vec in_register(vec x) { return x; }
#endif

/* a * b + sum, rounded once or twice. */
#ifndef multiply_add
INLINE vec multiply_add(vec a, vec b, vec sum) {
#ifdef __clang__
#pragma STDC FP_CONTRACT ON
#endif
    return a * b + sum;
}
#endif

/* The same with one number for a. Only the first half of the result's lanes counts. */
#ifndef multiply_add_half
INLINE vec multiply_add_half(const float *a, vec b, vec sum) { return multiply_add(splat(*a), b, sum); }
#endif

/* nonzero_lanes(x) gives a bit for each lane that is not zero. Without it, sparse_gemm.h skips nothing. */

/* These two keep a NaN in x. The bound must be a number. */
#ifndef at_least
INLINE vec at_least(vec x, vec bound) { return choose(x < bound, bound, x); }
INLINE vec at_most(vec x, vec bound) { return choose(x > bound, bound, x); }
#endif

/* x * 2^whole, for a whole number of at most 250. The power comes in halves, so that the result can underflow. */
#ifndef times_power_of_two
INLINE vec times_power_of_two(vec x, vec whole) {
    const vec rounder = splat(0x1.8p23f);
    const int_vec exponent = subtract_wrapping((int_vec)(whole + rounder), (int_vec)rounder), half = exponent >> 1;
    return x * (vec)(((bit_vec)half + 127) << 23) * (vec)(((bit_vec)(exponent - half) + 127) << 23);
}
#endif

#ifndef vec_sqrt
INLINE vec vec_sqrt(vec x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = sqrtf(x[lane]);
    return x;
}
#endif

/* Adds to each 32-bit lane of `sum` the two products of the 16-bit integers in that lane of a and b. */
#ifndef multiply_add_pairs
INLINE int_vec multiply_add_pairs(int_vec a, int_vec b, int_vec sum) {
    const int_vec low = ((int_vec)((bit_vec)a << 16) >> 16) * ((int_vec)((bit_vec)b << 16) >> 16);
    return add_wrapping(sum, low + (a >> 16) * (b >> 16));
}
#endif

/* The same for four products: of the unsigned bytes of a, and the signed bytes of b less their zero point. */
INLINE int_vec multiply_add_quads_in_pairs(int_vec a, int_vec b, int16_t zero_point, int_vec sum) {
    const short_vec even = ((short_vec)((short_bit_vec)b << 8) >> 8) - zero_point;
    const short_vec odd = ((short_vec)b >> 8) - zero_point;
    sum = multiply_add_pairs((int_vec)((short_bit_vec)a & 0xff), (int_vec)even, sum);
    return multiply_add_pairs((int_vec)((short_bit_vec)a >> 8), (int_vec)odd, sum);
}

/* The same without a zero point. Where QUADS_ARE_SIGNED, each byte of a counts as 128 less. */
#ifdef multiply_add_quads
#define HAS_QUADS 1
#else
#define HAS_QUADS 0
INLINE int_vec multiply_add_quads(int_vec a, int_vec b, int_vec sum) {
    return multiply_add_quads_in_pairs(a, b, 0, sum);
}
#endif
#ifndef QUADS_ARE_SIGNED
#define QUADS_ARE_SIGNED 0
#endif

/* x * multiplier / 2^31, with halves rounded up. The multiplier is not negative. */
#ifndef multiply_fraction
INLINE int_vec multiply_fraction(int_vec x, int_vec multiplier) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = (int32_t)(((int64_t)x[lane] * multiplier[lane] + (1 << 30)) >> 31);
    return x;
}
#endif

/* x * multiplier / 2^(32 + shift). Halves go up after 31 bits, and away from zero after the rest.
   Without `keeps_negatives`, a negative result may be one too high. */
#ifndef scale_rounding_twice
INLINE int_vec scale_rounding_twice(int_vec x, int_vec multiplier, int_vec shift, int keeps_negatives) {
    x = multiply_fraction(x, multiplier);
    if (keeps_negatives) x += x >> 31;
    return ((x >> shift) + 1) >> 1;
}
#endif

#ifndef clamp_integers
INLINE int_vec clamp_integers(int_vec x, int low, int high) {
    return (int_vec)choose(x < low, (vec)splat_integer(low), choose(x > high, (vec)splat_integer(high), (vec)x));
}
#endif

/* The rest hold each narrow integer in a lane of its own. What is stored must fit its type. */
#ifndef load_bytes
INLINE int_vec load_bytes(const void *from, int count, int is_signed) {
    lane_bytes bytes = {0};
    if (count == LANES) memcpy(&bytes, from, sizeof bytes);
    else copy_part(&bytes, from, count);
    if (is_signed) return __builtin_convertvector(__builtin_convertvector(bytes, lane_shorts), int_vec);
    return __builtin_convertvector(__builtin_convertvector((lane_unsigned_bytes)bytes, lane_shorts), int_vec);
}
#endif

#ifndef to_shorts
INLINE lane_shorts to_shorts(int_vec x) { return __builtin_convertvector(x, lane_shorts); }
#endif

#ifndef store_shorts
INLINE void store_shorts(void *to, int count, int_vec x) {
    const lane_shorts shorts = to_shorts(x);
    if (count == LANES) memcpy(to, &shorts, sizeof shorts);
    else copy_part(to, &shorts, 2 * count);
}
#endif

#ifndef store_bytes
INLINE void store_bytes(void *to, int count, int_vec x) {
    const lane_bytes bytes = __builtin_convertvector(to_shorts(x), lane_bytes);
    if (count == LANES) memcpy(to, &bytes, sizeof bytes);
    else copy_part(to, &bytes, count);
}
#endif

#ifndef store_bytes_within
INLINE void store_bytes_within(void *to, int count, int_vec x, int low, int high) {
    store_bytes(to, count, clamp_integers(x, low, high));
}
#endif
