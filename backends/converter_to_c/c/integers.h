/* The way from vectors of 32-bit sums back to narrow integers, with the source's rounding. */
#ifndef INTEGERS_H
#define INTEGERS_H
#include "vector.h"

/* This and the next one leave the clamping to the caller. */
INLINE int_vec requantize(int_vec x, int_vec multiplier, int_vec shift, int zero_point, int low) {
    return scale_rounding_twice(x, multiplier, shift, low < zero_point) + zero_point;
}

/* x / 2^shift with halves up, for a shift of at least 2. */
INLINE int_vec requantize_by_shift(int_vec x, int shift, int zero_point) {
    return (((x >> (shift - 1)) + 1) >> 1) + zero_point;
}

/* x * multiplier / 2^shift, for any factor. Halves go up after `bits_up` bits, and away from zero after the rest. */
static __attribute__((noinline, unused)) int_vec requantize_by_lanes(int_vec x, int_vec multiplier, int_vec shift,
                                                                     int bits_up, int zero_point, int low, int high) {
    for (int lane = 0; lane < LANES; lane++) {
        const int up = shift[lane] < bits_up ? shift[lane] : bits_up, away = shift[lane] - up;
        int64_t y = (int64_t)x[lane] * multiplier[lane];
        if (up > 0) y = ((y >> (up - 1)) + 1) >> 1;
        if (away > 0) y = (((y < 0 ? y - 1 : y) >> (away - 1)) + 1) >> 1;
        y += zero_point;
        x[lane] = y < low ? low : y > high ? high : (int32_t)y;
    }
    return x;
}

/* x * factor in doubles, with halves away from zero. */
static __attribute__((noinline, unused)) int_vec requantize_in_doubles(int_vec x, const double *factors, int zero_point,
                                                                       int low, int high) {
    const double lowest = low - zero_point, highest = high - zero_point;
    int32_t values[LANES];
    memcpy(values, &x, sizeof x);
    for (int lane = 0; lane < LANES; lane++) {
        double real = values[lane] * factors[lane];
        real = real > lowest ? real : lowest;
        real = real < highest ? real : highest;
        values[lane] = (int32_t)(2 * real) - (int32_t)real;
    }
    memcpy(&x, values, sizeof x);
    return x + zero_point;
}

/* sum / count with halves away from zero. Floats do this exactly for fewer than 2^15 bytes. */
INLINE int_vec rounded_mean(vec sum, index_t count) {
    const vec half = splat((float)(count / 2));
    return truncated((sum + choose(sum < 0.0f, -half, half)) / (float)index_max(count, 1));
}

#endif
