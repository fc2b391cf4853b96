/* Softmax of 8-bit integers, in the fixed-point arithmetic of LiteRT's reference kernel. */

static inline int32_t multiply_fixed(int32_t a, int32_t b) { return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31); }

static inline int32_t saturating_shift_left(int32_t x, int bits) {
    const int64_t shifted = (int64_t)x * (1 << bits);
    return shifted < INT32_MIN ? INT32_MIN : shifted > INT32_MAX ? INT32_MAX : (int32_t)shifted;
}

/* For x that is not negative, and a shift of at least 1. */
static inline int64_t rounding_shift_right(int64_t x, int bits) { return ((x >> (bits - 1)) + 1) >> 1; }

/* 1 / (2 * x) for x from 1/2 to 1, both with 31 bits after the point, by three steps of Newton's method. */
static inline int32_t half_inverse(int32_t x) {
    const int32_t one = 1 << 29, first_guess = 1515870810 /* 48/17 */, slope = -1010580540 /* -32/17 */;
    int32_t y = first_guess + multiply_fixed(x, slope);
    for (int step = 0; step < 3; step++) y += saturating_shift_left(multiply_fixed(y, one - multiply_fixed(x, y)), 2);
    return saturating_shift_left(y, 1);
}

/* `exponentials` has exp(-gap) for each gap to the largest input. `flip` is 0x80 for signed inputs, and otherwise 0.
   The output counts 256ths from `low`. */
static inline void integer_softmax_row(const void *input, void *output, index_t size, const int32_t *exponentials,
                                       int flip, int low) {
    const uint8_t *x = input;
    uint8_t *y = output;
    uint8_t largest = 0;
    int64_t total = 0;
    int bits = 0;
    for (index_t i = 0; i < size; i++) largest = (x[i] ^ flip) > largest ? (uint8_t)(x[i] ^ flip) : largest;
    for (index_t i = 0; i < size; i++) total += rounding_shift_right(exponentials[largest - (x[i] ^ flip)], 12);
    if (total > INT32_MAX) total = INT32_MAX;
    while (total >> bits) bits++;
    const int32_t inverse = half_inverse((int32_t)(total << (31 - bits)));
    for (index_t i = 0; i < size; i++) {
        const int32_t share = multiply_fixed(exponentials[largest - (x[i] ^ flip)], inverse);
        const int64_t steps = rounding_shift_right(share, bits + 3 < 32 ? bits + 3 : 32);
        y[i] = (uint8_t)(low + (steps < 255 ? steps : 255));
    }
}
