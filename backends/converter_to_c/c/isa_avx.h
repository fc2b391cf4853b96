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

#define in_register in_register
INLINE vec in_register(vec x) {
    __asm__("" : "+v"(x));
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

/* The upper halves of the 64-bit lanes of `even` and `odd`, in turn. */
INLINE int_vec upper_halves(long_bit_vec even, long_bit_vec odd);

/* For the lower half of each 64-bit lane. One addition does both roundings. */
INLINE long_bit_vec rounded_product(long_bit_vec x, long_bit_vec multiplier, long_bit_vec shift, int keeps_negatives) {
    const long_bit_vec sign = (long_bit_vec){0} + 0x80000000u;
    const long_bit_vec halves = (sign << (shift & 31)) | 1 << 30;
    long_bit_vec product;
    __asm__("vpmuldq %2, %1, %0" : "=v"(product) : "v"(x), "v"(multiplier));
    product += halves;
    return keeps_negatives ? product - (x & sign) : product;
}

#define scale_rounding_twice scale_rounding_twice
INLINE int_vec scale_rounding_twice(int_vec x, int_vec multiplier, int_vec shift, int keeps_negatives) {
    const long_bit_vec xs = (long_bit_vec)x, multipliers = (long_bit_vec)multiplier, shifts = (long_bit_vec)shift;
    const long_bit_vec even = rounded_product(xs, multipliers, shifts, keeps_negatives);
    const long_bit_vec odd = rounded_product(xs >> 32, multipliers >> 32, shifts >> 32, keeps_negatives);
    return upper_halves(even, odd) >> shift;
}
