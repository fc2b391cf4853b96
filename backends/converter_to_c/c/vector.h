/* Vectors as wide as the processor's, on the extensions of gcc and clang.
   Single instructions are spelled out, since the headers of intrinsics take longer to compile than a small model. */
#ifndef VECTOR_H
#define VECTOR_H

#if defined(__AVX512F__) && defined(__AVX512BW__)
#define LANES 16
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES 8
#else
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t int_vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t bit_vec __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* Whether the compiler knows that `size` is a multiple of `part`, so that the code for a rest can go. */
#define DIVIDES(part, size) (__builtin_constant_p(size) && (size) % (part) == 0)

/* How many lanes of the vector that starts at `index` lie within `size`. */
INLINE int lanes_within(index_t index, index_t size) {
    return DIVIDES(LANES, size) ? LANES : (int)index_min(size - index, LANES);
}

INLINE vec splat(float x) { return x - (vec){0}; }

/* Loads and stores touch the first `count` lanes alone. */
#if LANES == 16
INLINE uint16_t lane_mask(int count) { return (uint16_t)((1u << count) - 1); }

INLINE vec load(const float *from, int count) {
    if (__builtin_constant_p(count) && count == LANES) return *(const unaligned_vec *)from;
    return __builtin_ia32_loadups512_mask(from, (vec){0}, lane_mask(count));
}

INLINE void store(float *to, int count, vec x) {
    if (__builtin_constant_p(count) && count == LANES) *(unaligned_vec *)to = x;
    else __builtin_ia32_storeups512_mask(to, x, lane_mask(count));
}
#else
static __attribute__((noinline, unused)) void copy_part(void *to, const void *from, int bytes) {
    memcpy(to, from, (size_t)bytes);
}

static __attribute__((noinline, unused)) vec load_part(const float *from, int count) {
    vec x = {0};
    memcpy(&x, from, sizeof *from * (size_t)count);
    return x;
}

static __attribute__((noinline, unused)) void store_part(float *to, int count, vec x) {
    memcpy(to, &x, sizeof *to * (size_t)count);
}

INLINE vec load(const float *from, int count) {
    if (count == LANES) return *(const unaligned_vec *)from;
    return load_part(from, count);
}

INLINE void store(float *to, int count, vec x) {
    if (count == LANES) *(unaligned_vec *)to = x;
    else store_part(to, count, x);
}
#endif

static inline vec load_strided(const float *from, index_t stride, int count) {
    vec x = {0};
    for (int lane = 0; lane < count; lane++) x[lane] = from[lane * stride];
    return x;
}

static inline void store_strided(float *to, index_t stride, int count, vec x) {
    for (int lane = 0; lane < count; lane++) to[lane * stride] = x[lane];
}

INLINE vec choose(int_vec condition, vec yes, vec no) {
    return (vec)((condition & (int_vec)yes) | (~condition & (int_vec)no));
}

INLINE vec multiply_add(vec a, vec b, vec sum) {
#if defined(__clang__)
#pragma STDC FP_CONTRACT ON
    return a * b + sum;
#elif LANES == 16
    return __builtin_ia32_vfmaddps512_mask(a, b, sum, 0xffff, 4 /* the current rounding */);
#elif LANES == 8
    return __builtin_ia32_vfmaddps256(a, b, sum);
#elif defined(__aarch64__)
    return __builtin_aarch64_fmav4sf(a, b, sum);
#else
    return a * b + sum;
#endif
}

/* These two keep a NaN in x. The bound must be a number. */
INLINE vec at_least(vec x, vec bound) {
#if LANES > 4
    __asm__("vmaxps %1, %2, %0" : "=v"(x) : "v"(x), "v"(bound));
    return x;
#else
    return choose(x < bound, bound, x);
#endif
}

INLINE vec at_most(vec x, vec bound) {
#if LANES > 4
    __asm__("vminps %1, %2, %0" : "=v"(x) : "v"(x), "v"(bound));
    return x;
#else
    return choose(x > bound, bound, x);
#endif
}

INLINE vec vec_max(vec a, vec b) { return (vec)((int_vec)at_least(a, b) | (b != b)); }
INLINE vec vec_min(vec a, vec b) { return (vec)((int_vec)at_most(a, b) | (b != b)); }
INLINE vec vec_abs(vec x) { return (vec)((int_vec)x & INT32_MAX); }

INLINE vec vec_sqrt(vec x) {
#if LANES > 4
    __asm__("vsqrtps %0, %0" : "+v"(x));
#elif defined(__aarch64__)
    __asm__("fsqrt %0.4s, %0.4s" : "+w"(x));
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = sqrtf(x[lane]);
#endif
    return x;
}

#endif
