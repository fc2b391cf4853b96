/* Sums of any width to a narrow type, as a processor with doubles would round them. */
#ifndef FIRMWARE_REQUANTIZE_WIDE_H
#define FIRMWARE_REQUANTIZE_WIDE_H

#include "requantize.h"

typedef struct {
    int32_t channels, input_bytes, output_bytes;
    encoding out;
} requantize_wide_params;

/* The constants hold three words for each channel: the two halves of its mantissa, and its shift. */
SHARED void requantize_wide(const requantize_wide_params *p, const void *constants, const void *input, void *output,
                            int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const uint32_t *words = (const uint32_t *)constants + 3 * (i % p->channels);
        const int64_t x = p->input_bytes == 8 ? ((const int64_t *)input)[i] : ((const int32_t *)input)[i];
        const int32_t steps = scale_as_float64(x, (uint64_t)words[1] << 32 | words[0], (int32_t)words[2]);
        const int32_t y = clamp(steps + p->out.zero_point, p->out.low, p->out.high);
        if (p->output_bytes == 2) {
            ((int16_t *)output)[i] = (int16_t)y;
        } else {
            ((int8_t *)output)[i] = (int8_t)y;
        }
    }
}

#endif
