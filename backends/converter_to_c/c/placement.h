/* Places the buffers of a model whose sizes are dynamic. */

/* A planned buffer starts at the highest end among the earlier ones that are alive with it. */
typedef struct {
    index_t bytes;
    int first, last;
} buffer;

static inline index_t place_buffers(const buffer *buffers, int count, index_t *skyline, index_t *offsets) {
    index_t height = 0;
    for (int i = 0; i < count; i++) {
        offsets[i] = 0;
        for (int step = buffers[i].first; step <= buffers[i].last; step++)
            offsets[i] = index_max(offsets[i], skyline[step]);
        const index_t end = offsets[i] + aligned(buffers[i].bytes);
        for (int step = buffers[i].first; step <= buffers[i].last; step++) skyline[step] = end;
        height = index_max(height, end);
    }
    return height;
}
