/* Depthwise convolution and pooling. A run of neighbouring pixels shares each vector that it loads. */
#include "integers.h"

#define MAX_RUN 8
#define MAX_TAPS 16

typedef enum { WEIGHTED, WEIGHTED_SHORTS, LARGEST, SUMMED } window_kind;

/* Steps count elements. Weights are [channel / 16][tap][16]. */
typedef struct {
    window_kind kind;
    const void *image, *weights;
    index_t height, width, channels, y_step, x_step;
    index_t top;                /* of the window, in the image */
    index_t pad_left, out_width;
    int taps_y, taps_x, dilation_y, dilation_x, stride_x;
    int run;                    /* pixels at a time */
    int inner_start, inner_end; /* those columns of a run's span that always lie in the image */
} window;

INLINE vec combine(window_kind kind, vec result, vec x, vec weight) {
    if (kind == WEIGHTED) return multiply_add(x, weight, result);
    if (kind == WEIGHTED_SHORTS) return (vec)multiply_add_pairs((int_vec)x, (int_vec)weight, (int_vec)result);
    return kind == LARGEST ? vec_max(result, x) : result + x;
}

INLINE vec load_cell(const window *w, index_t at, int count) {
    if (w->kind == WEIGHTED_SHORTS) return (vec)load_shorts((const int16_t *)w->image + at, count);
    return load((const float *)w->image + at, count);
}

INLINE vec load_weight(const window *w, index_t channel, int tap_y, int tap_x) {
    const index_t at = ((channel / 16 * w->taps_y + tap_y) * w->taps_x + tap_x) * 16 + channel % 16;
    return w->kind <= WEIGHTED_SHORTS ? load((const float *)w->weights + at, LANES) : (vec){0};
}

/* The windows of the `run` pixels from `first` cover `span` columns of the image. */
INLINE void slide_run(const window *w, index_t first, index_t channel, int count, const int run, const int taps,
                      const int span, vec *results) {
    const index_t left = first * w->stride_x - w->pad_left;
    UNROLL for (int i = 0; i < run; i++) results[i] = splat(w->kind == LARGEST ? -INFINITY : 0);
    _Pragma("GCC unroll 1") for (int tap_y = 0; tap_y < w->taps_y; tap_y++) {
        const index_t y = w->top + tap_y * w->dilation_y;
        if ((size_t)y >= (size_t)w->height) continue;
        vec factors[MAX_TAPS];
        UNROLL for (int tap = 0; tap < taps; tap++) factors[tap] = load_weight(w, channel, tap_y, tap);
        UNROLL for (int column = 0; column < span; column++) {
            const int is_inner = column >= w->inner_start && column < w->inner_end;
            if (!is_inner && (size_t)(left + column) >= (size_t)w->width) continue;
            const vec x = load_cell(w, y * w->y_step + (left + column) * w->x_step + channel, count);
            UNROLL for (int tap = 0; tap < taps; tap++) {
                const int start = column - tap * w->dilation_x, i = start / w->stride_x;
                if (start >= 0 && start % w->stride_x == 0 && i < run)
                    results[i] = combine(w->kind, results[i], x, factors[tap]);
            }
        }
    }
}

/* Computes one line of the output.
   The statements that follow get each `sum` of `count` lanes, with its `x` and `channel`. */
#define SLIDE(w, ...)                                                                           \
    const int span = (w.run - 1) * w.stride_x + (w.taps_x - 1) * w.dilation_x + 1;              \
    for (index_t start = 0; start < w.out_width; start += w.run)                                \
        for (index_t channel = 0; channel < w.channels; channel += LANES) {                     \
            const int count = lanes_within(channel, w.channels);                                \
            vec results[MAX_RUN];                                                               \
            slide_run(&w, start, channel, count, w.run, w.taps_x, span, results);               \
            UNROLL for (int i = 0; i < w.run; i++) {                                            \
                const index_t x = start + i;                                                    \
                const vec sum = results[i];                                                     \
                if (DIVIDES(w.run, w.out_width) || x < w.out_width) __VA_ARGS__                 \
            }                                                                                   \
        }
