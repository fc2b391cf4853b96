/* From 32-bit sums back to narrow integers, with the source's rounding. */
#include "vector.h"

typedef int64_t long_vec __attribute__((vector_size(4 * LANES), aligned(8)));
typedef uint64_t long_bit_vec __attribute__((vector_size(4 * LANES)));

/* For 16 channels: the even ones, then the odd ones. */
typedef struct {
    int64_t multiplier[8], nudge_if_negative[8], half[8], shift[8];
} scaling[2];

INLINE vec add_integers(vec sum, const int32_t *bias) { return (vec)((bit_vec)sum + (bit_vec)load((const float *)bias, LANES)); }

INLINE long_bit_vec scale_half(long_vec x, const scaling *table, index_t channel, int parity, int64_t low, int64_t high) {
#define ENTRY(field) (*(const long_vec *)(table[channel / 16][parity].field + channel % 16 / 2))
    x *= ENTRY(multiplier);
    x = (x - ((x >> 63) & ENTRY(nudge_if_negative)) + ENTRY(half)) >> ENTRY(shift);
#undef ENTRY
#if LANES == 16
    __asm__("vpmaxsq %1, %0, %0\n\tvpminsq %2, %0, %0" : "+&v"(x) : "v"((long_vec){0} + low), "v"((long_vec){0} + high));
#else
    x += (x < low) & (low - x);
    x += (x > high) & (high - x);
#endif
    return (long_bit_vec)x;
}

INLINE int_vec requantize(vec sum, const void *table, index_t channel, int zero_point, int low, int high) {
    const long_vec evens = (long_vec)((long_bit_vec)sum << 32) >> 32, odds = (long_vec)sum >> 32;
    const long_bit_vec even = scale_half(evens, table, channel, 0, low - zero_point, high - zero_point);
    const long_bit_vec odd = scale_half(odds, table, channel, 1, low - zero_point, high - zero_point);
    return (int_vec)((even & UINT32_MAX) | odd << 32) + zero_point;
}

INLINE void store_shorts(void *to, int count, int_vec x) {
#if LANES == 16
    __asm__("vpmovdw %1, %0%{%2%}" : "+m"(*(int16_t(*)[LANES])to) : "v"(x), "Yk"(lane_mask(count)));
#else
    for (int lane = 0; lane < count; lane++) ((uint16_t *)to)[lane] = (uint16_t)x[lane];
#endif
}

INLINE void store_bytes(void *to, int count, int_vec x) {
#if LANES == 16
    __asm__("vpmovdb %1, %0%{%2%}" : "+m"(*(uint8_t(*)[LANES])to) : "v"(x), "Yk"(lane_mask(count)));
#else
    for (int lane = 0; lane < count; lane++) ((uint8_t *)to)[lane] = (uint8_t)x[lane];
#endif
}
