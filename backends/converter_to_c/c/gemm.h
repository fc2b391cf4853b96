/* Matrix products, and convolutions without padding, in tiles of sums that stay in registers.
   A row is an output pixel and a column an output channel. Callers pass constants, which the compiler folds in. */
#include "vector.h"

#define PANEL 16 /* packed weights are [panel][term of the sum][PANEL columns], whatever the processor */
#define MAX_TILE_ROWS 10
#define MAX_TILE_VECTORS 6

/* What a word of the input holds: a float or four bytes. A word of weights holds a float or four signed bytes. */
typedef enum { FLOAT_WORDS, UINT8_WORDS, INT8_WORDS } word_kind;

/* Steps count bytes in the input, and words in the weights. */
typedef struct {
    word_kind words;
    const void *input, *weights;
    int weight_zero_point;
    index_t rows, columns;
    index_t height, width, image_step, y_step, x_step; /* from pixel to pixel; without a width, by x_step alone */
    index_t taps_y, taps_x, tap_y_step, tap_x_step;    /* from tap to tap */
    index_t depth, depth_step;                         /* from word to word */
    index_t panel_step, term_step;                     /* in the weights */
    int tile_rows, tile_panels;                        /* as suits 32 registers of 16 lanes */
    int narrow_rows, narrow_vectors;                   /* as suits 16 of 8 lanes */
    int packed, prefetch;
} gemm;

INLINE int tile_rows(const gemm *p) {
    const int unpacks_bytes = p->words != FLOAT_WORDS && !HAS_QUADS; /* That takes more registers. */
    const int most = unpacks_bytes ? 8 / p->narrow_vectors : MAX_TILE_ROWS;
    return LANES == 16 ? p->tile_rows : p->narrow_rows < most ? p->narrow_rows : most;
}

INLINE int tile_vectors(const gemm *p) {
    return LANES == 16 ? p->tile_panels : p->narrow_vectors * VECTOR_REGISTERS / 16;
}

INLINE int has_whole_tiles(const gemm *p) { return DIVIDES(tile_rows(p), p->rows); }

INLINE index_t next_tile(const gemm *p, size_t row) {
    return (index_t)((row + tile_rows(p) - 1) / tile_rows(p) * tile_rows(p));
}

INLINE const char *find_pixel(const gemm *p, index_t row) {
    const size_t line = (size_t)row / (size_t)p->width, image = line / (size_t)p->height;
    const index_t x = row - (index_t)line * p->width, y = (index_t)line - (index_t)image * p->height;
    return (const char *)p->input + (index_t)image * p->image_step + y * p->y_step + x * p->x_step;
}

/* Where each row of a tile starts in the input. Rows past the end repeat the last one. */
INLINE void find_rows(const gemm *p, index_t row, const int rows, const char **starts) {
    if (!p->width) {
        UNROLL for (int r = 0; r < rows; r++) {
            const index_t wanted = has_whole_tiles(p) ? row + r : index_min(row + r, p->rows - 1);
            starts[r] = (const char *)p->input + wanted * p->x_step;
        }
    } else if (row % p->width + rows <= p->width) {
        UNROLL for (int r = 0; r < rows; r++) starts[r] = find_pixel(p, row) + r * p->x_step;
    } else {
        UNROLL for (int r = 0; r < rows; r++) starts[r] = find_pixel(p, index_min(row + r, p->rows - 1));
    }
}

INLINE vec load_weights(const gemm *p, index_t term, size_t column) {
    const index_t count = p->packed ? LANES : index_max(index_min(p->columns - (index_t)column, LANES), 0);
    const index_t start = (index_t)(column / PANEL) * p->panel_step + (index_t)(column % PANEL);
    return load((const float *)p->weights + start + term * p->term_step, (int)count);
}

/* Meanwhile it may prefetch the panel `ahead`, which can lie past the end. */
INLINE void multiply_tile(const gemm *p, index_t row, index_t column, const int rows, const int vectors,
                          index_t ahead, vec sums[][MAX_TILE_VECTORS]) {
    const char *starts[MAX_TILE_ROWS];
    int_vec integer_sums[MAX_TILE_ROWS][MAX_TILE_VECTORS]; /* If these share `sums`, gcc spills them. */
    int_vec zero_point_sums[MAX_TILE_ROWS];               /* These hold what the weights' zero point adds to a row. */
    const int_vec zero_points = splat_integer((int32_t)(0x01010101u * (uint8_t)p->weight_zero_point));
    index_t term = 0;
    find_rows(p, row, rows, starts);
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (vec){0}, integer_sums[r][v] = (int_vec){0};
        zero_point_sums[r] = (int_vec){0};
    }
    for (index_t tap_y = 0; tap_y < p->taps_y; tap_y++)
        for (index_t tap_x = 0; tap_x < p->taps_x; tap_x++)
            for (index_t channel = 0; channel < p->depth; channel++, term++) {
                const index_t at = tap_y * p->tap_y_step + tap_x * p->tap_x_step + channel * p->depth_step;
                const uintptr_t coming = (uintptr_t)p->weights + 4 * (uintptr_t)(ahead * p->panel_step + term * PANEL);
                vec factors[MAX_TILE_VECTORS];
                if (p->prefetch) __builtin_prefetch((const void *)coming, 0, 2);
                UNROLL for (int v = 0; v < vectors; v++) factors[v] = load_weights(p, term, column + v * LANES);
                UNROLL for (int r = 0; r < rows; r++) {
                    int32_t word;
                    memcpy(&word, starts[r] + at, sizeof word);
                    int_vec x = splat_integer(word);
                    if (p->words == INT8_WORDS) x = (int_vec)((bit_vec)x ^ 0x80808080); /* Each gains 128. */
                    if (p->weight_zero_point && HAS_QUADS)
                        zero_point_sums[r] = multiply_add_quads(x, zero_points, zero_point_sums[r]);
                    UNROLL for (int v = 0; v < vectors; v++) {
                        int_vec *sum = &integer_sums[r][v];
                        if (p->words == FLOAT_WORDS) sums[r][v] = multiply_add((vec)x, factors[v], sums[r][v]);
                        else if (HAS_QUADS) *sum = multiply_add_quads(x, (int_vec)factors[v], *sum);
                        else *sum = multiply_add_quads_in_pairs(x, (int_vec)factors[v], p->weight_zero_point, *sum);
                    }
                }
            }
    if (p->words == FLOAT_WORDS) return;
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++)
            sums[r][v] = (vec)subtract_wrapping(integer_sums[r][v], zero_point_sums[r]);
    }
}

/* Multiplies the tiles that start within `row_count` rows from `first_row` by one block of `tile_panels` panels.
   The statements that follow get each `sum` of `count` lanes, with its `row` and `column`. */
#define MULTIPLY(p, first_row, row_count, block, ...)                                                      \
    const int rows = tile_rows(&p), vectors = tile_vectors(&p), block_width = p.tile_panels * PANEL;       \
    const index_t row_end = index_min(next_tile(&p, (first_row) + (row_count)), p.rows);                   \
    const index_t column_end = index_min(((block) + 1) * block_width, p.columns);                          \
    for (index_t left = (block) * block_width; left < column_end; left += vectors * LANES)                 \
        for (index_t top = next_tile(&p, first_row), tile = 0; top < row_end; top += rows, tile++) {       \
            const index_t ahead = ((block) + 1) * p.tile_panels + index_min(tile, p.tile_panels - 1);      \
            vec sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];                                                     \
            multiply_tile(&p, top, left, rows, vectors, ahead, sums);                                      \
            UNROLL for (int r = 0; r < rows; r++) {                                                        \
                UNROLL for (int v = 0; v < vectors; v++) {                                                 \
                    const index_t row = top + r, column = left + v * LANES;                                \
                    const int count = lanes_within(column, p.columns);                                     \
                    const vec sum = sums[r][v];                                                            \
                    if ((has_whole_tiles(&p) || row < row_end) &&                                          \
                        (DIVIDES(vectors * LANES, p.columns) || column < p.columns))                       \
                        __VA_ARGS__                                                                        \
                }                                                                                          \
            }                                                                                              \
        }
