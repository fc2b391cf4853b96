/* The transforms of Winograd's method along one axis, at the points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity.
   Eight products give 9 - n outputs of a filter with n taps. */
#include "vector.h"

#define POINTS 8

INLINE vec weighted_sum(vec a, float a_weight, vec b, float b_weight, vec c, float c_weight) {
    return multiply_add(a, splat(a_weight), multiply_add(b, splat(b_weight), c * c_weight));
}

/* From the pixels `first` to `first` + 7 of a line to tile[POINTS][channels]. Its pixels lie `step` floats apart. */
KERNEL void transform_input_segment(const float *line, index_t size, index_t step, index_t channels, index_t first,
                                    float *tile) {
    for (index_t channel = 0; channel < channels; channel += LANES) {
        const int count = (int)index_min(channels - channel, LANES);
        vec d[POINTS];
        UNROLL for (int i = 0; i < POINTS; i++) {
            const int is_inside = (size_t)(first + i) < (size_t)size;
            d[i] = is_inside ? load(line + (first + i) * step + channel, count) : (vec){0};
        }
        const vec even[3] = {weighted_sum(d[2], 1, d[4], -4.25f, d[6], 1),
                             weighted_sum(d[2], 0.25f, d[4], -1.25f, d[6], 1),
                             weighted_sum(d[2], 4, d[4], -5, d[6], 1)};
        const vec odd[3] = {weighted_sum(d[1], 1, d[3], -4.25f, d[5], 1),
                            weighted_sum(d[1], 0.5f, d[3], -2.5f, d[5], 2),
                            weighted_sum(d[1], 2, d[3], -2.5f, d[5], 0.5f)};
        store(tile + channel, count, multiply_add(d[2] - d[4], splat(5.25f), d[6] - d[0]));
        UNROLL for (int pair = 0; pair < 3; pair++) {
            store(tile + (2 * pair + 1) * channels + channel, count, even[pair] + odd[pair]);
            store(tile + (2 * pair + 2) * channels + channel, count, even[pair] - odd[pair]);
        }
        store(tile + 7 * channels + channel, count, multiply_add(d[3] - d[5], splat(5.25f), d[7] - d[1]));
    }
}

/* From one vector of tile[POINTS][channels] to `outputs` pixels. Pixel i weighs each product by its point to the i. */
INLINE void transform_output_segment(const float *tile, index_t channels, int count, const int outputs, vec *pixels) {
    vec m[POINTS];
    UNROLL for (int i = 0; i < POINTS; i++) m[i] = load(tile + i * channels, count);
    UNROLL for (int i = 0; i < outputs; i++) {
        const float power = (float)(1 << i);
        if (i % 2) pixels[i] = weighted_sum(m[3] - m[4], power, m[5] - m[6], 1 / power, m[1] - m[2], 1);
        else pixels[i] = weighted_sum(m[3] + m[4], power, m[5] + m[6], 1 / power, m[1] + m[2], 1);
    }
    pixels[0] += m[0];
    pixels[outputs - 1] += m[7];
}
