/* The innermost loops in plain C; see instructions.h. */
#include "scalar_sums.h"

INLINE void copy_bytes(int8_t *to, const int8_t *from, int32_t count) { memcpy(to, from, (size_t)count); }

INLINE int32_t sum_bytes(const int8_t *patch, int32_t count) {
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i++) sum += patch[i];
    return sum;
}

INLINE void make_signed(int8_t *to, const int8_t *from, int32_t count) {
    for (int32_t i = 0; i < count; i++) to[i] = (int8_t)((uint8_t)from[i] - 128);
}

INLINE sums4 dot4(const int8_t *patch, const int8_t *weights, int32_t depth, int32_t start) {
    sums4 sums = {{start, start, start, start}};
    for (const int8_t *end = patch + depth; patch < end; weights += 3 * CHUNK) {
        for (int i = 0; i < CHUNK; i++, weights++) {
            const int32_t x = *patch++;
            UNROLL(4)
            for (int channel = 0; channel < 4; channel++) sums.lanes[channel] += x * weights[channel * CHUNK];
        }
    }
    return sums;
}

INLINE sums4 depthwise4(const int8_t *const *pixels, int32_t count, int32_t channel, const int16_t *weights,
                        int is_unsigned) {
    sums4 sums = {{0, 0, 0, 0}};
    for (int32_t tap = 0; tap < count; tap++, weights += 4) {
        const int8_t *x = pixels[tap] + channel;
        UNROLL(4)
        for (int i = 0; i < 4; i++) sums.lanes[i] += (is_unsigned ? (uint8_t)x[i] : x[i]) * weights[DEPTHWISE_PLACE(i)];
    }
    return sums;
}
