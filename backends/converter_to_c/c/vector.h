/* Vectors as wide as the processor's.

   Each instruction set has a header, which sets LANES and defines the operations that it has instructions for. It marks
   each with a macro of the same name. isa_portable.h says what every operation does, and supplies the unmarked ones.
   Instructions are spelled out, since the headers of intrinsics take longer to compile than a small model. */
#ifndef VECTOR_H
#define VECTOR_H

#if defined(__AVX512F__) && defined(__AVX512BW__)
#include "isa_avx512.h"
#elif defined(__AVX2__) && defined(__FMA__)
#include "isa_avx2.h"
#elif defined(__SSE2__)
#include "isa_sse2.h"
#elif defined(__aarch64__)
#include "isa_neon.h"
#elif defined(__wasm_simd128__)
#include "isa_wasm.h"
#endif
#include "isa_portable.h"

/* Whether the compiler knows that `size` is a multiple of `part`, so that the code for a rest can go. */
#define DIVIDES(part, size) (__builtin_constant_p((size) % (part)) && (size) % (part) == 0)

/* How many lanes of the vector that starts at `index` lie within `size`. */
INLINE int lanes_within(index_t index, index_t size) {
    return DIVIDES(LANES, size) ? LANES : (int)index_min(size - index, LANES);
}

static inline vec load_by_lanes(const float *from, index_t stride, int count) {
    vec x = {0};
    for (int lane = 0; lane < count; lane++) x[lane] = from[lane * stride];
    return x;
}

/* A stride that depends on dynamic sizes mostly turns out to be 1. */
INLINE vec load_strided(const float *from, index_t stride, int count) {
    return stride == 1 ? load(from, count) : load_by_lanes(from, stride, count);
}

static inline void store_strided(float *to, index_t stride, int count, vec x) {
    for (int lane = 0; lane < count; lane++) to[lane * stride] = x[lane];
}

INLINE int_vec load_integers(const int32_t *from, int count) { return (int_vec)load((const float *)from, count); }
INLINE void store_integers(int32_t *to, int count, int_vec x) { store((float *)to, count, (vec)x); }
INLINE vec to_floats(int_vec x) { return __builtin_convertvector(x, vec); }
INLINE int_vec truncated(vec x) { return __builtin_convertvector(x, int_vec); }

/* These two give NaN if either operand is NaN. */
INLINE vec vec_max(vec a, vec b) { return (vec)((int_vec)at_least(a, b) | (b != b)); }
INLINE vec vec_min(vec a, vec b) { return (vec)((int_vec)at_most(a, b) | (b != b)); }
INLINE vec vec_abs(vec x) { return (vec)((int_vec)x & INT32_MAX); }

/* Halves go to the even neighbour. Adding 2^23 leaves no bits for a fraction, and larger numbers have none. */
INLINE vec vec_round(vec x) {
    const vec size = vec_abs(x), rounded = choose(size < 0x1p23f, size + 0x1p23f - 0x1p23f, size);
    return (vec)((int_vec)rounded | ((int_vec)x & INT32_MIN));
}

/* The low byte of each whole part, as a cast of one number gives it. */
INLINE int_vec low_bytes(vec x) { return truncated(choose(vec_abs(x) < 0x1p31f, x, (vec){0})) & 0xff; }

#endif
