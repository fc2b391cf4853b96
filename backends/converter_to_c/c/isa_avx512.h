/* AVX-512, with VNNI where the processor has it. */
#define LANES 16
#define VECTOR_REGISTERS 32
#include "isa_avx.h"

#define IS_WHOLE(count) (__builtin_constant_p(count) && (count) == LANES)

/* A masked access counts as a whole vector, so it waits for stores to the rest, and may straddle two cache lines. */
#define IS_HALF(count) (__builtin_constant_p(count) && (count) == LANES / 2)
typedef float half_vec __attribute__((vector_size(2 * LANES), aligned(4), may_alias));

INLINE half_vec lower_half(vec x) { return (half_vec){x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]}; }
INLINE uint16_t lane_mask(int count) { return (uint16_t)((1u << count) - 1); }

INLINE vec load_half(const float *from) {
#ifdef __clang__ /* It misnames the lower half of a register in assembly. */
    const half_vec x = *(const half_vec *)from;
    return __builtin_shufflevector(x, (half_vec){0}, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
#else
    vec x;
    __asm__("vmovups %1, %t0" : "=x"(x) : "m"(*(const half_vec *)from));
    return x;
#endif
}

#define load load
INLINE vec load(const float *from, int count) {
    if (IS_WHOLE(count)) return *(const unaligned_vec *)from;
    if (IS_HALF(count)) return load_half(from);
    return __builtin_ia32_loadups512_mask(from, (vec){0}, lane_mask(count));
}

#define store store
INLINE void store(float *to, int count, vec x) {
    if (IS_WHOLE(count)) *(unaligned_vec *)to = x;
    else if (IS_HALF(count)) *(half_vec *)to = lower_half(x);
    else __builtin_ia32_storeups512_mask(to, x, lane_mask(count));
}

#ifndef __clang__
#define multiply_add multiply_add
INLINE vec multiply_add(vec a, vec b, vec sum) {
    return __builtin_ia32_vfmaddps512_mask(a, b, sum, 0xffff, 4 /* the current rounding */);
}
#endif

#ifdef __AVX512VL__
/* AMD's Zen 4 works on 256 bits at a time, so this takes half as long there. */
#define multiply_add_half multiply_add_half
INLINE vec multiply_add_half(const float *a, vec b, vec sum) {
#ifdef __clang__
#pragma STDC FP_CONTRACT ON
    const half_vec low = *a * lower_half(b) + lower_half(sum);
    return __builtin_shufflevector(low, low, 0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7);
#else
    __asm__("vfmadd231ps %1%{1to8%}, %t2, %t0" : "+v"(sum) : "m"(*a), "v"(b));
    return sum;
#endif
}
#endif

#define nonzero_lanes nonzero_lanes
INLINE unsigned nonzero_lanes(vec x) {
    return __builtin_ia32_cmpps512_mask(x, (vec){0}, 4 /* unequal or NaN */, 0xffff, 4 /* the current rounding */);
}

#define times_power_of_two times_power_of_two
INLINE vec times_power_of_two(vec x, vec whole) {
    __asm__("vscalefps %2, %1, %0" : "=v"(x) : "v"(x), "v"(whole));
    return x;
}

#ifdef __AVX512VNNI__
#define multiply_add_pairs multiply_add_pairs
INLINE int_vec multiply_add_pairs(int_vec a, int_vec b, int_vec sum) {
#ifdef __clang__
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return __builtin_ia32_vpdpwssd_v16si(sum, a, b);
#endif
}

#define multiply_add_quads multiply_add_quads
INLINE int_vec multiply_add_quads(int_vec a, int_vec b, int_vec sum) {
#ifdef __clang__
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return __builtin_ia32_vpdpbusd_v16si(sum, a, b);
#endif
}
#else
#define multiply_add_pairs multiply_add_pairs_without_vnni
#endif

INLINE int_vec upper_halves(long_bit_vec even, long_bit_vec odd) {
    __asm__("vpshufd $0xf5, %1, %0%{%2%}" : "+v"(odd) : "v"(even), "Yk"((uint16_t)0x5555));
    return (int_vec)odd;
}

#define load_bytes load_bytes
INLINE int_vec load_bytes(const void *from, int count, int is_signed) {
    const char(*bytes)[LANES] = (const char(*)[LANES])from;
    int_vec x;
    if (IS_WHOLE(count) && is_signed) __asm__("vpmovsxbd %1, %0" : "=v"(x) : "m"(*bytes));
    else if (IS_WHOLE(count)) __asm__("vpmovzxbd %1, %0" : "=v"(x) : "m"(*bytes));
    else if (is_signed) __asm__("vpmovsxbd %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(*bytes), "Yk"(lane_mask(count)));
    else __asm__("vpmovzxbd %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(*bytes), "Yk"(lane_mask(count)));
    return x;
}

#define store_shorts store_shorts
INLINE void store_shorts(void *to, int count, int_vec x) {
    __asm__("vpmovdw %1, %0%{%2%}" : "+m"(*(int16_t(*)[LANES])to) : "v"(x), "Yk"(lane_mask(count)));
}

#define store_bytes store_bytes
INLINE void store_bytes(void *to, int count, int_vec x) {
    const lane_bytes bytes = __builtin_convertvector(x, lane_bytes);
    if (IS_WHOLE(count)) memcpy(to, &bytes, sizeof bytes);
    else __asm__("vpmovdb %1, %0%{%2%}" : "+m"(*(uint8_t(*)[LANES])to) : "v"(x), "Yk"(lane_mask(count)));
}

/* The stores saturate, so a limit that is the type's own costs nothing. */
#define store_bytes_within store_bytes_within
INLINE void store_bytes_within(void *to, int count, int_vec x, int low, int high) {
    lane_bytes bytes;
    if (!IS_WHOLE(count) || (high != INT8_MAX && high != UINT8_MAX)) {
        store_bytes(to, count, clamp_integers(x, low, high));
        return;
    }
    if (low > INT8_MIN) __asm__("vpmaxsd %2, %1, %0" : "=v"(x) : "v"(x), "v"(splat_integer(low)));
    if (high == INT8_MAX) __asm__("vpmovsdb %1, %0" : "=x"(bytes) : "v"(x));
    else __asm__("vpmovusdb %1, %0" : "=x"(bytes) : "v"(x));
    memcpy(to, &bytes, sizeof bytes); /* After a store in assembly, gcc would load every constant again. */
}
