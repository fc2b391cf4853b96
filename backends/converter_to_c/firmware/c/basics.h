/* What every firmware kernel needs. It is plain C99. */
#ifndef FIRMWARE_BASICS_H
#define FIRMWARE_BASICS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Each kernel is written once, as an INLINE function of constant parameters. Layers share one copy of it, except that a
   layer which takes much of the time gets a copy of its own, in which the compiler knows the sizes. */
#if defined(__GNUC__) || defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define SHARED static __attribute__((noinline, unused))
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(GCC unroll times)
#else
#define INLINE static inline
#define SHARED static
#define UNROLL(times)
#endif

/* An image [height, width, channels], or a ring buffer of its latest rows. Row y lies at place y % rows. */
typedef struct {
    const void *data;
    int32_t rows;
} image;

/* How the windows of a convolution or a pool lie on their input. */
typedef struct {
    int32_t height, width, channels, out_width;
    int32_t kernel_height, kernel_width;
    int32_t stride_y, stride_x, dilation_y, dilation_x;
    int32_t pad_top, pad_left;
} window;

INLINE int32_t clamp(int32_t x, int32_t low, int32_t high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

INLINE int32_t round_up(int32_t size, int32_t multiple) { return (size + multiple - 1) / multiple * multiple; }

/* A pointer takes 8 bytes of scratch memory on every processor, so that the arena has one size everywhere. */
INLINE void *after_pointers(void *scratch, int32_t count) { return (char *)scratch + 8 * count; }

/* The input rows under the windows of output row y, with NULL for those in the padding. */
INLINE void find_lines(const window *w, image input, int32_t element_bytes, int32_t y, const int8_t **lines) {
    for (int32_t tap = 0; tap < w->kernel_height; tap++) {
        const uint32_t row = (uint32_t)(y * w->stride_y - w->pad_top + tap * w->dilation_y);
        const size_t row_bytes = (size_t)(w->width * w->channels * element_bytes);
        lines[tap] =
            row < (uint32_t)w->height ? (const int8_t *)input.data + row % (uint32_t)input.rows * row_bytes : NULL;
    }
}

#endif
