/* Matrix products, and convolutions without padding, in tiles of sums that stay in registers.
   A row is an output pixel and a column an output channel. Callers pass constants, which the compiler folds in. */
#include "vector.h"

#define PANEL 16 /* packed weights are [panel][term of the sum][PANEL columns], whatever the processor */
#define MAX_TILE_ROWS 10
#define MAX_TILE_VECTORS 5

/* Steps count words of 4 bytes: a float, or with `pairs` two 16-bit integers. */
typedef struct {
    const void *input, *weights;
    index_t rows, columns;
    index_t height, width, image_step, y_step, x_step;        /* from pixel to pixel; without a width, by x_step alone */
    index_t taps_y, taps_x, tap_y_step, tap_x_step;           /* from tap to tap */
    index_t depth, depth_step;                                /* from channel to channel */
    index_t panel_step, term_step;                            /* in the weights */
    int tile_rows, tile_panels;                               /* as suits 32 registers of 16 lanes */
    int packed, pairs, prefetch;
} product;

INLINE int tile_rows(const product *p) { return LANES == 16 || p->tile_rows <= 6 ? p->tile_rows : (p->tile_rows + 1) / 2; }

INLINE int tile_vectors(const product *p) {
#ifdef __aarch64__
    const int most = 4;
#else
    const int most = 2;
#endif
    return LANES == 16 ? p->tile_panels : (int)index_min(most, (p->columns + LANES - 1) / LANES);
}

/* Where each row of a tile starts in the input. Rows past the end repeat the last one. */
INLINE void find_rows(const product *p, index_t row, const int rows, const float **starts) {
    const int is_whole = LANES == 16 && p->rows % rows == 0;
    const float *input = p->input;
    if (!p->width) {
        UNROLL for (int r = 0; r < rows; r++) starts[r] = input + (is_whole ? row + r : index_min(row + r, p->rows - 1)) * p->x_step;
        return;
    }
    const index_t x = row % p->width, line = row / p->width;
    if (x + rows <= p->width) {
        input += line / p->height * p->image_step + line % p->height * p->y_step;
        UNROLL for (int r = 0; r < rows; r++) starts[r] = input + (x + r) * p->x_step;
        return;
    }
    UNROLL for (int r = 0; r < rows; r++) {
        const size_t pixel = (size_t)index_min(row + r, p->rows - 1), y = pixel / (size_t)p->width;
        starts[r] = input + (index_t)(y / (size_t)p->height) * p->image_step + (index_t)(y % (size_t)p->height) * p->y_step +
                    (index_t)(pixel % (size_t)p->width) * p->x_step;
    }
}

/* `ahead` is the address of weights to fetch meanwhile, a cache line for each term. */
INLINE void multiply_tile(const product *p, index_t row, index_t column, const int rows, const int vectors, uintptr_t ahead,
                          vec sums[][MAX_TILE_VECTORS]) {
    const float *starts[MAX_TILE_ROWS], *panel = (const float *)p->weights + column / PANEL * p->panel_step + column % PANEL;
    index_t term = 0;
    find_rows(p, row, rows, starts);
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (vec){0};
    }
    for (index_t tap_y = 0; tap_y < p->taps_y; tap_y++)
        for (index_t tap_x = 0; tap_x < p->taps_x; tap_x++)
            for (index_t channel = 0; channel < p->depth; channel++, term++) {
                const index_t at = tap_y * p->tap_y_step + tap_x * p->tap_x_step + channel * p->depth_step;
                vec weights[MAX_TILE_VECTORS];
                if (p->prefetch) __builtin_prefetch((const void *)(ahead + 64 * (uintptr_t)term), 0, 2);
                UNROLL for (int v = 0; v < vectors; v++) {
                    const int count = p->packed ? LANES : (int)index_max(index_min(p->columns - column - v * LANES, LANES), 0);
                    weights[v] = load(panel + term * p->term_step + v * LANES / PANEL * p->panel_step + v * LANES % PANEL, count);
                }
                UNROLL for (int r = 0; r < rows; r++) {
                    int32_t word;
                    memcpy(&word, starts[r] + at, sizeof word);
                    const vec x = (vec)((int_vec){0} + word);
                    UNROLL for (int v = 0; v < vectors; v++)
                        sums[r][v] = p->pairs ? multiply_add_pairs(x, weights[v], sums[r][v]) : multiply_add(x, weights[v], sums[r][v]);
                }
            }
}

/* Multiplies `row_count` rows from `first_row` by one block of `tile_panels` panels.
   The statements that follow get each `sum` of `count` lanes, with its `row` and `column`. */
#define MULTIPLY(p, first_row, row_count, block, ...)                                                            \
    const int rows = tile_rows(&p), vectors = tile_vectors(&p);                                                  \
    const index_t block_width = p.tile_panels * PANEL, row_end = index_min((first_row) + (row_count), p.rows);   \
    const index_t column_end = index_min(((block) + 1) * block_width, p.columns);                                \
    for (index_t left = (block) * block_width; left < column_end; left += vectors * LANES)                       \
        for (index_t top = (first_row), tile = 0; top < row_end; top += rows, tile++) {                          \
            const index_t next_panel = ((block) + 1) * p.tile_panels + index_min(tile, p.tile_panels - 1);       \
            vec sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];                                                           \
            multiply_tile(&p, top, left, rows, vectors, (uintptr_t)p.weights + 4 * (uintptr_t)(next_panel * p.panel_step), sums); \
            UNROLL for (int r = 0; r < rows; r++) {                                                              \
                UNROLL for (int v = 0; v < vectors; v++) {                                                       \
                    const index_t row = top + r, column = left + v * LANES;                                      \
                    const int count = lanes_within(column, p.columns);                                           \
                    const vec sum = sums[r][v];                                                                  \
                    (void)row;                                                                                   \
                    if (((LANES == 16 && p.rows % rows == 0) || row < row_end) &&                                \
                        (p.columns % (vectors * LANES) == 0 || column < p.columns)) __VA_ARGS__                  \
                }                                                                                                \
            }                                                                                                    \
        }
