/* An optional pool of threads. Any number of models may use one pool, one run at a time:

       static thread_pool pool;
       thread_pool_start(&pool, 4);
       context.share = thread_pool_share, context.pool = &pool; */
#ifndef THREAD_POOL_H
#define THREAD_POOL_H

#include <stddef.h>

#define NEEDS_THREADS
#include "system.h"

#ifdef __cplusplus
extern "C" {
#endif

#define THREAD_POOL_MAX 64

typedef void thread_pool_task(const void *job, ptrdiff_t first, ptrdiff_t last);

typedef struct {
    struct thread_pool *pool;
    system_thread thread;
    int state;
} __attribute__((aligned(64))) thread_pool_part;

typedef struct thread_pool {
    thread_pool_part parts[THREAD_POOL_MAX];
    thread_pool_task *task;
    const void *job;
    ptrdiff_t count;
    int threads, sleepers;
    system_signal wake;
} thread_pool;

/* `threads` counts the caller. Returns how many there are, which is fewer if the system refuses some. */
int thread_pool_start(thread_pool *pool, int threads);
void thread_pool_stop(thread_pool *pool);
void thread_pool_share(void *pool, thread_pool_task *task, const void *job, ptrdiff_t count);

#ifdef __cplusplus
}
#endif
#endif
