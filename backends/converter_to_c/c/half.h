/* Float16 is stored as its bits, and computed with as float. */
#ifndef HALF_H
#define HALF_H

static inline float from_half(uint16_t half) {
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    const float normal = (float)(1024 + fraction) * 0x1p-25f * (float)(1u << exponent);
    const float size = exponent == 0 ? (float)fraction * 0x1p-24f : exponent < 31 ? normal : fraction ? NAN : INFINITY;
    return half >> 15 ? -size : size;
}

static inline uint16_t to_half(double x) {
    const int sign = signbit(x) ? 0x8000 : 0;
    if (!(fabs(x) < 65520)) return (uint16_t)(sign | (isnan(x) ? 0x7e00 : 0x7c00));
    const int exponent = fabs(x) < 0x1p-14 ? -14 : ilogb(x);
    return (uint16_t)(sign | ((exponent + 14) * 1024 + (int)rint(ldexp(fabs(x), 10 - exponent))));
}

#endif
