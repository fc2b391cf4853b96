/* Copies of a row between bytes of `fill`. Lengths are in bytes. */

static inline void pad_row(void *to, const void *from, int fill, index_t before, index_t length, index_t after) {
    memset(to, fill, (size_t)before);
    memcpy((char *)to + before, from, (size_t)length);
    memset((char *)to + before + length, fill, (size_t)after);
}

/* It also adds 128 to each signed byte, which makes it unsigned. */
static inline void pad_row_as_unsigned(uint8_t *restrict to, const int8_t *restrict from, int fill, index_t before,
                                       index_t length, index_t after) {
    memset(to, fill, (size_t)before);
    for (index_t i = 0; i < length; i++) to[before + i] = (uint8_t)(from[i] + 128);
    memset(to + before + length, fill, (size_t)after);
}
