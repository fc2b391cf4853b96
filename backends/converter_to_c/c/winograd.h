/* The transforms of Winograd's F(4x4, 3x3) at the points 0, 1, -1, 2, -2 and infinity: 36 products in place of 144. */
#include "vector.h"

INLINE void transform_input_line(const vec *d, vec *to, int step) {
    const vec a = multiply_add(d[2], splat(-4), d[4]), b = multiply_add(d[1], splat(-4), d[3]);
    const vec c = d[4] - d[2], e = d[3] - d[1];
    to[0] = multiply_add(d[0] - d[2], splat(4), c);
    to[step] = a + b;
    to[2 * step] = a - b;
    to[3 * step] = multiply_add(e, splat(2), c);
    to[4 * step] = multiply_add(e, splat(-2), c);
    to[5 * step] = multiply_add(e, splat(-4), d[5] - d[3]);
}

INLINE void transform_output_line(const vec *m, vec *to, int step) {
    const vec a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], d = m[3] - m[4];
    to[0] = m[0] + a + c;
    to[step] = multiply_add(d, splat(2), b);
    to[2 * step] = multiply_add(c, splat(4), a);
    to[3 * step] = multiply_add(d, splat(8), b + m[5]);
}

/* From the 6x6 pixels at (top, left) of a dense image to tile[36][channels]. */
KERNEL void transform_input_tile(const float *image, index_t height, index_t width, index_t channels, index_t top,
                                 index_t left, float *tile) {
    for (index_t channel = 0; channel < channels; channel += LANES) {
        const int count = (int)index_min(channels - channel, LANES);
        vec columns[36], line[6], result[6];
        for (int y = 0; y < 6; y++) {
            UNROLL for (int x = 0; x < 6; x++) {
                const int is_inside = (size_t)(top + y) < (size_t)height && (size_t)(left + x) < (size_t)width;
                const index_t pixel = (top + y) * width + left + x;
                line[x] = is_inside ? load(image + pixel * channels + channel, count) : (vec){0};
            }
            transform_input_line(line, columns + y, 6);
        }
        for (int x = 0; x < 6; x++) {
            transform_input_line(columns + 6 * x, result, 1);
            UNROLL for (int y = 0; y < 6; y++) store(tile + (6 * y + x) * channels + channel, count, result[y]);
        }
    }
}

/* From one vector of tile[36][channels] to pixels[4][4]. */
KERNEL void transform_output_tile(const float *tile, index_t channels, int count, vec *pixels) {
    vec columns[24], line[6];
    UNROLL for (int y = 0; y < 6; y++) {
        UNROLL for (int x = 0; x < 6; x++) line[x] = load(tile + (6 * y + x) * channels, count);
        transform_output_line(line, columns + y, 6);
    }
    UNROLL for (int x = 0; x < 4; x++) transform_output_line(columns + 6 * x, pixels + x, 4);
}
