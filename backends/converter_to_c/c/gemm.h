/* Matrix products and convolutions, in tiles of sums that stay in registers.
   A row is an output pixel and a column an output channel. Callers pass constants, which the compiler folds in. */
#ifndef GEMM_H
#define GEMM_H
#include "vector.h"

#define PANEL 16 /* packed weights are [panel][term of the sum][PANEL columns], whatever the processor */
#define MAX_TILE_ROWS 10
#define MAX_TILE_VECTORS 7
#define LONG_SUM 256 /* terms */

/* What a word of the input holds: a float or four bytes. A word of weights holds a float or four signed bytes. */
typedef enum { FLOAT_WORDS, UINT8_WORDS, INT8_WORDS } word_kind;

/* An axis of an image that is padded with zeros, of which `before` come first. */
typedef struct {
    index_t size, stride, dilation, before;
} padded_axis;

/* Steps count bytes in the input, and words in the weights. */
typedef struct {
    word_kind words;
    const void *input, *weights;
    const int32_t *biases; /* Sums of bytes start from these, which fill whole blocks of panels. */
    int weight_zero_point;
    index_t rows, columns;
    index_t height, width, image_step, y_step, x_step; /* from pixel to pixel; without a width, by x_step alone */
    index_t taps_y, taps_x, tap_y_step, tap_x_step;    /* from tap to tap */
    index_t depth, depth_step;                         /* from word to word */
    index_t panel_step, term_step;                     /* in the weights */
    int tile_rows, tile_panels;                        /* as suits 32 registers of 16 lanes */
    int narrow_rows, narrow_vectors;                   /* as suits 16 of 8 lanes */
    int packed, prefetch;
    int is_padded; /* Only then is the rest used, by padded_gemm.h. */
    padded_axis down, across;
    index_t padding_step; /* from the image back to where its padding would start */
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

/* The last tile steps back so that it ends with the last row. If there are few rows, it starts before the first. */
INLINE index_t tile_start(const gemm *p, index_t row) {
    return has_whole_tiles(p) ? row : index_min(row, p->rows - tile_rows(p));
}

/* Where a row starts in the input. */
INLINE const char *find_row(const gemm *p, index_t row) {
    if (!p->width) return (const char *)p->input + row * p->x_step;
    const size_t line = (size_t)row / (size_t)p->width, image = line / (size_t)p->height;
    const index_t x = row - (index_t)line * p->width, y = (index_t)line - (index_t)image * p->height;
    return (const char *)p->input + (index_t)image * p->image_step + y * p->y_step + x * p->x_step;
}

INLINE int is_in_image(padded_axis axis, index_t pixel, index_t tap) {
    return (size_t)(pixel * axis.stride + tap * axis.dilation - axis.before) < (size_t)axis.size;
}

/* Tiles whose rows are evenly spaced get simpler code of their own, unless long sums make that needless. */
INLINE int is_regular(const gemm *p, index_t row, int rows) {
    if (p->rows < rows) return 0;
    if (!p->width) return 1;
    return p->taps_y * p->taps_x * p->depth <= LONG_SUM && (index_t)((size_t)row % (size_t)p->width) + rows <= p->width;
}

/* Whether the columns end in the first half of this vector of every tile. */
INLINE int is_half_empty(const gemm *p, int vectors, int vector) {
    const int is_one_tile_wide = __builtin_constant_p(p->columns) && p->columns <= vectors * LANES;
    return is_one_tile_wide && p->columns <= vector * LANES + LANES / 2;
}

INLINE vec load_weights(const gemm *p, index_t term, size_t column) {
    const index_t count = p->packed ? LANES : index_max(index_min(p->columns - (index_t)column, LANES), 0);
    const index_t start = (index_t)(column / PANEL) * p->panel_step + (index_t)(column % PANEL);
    return load((const float *)p->weights + start + term * p->term_step, (int)count);
}

/* The sums of a tile. If floats and integers shared an array, gcc would spill it. */
typedef vec float_tile[MAX_TILE_ROWS][MAX_TILE_VECTORS];
typedef int_vec integer_tile[MAX_TILE_ROWS][MAX_TILE_VECTORS];

/* Adds one term to each sum. It lies `at` so many bytes from the start of each row. */
INLINE void multiply_term(const gemm *p, const char *const *starts, index_t at, index_t term, index_t column,
                          const int rows, const int vectors, float_tile sums, integer_tile integer_sums,
                          int_vec *zero_point_sums) {
    const int_vec zero_points = splat_integer((int32_t)(0x01010101u * (uint8_t)p->weight_zero_point));
    vec factors[MAX_TILE_VECTORS];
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
            if (p->words == FLOAT_WORDS && is_half_empty(p, vectors, v))
                sums[r][v] = multiply_add_half((const float *)(starts[r] + at), factors[v], sums[r][v]);
            else if (p->words == FLOAT_WORDS) sums[r][v] = multiply_add((vec)x, factors[v], sums[r][v]);
            else if (HAS_QUADS) *sum = multiply_add_quads(x, (int_vec)factors[v], *sum);
            else *sum = multiply_add_quads_in_pairs(x, (int_vec)factors[v], p->weight_zero_point, *sum);
        }
    }
}

/* Meanwhile it may prefetch the panel `ahead`, which can lie past the end.
   It skips the lines of the padding. Only a tile of one row may reach into the padding at the sides. */
INLINE void multiply_tile(const gemm *p, index_t row, index_t column, const int rows, const int vectors,
                          index_t ahead, const int regular, float_tile sums) {
    const index_t line = p->is_padded ? (index_t)((size_t)row / (size_t)p->width) : 0;
    const char *starts[MAX_TILE_ROWS];
    integer_tile integer_sums;
    int_vec zero_point_sums[MAX_TILE_ROWS]; /* These hold what the weights' zero point adds to a row. */
    UNROLL for (int r = 0; r < rows; r++) {
        starts[r] = regular ? find_row(p, row) + r * p->x_step : find_row(p, index_max(row + r, 0));
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[r][v] = (vec){0}, integer_sums[r][v] = (int_vec){0};
            if (p->words != FLOAT_WORDS) integer_sums[r][v] = load_integers(p->biases + column + v * LANES, LANES);
        }
        zero_point_sums[r] = (int_vec){0};
    }
    for (index_t tap_y = 0; tap_y < p->taps_y; tap_y++)
        for (index_t tap_x = 0; tap_x < p->taps_x; tap_x++) {
            if (p->is_padded && !is_in_image(p->down, line % p->height, tap_y)) continue;
            if (p->is_padded && rows == 1 && !is_in_image(p->across, row - line * p->width, tap_x)) continue;
            index_t at = tap_y * p->tap_y_step + tap_x * p->tap_x_step - p->padding_step;
            index_t term = (tap_y * p->taps_x + tap_x) * p->depth;
            for (index_t channel = 0; channel < p->depth; channel++, at += p->depth_step, term++) {
                const uintptr_t coming = (uintptr_t)p->weights + 4 * (uintptr_t)(ahead * p->panel_step + term * PANEL);
                if (p->prefetch) __builtin_prefetch((const void *)coming, 0, 2);
                multiply_term(p, starts, at, term, column, rows, vectors, sums, integer_sums, zero_point_sums);
            }
        }
    if (p->words == FLOAT_WORDS) return;
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++)
            sums[r][v] = (vec)subtract_wrapping(integer_sums[r][v], zero_point_sums[r]);
    }
}

/* Gives the statements each `sum` of `count` lanes in one row, with its `row` and `column`. */
#define FINISH_ROW(p, own_row, row_sums, ...)                                      \
    UNROLL for (int v = 0; v < vectors; v++) {                                     \
        const index_t row = own_row, column = left + v * LANES;                    \
        const int count = lanes_within(column, p.columns);                         \
        const vec sum = row_sums[v];                                               \
        (void)row;                                                                 \
        if (DIVIDES(vectors * LANES, p.columns) || column < p.columns) __VA_ARGS__ \
    }

/* The same from a tile's row `first` on. A whole tile has code of its own, in which the rows share their constants. */
#define FINISH_TILE(p, start, first, tile_height, ...)                                                        \
    if ((first) == 0) {                                                                                       \
        UNROLL for (int r = 0; r < (tile_height); r++) FINISH_ROW(p, (start) + r, sums[r], __VA_ARGS__)       \
    } else {                                                                                                  \
        float_tile in_memory;                                                                                 \
        UNROLL for (int r = 0; r < (tile_height); r++)                                                        \
            UNROLL for (int v = 0; v < vectors; v++) in_memory[r][v] = sums[r][v];                            \
        for (index_t r = first; r < (tile_height); r++) FINISH_ROW(p, (start) + r, in_memory[r], __VA_ARGS__) \
    }

/* Multiplies the tiles that start within `row_count` rows from `first_row` by one block of `tile_panels` panels.
   The statements that follow get each `sum` of `count` lanes, with its `row` and `column`. */
#define MULTIPLY(p, first_row, row_count, block, ...)                                                       \
    const int rows = tile_rows(&p), vectors = tile_vectors(&p), block_width = p.tile_panels * PANEL;        \
    const index_t row_end = index_min(next_tile(&p, (first_row) + (row_count)), p.rows);                    \
    const index_t column_end = index_min(((block) + 1) * block_width, p.columns);                           \
    for (index_t left = (block) * block_width; left < column_end; left += vectors * LANES)                  \
        for (index_t top = next_tile(&p, first_row), tile = 0; top < row_end; top += rows, tile++) {        \
            const index_t ahead = ((block) + 1) * p.tile_panels + index_min(tile, p.tile_panels - 1);       \
            const index_t start = tile_start(&p, top);                                                      \
            float_tile sums;                                                                                \
            if (is_regular(&p, start, rows)) multiply_tile(&p, start, left, rows, vectors, ahead, 1, sums); \
            else multiply_tile(&p, start, left, rows, vectors, ahead, 0, sums);                             \
            FINISH_TILE(p, start, top - start, rows, __VA_ARGS__)                                           \
        }

#endif
