/* Normalizations of one dense row. */
#include "activations.h"
#include "reduction.h"

static inline void softmax_row(const float *x, float *y, index_t size) {
    const float peak = reduce_row(ROW_MAX, x, size);
    const index_t whole = size / LANES * LANES;
    const int rest = (int)(size - whole);
    for (index_t i = 0; i < whole; i += LANES) store(y + i, LANES, vec_exp(load(x + i, LANES) - peak));
    if (rest) store(y + whole, rest, vec_exp(load(x + whole, rest) - peak));
    const float scale = 1 / reduce_row(ROW_SUM, y, size);
    for (index_t i = 0; i < whole; i += LANES) store(y + i, LANES, load(y + i, LANES) * scale);
    if (rest) store(y + whole, rest, load(y + whole, rest) * scale);
}

/* For rows that fill little of a vector. Several then share each vector of exponentials. */
INLINE void softmax_short_rows(const float *x, float *y, index_t rows, int size) {
    INDEPENDENT
    for (index_t row = 0; row < rows; row++) {
        float peak = x[row * size];
        UNROLL for (int i = 1; i < size; i++) peak = x[row * size + i] > peak ? x[row * size + i] : peak;
        UNROLL for (int i = 0; i < size; i++) y[row * size + i] = x[row * size + i] - peak;
    }
    for (index_t i = 0; i < rows * size; i += LANES) {
        const int count = lanes_within(i, rows * size);
        store(y + i, count, vec_exp(load(y + i, count)));
    }
    for (index_t row = 0; row < rows; row++) {
        float total = 0;
        UNROLL for (int i = 0; i < size; i++) total += y[row * size + i];
        UNROLL for (int i = 0; i < size; i++) y[row * size + i] /= total;
    }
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
