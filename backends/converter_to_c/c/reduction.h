/* Reductions of one dense row. */
#ifndef REDUCTION_H
#define REDUCTION_H
#include "vector.h"

#define SUMMED_RUN (256 * LANES) /* One long sum would lose its small terms. */

typedef enum { ROW_SUM, ROW_MAX, ROW_MIN } row_reduction;

INLINE vec reduce_pair(row_reduction kind, vec a, vec b) {
    return kind == ROW_SUM ? a + b : kind == ROW_MAX ? vec_max(a, b) : vec_min(a, b);
}

INLINE vec lane_numbers(void) {
    vec numbers = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) numbers[lane] = (float)lane;
    return numbers;
}

/* Halves the lanes until one is left. */
INLINE float reduce_lanes(row_reduction kind, vec x) {
    UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
        vec swapped = {0};
        UNROLL for (int lane = 0; lane < LANES; lane++) swapped[lane] = x[lane ^ half];
        x = reduce_pair(kind, x, swapped);
    }
    return x[0];
}

/* It keeps two results at a time, so that neither waits for the other. A NaN in the row gives NaN. */
INLINE float reduce_row(row_reduction kind, const float *x, index_t size) {
    const vec neutral = splat(kind == ROW_SUM ? 0 : kind == ROW_MAX ? -INFINITY : INFINITY);
    vec total = neutral;
    for (index_t start = 0; start < size; start += SUMMED_RUN) {
        const index_t end = index_min(start + SUMMED_RUN, size);
        vec even = neutral, odd = neutral;
        index_t i = start;
        for (; i + 2 * LANES <= end; i += 2 * LANES) {
            even = reduce_pair(kind, even, load(x + i, LANES));
            odd = reduce_pair(kind, odd, load(x + i + LANES, LANES));
        }
        for (; i < end; i += LANES) {
            const int count = (int)index_min(end - i, LANES);
            even = reduce_pair(kind, even, choose(lane_numbers() < (float)count, load(x + i, count), neutral));
        }
        total = reduce_pair(kind, total, reduce_pair(kind, even, odd));
    }
    return reduce_lanes(kind, total);
}

#endif
