/* Functions of one or two 8-bit tensors. */
#ifndef FIRMWARE_ELEMENTWISE_S8_H
#define FIRMWARE_ELEMENTWISE_S8_H

#include "instructions.h"

/* `table` has the result for each stored byte. */
SHARED void look_up_s8(const void *table, const void *input, void *output, int32_t count) {
    for (int32_t i = 0; i < count; i++) ((uint8_t *)output)[i] = ((const uint8_t *)table)[((const uint8_t *)input)[i]];
}

typedef struct {
    int32_t multiplies; /* Otherwise it adds. */
    int32_t period; /* After this many elements the second operand starts again. */
    factor result;
    encoding out;
} binary_s8_params;

/* `tables` has two times 256 words: what each stored byte of either operand counts for, on a scale common to both. */
INLINE void binary_s8_inline(const binary_s8_params *p, const void *tables, const void *first, const void *second,
                             void *output, int32_t count) {
    const int32_t *firsts = (const int32_t *)tables, *seconds = firsts + 256,
                  period = p->period < count ? p->period : count;
    const uint8_t *a = (const uint8_t *)first, *b = (const uint8_t *)second;
    for (int8_t *y = (int8_t *)output; count > 0; count -= period, a += period, y += period) {
        int32_t i = 0;
#ifdef HAS_VECTORS
        for (; i + 4 <= period; i += 4) {
            const sums4 left = vldrwq_gather_shifted_offset_s32(firsts, vldrbq_u32(a + i));
            const sums4 right = vldrwq_gather_shifted_offset_s32(seconds, vldrbq_u32(b + i));
            const sums4 multipliers = vdupq_n_s32(p->result.multiplier), shifts = vdupq_n_s32(p->result.shift);
            store_clamped(
                scale4(p->multiplies ? left * right : left + right, multipliers, shifts, p->out.has_large_factor, 1),
                &p->out, y + i, 4);
        }
#endif
        for (; i < period; i++) {
            const int32_t left = firsts[a[i]], right = seconds[b[i]];
            y[i] = requantize(p->multiplies ? left * right : left + right, p->result, &p->out);
        }
    }
}

SHARED void binary_s8(const binary_s8_params *p, const void *tables, const void *first, const void *second,
                      void *output, int32_t count) {
    binary_s8_inline(p, tables, first, second, output, count);
}

#endif
