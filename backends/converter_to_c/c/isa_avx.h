/* The instructions that AVX2 and AVX-512 spell alike. */
#include "vector_types.h"

#define at_least at_least
INLINE vec at_least(vec x, vec bound) {
    __asm__("vmaxps %1, %2, %0" : "=v"(x) : "v"(x), "v"(bound));
    return x;
}

INLINE vec at_most(vec x, vec bound) {
    __asm__("vminps %1, %2, %0" : "=v"(x) : "v"(x), "v"(bound));
    return x;
}

#define vec_sqrt vec_sqrt
INLINE vec vec_sqrt(vec x) {
    __asm__("vsqrtps %0, %0" : "+v"(x));
    return x;
}

#define clamp_integers clamp_integers
INLINE int_vec clamp_integers(int_vec x, int low, int high) {
    __asm__("vpmaxsd %1, %0, %0\n\tvpminsd %2, %0, %0" : "+&v"(x) : "v"(splat_integer(low)), "v"(splat_integer(high)));
    return x;
}

INLINE int_vec multiply_add_pairs_without_vnni(int_vec a, int_vec b, int_vec sum) {
    int_vec pairs;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(a), "v"(b));
    return sum;
}

/* The results of multiply_fraction: in the even lanes of `even`, and in the odd lanes of `odd`. */
INLINE void multiply_fraction_apart(int_vec x, int_vec multiplier, long_bit_vec *even, long_bit_vec *odd) {
    __asm__("vpmuldq %2, %1, %0" : "=v"(*even) : "v"(x), "v"(multiplier));
    __asm__("vpmuldq %2, %1, %0" : "=v"(*odd) : "v"((long_bit_vec)x >> 32), "v"((long_bit_vec)multiplier >> 32));
    *even = (*even + (1 << 30)) >> 31;
    *odd = (*odd + (1 << 30)) << 1;
}
