/* Copies a row between zeros. Lengths are in bytes. */
#include "vector.h"

INLINE void pad_row(void *to, const void *from, index_t before, index_t length, index_t after) {
    memset(to, 0, (size_t)before);
    memcpy((char *)to + before, from, (size_t)length);
    memset((char *)to + before + length, 0, (size_t)after);
}
