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

#define ALLOCATE(offset, bytes)        \
    offset = allocate(&blocks, bytes); \
    NEED(offset + aligned(bytes))
