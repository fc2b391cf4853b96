/* Products of floats that skip the zeros of their input, of which a ReLU leaves about half.

   Neighbouring pixels mostly have their zeros in the same channels. So a tile has very few rows, and skips the terms
   that are zero in all of them. Such a tile keeps up only while the weights are in the first cache, so a band of tiles
   goes through a stretch of terms before any starts the next stretch.
   The terms are added in the same order as in gemm.h, so with finite weights the results have the same bits. */
#include "gemm.h"

#ifndef nonzero_lanes
#define MULTIPLY_SPARSE MULTIPLY
#else

#define STRETCH 64 /* terms, with a bit for each */
#define MIN_BAND_ROWS 16
#define MAX_BAND_ROWS 60
#define MAX_SPARSE_ROWS 4
#define SAMPLED_TILES 3

typedef struct {
    index_t term, at; /* where it starts, among the terms and in each row */
    const float *weights;
    index_t panel_step;
} stretch;

/* Eight sums keep the processor busy. A tile has one vector for each panel of the block. */
INLINE int sparse_rows(int panels) { return panels == 2 ? 4 : panels == 3 ? 3 : 2; }

/* A bit for each of the first `count` terms from `at` that is not zero in some row. */
INLINE uint64_t nonzero_terms(const char *const *starts, const int rows, index_t at, index_t count) {
    uint64_t terms = 0;
    UNROLL for (int i = 0; i < STRETCH; i += LANES) {
        if (i >= count) break;
        int_vec bits = {0};
        UNROLL for (int r = 0; r < rows; r++) {
            const float *x = (const float *)(starts[r] + at) + i;
            bits |= (int_vec)(i + LANES <= count ? load(x, LANES) : load(x, (int)(count - i)));
        }
        terms |= (uint64_t)nonzero_lanes((vec)bits) << i;
    }
    return terms;
}

/* Skipping pays if it saves a sixth of the terms. A few tiles tell that. */
INLINE int is_sparse(const gemm *p, index_t first_row, index_t row_count) {
    const int rows = sparse_rows(p->tile_panels);
    const index_t middle_tap = p->taps_y / 2 * p->tap_y_step + p->taps_x / 2 * p->tap_x_step;
    index_t nonzeros = 0;
    for (int sample = 0; sample < SAMPLED_TILES; sample++) {
        const index_t row = first_row + (row_count - rows) * (2 * sample + 1) / (2 * SAMPLED_TILES);
        const char *starts[MAX_SPARSE_ROWS];
        UNROLL for (int r = 0; r < rows; r++) starts[r] = find_row(p, row + r) + middle_tap;
        for (index_t i = 0; i < p->depth; i += STRETCH)
            nonzeros += __builtin_popcountll(nonzero_terms(starts, rows, i * p->depth_step, p->depth - i));
    }
    return 6 * nonzeros < 5 * SAMPLED_TILES * p->depth;
}

/* Adds the chosen terms of a stretch to the sums of a tile. Narrow vectors take the block in two halves. */
INLINE void add_terms(const stretch *s, uint64_t chosen, const char *const *starts, vec *tile, const int panels) {
    const int rows = sparse_rows(panels), row_step = panels * PANEL / LANES;
    const float *x[MAX_SPARSE_ROWS];
    UNROLL for (int r = 0; r < rows; r++) x[r] = (const float *)(starts[r] + s->at);
    for (int first = 0; first < row_step; first += panels) {
        const float *factors[MAX_TILE_VECTORS];
        float_tile sums;
        UNROLL for (int v = 0; v < panels; v++) {
            const size_t column = (size_t)(first + v) * LANES;
            factors[v] = s->weights + (index_t)(column / PANEL) * s->panel_step + column % PANEL;
            UNROLL for (int r = 0; r < rows; r++) sums[r][v] = s->term ? tile[r * row_step + first + v] : (vec){0};
        }
        for (uint64_t terms = chosen; terms; terms &= terms - 1) {
            const index_t term = __builtin_ctzll(terms);
            UNROLL for (int v = 0; v < panels; v++) {
                const vec factor = in_register(load(factors[v] + term * PANEL, LANES));
                UNROLL for (int r = 0; r < rows; r++) sums[r][v] = multiply_add(splat(x[r][term]), factor, sums[r][v]);
            }
        }
        UNROLL for (int r = 0; r < rows; r++) {
            UNROLL for (int v = 0; v < panels; v++) tile[r * row_step + first + v] = sums[r][v];
        }
    }
}

/* Inside a layer's own function, gcc runs out of registers for the loop over the terms. */
KERNEL void add_terms_apart(const stretch *s, uint64_t chosen, const char *const *starts, vec *tile, int panels) {
    if (panels == 2) add_terms(s, chosen, starts, tile, 2);
    else if (panels == 3) add_terms(s, chosen, starts, tile, 3);
    else if (panels == 4) add_terms(s, chosen, starts, tile, 4);
    else if (panels == 5) add_terms(s, chosen, starts, tile, 5);
    else if (panels == 6) add_terms(s, chosen, starts, tile, 6);
    else add_terms(s, chosen, starts, tile, 7);
}

/* The terms from `first` to before `last` count on into the next block, which can lie past the end. */
INLINE void prefetch_terms(const gemm *p, const float *weights, index_t first, index_t last) {
    for (index_t term = first; term < last; term++) {
        const index_t to_next_block = term * PANEL >= p->panel_step ? (p->tile_panels - 1) * p->panel_step : 0;
        const uintptr_t start = (uintptr_t)weights + sizeof *weights * (uintptr_t)(term * PANEL + to_next_block);
        UNROLL for (int panel = 0; panel < p->tile_panels; panel++)
            __builtin_prefetch((const void *)(start + sizeof *weights * (uintptr_t)(panel * p->panel_step)), 0, 2);
    }
}

/* Rows that go through the weights together, and the stretch that they are at. */
typedef struct {
    index_t tiles;
    index_t number, count; /* among the bands of a task */
    const float *weights;  /* of the block */
    stretch stretch;
    const char *starts[MAX_BAND_ROWS];
    uint64_t terms[MAX_BAND_ROWS];                              /* for each tile */
    vec sums[MAX_BAND_ROWS * MAX_TILE_VECTORS * PANEL / LANES]; /* [row][vector] */
} band;

INLINE index_t stretches_per_tap(const gemm *p) { return (p->depth + STRETCH - 1) / STRETCH; }

/* The last tile may repeat the last row. */
INLINE void start_band(const gemm *p, band *b, index_t top, index_t bottom, index_t block) {
    const int rows = sparse_rows(p->tile_panels);
    b->tiles = (bottom - top + rows - 1) / rows;
    b->weights = (const float *)p->weights + block * p->tile_panels * p->panel_step;
    for (index_t r = 0; r < b->tiles * rows; r++) b->starts[r] = find_row(p, index_min(top + r, bottom - 1));
}

INLINE void start_stretch(const gemm *p, band *b, index_t number, const int rows) {
    const index_t tap = number / stretches_per_tap(p), channel = number % stretches_per_tap(p) * STRETCH;
    const index_t count = DIVIDES(STRETCH, p->depth) ? STRETCH : index_min(p->depth - channel, STRETCH);
    const index_t term = tap * p->depth + channel;
    const index_t at = tap / p->taps_x * p->tap_y_step + tap % p->taps_x * p->tap_x_step + channel * p->depth_step;
    b->stretch = (stretch){term, at, b->weights + term * PANEL, p->panel_step};
    for (index_t i = 0; i < b->tiles; i++) b->terms[i] = nonzero_terms(b->starts + i * rows, rows, at, count);
}

/* A lone band prefetches two stretches ahead. Several bands each prefetch their share of the next block. */
INLINE void prefetch_for_tile(const gemm *p, const band *b, index_t tile) {
    const index_t each = (STRETCH + b->tiles * b->count - 1) / (b->tiles * b->count);
    const index_t ahead = b->count == 1 ? 2 * STRETCH : p->panel_step / PANEL + STRETCH * b->number / b->count;
    const index_t first = b->stretch.term + ahead + tile * each;
    if (tile * each * b->count < STRETCH) prefetch_terms(p, b->weights, first, first + each);
}

/* As MULTIPLY, for packed weights and an input without padding whose channels lie side by side. */
#define MULTIPLY_SPARSE(p, first_row, row_count, block, ...)                                                 \
    const index_t own_start = next_tile(&p, first_row);                                                      \
    const index_t own_end = index_min(next_tile(&p, (first_row) + (row_count)), p.rows);                     \
    const index_t own_rows = own_end - own_start;                                                            \
    if (own_rows >= MIN_BAND_ROWS && is_sparse(&p, own_start, own_rows)) {                                   \
        const int rows = sparse_rows(p.tile_panels), vectors = p.tile_panels * PANEL / LANES;                \
        const index_t left = (block) * p.tile_panels * PANEL;                                                \
        const index_t stretches = p.taps_y * p.taps_x * stretches_per_tap(&p);                               \
        band b;                                                                                              \
        b.number = 0, b.count = (own_rows + MAX_BAND_ROWS - 1) / MAX_BAND_ROWS;                              \
        const index_t band_rows = (own_rows + b.count * rows - 1) / (b.count * rows) * rows;                 \
        for (index_t top = own_start; top < own_end; top += band_rows, b.number++) {                         \
            start_band(&p, &b, top, index_min(top + band_rows, own_end), block);                             \
            for (index_t i = 0; i < stretches; i++) {                                                        \
                start_stretch(&p, &b, i, rows);                                                              \
                for (index_t tile = 0; tile < b.tiles; tile++) {                                             \
                    if (p.prefetch) prefetch_for_tile(&p, &b, tile);                                         \
                    vec *sums = b.sums + tile * rows * vectors;                                              \
                    add_terms_apart(&b.stretch, b.terms[tile], b.starts + tile * rows, sums, p.tile_panels); \
                    if (i < stretches - 1) continue;                                                         \
                    for (index_t r = 0; r < index_min(rows, own_end - top - tile * rows); r++)               \
                        FINISH_ROW(p, top + tile * rows + r, (sums + r * vectors), __VA_ARGS__)              \
                }                                                                                            \
            }                                                                                                \
        }                                                                                                    \
    } else {                                                                                                 \
        MULTIPLY(p, first_row, row_count, block, __VA_ARGS__)                                                \
    }
#endif
