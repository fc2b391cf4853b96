/* AVX2 with FMA, and AVX-VNNI where the processor has it. */
#define LANES 8
#include "isa_avx.h"

#ifndef __clang__
#define multiply_add multiply_add
INLINE vec multiply_add(vec a, vec b, vec sum) { return __builtin_ia32_vfmaddps256(a, b, sum); }
#endif

#define nonzero_lanes nonzero_lanes
INLINE unsigned nonzero_lanes(vec x) { return (unsigned)__builtin_ia32_movmskps256((vec)(x != 0.0f)); }

#define multiply_add_pairs multiply_add_pairs_without_vnni

#ifdef __AVXVNNI__
#define multiply_add_quads multiply_add_quads
INLINE int_vec multiply_add_quads(int_vec a, int_vec b, int_vec sum) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}
#endif

INLINE int_vec upper_halves(long_bit_vec even, long_bit_vec odd) {
    int_vec x;
    __asm__("vpblendd $0xaa, %2, %1, %0" : "=x"(x) : "x"(even >> 32), "x"(odd));
    return x;
}

#define load_bytes load_bytes
INLINE int_vec load_bytes(const void *from, int count, int is_signed) {
    typedef struct __attribute__((may_alias)) {
        char bytes[LANES];
    } stored;
    stored part = {{0}};
    int_vec x;
    if (count != LANES) copy_part(&part, from, count), from = &part;
    if (is_signed) __asm__("vpmovsxbd %1, %0" : "=x"(x) : "m"(*(const stored *)from));
    else __asm__("vpmovzxbd %1, %0" : "=x"(x) : "m"(*(const stored *)from));
    return x;
}

#define to_shorts to_shorts
INLINE lane_shorts to_shorts(int_vec x) {
    lane_shorts shorts;
    __asm__("vextracti128 $1, %1, %0\n\tvpackssdw %0, %x1, %0" : "=&x"(shorts) : "x"(x));
    return shorts;
}
