/* Convolutions and pooling in float32, a row at a time. A tap in the padding is skipped. */
#ifndef FIRMWARE_IMAGES_F32_H
#define FIRMWARE_IMAGES_F32_H

#include <math.h>

#include "basics.h"

typedef struct {
    window w;
    int32_t outputs;
    float low, high;
} conv_f32_params;

typedef conv_f32_params depthwise_f32_params;

INLINE float clamp_f32(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

/* The input pixel under a tap of the window of output column x, or NULL in the padding. */
INLINE const float *pixel_f32(const window *w, const int8_t *line, int32_t x, int32_t tap) {
    const int32_t column = x * w->stride_x - w->pad_left + tap * w->dilation_x;
    return line && (uint32_t)column < (uint32_t)w->width ? (const float *)line + column * w->channels : NULL;
}

/* For each eight output channels, the constants hold their bias, and then their weights as [y][x][channel][8]. */
SHARED void conv_f32(const conv_f32_params *p, const void *constants, image input, void *output, int32_t first,
                     int32_t last, void *scratch) {
    const window *w = &p->w;
    const int8_t **lines = (const int8_t **)scratch;
    float *y = (float *)output;
    for (int32_t row = first; row < last; row++) {
        find_lines(w, input, 4, row, lines);
        for (int32_t x = 0; x < w->out_width; x++) {
            const float *weights = (const float *)constants;
            for (int32_t left = p->outputs; left > 0; left -= 8) {
                float sums[8];
                UNROLL(8)
                for (int i = 0; i < 8; i++) sums[i] = weights[i];
                weights += 8;
                for (int32_t tap_y = 0; tap_y < w->kernel_height; tap_y++) {
                    for (int32_t tap_x = 0; tap_x < w->kernel_width; tap_x++, weights += 8 * w->channels) {
                        const float *pixel = pixel_f32(w, lines[tap_y], x, tap_x);
                        for (int32_t channel = 0; pixel && channel < w->channels; channel++) {
                            UNROLL(8)
                            for (int i = 0; i < 8; i++) sums[i] += pixel[channel] * weights[8 * channel + i];
                        }
                    }
                }
                UNROLL(8)
                for (int i = 0; i < 8; i++) {
                    if (i < left) *y++ = clamp_f32(sums[i], p->low, p->high);
                }
            }
        }
    }
}

/* The constants hold the bias, and then the weights as [y][x][channel]. */
SHARED void depthwise_f32(const depthwise_f32_params *p, const void *constants, image input, void *output,
                          int32_t first, int32_t last, void *scratch) {
    const window *w = &p->w;
    const int8_t **lines = (const int8_t **)scratch;
    const int32_t channels = w->channels;
    float *y = (float *)output;
    for (int32_t row = first; row < last; row++) {
        find_lines(w, input, 4, row, lines);
        for (int32_t x = 0; x < w->out_width; x++, y += channels) {
            const float *weights = (const float *)constants + channels;
            memcpy(y, constants, sizeof *y * (size_t)channels);
            for (int32_t tap_y = 0; tap_y < w->kernel_height; tap_y++) {
                for (int32_t tap_x = 0; tap_x < w->kernel_width; tap_x++, weights += channels) {
                    const float *pixel = pixel_f32(w, lines[tap_y], x, tap_x);
                    for (int32_t channel = 0; pixel && channel < channels; channel++)
                        y[channel] += pixel[channel] * weights[channel];
                }
            }
            for (int32_t channel = 0; channel < channels; channel++)
                y[channel] = clamp_f32(y[channel], p->low, p->high);
        }
    }
}

typedef struct {
    window w;
    int32_t is_average;
} pool_f32_params;

/* An average counts only the cells inside the image. A maximum keeps NaN. */
SHARED void pool_f32(const pool_f32_params *p, image input, void *output, int32_t first, int32_t last, void *scratch) {
    const window *w = &p->w;
    const int8_t **lines = (const int8_t **)scratch;
    const int32_t channels = w->channels;
    float *y = (float *)output;
    for (int32_t row = first; row < last; row++) {
        find_lines(w, input, 4, row, lines);
        for (int32_t x = 0; x < w->out_width; x++, y += channels) {
            int32_t count = 0;
            for (int32_t channel = 0; channel < channels; channel++) y[channel] = p->is_average ? 0 : -INFINITY;
            for (int32_t tap = 0; tap < w->kernel_height * w->kernel_width; tap++) {
                const float *pixel = pixel_f32(w, lines[tap / w->kernel_width], x, tap % w->kernel_width);
                if (!pixel) continue;
                count++;
                for (int32_t channel = 0; channel < channels; channel++) {
                    const float cell = pixel[channel];
                    y[channel] = p->is_average                      ? y[channel] + cell
                                 : cell > y[channel] || isnan(cell) ? cell
                                                                    : y[channel];
                }
            }
            for (int32_t channel = 0; p->is_average && channel < channels; channel++) y[channel] /= (float)count;
        }
    }
}

#endif
