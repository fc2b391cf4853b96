/* Normalizations of one dense row. */
#include "activations.h"

static inline void softmax_row(const float *x, float *y, index_t size) {
    const index_t whole = size / LANES * LANES;
    vec largest = splat(-INFINITY), sums = {0};
    float peak = -INFINITY, total = 0;
    for (index_t i = 0; i < whole; i += LANES) largest = at_least(largest, load(x + i, LANES));
    for (int lane = 0; lane < LANES; lane++) peak = largest[lane] > peak ? largest[lane] : peak;
    for (index_t i = whole; i < size; i++) peak = x[i] > peak ? x[i] : peak;
    for (index_t i = 0; i < size; i += LANES) { /* a NaN that the peak missed reaches the total */
        const int count = lanes_within(i, size);
        const vec powers = vec_exp(load(x + i, count) - peak);
        store(y + i, count, powers);
        if (count == LANES) sums += powers;
        else for (int lane = 0; lane < count; lane++) total += powers[lane];
    }
    for (int lane = 0; lane < LANES; lane++) total += sums[lane];
    const float scale = 1 / total;
    for (index_t i = 0; i < size; i += LANES)
        store(y + i, lanes_within(i, size), load(y + i, lanes_within(i, size)) * scale);
}

/* Local response normalization with the exponent 3/4. `squares` has those of the row, with zeros on both sides. */
INLINE void local_response_row(const float *x, const float *squares, float *y, index_t size, int width, float alpha,
                               float bias) {
    for (index_t i = 0; i < size; i += LANES) {
        const int count = lanes_within(i, size);
        vec sum = {0};
        for (int tap = 0; tap < width; tap++) sum += load(squares + i + tap, count);
        const vec root = vec_sqrt(multiply_add(sum, splat(alpha), splat(bias)));
        store(y + i, count, load(x + i, count) / (root * vec_sqrt(root)));
    }
}

INLINE void square_row(const float *x, float *squares, index_t size) {
    for (index_t i = 0; i < size; i += LANES) {
        const vec value = load(x + i, lanes_within(i, size));
        store(squares + i, lanes_within(i, size), value * value);
    }
}
