/* Convolutions that read an image where it lies, and skip its padding. That suits wide images of few channels. */
#include "gemm.h"

/* An inner pixel of a line is one whose window reaches into the padding at neither side. */
INLINE index_t first_inner_pixel(const gemm *p) { return (p->across.before + p->across.stride - 1) / p->across.stride; }

INLINE index_t end_of_inner_pixels(const gemm *p) {
    const index_t room = p->across.before + p->across.size - (p->taps_x - 1) * p->across.dilation;
    return index_min((room + p->across.stride - 1) / p->across.stride, p->width);
}

/* Fetches the input that the tile below this one will be the first to read. */
INLINE void prefetch_next_line(const gemm *p, index_t row, int rows) {
    const uintptr_t start = (uintptr_t)find_row(p, row) + p->y_step - p->padding_step;
    const index_t planes = p->depth_step == sizeof(float) ? 1 : p->depth;
    for (index_t y = index_max(p->taps_y - p->down.stride, 0); y < p->taps_y; y++)
        for (index_t plane = 0; plane < planes; plane++)
            for (index_t at = 0; at < rows * p->x_step; at += 64)
                __builtin_prefetch((const void *)(start + y * p->tap_y_step + plane * p->depth_step + at), 0, 2);
}

/* As MULTIPLY, for one line of the output. The pixels near its ends are tiles by themselves. */
#define MULTIPLY_LINE(p, line, block, ...)                                                                            \
    const int rows = tile_rows(&p), vectors = tile_vectors(&p), block_width = p.tile_panels * PANEL;                  \
    const index_t line_start = (line) * p.width, column_end = index_min(((block) + 1) * block_width, p.columns);      \
    const index_t inner_start = line_start + first_inner_pixel(&p), inner_end = line_start + end_of_inner_pixels(&p); \
    for (index_t left = (block) * block_width; left < column_end; left += vectors * LANES)                            \
        for (index_t top = line_start; top < line_start + p.width;) {                                                 \
            float_tile sums;                                                                                          \
            if (top >= inner_start && top < inner_end && inner_end - inner_start >= rows) {                           \
                const index_t start = index_min(top, inner_end - rows);                                               \
                prefetch_next_line(&p, start, rows);                                                                  \
                multiply_tile(&p, start, left, rows, vectors, 0, 1, sums);                                            \
                FINISH_TILE(p, start, top - start, rows, __VA_ARGS__)                                                 \
                top = start + rows;                                                                                   \
            } else {                                                                                                  \
                multiply_tile(&p, top, left, 1, vectors, 0, 1, sums);                                                 \
                FINISH_ROW(p, top, sums[0], __VA_ARGS__)                                                              \
                top++;                                                                                                \
            }                                                                                                         \
        }
