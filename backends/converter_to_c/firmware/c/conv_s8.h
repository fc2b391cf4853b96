/* A convolution or a fully connected layer on 8-bit integers. Each window is gathered into a patch, with the zero point
   for its padding, and the bias has made up for that zero point. Unsigned bytes count as 128 less. */
#ifndef FIRMWARE_CONV_S8_H
#define FIRMWARE_CONV_S8_H

#include "instructions.h"

enum { ROUNDS_TWICE, ROUNDS_AS_FLOAT64, KEEPS_SUMS };

typedef struct {
    window w;
    int32_t outputs;
    int32_t is_unsigned, input_zero_point, weights_zero_point;
    int32_t result; /* One of the three above. Under the second, the mantissas' low bits follow the weights. */
    int32_t has_tile; /* Whether the scratch memory has room to work on four pixels at once. */
    encoding out;
} conv_s8_params;

INLINE int32_t patch_terms(const window *w) { return w->kernel_height * w->kernel_width * w->channels; }

SHARED void gather_at_edge(const window *w, const int8_t *const *lines, int32_t left, int32_t fill, int8_t *patch) {
    for (int32_t y = 0; y < w->kernel_height; y++) {
        const int32_t run = w->dilation_x == 1 ? w->kernel_width : 1;
        for (int32_t x = 0; x < w->kernel_width; x += run, patch += run * w->channels) {
            const int32_t column = left + x * w->dilation_x;
            const int32_t first = lines[y] ? clamp(-column, 0, run) : run, last = clamp(w->width - column, first, run);
            if (last - first < run) memset(patch, fill, (size_t)(run * w->channels));
            if (first < last)
                copy_bytes(patch + first * w->channels, lines[y] + (column + first) * w->channels,
                           (last - first) * w->channels);
        }
    }
}

/* The bytes of the window of output column x. They are in `staging`, unless they lie side by side in whole chunks. */
INLINE const int8_t *gather(const conv_s8_params *p, const int8_t *const *lines, int32_t x, int8_t *staging) {
    const window *w = &p->w;
    const int32_t left = x * w->stride_x - w->pad_left, run = w->kernel_width * w->channels;
    const int is_inside = left >= 0 && left + w->kernel_width <= w->width && lines[0] && lines[w->kernel_height - 1];
    if (!is_inside || w->dilation_x > 1) {
        gather_at_edge(w, lines, left, p->input_zero_point, staging);
    } else if (w->kernel_height == 1 && run % CHUNK == 0) {
        return lines[0] + left * w->channels;
    } else {
        UNROLL(3)
        for (int32_t y = 0; y < w->kernel_height; y++)
            copy_bytes(staging + y * run, lines[y] + left * w->channels, run);
    }
    return staging;
}

/* The bytes that pad a patch to whole chunks stand for 0, so that they add nothing to its sum. */
INLINE void clear_padding(const conv_s8_params *p, int8_t *staging) {
    for (int32_t i = patch_terms(&p->w); i % CHUNK; i++) staging[i] = p->is_unsigned ? -128 : 0;
}

/* For layers that do not round twice. */
INLINE void store_otherwise(const conv_s8_params *p, const channel_data *data, int32_t channel, int32_t sum, void *y) {
    sum += data->bias[channel];
    if (p->result == KEEPS_SUMS) {
        ((int32_t *)y)[channel] = sum;
        return;
    }
    const size_t weights_bytes = (size_t)(round_up(p->outputs, 4) * round_up(patch_terms(&p->w), CHUNK));
    const uint32_t *low_bits = (const uint32_t *)(data->weights + weights_bytes) + channel;
    const int32_t steps =
        scale_word_as_float64(sum, (uint32_t)data->multipliers[channel], low_bits, data->shifts[channel]);
    ((int8_t *)y)[channel] = (int8_t)clamp(steps + p->out.zero_point, p->out.low, p->out.high);
}

INLINE void conv_pixel(const conv_s8_params *p, const channel_data *data, const int8_t *bytes, int8_t *staging,
                       int8_t *y) {
    const int32_t depth = round_up(patch_terms(&p->w), CHUNK);
    const int8_t *patch = p->is_unsigned ? staging : bytes;
    if (p->is_unsigned) make_signed(staging, bytes, depth);
    const int32_t start = p->weights_zero_point ? -p->weights_zero_point * sum_bytes(patch, depth) : 0;
    for (int32_t channel = 0; channel < p->outputs; channel += 4) {
        const sums4 sums = dot4(patch, data->weights + channel * depth, depth, start);
        if (p->result == ROUNDS_TWICE) {
            store4(sums, data, channel, &p->out, y + channel, p->outputs % 4 ? p->outputs - channel : 4);
            continue;
        }
        UNROLL(4)
        for (int i = 0; i < 4; i++) {
            if (channel + i < p->outputs) store_otherwise(p, data, channel + i, lane(sums, i), y);
        }
    }
    if (p->is_unsigned) clear_padding(p, staging);
}

#ifdef HAS_PIXEL_TILES
INLINE void conv_four_pixels(const conv_s8_params *p, const channel_data *data, const pairs *tile,
                             const int32_t *starts, int8_t *y) {
    const int32_t depth = round_up(patch_terms(&p->w), CHUNK);
    const int8_t *weights = data->weights;
    for (int32_t channel = 0; channel < p->outputs; channel++, y++) {
        const int32_t bias = data->bias[channel];
        sums4 sums = {{bias, bias, bias, bias}};
        UNROLL(4)
        for (int pixel = 0; pixel < 4; pixel++) sums.lanes[pixel] += p->weights_zero_point ? starts[pixel] : 0;
        sums = dot_pixels(tile, weights, depth, sums);
        weights += channel % 4 == 3 ? 4 * depth - 12 : 4;
        const factor f = {data->multipliers[channel], data->shifts[channel]};
        UNROLL(4)
        for (int pixel = 0; pixel < 4; pixel++) y[pixel * p->outputs] = requantize(sums.lanes[pixel], f, &p->out);
    }
}
#endif

/* Computes the output rows from `first` up to `last`, at `output`. */
INLINE void conv_s8_inline(const conv_s8_params *p, const void *constants, image input, void *output, int32_t first,
                           int32_t last, void *scratch) {
    const window *w = &p->w;
    const channel_data data = find_channel_data(constants, p->outputs);
    const int8_t **lines = (const int8_t **)scratch;
    int8_t *staging = (int8_t *)after_pointers(scratch, w->kernel_height), *y = (int8_t *)output;
#ifdef HAS_PIXEL_TILES
    const int32_t depth = round_up(patch_terms(w), CHUNK);
    pairs *tile = (pairs *)(staging + depth);
    int32_t starts[4], filled = 0, in_tiles = p->has_tile ? (last - first) * w->out_width / 4 * 4 : 0;
#endif
    clear_padding(p, staging);
    for (int32_t row = first; row < last; row++) {
        find_lines(w, input, 1, row, lines);
        for (int32_t x = 0; x < w->out_width; x++) {
            const int8_t *bytes = gather(p, lines, x, staging);
#ifdef HAS_PIXEL_TILES
            if (in_tiles-- > 0) {
                starts[filled] = -p->weights_zero_point *
                                 widen_bytes(bytes, depth, p->is_unsigned, tile + filled, p->weights_zero_point != 0);
                if (++filled < 4) continue;
                conv_four_pixels(p, &data, tile, starts, y);
                y += 4 * p->outputs, filled = 0;
                continue;
            }
#endif
            conv_pixel(p, &data, bytes, staging, y);
            y += p->result == KEEPS_SUMS ? 4 * p->outputs : p->outputs;
        }
    }
}

SHARED void conv_s8(const conv_s8_params *p, const void *constants, image input, void *output, int32_t first,
                    int32_t last, void *scratch) {
    conv_s8_inline(p, constants, input, output, first, last, scratch);
}

#endif
