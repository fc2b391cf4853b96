/* Functions of vectors, to within a few units in the last place. */
#ifndef ACTIVATIONS_H
#define ACTIVATIONS_H
#include "vector.h"

INLINE vec clamp(vec x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }

/* Splits x into whole * log(2) + result, where `whole` is the nearest integer. */
INLINE vec split_exponent(vec x, vec *whole) {
    const vec rounder = splat(0x1.8p23f);
    *whole = multiply_add(x, splat(1.44269504f), rounder) - rounder;
    return multiply_add(*whole, splat(2.12194440e-4f), multiply_add(*whole, splat(-0.693359375f), x));
}

/* The polynomial has the least relative error that its degree allows, 9e-8. */
INLINE vec vec_exp(vec x) {
    vec whole;
    const vec rest = split_exponent(clamp(x, -104, 89), &whole);
    vec series = multiply_add(rest, splat(0.00829025909f), splat(0.041898232f));
    series = multiply_add(rest, series, splat(0.166676387f));
    series = multiply_add(rest, series, splat(0.499991473f));
    series = multiply_add(rest, series, splat(0.999999706f));
    return times_power_of_two(multiply_add(rest, series, splat(1)), whole);
}

/* exp(x) - 1 where x is negative, by Taylor's series, which keeps its precision near 0. */
INLINE vec negative_expm1(vec x) {
    vec whole;
    const vec rest = split_exponent(clamp(x, -20, 0), &whole), scale = times_power_of_two(splat(1), whole);
    vec series = multiply_add(rest, splat(1.0f / 5040), splat(1.0f / 720));
    series = multiply_add(rest, series, splat(1.0f / 120));
    series = multiply_add(rest, series, splat(1.0f / 24));
    series = multiply_add(rest, series, splat(1.0f / 6));
    series = multiply_add(rest, series, splat(0.5f));
    return multiply_add(multiply_add(rest * rest, series, rest), scale, scale - 1.0f);
}

static inline vec vec_tanh(vec x) {
    const vec decay = negative_expm1(-2.0f * vec_abs(x));
    return (vec)((int_vec)vec_abs(decay / (decay + 2.0f)) | ((int_vec)x & INT32_MIN));
}

static inline vec vec_sigmoid(vec x) { return 1.0f / (1.0f + vec_exp(-x)); }
static inline vec vec_silu(vec x) { return x / (1.0f + vec_exp(-x)); }
static inline vec vec_elu(vec x, vec alpha) { return choose(x < 0.0f, alpha * negative_expm1(x), x); }
INLINE vec vec_leaky_relu(vec x, vec slope) { return choose(x < 0.0f, x * slope, x); }
INLINE vec vec_hard_swish(vec x) { return x * clamp(multiply_add(x, splat(1.0f / 6), splat(0.5f)), 0, 1); }

/* The normal distribution's tail is formula 26.2.17 of Abramowitz and Stegun, which is off by at most 7.5e-8. */
static inline vec vec_gelu(vec x) {
    const vec t = 1.0f / multiply_add(vec_abs(x), splat(0.2316419f), splat(1));
    vec series = multiply_add(t, splat(1.330274429f), splat(-1.821255978f));
    series = multiply_add(t, series, splat(1.781477937f));
    series = multiply_add(t, series, splat(-0.356563782f));
    series = multiply_add(t, series, splat(0.319381530f));
    const vec tail = t * series * 0.398942280f * vec_exp(-0.5f * x * x);
    return x * choose(x < 0.0f, tail, 1.0f - tail);
}

#endif
