/* NEON on 64-bit ARM, with the dot product where the processor has it. */
#define LANES 4
#define VECTOR_REGISTERS 32
#include "vector_types.h"

#ifndef __clang__
#define multiply_add multiply_add
INLINE vec multiply_add(vec a, vec b, vec sum) { return __builtin_aarch64_fmav4sf(a, b, sum); }
#endif

#define vec_sqrt vec_sqrt
INLINE vec vec_sqrt(vec x) {
    __asm__("fsqrt %0.4s, %0.4s" : "+w"(x));
    return x;
}

#define multiply_add_pairs multiply_add_pairs
INLINE int_vec multiply_add_pairs(int_vec a, int_vec b, int_vec sum) {
    int_vec pairs, high;
    __asm__("smull %0.4s, %2.4h, %3.4h\n\tsmull2 %1.4s, %2.8h, %3.8h\n\taddp %0.4s, %0.4s, %1.4s"
            : "=&w"(pairs), "=&w"(high)
            : "w"(a), "w"(b));
    return add_wrapping(sum, pairs);
}

#ifdef __ARM_FEATURE_DOTPROD
#define QUADS_ARE_SIGNED 1
#define multiply_add_quads multiply_add_quads
INLINE int_vec multiply_add_quads(int_vec a, int_vec b, int_vec sum) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"((bit_vec)a ^ 0x80808080), "w"(b));
    return sum;
}
#endif

#define multiply_fraction multiply_fraction
INLINE int_vec multiply_fraction(int_vec x, int_vec multiplier) {
    __asm__("sqrdmulh %0.4s, %0.4s, %1.4s" : "+w"(x) : "w"(multiplier));
    return x;
}

#define clamp_integers clamp_integers
INLINE int_vec clamp_integers(int_vec x, int low, int high) {
    __asm__("smax %0.4s, %0.4s, %1.4s\n\tsmin %0.4s, %0.4s, %2.4s"
            : "+&w"(x)
            : "w"(splat_integer(low)), "w"(splat_integer(high)));
    return x;
}
