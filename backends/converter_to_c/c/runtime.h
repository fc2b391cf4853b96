/* What model.c needs besides its kernels. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

/* A product and a sum round one by one, as in the source framework. The tuned kernels fuse theirs by hand. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__) && !defined(__STRICT_ANSI__)
#pragma GCC optimize("fp-contract=off")
#endif

#ifdef __GNUC__
#define KERNEL static __attribute__((noinline))
#else
#define KERNEL static
#endif

/* Lets gcc vectorise the next loop. Clang does so unasked. */
#if defined(__GNUC__) && !defined(__clang__)
#define INDEPENDENT _Pragma("GCC ivdep")
#else
#define INDEPENDENT
#endif

typedef ptrdiff_t index_t;
#define SCALAR static inline
#include "half.h"
#include "scalars.h"

#define ALIGNMENT 64
#define ARENA(offset) ((void *)((char *)context->arena + (offset)))
#define STATE(offset) ((void *)((char *)context->state + (offset)))
#define WEIGHT_AT(index, offset) ((const void *)(find_weight(&weights[index], context->weights, context->state) + (offset)))
#define WEIGHT(index) WEIGHT_AT(index, 0)

/* Sums of sizes below this cannot overflow. */
#define MAX_BYTES (sizeof(index_t) == 8 ? 0x1p46 : 0x1p28)
#define REQUIRE(condition, reason) \
    if (!(condition)) return context->error = reason, 1
#define NEED(bytes) \
    if ((size_t)(bytes) > context->arena_bytes) return context->needed_bytes = (size_t)(bytes), 2
#define ALLOCATE(offset, bytes)        \
    offset = allocate(&blocks, bytes); \
    NEED(offset + aligned(bytes))
#define LAYER(index, ...)                                                \
    do {                                                                 \
        __VA_ARGS__;                                                     \
        if (context->seconds) lap(context->seconds + index, &lap_start); \
    } while (0)

/* A kernel that threads can share does the tasks from `first` to before `last`, on a list of arguments. */
typedef union {
    const void *pointer;
    index_t size;
} argument;

static inline void run_alone(void *pool, void (*kernel)(const void *, index_t, index_t), const void *job, index_t tasks) {
    (void)pool;
    kernel(job, 0, tasks);
}

#define SHARE(kernel, tasks, is_long, ...)                                    \
    ((is_long) && (tasks) > 1 && context->share ? context->share : run_alone) \
        (context->pool, kernel, (const argument[]){__VA_ARGS__}, tasks)

/* A weight that weights.bin holds in a narrower type is widened into the state. It is [panel][term][16]. */
typedef struct {
    size_t offset;
    index_t count; /* of the elements to widen */
    size_t state_offset;
    enum { INT8, INT16, FLOAT16 } type;
    index_t terms;
    size_t scales_offset; /* or 0 */
} weight;

static inline const char *find_weight(const weight *w, const char *file, const char *state) {
    return w->count ? state + w->state_offset : file + w->offset;
}

static inline void widen(const weight *w, const char *file, char *state) {
    for (index_t i = 0; i < w->count; i++) {
        const void *stored = file + w->offset, *scales = file + w->scales_offset;
        float value = w->type == INT8    ? ((const int8_t *)stored)[i]
                      : w->type == INT16 ? ((const int16_t *)stored)[i]
                                         : from_half(((const uint16_t *)stored)[i]);
        if (w->scales_offset) value *= ((const float *)scales)[i / 16 / w->terms * 16 + i % 16];
        memcpy(state + w->state_offset + 4 * i, &value, 4);
    }
}

static inline double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)(time.tv_sec - 1700000000) + 1e-9 * (double)time.tv_nsec; /* a late epoch saves digits */
}

static inline void lap(double *sum, double *start) {
    const double end = now();
    *sum += end - *start;
    *start = end;
}

static inline index_t aligned(index_t bytes) { return (index_max(bytes, 0) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

/* A planned buffer starts at the highest end among the earlier ones that are alive with it. */
typedef struct {
    index_t bytes;
    int first, last;
} buffer;

static inline index_t place_buffers(const buffer *buffers, int count, index_t *skyline, index_t *offsets) {
    index_t height = 0;
    for (int i = 0; i < count; i++) {
        offsets[i] = 0;
        for (int step = buffers[i].first; step <= buffers[i].last; step++) offsets[i] = index_max(offsets[i], skyline[step]);
        const index_t end = offsets[i] + aligned(buffers[i].bytes);
        for (int step = buffers[i].first; step <= buffers[i].last; step++) skyline[step] = end;
        height = index_max(height, end);
    }
    return height;
}

/* Tensors whose sizes depend on data take the first gap above the planned buffers. */
typedef struct {
    index_t start, end;
} block;

typedef struct {
    block *held; /* in order of their places */
    int count;
    index_t floor;
} block_list;

static inline index_t allocate(block_list *blocks, index_t bytes) {
    index_t start = aligned(blocks->floor);
    int place = 0;
    bytes = aligned(index_max(bytes, 1));
    for (; place < blocks->count && blocks->held[place].start < start + bytes; place++) start = blocks->held[place].end;
    for (int i = blocks->count++; i > place; i--) blocks->held[i] = blocks->held[i - 1];
    blocks->held[place] = (block){start, start + bytes};
    return start;
}

static inline void release(block_list *blocks, index_t start) {
    int kept = 0;
    for (int i = 0; i < blocks->count; i++)
        if (blocks->held[i].start != start) blocks->held[kept++] = blocks->held[i];
    blocks->count = kept;
}
