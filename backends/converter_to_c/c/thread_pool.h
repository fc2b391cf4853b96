/* An optional pool of threads. Any number of models may use one pool, one run at a time:

       static thread_pool pool;
       thread_pool_start(&pool, 4);
       context.share = thread_pool_share, context.pool = &pool;

   Each thread has a part of every job, in a few slices. Then it takes the slices that others have not begun.
   So a slow core, a busy machine or a sleeping thread delays little. */
#ifndef THREAD_POOL_H
#define THREAD_POOL_H

#include <stddef.h>

#define NEEDS_THREADS
#include "system.h"

#ifdef __cplusplus
extern "C" {
#endif

#define THREAD_POOL_MAX 64

/* The functions are static, since every package holds a copy and a program may link several. */
#ifndef THREAD_POOL_LINKAGE
#define THREAD_POOL_LINKAGE static inline
#endif

typedef void thread_pool_task(const void *job, ptrdiff_t first, ptrdiff_t last);

/* A thread finds all that it needs to start in one cache line, since each line takes long to come from another core. */
typedef struct {
    struct thread_pool *pool;
    system_thread thread;
    thread_pool_task *task;
    const void *job;
    ptrdiff_t count;
    int state, next_slice;
} __attribute__((aligned(64))) thread_pool_part;

typedef struct thread_pool {
    thread_pool_part parts[THREAD_POOL_MAX];
    int threads, sleepers;
    system_signal wake;
} thread_pool;

enum { POOL_IDLE, POOL_OFFERED, POOL_TAKEN, POOL_STOPPED };
enum { POOL_SLICES = 4, POOL_SPINS_PER_YIELD = 256, POOL_SPINS_BEFORE_SLEEP = 1 << 14 };

#define POOL_READ(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define POOL_WRITE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

static inline void thread_pool_spin(unsigned turn) {
    if (turn % POOL_SPINS_PER_YIELD == 0) system_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static inline void thread_pool_run_slices(thread_pool *pool, ptrdiff_t own_part) {
    const thread_pool_part *own = &pool->parts[own_part];
    const ptrdiff_t count = own->count, slices = (ptrdiff_t)pool->threads * POOL_SLICES;
    for (ptrdiff_t i = 0; i < pool->threads; i++) {
        const ptrdiff_t part = (own_part + i) % pool->threads;
        int *next = &pool->parts[part].next_slice;
        while (POOL_READ(*next) < POOL_SLICES) {
            const int slice = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED);
            if (slice >= POOL_SLICES) break;
            /* These round up, so that the empty slices of a short job come last. */
            const ptrdiff_t first = (count * (part * POOL_SLICES + slice) + slices - 1) / slices;
            const ptrdiff_t last = (count * (part * POOL_SLICES + slice + 1) + slices - 1) / slices;
            if (first < last) own->task(own->job, first, last);
        }
    }
}

/* Whether the part was still on offer. */
static inline int thread_pool_end_offer(thread_pool_part *part, int new_state) {
    int expected = POOL_OFFERED;
    return __atomic_compare_exchange_n(&part->state, &expected, new_state, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static inline void thread_pool_take(thread_pool_part *part) {
    if (!thread_pool_end_offer(part, POOL_TAKEN)) return;
    thread_pool_run_slices(part->pool, part - part->pool->parts);
    POOL_WRITE(part->state, POOL_IDLE);
}

static inline void thread_pool_sleep_while_idle(thread_pool_part *part) {
    thread_pool *pool = part->pool;
    system_lock(&pool->wake);
    POOL_WRITE(pool->sleepers, 1);
    if (POOL_READ(part->state) == POOL_IDLE) system_wait(&pool->wake);
    system_unlock(&pool->wake);
}

static inline void thread_pool_wake_all(thread_pool *pool) {
    if (!POOL_READ(pool->sleepers)) return;
    system_lock(&pool->wake);
    POOL_WRITE(pool->sleepers, 0);
    system_wake_all(&pool->wake);
    system_unlock(&pool->wake);
}

static inline SYSTEM_THREAD_RESULT thread_pool_work(void *argument) {
    thread_pool_part *part = (thread_pool_part *)argument;
    unsigned turn = 0;
    for (int state; (state = POOL_READ(part->state)) != POOL_STOPPED;) {
        if (state == POOL_OFFERED) thread_pool_take(part), turn = 0;
        else if (++turn < POOL_SPINS_BEFORE_SLEEP) thread_pool_spin(turn);
        else thread_pool_sleep_while_idle(part), turn = 0;
    }
    return 0;
}

/* `threads` counts the caller. Returns how many there are, which is fewer if the system refuses some. */
THREAD_POOL_LINKAGE int thread_pool_start(thread_pool *pool, int threads) {
    pool->sleepers = 0;
    system_signal_init(&pool->wake);
    for (pool->threads = 1; pool->threads < threads && pool->threads < THREAD_POOL_MAX; pool->threads++) {
        thread_pool_part *part = &pool->parts[pool->threads];
        part->pool = pool, part->state = POOL_IDLE;
        if (!system_start(&part->thread, thread_pool_work, part)) break;
    }
    return pool->threads;
}

THREAD_POOL_LINKAGE void thread_pool_stop(thread_pool *pool) {
    for (int i = 1; i < pool->threads; i++) POOL_WRITE(pool->parts[i].state, POOL_STOPPED);
    thread_pool_wake_all(pool);
    for (int i = 1; i < pool->threads; i++) system_join(pool->parts[i].thread);
    system_signal_destroy(&pool->wake);
}

THREAD_POOL_LINKAGE void thread_pool_share(void *shared, thread_pool_task *task, const void *job, ptrdiff_t count) {
    thread_pool *pool = (thread_pool *)shared;
    for (thread_pool_part *part = pool->parts; part < pool->parts + pool->threads; part++)
        part->task = task, part->job = job, part->count = count, part->next_slice = 0;
    for (int i = 1; i < pool->threads; i++) POOL_WRITE(pool->parts[i].state, POOL_OFFERED);
    thread_pool_wake_all(pool);
    thread_pool_run_slices(pool, 0);
    for (int i = 1; i < pool->threads; i++)
        if (POOL_READ(pool->parts[i].state) == POOL_OFFERED) thread_pool_end_offer(&pool->parts[i], POOL_IDLE);
    for (int i = 1; i < pool->threads; i++)
        for (unsigned turn = 1; POOL_READ(pool->parts[i].state) != POOL_IDLE; turn++) thread_pool_spin(turn);
}

#ifdef __cplusplus
}
#endif
#endif
