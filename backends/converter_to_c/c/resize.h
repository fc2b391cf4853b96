/* Where the cells of a resized axis read their input. Each step rounds to float, as in the source frameworks. */
#include "vector.h"

typedef struct {
    index_t low, high;
    float weight; /* of the high cell */
} resize_tap;

INLINE index_t nearest_cell(float cell, index_t size) {
    return cell <= 0 ? 0 : cell >= (float)size ? size - 1 : (index_t)cell;
}

INLINE float resize_position(index_t cell, float ratio, float shift) {
    const float scaled = ((float)cell + shift) * ratio;
    return scaled - shift;
}

INLINE resize_tap linear_tap(float position, index_t size) {
    const float low = floorf(position);
    return (resize_tap){nearest_cell(low, size), nearest_cell(low + 1, size), position - low};
}

INLINE vec blend(vec low, vec high, float weight) { return multiply_add(high, splat(weight), low * (1 - weight)); }
