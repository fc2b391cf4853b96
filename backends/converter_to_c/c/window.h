/* Depthwise convolution and pooling. A run of neighbouring pixels shares each vector that it loads. */
#include "vector.h"

#define MAX_RUN 8
#define MAX_TAPS 16

typedef enum { WEIGHTED, LARGEST, SUMMED } window_kind;

/* Bytes are pooled as floats, which hold them exactly. Their weighted sums are 32-bit integers. */
typedef enum { FLOAT_CELLS, UINT8_CELLS, INT8_CELLS } cell_kind;

/* Steps count elements. Weights are [channel / 16][tap][16], each a float, or a 16-bit integer and a zero. */
typedef struct {
    window_kind kind;
    cell_kind cells;
    int zero_point; /* what padding holds in a weighted sum of bytes */
    const void *image, *weights;
    const int32_t *biases; /* Weighted sums of bytes start from these, which fill whole vectors. */
    index_t height, width, channels, y_step, x_step;
    index_t top;                /* of the window, in the image */
    index_t pad_left, out_width;
    int taps_y, taps_x, dilation_y, dilation_x, stride_x;
    int run;                    /* pixels at a time */
    int inner_start, inner_end; /* those columns of a run's span that always lie in the image */
} window;

INLINE vec combine(const window *w, vec result, vec x, vec weight) {
    if (w->kind == SUMMED) return result + x;
    if (w->kind == LARGEST) return w->cells == FLOAT_CELLS ? vec_max(result, x) : at_least(result, x);
    if (w->cells == FLOAT_CELLS) return multiply_add(x, weight, result);
    return (vec)multiply_add_pairs((int_vec)x, (int_vec)weight, (int_vec)result);
}

INLINE vec load_cell(const window *w, index_t at, int count) {
    if (w->cells == FLOAT_CELLS) return in_register(load((const float *)w->image + at, count));
    const int_vec x = load_bytes((const char *)w->image + at, count, w->cells == INT8_CELLS);
    return w->kind == WEIGHTED ? (vec)x : to_floats(x);
}

INLINE vec load_weight(const window *w, index_t channel, int tap_y, int tap_x) {
    const index_t at = ((channel / 16 * w->taps_y + tap_y) * w->taps_x + tap_x) * 16 + channel % 16;
    return w->kind == WEIGHTED ? load((const float *)w->weights + at, LANES) : (vec){0};
}

/* The windows of the `run` pixels from `first` cover `span` columns of the image. */
INLINE void slide_run(const window *w, index_t first, index_t channel, int count, const int run, const int taps,
                      const int span, vec *results) {
    const index_t left = first * w->stride_x - w->pad_left;
    const vec padding = (vec)splat_integer(w->zero_point);
    const int has_biases = w->kind == WEIGHTED && w->cells != FLOAT_CELLS;
    const vec neutral = splat(w->kind == LARGEST ? -INFINITY : 0);
    const vec initial = has_biases ? (vec)load_integers(w->biases + channel, LANES) : neutral;
    UNROLL for (int i = 0; i < run; i++) results[i] = initial;
    _Pragma("GCC unroll 1") for (int tap_y = 0; tap_y < w->taps_y; tap_y++) {
        const index_t y = w->top + tap_y * w->dilation_y;
        const int is_padding = (size_t)y >= (size_t)w->height;
        if (is_padding && !w->zero_point) continue;
        vec factors[MAX_TAPS];
        UNROLL for (int tap = 0; tap < taps; tap++) factors[tap] = load_weight(w, channel, tap_y, tap);
        if (is_padding) {
            vec line = {0};
            UNROLL for (int tap = 0; tap < taps; tap++) line = combine(w, line, padding, factors[tap]);
            UNROLL for (int i = 0; i < run; i++) results[i] = (vec)add_wrapping((int_vec)results[i], (int_vec)line);
            continue;
        }
        UNROLL for (int column = 0; column < span; column++) {
            const int is_inner = column >= w->inner_start && column < w->inner_end;
            const int is_inside = is_inner || (size_t)(left + column) < (size_t)w->width;
            if (!is_inside && !w->zero_point) continue;
            const index_t at = y * w->y_step + (left + column) * w->x_step + channel;
            const vec x = is_inside ? load_cell(w, at, count) : padding;
            UNROLL for (int tap = 0; tap < taps; tap++) {
                const int start = column - tap * w->dilation_x, i = start / w->stride_x;
                if (start >= 0 && start % w->stride_x == 0 && i < run)
                    results[i] = combine(w, results[i], x, factors[tap]);
            }
        }
    }
}

/* Computes one line of the output.
   The statements that follow get each `sum` of `count` lanes, with its `x` and `channel`. */
#define SLIDE(w, ...)                                                              \
    const int span = (w.run - 1) * w.stride_x + (w.taps_x - 1) * w.dilation_x + 1; \
    for (index_t start = 0; start < w.out_width; start += w.run)                   \
        for (index_t channel = 0; channel < w.channels; channel += LANES) {        \
            const int count = lanes_within(channel, w.channels);                   \
            vec results[MAX_RUN];                                                  \
            slide_run(&w, start, channel, count, w.run, w.taps_x, span, results);  \
            UNROLL for (int i = 0; i < w.run; i++) {                               \
                const index_t x = start + i;                                       \
                const vec sum = results[i];                                        \
                if (DIVIDES(w.run, w.out_width) || x < w.out_width) __VA_ARGS__    \
            }                                                                      \
        }
