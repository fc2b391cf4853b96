/* The innermost loops for Arm's Helium, where one instruction multiplies and adds 16 bytes; see instructions.h. */
#include <arm_mve.h>

#define HAS_VECTORS

typedef int32x4_t sums4;

#define lane(sums, index) ((sums)[index])

INLINE void copy_bytes(int8_t *to, const int8_t *from, int32_t count) {
    int32_t i = 0;
    UNROLL(4)
    for (; i + 16 <= count; i += 16) vstrbq_s8(to + i, vldrbq_s8(from + i));
    if (count % 16 == 8) {
        vstrbq_s16(to + i, vldrbq_s16(from + i));
    } else if (i < count) {
        const mve_pred16_t rest = vctp8q((uint32_t)(count - i));
        vstrbq_p_s8(to + i, vldrbq_z_s8(from + i, rest), rest);
    }
}

INLINE int32_t sum_bytes(const int8_t *patch, int32_t count) {
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i += 16) sum = vaddvaq_s8(sum, vldrbq_s8(patch + i));
    return sum;
}

INLINE void make_signed(int8_t *to, const int8_t *from, int32_t count) {
    for (int32_t i = 0; i < count; i += 16) vstrbq_s8(to + i, veorq_s8(vldrbq_s8(from + i), vdupq_n_s8(-128)));
}

INLINE sums4 dot4(const int8_t *patch, const int8_t *weights, int32_t depth, int32_t start) {
    int32_t sums[4] = {start, start, start, start};
    int32_t chunks = depth / 16;
    do {
        const int8x16_t x = vldrbq_s8(patch);
        UNROLL(4)
        for (int channel = 0; channel < 4; channel++)
            sums[channel] = vmladavaq_s8(sums[channel], x, vldrbq_s8(weights + 16 * channel));
        patch += 16, weights += 64;
    } while (--chunks);
    const sums4 vector = {sums[0], sums[1], sums[2], sums[3]};
    return vector;
}

INLINE sums4 load4(const int8_t *bytes, int is_unsigned) {
    return is_unsigned ? vreinterpretq_s32_u32(vldrbq_u32((const uint8_t *)bytes)) : vldrbq_s32(bytes);
}

INLINE sums4 depthwise4(const int8_t *const *pixels, int32_t count, int32_t channel, const int16_t *weights,
                        int is_unsigned) {
    sums4 sums = vdupq_n_s32(0);
    UNROLL(9)
    for (int32_t tap = 0; tap < count; tap++)
        sums += load4(pixels[tap] + channel, is_unsigned) * vldrhq_s32(weights + 4 * tap);
    return sums;
}

/* As `scale` does, in each lane. The last shift takes halves up, so a negative number is first lowered by 1. */
INLINE sums4 scale4(sums4 x, sums4 multipliers, sums4 shifts, int has_large_factor, int has_negatives) {
    if (has_large_factor) {
        x = vqshlq_s32(x, vmaxq_s32(-shifts, vdupq_n_s32(0)));
        shifts = vmaxq_s32(shifts, vdupq_n_s32(0));
    }
    x = vqrdmulhq_s32(x, multipliers);
    if (has_negatives) x += vshrq_n_s32(has_large_factor ? x & -shifts : x, 31);
    return vrshlq_s32(x, -shifts);
}

INLINE void store_clamped(sums4 steps, const encoding *out, int8_t *y, int32_t count) {
    const sums4 stored =
        vminq_s32(vmaxq_s32(vqaddq_n_s32(steps, out->zero_point), vdupq_n_s32(out->low)), vdupq_n_s32(out->high));
    if (count >= 4) {
        vstrbq_s32(y, stored);
    } else {
        vstrbq_p_s32(y, stored, vctp32q((uint32_t)count));
    }
}

INLINE void store4(sums4 sums, const channel_data *data, int32_t channel, const encoding *out, int8_t *y,
                   int32_t count) {
    const sums4 multipliers = vldrwq_s32(data->multipliers + channel), shifts = vldrbq_s32(data->shifts + channel);
    sums += vldrwq_s32(data->bias + channel);
    store_clamped(scale4(sums, multipliers, shifts, out->has_large_factor, out->low < out->zero_point), out, y, count);
}
