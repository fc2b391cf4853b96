/* The logistic function and tanh of int16 values, as LiteRT's integer LSTM computes them. An argument has `whole_bits`
   before its binary point, and a result none. Tables of them would take 128 kB each. */
#ifndef FIRMWARE_FIXED_POINT_H
#define FIRMWARE_FIXED_POINT_H

#include "instructions.h"

/* exp(-1/4), exp(-1/2), ..., exp(-8) */
static const int16_t exp_factors[] = {25520, 19875, 12055, 4435, 600, 11};
enum { EXP_MIDDLE = 28918 /* exp(-1/8) */, THIRD = 10923, GUESS = 23130 /* 48/17 */, SLOPE = -15420 /* -32/17 */ };

INLINE int32_t saturate_16(int32_t x) { return clamp(x, -32768, 32767); }
INLINE int32_t multiply_16(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> 15; }

/* x / 2**bits, with halves away from zero. */
INLINE int32_t shift_away(int32_t x, int32_t bits) { return (x + (1 << (bits - 1)) + (x >> 31)) >> bits; }

/* For x from -1/4 to 0: Taylor's polynomial of degree 4 around -1/8. */
INLINE int32_t exp_near_zero(int32_t x) {
    const int32_t d = x + 4096, square = multiply_16(d, d);
    const int32_t cubic = shift_away(multiply_16(square, square), 2) + multiply_16(square, d);
    return saturate_16(EXP_MIDDLE + multiply_16(EXP_MIDDLE, d + ((multiply_16(cubic, THIRD) + square + 1) >> 1)));
}

/* For x below 0: the polynomial on its lowest bits, times one factor for each higher bit. */
INLINE int32_t exp_16(int32_t x, int32_t whole_bits) {
    const int32_t quarter_bits = 13 - whole_bits, part = (x & ((1 << quarter_bits) - 1)) - (1 << quarter_bits);
    int32_t y = exp_near_zero(part * (1 << whole_bits)), quarters = (part - x) >> quarter_bits;
    if (quarters >= 64) return 0;
    for (const int16_t *next = exp_factors; quarters; quarters >>= 1, next++) {
        if (quarters & 1) y = multiply_16(y, *next);
    }
    return y;
}

/* 2 / (1 + exp(-|x|)), with two whole bits, by three steps of Newton's method. */
INLINE int32_t twice_logistic_of_size(int32_t x, int32_t whole_bits) {
    const int32_t mean = (exp_16(x < 0 ? x : -x, whole_bits) >> 1) + 16384, one = 8192;
    int32_t y = GUESS + multiply_16(mean, SLOPE);
    UNROLL(3)
    for (int step = 0; step < 3; step++) y += 4 * multiply_16(y, one - multiply_16(mean, y));
    return y;
}

typedef struct {
    int32_t is_tanh, whole_bits;
} curve_s16_params;

#ifdef HAS_VECTORS
/* The functions above, on eight values at once. */
INLINE int16x8_t twice_logistic_of_sizes(int16x8_t x, int32_t whole_bits) {
    const int16_t quarter_bits = (int16_t)(13 - whole_bits), quarter = (int16_t)(1 << quarter_bits);
    const int16x8_t negative = vnegq_s16(vabsq_s16(x));
    const int16x8_t part = vsubq_n_s16(vandq_s16(negative, vdupq_n_s16((int16_t)(quarter - 1))), quarter);
    const int16x8_t d = vaddq_n_s16(vshlq_r_s16(part, whole_bits), 4096), square = vqrdmulhq_s16(d, d);
    const int16x8_t cubic = vaddq_s16(vrshrq_n_s16(vqrdmulhq_s16(square, square), 2), vqrdmulhq_s16(square, d));
    const int16x8_t series = vaddq_s16(d, vrhaddq_s16(vqrdmulhq_n_s16(cubic, THIRD), square));
    const int16x8_t quarters = vshlq_r_s16(vsubq_s16(part, negative), -quarter_bits);
    int16x8_t power = vqaddq_n_s16(vqrdmulhq_n_s16(series, EXP_MIDDLE), EXP_MIDDLE);
    UNROLL(6)
    for (int bit = 0; bit < 6; bit++) {
        const mve_pred16_t is_set = vcmpltq_n_s16(vshlq_r_s16(quarters, 15 - bit), 0);
        power = vpselq_s16(vqrdmulhq_n_s16(power, exp_factors[bit]), power, is_set);
    }
    power = vpselq_s16(power, vdupq_n_s16(0), vcmpltq_n_s16(quarters, 64));

    const int16x8_t mean = vaddq_n_s16(vshrq_n_s16(power, 1), 16384), one = vdupq_n_s16(8192);
    int16x8_t y = vaddq_n_s16(vqrdmulhq_n_s16(mean, SLOPE), GUESS);
    UNROLL(3)
    for (int step = 0; step < 3; step++) {
        y = vaddq_s16(y, vshlq_n_s16(vqrdmulhq_s16(y, vsubq_s16(one, vqrdmulhq_s16(mean, y))), 2));
    }
    return y;
}
#endif

/* Both functions follow from that of |x|: tanh(x) is 2 * logistic(2 * x) - 1, and logistic(-x) is 1 - logistic(x). */
SHARED void curve_s16(const curve_s16_params *p, const void *input, void *output, int32_t count) {
    const int32_t whole_bits = p->is_tanh ? p->whole_bits + 1 : p->whole_bits, shift = p->is_tanh ? 2 : 1;
    const int16_t start = p->is_tanh ? 8192 : 0, at_zero = p->is_tanh ? 0 : 16384, mirror = p->is_tanh ? 0 : 32767;
#ifdef HAS_VECTORS
    for (int32_t i = 0; i < count; i += 8) {
        const mve_pred16_t present = vctp16q((uint32_t)(count - i));
        const int16x8_t x = vldrhq_z_s16((const int16_t *)input + i, present);
        int16x8_t y = vqshlq_r_s16(vsubq_n_s16(twice_logistic_of_sizes(x, whole_bits), start), shift);
        y = vpselq_s16(vsubq_s16(vdupq_n_s16(mirror), y), y, vcmpltq_n_s16(x, 0));
        vstrhq_p_s16((int16_t *)output + i, vpselq_s16(vdupq_n_s16(at_zero), y, vcmpeqq_n_s16(x, 0)), present);
    }
#else
    for (int32_t i = 0; i < count; i++) {
        const int32_t x = ((const int16_t *)input)[i];
        const int32_t y = x ? saturate_16((twice_logistic_of_size(x, whole_bits) - start) * (1 << shift)) : at_zero;
        ((int16_t *)output)[i] = (int16_t)(x < 0 ? mirror - y : y);
    }
#endif
}

#endif
