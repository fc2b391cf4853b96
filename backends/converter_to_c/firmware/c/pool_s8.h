/* Pooling of 8-bit integers, and their sum over an image. */
#ifndef FIRMWARE_POOL_S8_H
#define FIRMWARE_POOL_S8_H

#include "basics.h"

typedef struct {
    window w;
    int32_t is_unsigned, is_average, low, high;
} pool_s8_params;

/* An average counts only the cells inside the image, and takes halves away from zero. */
SHARED void pool_s8(const pool_s8_params *p, image input, void *output, int32_t first, int32_t last, void *scratch) {
    const window *w = &p->w;
    const int8_t **lines = (const int8_t **)scratch;
    const int32_t channels = w->channels, mask = p->is_unsigned ? 255 : -1;
    int8_t *y = (int8_t *)output;
    for (int32_t row = first; row < last; row++) {
        find_lines(w, input, 1, row, lines);
        for (int32_t x = 0; x < w->out_width; x++) {
            const int32_t start = x * w->stride_x - w->pad_left;
            const int32_t left = clamp(start, 0, w->width), right = clamp(start + w->kernel_width, left, w->width);
            for (int32_t channel = 0; channel < channels; channel++) {
                int32_t result = p->is_average ? 0 : p->low, count = 0;
                for (int32_t tap = 0; tap < w->kernel_height; tap++) {
                    if (!lines[tap]) continue;
                    const int8_t *cells = lines[tap] + channel;
                    if (p->is_average) {
                        for (int32_t at = left * channels; at < right * channels; at += channels)
                            result += cells[at] & mask;
                        count += right - left;
                    } else {
                        for (int32_t at = left * channels; at < right * channels; at += channels)
                            result = (cells[at] & mask) > result ? cells[at] & mask : result;
                    }
                }
                if (count) result = (result + (result < 0 ? -(count / 2) : count / 2)) / count;
                *y++ = (int8_t)clamp(result, p->low, p->high);
            }
        }
    }
}

typedef struct {
    int32_t width, channels, is_unsigned;
    int32_t start; /* What each sum starts from. */
} sum_pixels_s8_params;

/* Adds the input rows from `first` up to `last` to each channel's sum, so that a global pool needs no whole image. */
SHARED void sum_pixels_s8(const sum_pixels_s8_params *p, image input, void *output, int32_t first, int32_t last) {
    const int32_t channels = p->channels, row_bytes = p->width * channels, mask = p->is_unsigned ? 255 : -1;
    int32_t *sums = (int32_t *)output;
    for (int32_t row = first; row < last; row++) {
        const int8_t *line = (const int8_t *)input.data + row % input.rows * row_bytes;
        for (int32_t channel = 0; channel < channels; channel++) {
            int32_t sum = row == 0 ? p->start : sums[channel];
            for (int32_t at = channel; at < row_bytes; at += channels) sum += line[at] & mask;
            sums[channel] = sum;
        }
    }
}

#endif
