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
                while (kept < found && !(overlap(boxes + 4 * rows[3 * kept + 2], boxes + 4 * box) > max_overlap))
                    kept++;
                if (kept < found) continue;
                rows[3 * found] = image, rows[3 * found + 1] = label, rows[3 * found + 2] = box;
                found++;
            }
        }
    }
    return found;
}
