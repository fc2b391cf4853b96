/* Copies of a row between bytes of `fill`. Lengths are in bytes. */

#ifdef __wasm_simd128__
/* Here memset and memcpy call out of WebAssembly, which takes longer than a short row does. */
typedef uint8_t sixteen_bytes __attribute__((vector_size(16), aligned(1), may_alias));

static inline __attribute__((no_builtin)) void fill_bytes(void *to, int fill, size_t length) {
    size_t i = 0;
    for (; i + 16 <= length; i += 16) *(sixteen_bytes *)((char *)to + i) = (sixteen_bytes){0} + (uint8_t)fill;
    for (; i < length; i++) ((uint8_t *)to)[i] = (uint8_t)fill;
}

static inline __attribute__((no_builtin)) void copy_bytes(void *to, const void *from, size_t length) {
    size_t i = 0;
    for (; i + 16 <= length; i += 16)
        *(sixteen_bytes *)((char *)to + i) = *(const sixteen_bytes *)((const char *)from + i);
    for (; i < length; i++) ((char *)to)[i] = ((const char *)from)[i];
}
#else
#define fill_bytes memset
#define copy_bytes memcpy
#endif

static inline void pad_row(void *to, const void *from, int fill, index_t before, index_t length, index_t after) {
    fill_bytes(to, fill, (size_t)before);
    copy_bytes((char *)to + before, from, (size_t)length);
    fill_bytes((char *)to + before + length, fill, (size_t)after);
}

/* It also adds 128 to each signed byte, which makes it unsigned. */
static inline void pad_row_as_unsigned(uint8_t *restrict to, const int8_t *restrict from, int fill, index_t before,
                                       index_t length, index_t after) {
    fill_bytes(to, fill, (size_t)before);
    for (index_t i = 0; i < length; i++) to[before + i] = (uint8_t)(from[i] + 128);
    fill_bytes(to + before + length, fill, (size_t)after);
}
