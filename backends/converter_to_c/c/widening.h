/* Weights that weights.bin holds in a narrower type are widened into the state, once. */
#include "half.h"

/* Its elements are in the order [panel][term][16]. */
typedef struct {
    enum { STORED_INT8, STORED_INT16, STORED_FLOAT16 } type;
    size_t offset, state_offset;
    index_t count, terms;
    size_t scales_offset; /* or 0, if it has no scales */
} narrow_weight;

static inline void widen(const narrow_weight *weight, const char *file, char *state) {
    const void *stored = file + weight->offset, *scales = file + weight->scales_offset;
    for (index_t i = 0; i < weight->count; i++) {
        float value = weight->type == STORED_INT8    ? ((const int8_t *)stored)[i]
                      : weight->type == STORED_INT16 ? ((const int16_t *)stored)[i]
                                                     : from_half(((const uint16_t *)stored)[i]);
        if (weight->scales_offset) value *= ((const float *)scales)[i / 16 / weight->terms * 16 + i % 16];
        memcpy(state + weight->state_offset + 4 * i, &value, 4);
    }
}
