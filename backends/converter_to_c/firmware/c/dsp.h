/* The innermost loops for Arm's DSP extension, where one instruction multiplies and adds two pairs of int16; see
   instructions.h. A word of four bytes widens into two pairs: its even bytes, and its odd ones. */
#include "scalar_sums.h"

#define HAS_PIXEL_TILES

typedef struct {
    int32_t even, odd;
} __attribute__((may_alias)) pairs;

/* With this type, the compiler picks only addresses that `ldrd` can hold. */
typedef int64_t __attribute__((may_alias, aligned(4))) double_word;

INLINE int32_t load_word(const void *bytes) {
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

INLINE pairs widen(int32_t word) {
    pairs wide;
    __asm__("sxtb16 %0, %1" : "=r"(wide.even) : "r"(word));
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(wide.odd) : "r"(word));
    return wide;
}

INLINE pairs widen_unsigned(int32_t word) {
    pairs wide;
    __asm__("uxtb16 %0, %1" : "=r"(wide.even) : "r"(word));
    __asm__("uxtb16 %0, %1, ror #8" : "=r"(wide.odd) : "r"(word));
    return wide;
}

/* One load for both words. It is volatile so that the compiler, which would hoist it and run out of registers, keeps
   it beside its use. */
INLINE pairs load_pairs(const pairs *address) {
    pairs wide;
    __asm__ volatile("ldrd %0, %1, %2" : "=&r"(wide.even), "=&r"(wide.odd) : "m"(*(const double_word *)address));
    return wide;
}

INLINE int32_t add_products(int32_t sum, pairs a, pairs b) {
    __asm__ volatile("smlad %0, %1, %2, %0\n\t"
                     "smlad %0, %3, %4, %0"
                     : "+&r"(sum)
                     : "r"(a.even), "r"(b.even), "r"(a.odd), "r"(b.odd));
    return sum;
}

INLINE void copy_bytes(int8_t *to, const int8_t *from, int32_t count) {
    int32_t i = 0;
    UNROLL(4)
    for (; i + 4 <= count; i += 4) {
        int32_t word = load_word(from + i);
        __asm__("" : "+r"(word)); /* A call of memcpy, which the compiler would make of this, is slow on short runs. */
        memcpy(to + i, &word, sizeof word);
    }
    if (count & 2) memcpy(to + i, from + i, 2);
    if (count & 1) to[count - 1] = from[count - 1];
}

/* Fills one pixel's places in a tile. Returns the sum of its bytes, if that is wanted. */
INLINE int32_t widen_bytes(const int8_t *bytes, int32_t depth, int is_unsigned, pairs *to, int wants_sum) {
    const pairs ones = {0x10001, 0x10001};
    int32_t sum = 0;
    UNROLL(4)
    for (int32_t i = 0; i < depth; i += 4, to += 4) {
        const pairs wide = widen(load_word(bytes + i) ^ (is_unsigned ? (int32_t)0x80808080 : 0));
        *to = wide;
        if (wants_sum) sum = add_products(sum, wide, ones);
    }
    return sum;
}

INLINE void make_signed(int8_t *to, const int8_t *from, int32_t count) {
    for (int32_t i = 0; i < count; i += 4) {
        const uint32_t word = (uint32_t)load_word(from + i) ^ 0x80808080;
        memcpy(to + i, &word, sizeof word);
    }
}

INLINE int32_t sum_bytes(const int8_t *patch, int32_t count) {
    const pairs ones = {0x10001, 0x10001};
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i += 4) sum = add_products(sum, widen(load_word(patch + i)), ones);
    return sum;
}

INLINE sums4 dot4(const int8_t *patch, const int8_t *weights, int32_t depth, int32_t start) {
    sums4 sums = {{start, start, start, start}};
    const int8_t *end = patch + depth;
    const pairs *words = (const pairs *)weights;
    UNROLL(2)
    do {
        const pairs inputs = widen(load_word(patch));
        patch += 4;
        UNROLL(2)
        for (int i = 0; i < 4; i += 2) {
            const pairs two_channels = load_pairs(words++);
            sums.lanes[i] = add_products(sums.lanes[i], inputs, widen(two_channels.even));
            sums.lanes[i + 1] = add_products(sums.lanes[i + 1], inputs, widen(two_channels.odd));
        }
    } while (patch != end);
    return sums;
}

/* Four pixels, whose pairs take turns in `tile`, times the weights of one channel. Those are widened once for all. */
INLINE sums4 dot_pixels(const pairs *tile, const int8_t *weights, int32_t depth, sums4 sums) {
    const pairs *end = tile + depth;
    UNROLL(4)
    do {
        const pairs wide = widen(*(const int32_t *)weights);
        weights += 16;
        UNROLL(4)
        for (int pixel = 0; pixel < 4; pixel++)
            sums.lanes[pixel] = add_products(sums.lanes[pixel], load_pairs(tile + pixel), wide);
        tile += 4;
    } while (tile != end);
    return sums;
}

INLINE sums4 depthwise4(const int8_t *const *pixels, int32_t count, int32_t channel, const int16_t *weights,
                        int is_unsigned) {
    sums4 sums = {{0, 0, 0, 0}};
    UNROLL(9)
    for (int32_t tap = 0; tap < count; tap++) {
        const int32_t word = load_word(*(const int8_t *const volatile *)&pixels[tap] + channel);
        const pairs x = is_unsigned ? widen_unsigned(word) : widen(word), w = load_pairs((const pairs *)weights + tap);
        __asm__ volatile("smlabb %0, %4, %6, %0\n\tsmlabb %1, %5, %7, %1\n\t"
                         "smlatt %2, %4, %6, %2\n\tsmlatt %3, %5, %7, %3"
                         : "+&r"(sums.lanes[0]), "+&r"(sums.lanes[1]), "+&r"(sums.lanes[2]), "+&r"(sums.lanes[3])
                         : "r"(x.even), "r"(x.odd), "r"(w.even), "r"(w.odd));
    }
    return sums;
}
