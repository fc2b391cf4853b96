/* WebAssembly's 128-bit SIMD. It has no fused multiply-add, and clang is its only compiler. */
#define LANES 4
#include "vector_types.h"

typedef float any_float __attribute__((may_alias));
typedef int8_t byte_vec __attribute__((vector_size(16)));
typedef int64_t long_vec __attribute__((vector_size(16)));

/* A part of a vector moves lane by lane, since a memcpy of unknown length calls out of WebAssembly. */
#define load load
INLINE vec load(const float *from, int count) {
    if (count == LANES) return *(const unaligned_vec *)from;
    vec x = {0};
    UNROLL for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count) x[lane] = ((const any_float *)from)[lane];
    return x;
}

#define store store
INLINE void store(float *to, int count, vec x) {
    if (count == LANES) {
        *(unaligned_vec *)to = x;
        return;
    }
    UNROLL for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count) ((any_float *)to)[lane] = x[lane];
}

#define at_least at_least
INLINE vec at_least(vec x, vec bound) { return __builtin_wasm_pmax_f32x4(x, bound); }
INLINE vec at_most(vec x, vec bound) { return __builtin_wasm_pmin_f32x4(x, bound); }

#define vec_sqrt vec_sqrt
INLINE vec vec_sqrt(vec x) { return __builtin_wasm_sqrt_f32x4(x); }

#define multiply_add_pairs multiply_add_pairs
INLINE int_vec multiply_add_pairs(int_vec a, int_vec b, int_vec sum) {
    return add_wrapping(sum, __builtin_wasm_dot_s_i32x4_i16x8((short_vec)a, (short_vec)b));
}

/* Doubling the 64-bit products puts the result in their upper halves. */
#define multiply_fraction multiply_fraction
INLINE int_vec multiply_fraction(int_vec x, int_vec multiplier) {
#define WIDENED(v, i) __builtin_convertvector(__builtin_shufflevector(v, v, i, i + 1), long_vec)
    const long_bit_vec low = (long_bit_vec)(WIDENED(x, 0) * WIDENED(multiplier, 0) + (1 << 30)) << 1;
    const long_bit_vec high = (long_bit_vec)(WIDENED(x, 2) * WIDENED(multiplier, 2) + (1 << 30)) << 1;
#undef WIDENED
    return __builtin_shufflevector((int_vec)low, (int_vec)high, 1, 3, 5, 7);
}

#define clamp_integers clamp_integers
INLINE int_vec clamp_integers(int_vec x, int low, int high) {
    return __builtin_elementwise_min(__builtin_elementwise_max(x, splat_integer(low)), splat_integer(high));
}

#define load_bytes load_bytes
INLINE int_vec load_bytes(const void *from, int count, int is_signed) {
    lane_bytes bytes = {0};
    if (count == LANES) memcpy(&bytes, from, sizeof bytes);
    UNROLL for (int lane = 0; lane < LANES - 1; lane++)
        if (count != LANES && lane < count) bytes[lane] = ((const int8_t *)from)[lane];
    if (is_signed) return __builtin_convertvector(bytes, int_vec);
    return __builtin_convertvector((lane_unsigned_bytes)bytes, int_vec);
}

#define store_bytes store_bytes
INLINE void store_bytes(void *to, int count, int_vec x) {
    const lane_bytes bytes = __builtin_shufflevector((byte_vec)x, (byte_vec)x, 0, 4, 8, 12);
    if (count == LANES) memcpy(to, &bytes, sizeof bytes);
    UNROLL for (int lane = 0; lane < LANES - 1; lane++)
        if (count != LANES && lane < count) ((int8_t *)to)[lane] = (int8_t)x[lane];
}
