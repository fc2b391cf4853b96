/* Copies a row between bytes of `fill`. Lengths are in bytes. */
#include "vector.h"

INLINE void pad_row(void *to, const void *from, int fill, index_t before, index_t length, index_t after) {
    memset(to, fill, (size_t)before);
    memcpy((char *)to + before, from, (size_t)length);
    memset((char *)to + before + length, fill, (size_t)after);
}
