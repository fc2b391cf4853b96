/* Depthwise convolution and pooling. A run of neighbouring pixels shares each vector that it loads. */
#include "vector.h"

#define MAX_RUN 8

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
    if (kind == WEIGHTED_SHORTS) return multiply_add_pairs(x, weight, result);
    return kind == LARGEST ? vec_max(result, x) : result + x;
}

INLINE void slide_run(const window *w, index_t first, index_t channel, int count, const int run, const int taps, const int span,
                      vec *results) {
    const index_t left = first * w->stride_x - w->pad_left;
    UNROLL for (int i = 0; i < run; i++) results[i] = splat(w->kind == LARGEST ? -INFINITY : 0);
    _Pragma("GCC unroll 1") for (int tap_y = 0; tap_y < w->taps_y; tap_y++) {
        const index_t y = w->top + tap_y * w->dilation_y;
        if ((size_t)y >= (size_t)w->height) continue;
        const index_t weights_at = (channel / 16 * w->taps_y + tap_y) * taps * 16 + channel % 16;
        vec weights[16] = {{0}};
        UNROLL for (int tap = 0; tap < taps; tap++)
            if (w->kind <= WEIGHTED_SHORTS) weights[tap] = load((const float *)w->weights + weights_at + tap * 16, LANES);
        UNROLL for (int column = 0; column < span; column++) {
            if ((column < w->inner_start || column >= w->inner_end) && (size_t)(left + column) >= (size_t)w->width) continue;
            const index_t at = y * w->y_step + (left + column) * w->x_step + channel;
            const vec x = w->kind == WEIGHTED_SHORTS ? load_shorts((const int16_t *)w->image + at, count) : load((const float *)w->image + at, count);
            UNROLL for (int tap = 0; tap < taps; tap++) {
                const int start = column - tap * w->dilation_x, i = start / w->stride_x;
                if (start >= 0 && start % w->stride_x == 0 && i < run) results[i] = combine(w->kind, results[i], x, weights[tap]);
            }
        }
    }
}

/* Computes one line of the output. The statements that follow get each `sum` of `count` lanes, with its `x` and `channel`. */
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
                if (w.out_width % w.run == 0 || x < w.out_width) __VA_ARGS__                    \
            }                                                                                   \
        }
