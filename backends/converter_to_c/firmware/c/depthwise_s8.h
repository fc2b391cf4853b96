/* A depthwise convolution on 8-bit integers, with int16 weights. A tap in the padding points at a pixel of zero points.
 */
#ifndef FIRMWARE_DEPTHWISE_S8_H
#define FIRMWARE_DEPTHWISE_S8_H

#include "instructions.h"

typedef struct {
    window w;
    int32_t is_unsigned, input_zero_point;
    encoding out;
} depthwise_s8_params;

INLINE void find_pixels(const window *w, const int8_t *const *lines, int32_t x, const int8_t *padding,
                        const int8_t **pixels) {
    const int32_t left = x * w->stride_x - w->pad_left;
    UNROLL(3)
    for (int32_t y = 0; y < w->kernel_height; y++) {
        const int8_t *line = lines[y];
        UNROLL(3)
        for (int32_t tap = 0; tap < w->kernel_width; tap++) {
            const int32_t column = left + tap * w->dilation_x;
            *pixels++ = line && (uint32_t)column < (uint32_t)w->width ? line + column * w->channels : padding;
        }
    }
}

/* The channels after the last multiple of four, one at a time. */
SHARED void depthwise_rest(const depthwise_s8_params *p, const channel_data *data, const int8_t *const *pixels,
                           int8_t *y) {
    const int32_t taps = p->w.kernel_height * p->w.kernel_width, first = p->w.channels / 4 * 4;
    const int16_t *weights = (const int16_t *)data->weights + first * taps;
    for (int32_t channel = first; channel < p->w.channels; channel++) {
        const factor f = {data->multipliers[channel], data->shifts[channel]};
        int32_t sum = data->bias[channel];
        for (int32_t tap = 0; tap < taps; tap++) {
            const int32_t x = p->is_unsigned ? (uint8_t)pixels[tap][channel] : pixels[tap][channel];
            sum += x * weights[4 * tap + DEPTHWISE_PLACE(channel - first)];
        }
        y[channel] = requantize(sum, f, &p->out);
    }
}

INLINE void depthwise_s8_inline(const depthwise_s8_params *p, const void *constants, image input, void *output,
                                int32_t first, int32_t last, void *scratch) {
    const window *w = &p->w;
    const int32_t taps = w->kernel_height * w->kernel_width;
    const channel_data data = find_channel_data(constants, w->channels);
    const int8_t **lines = (const int8_t **)scratch, **pixels = lines + w->kernel_height;
    int8_t *padding = (int8_t *)after_pointers(scratch, w->kernel_height + taps), *y = (int8_t *)output;
    memset(padding, p->input_zero_point, (size_t)w->channels);
    for (int32_t row = first; row < last; row++) {
        find_lines(w, input, 1, row, lines);
        for (int32_t x = 0; x < w->out_width; x++, y += w->channels) {
            find_pixels(w, lines, x, padding, pixels);
            for (int32_t channel = 0; channel + 4 <= w->channels; channel += 4) {
                const int16_t *weights = (const int16_t *)data.weights + channel * taps;
                store4(depthwise4(pixels, taps, channel, weights, p->is_unsigned), &data, channel, &p->out, y + channel,
                       4);
            }
            if (w->channels % 4) depthwise_rest(p, &data, pixels, y);
        }
    }
}

SHARED void depthwise_s8(const depthwise_s8_params *p, const void *constants, image input, void *output, int32_t first,
                         int32_t last, void *scratch) {
    depthwise_s8_inline(p, constants, input, output, first, last, scratch);
}

#endif
