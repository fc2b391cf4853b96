/* What model.c needs besides its kernels. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

typedef ptrdiff_t index_t;
#define SCALAR static inline
#include "scalars.h"

#define ALIGNMENT 64
#define ARENA(offset) ((void *)((char *)context->arena + (offset)))
#define STATE(offset) ((void *)((char *)context->state + (offset)))
#define WEIGHT_AT(index, offset) ((const void *)((const char *)context->weights + weight_offsets[index] + (offset)))
#define WEIGHT(index) WEIGHT_AT(index, 0)

#define REQUIRE(condition, reason) \
    if (!(condition)) return context->error = reason, 1
#define NEED(bytes) \
    if ((size_t)(bytes) > context->arena_bytes) return context->needed_bytes = (size_t)(bytes), 2
#define ALLOCATE(offset, bytes)        \
    offset = allocate(&blocks, bytes); \
    NEED(offset + aligned(bytes))
#define LAYER(index, name, ...)                                         \
    do {                                                                \
        const double start = context->seconds ? now() : 0;              \
        __VA_ARGS__;                                                    \
        if (context->seconds) context->seconds[index] += now() - start; \
    } while (0)

static inline double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)(time.tv_sec - 1700000000) + 1e-9 * (double)time.tv_nsec; /* a late epoch saves digits */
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

/* Sorting: the lowest key comes first, and of equal keys the lowest position. */
typedef struct {
    uint64_t key;
    int64_t position;
} ranked;

static inline uint64_t signed_key(int64_t value) { return (uint64_t)value ^ 1ULL << 63; }

static inline uint64_t real_key(double value) {
    uint64_t bits;
    value += 0.0; /* makes -0 equal to 0 */
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits >> 63 ? ~bits : bits | 1ULL << 63;
}

static inline int precedes(ranked a, ranked b) { return a.key != b.key ? a.key < b.key : a.position < b.position; }

static inline void sift_down(ranked *heap, index_t count, index_t parent) {
    const ranked item = heap[parent];
    for (index_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], item)) break;
        heap[parent] = heap[child];
    }
    heap[parent] = item;
}

static inline void make_heap(ranked *heap, index_t count) {
    for (index_t parent = count / 2; parent-- > 0;) sift_down(heap, count, parent);
}

static inline index_t pop_first(ranked *heap, index_t count) {
    const index_t position = (index_t)heap[0].position;
    heap[0] = heap[count - 1];
    sift_down(heap, count - 1, 0);
    return position;
}

/* Intersection over union, of boxes given by two opposite corners. Volatile keeps products from being fused. */
static inline float overlap(const float *a, const float *b) {
    volatile float shared = 1, area_a = 1, area_b = 1;
    for (int axis = 0; axis < 2; axis++) {
        const float high = fminf(fmaxf(a[axis], a[axis + 2]), fmaxf(b[axis], b[axis + 2]));
        const float low = fmaxf(fminf(a[axis], a[axis + 2]), fminf(b[axis], b[axis + 2]));
        shared *= fmaxf(high - low, 0);
        area_a *= fabsf(a[axis + 2] - a[axis]);
        area_b *= fabsf(b[axis + 2] - b[axis]);
    }
    return shared / (area_a + area_b - shared);
}

static inline index_t suppress(const float *boxes, const float *scores, int64_t *rows, index_t images, index_t classes,
                               index_t count, index_t most, float max_overlap, float min_score, ranked *heap) {
    index_t found = 0;
    for (index_t image = 0; image < images; image++, boxes += 4 * count) {
        for (index_t label = 0; label < classes; label++, scores += count) {
            const index_t first = found;
            index_t waiting = 0;
            for (index_t box = 0; box < count; box++)
                if (scores[box] > min_score) heap[waiting++] = (ranked){~real_key(scores[box]), box};
            make_heap(heap, waiting);
            for (; waiting > 0 && found - first < most; waiting--) {
                const index_t box = pop_first(heap, waiting);
                index_t kept = first;
                while (kept < found && !(overlap(boxes + 4 * rows[3 * kept + 2], boxes + 4 * box) > max_overlap)) kept++;
                if (kept < found) continue;
                rows[3 * found] = image, rows[3 * found + 1] = label, rows[3 * found + 2] = box;
                found++;
            }
        }
    }
    return found;
}
