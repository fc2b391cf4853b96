/* Products of floats that skip the zeros of their input, of which a ReLU leaves about half.

   A row's terms are added in the same order as in gemm.h, so with finite weights the results have the same bits. Each
   term loads its own weights. That keeps up with the arithmetic only while they are in the first cache, so a band of
   rows goes through a stretch of terms before any row starts the next stretch. */
#include "gemm.h"

#ifndef nonzero_lanes
#define MULTIPLY_SPARSE MULTIPLY
#else

#define STRETCH 64 /* terms, with a bit for each */
#define MIN_BAND_ROWS 16
#define MAX_BAND_ROWS 64
#define MAX_BAND_VECTORS (MAX_TILE_VECTORS * PANEL / LANES)
#define SAMPLED_ROWS 4

/* A bit for each of the first `count` terms that is not zero. */
INLINE uint64_t nonzero_terms(const float *x, index_t count) {
    uint64_t terms = 0;
    UNROLL for (int i = 0; i < STRETCH; i += LANES) {
        if (i + LANES <= count) terms |= (uint64_t)nonzero_lanes(load(x + i, LANES)) << i;
        else if (i < count) terms |= (uint64_t)nonzero_lanes(load(x + i, (int)(count - i))) << i;
    }
    return terms;
}

/* Skipping pays if a third of the input is zero. A few rows tell that. */
INLINE int is_sparse(const gemm *p, index_t first_row, index_t rows) {
    const index_t middle_tap = p->taps_y / 2 * p->tap_y_step + p->taps_x / 2 * p->tap_x_step;
    index_t nonzeros = 0;
    for (int sample = 0; sample < SAMPLED_ROWS; sample++) {
        const index_t row = first_row + rows * (2 * sample + 1) / (2 * SAMPLED_ROWS);
        const float *x = (const float *)(find_row(p, row) + middle_tap);
        for (index_t i = 0; i < p->depth; i += STRETCH)
            nonzeros += __builtin_popcountll(nonzero_terms(x + i, p->depth - i));
    }
    return 3 * nonzeros < 2 * SAMPLED_ROWS * p->depth;
}

/* Adds the first of `terms` to the sums of a row, and returns the others. */
INLINE uint64_t add_term(const gemm *p, uint64_t terms, const float *x, const float *weights, const int vectors,
                         vec *sums) {
    const index_t term = __builtin_ctzll(terms);
    const float *factors = weights + term * PANEL;
    __asm__("" : "+r"(factors)); /* All loads then share one register for their address. */
    UNROLL for (int v = 0; v < vectors; v++) {
        const vec factor = load(factors + v * LANES / PANEL * p->panel_step + v * LANES % PANEL, LANES);
        sums[v] = multiply_add(splat(x[term]), factor, sums[v]);
    }
    return terms & (terms - 1);
}

/* Where a row has few sums, two rows take turns, so that no sum waits for its previous term. */
INLINE void add_stretch(const gemm *p, const uint64_t *terms, const float *const *x, const float *weights,
                        const int rows, const int vectors, vec *band) {
    vec first[MAX_BAND_VECTORS], second[MAX_BAND_VECTORS];
    uint64_t first_terms = terms[0], second_terms = rows == 2 ? terms[1] : 0;
    UNROLL for (int v = 0; v < vectors; v++) first[v] = band[v], second[v] = band[(rows - 1) * vectors + v];
    while (first_terms && second_terms) {
        first_terms = add_term(p, first_terms, x[0], weights, vectors, first);
        second_terms = add_term(p, second_terms, x[1], weights, vectors, second);
    }
    while (first_terms) first_terms = add_term(p, first_terms, x[0], weights, vectors, first);
    while (second_terms) second_terms = add_term(p, second_terms, x[1], weights, vectors, second);
    UNROLL for (int v = 0; v < vectors; v++) {
        band[v] = first[v];
        if (rows == 2) band[vectors + v] = second[v];
    }
}

/* The weights from term `first` to before `last` of each panel. They may lie past the end. */
INLINE void prefetch_terms(const gemm *p, uintptr_t weights, index_t first, index_t last) {
    for (index_t term = first; term < last; term++) {
        UNROLL for (int panel = 0; panel < p->tile_panels; panel++)
            __builtin_prefetch((const void *)(weights + 4 * (uintptr_t)(panel * p->panel_step + term * PANEL)), 0, 2);
    }
}

/* Fills band[row][vector]. It may write one row more. */
INLINE void multiply_band(const gemm *p, index_t top, int rows, index_t block, const int vectors, vec *band) {
    const int together = vectors <= 5 ? 2 : 1, prefetched = (STRETCH * together + rows - 1) / rows;
    const float *weights = (const float *)p->weights + block * p->tile_panels * p->panel_step;
    const float *const weights_end = weights + p->panel_step;
    const char *starts[MAX_BAND_ROWS];
    const float *x[MAX_BAND_ROWS + 1];
    uint64_t terms[MAX_BAND_ROWS + 1];
    for (int r = 0; r < rows; r++) starts[r] = find_row(p, top + r);
    for (int i = 0; i < (rows + 1) * vectors; i++) band[i] = (vec){0};
    x[rows] = NULL, terms[rows] = 0;
    for (index_t tap = 0; tap < p->taps_y * p->taps_x; tap++)
        for (index_t channel = 0; channel < p->depth; channel += STRETCH) {
            const index_t at = tap / p->taps_x * p->tap_y_step + tap % p->taps_x * p->tap_x_step;
            const index_t count = DIVIDES(STRETCH, p->depth) ? STRETCH : index_min(p->depth - channel, STRETCH);
            const float *const next = weights + count * PANEL;
            const index_t to_next_block = next == weights_end ? (p->tile_panels - 1) * p->panel_step : 0;
            for (int r = 0; r < rows; r++) {
                x[r] = (const float *)(starts[r] + at) + channel;
                terms[r] = nonzero_terms(x[r], count);
            }
            for (int r = 0, turn = 0; r < rows; r += together, turn++) {
                if (p->prefetch)
                    prefetch_terms(p, (uintptr_t)next + 4 * (uintptr_t)to_next_block, turn * prefetched,
                                   index_min((turn + 1) * prefetched, STRETCH));
                add_stretch(p, terms + r, x + r, weights, together, vectors, band + r * vectors);
            }
            weights = next;
        }
}

/* As MULTIPLY, for packed weights and an input without padding whose channels lie side by side. */
#define MULTIPLY_SPARSE(p, first_row, row_count, block, ...)                                          \
    const index_t own_start = next_tile(&p, first_row);                                               \
    const index_t own_rows = index_min(next_tile(&p, (first_row) + (row_count)), p.rows) - own_start; \
    if (own_rows >= MIN_BAND_ROWS && is_sparse(&p, own_start, own_rows)) {                            \
        const int vectors = p.tile_panels * PANEL / LANES;                                            \
        const index_t bands = (own_rows + MAX_BAND_ROWS - 1) / MAX_BAND_ROWS;                         \
        for (index_t i = 0; i < bands; i++) {                                                         \
            const index_t top = own_start + own_rows * i / bands;                                     \
            const index_t bottom = own_start + own_rows * (i + 1) / bands;                            \
            vec band[(MAX_BAND_ROWS + 1) * MAX_BAND_VECTORS];                                         \
            multiply_band(&p, top, (int)(bottom - top), block, vectors, band);                        \
            for (index_t row = top; row < bottom; row++) {                                            \
                UNROLL for (int v = 0; v < vectors; v++) {                                            \
                    const index_t column = ((block) * vectors + v) * LANES;                           \
                    const int count = lanes_within(column, p.columns);                                \
                    const vec sum = band[(row - top) * vectors + v];                                  \
                    if (DIVIDES(vectors * LANES, p.columns) || column < p.columns) __VA_ARGS__        \
                }                                                                                     \
            }                                                                                         \
        }                                                                                             \
    } else {                                                                                          \
        MULTIPLY(p, first_row, row_count, block, __VA_ARGS__)                                         \
    }
#endif
