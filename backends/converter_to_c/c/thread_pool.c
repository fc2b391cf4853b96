/* Each thread has a part of every task. The caller takes over those that no thread has begun, so a busy machine or a
   sleeping thread delays nothing. */
#include "thread_pool.h"

#include <sched.h>

enum { IDLE, OFFERED, TAKEN, STOPPED };
enum { SPINS_PER_YIELD = 256, SPINS_BEFORE_SLEEP = 1 << 14 };

#define READ(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define WRITE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

static void spin(unsigned turn) {
    if (turn % SPINS_PER_YIELD == 0) sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void run_part(const thread_pool *pool, ptrdiff_t part) {
    pool->task(pool->job, pool->count * part / pool->threads, pool->count * (part + 1) / pool->threads);
}

static void take(thread_pool_part *part) {
    int expected = OFFERED;
    if (!__atomic_compare_exchange_n(&part->state, &expected, TAKEN, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return;
    run_part(part->pool, part - part->pool->parts);
    WRITE(part->state, IDLE);
}

static void sleep_while_idle(thread_pool_part *part) {
    thread_pool *pool = part->pool;
    pthread_mutex_lock(&pool->mutex);
    WRITE(pool->sleepers, 1);
    if (READ(part->state) == IDLE) pthread_cond_wait(&pool->wake, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
}

static void wake_all(thread_pool *pool) {
    if (!READ(pool->sleepers)) return;
    pthread_mutex_lock(&pool->mutex);
    WRITE(pool->sleepers, 0);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->mutex);
}

static void *work(void *argument) {
    thread_pool_part *part = argument;
    unsigned turn = 0;
    for (int state; (state = READ(part->state)) != STOPPED;) {
        if (state == OFFERED) take(part), turn = 0;
        else if (++turn < SPINS_BEFORE_SLEEP) spin(turn);
        else sleep_while_idle(part), turn = 0;
    }
    return NULL;
}

int thread_pool_start(thread_pool *pool, int threads) {
    pool->sleepers = 0;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    for (pool->threads = 1; pool->threads < threads && pool->threads < THREAD_POOL_MAX; pool->threads++) {
        thread_pool_part *part = &pool->parts[pool->threads];
        part->pool = pool, part->state = IDLE;
        if (pthread_create(&part->thread, NULL, work, part) != 0) break;
    }
    return pool->threads;
}

void thread_pool_stop(thread_pool *pool) {
    for (int i = 1; i < pool->threads; i++) WRITE(pool->parts[i].state, STOPPED);
    wake_all(pool);
    for (int i = 1; i < pool->threads; i++) pthread_join(pool->parts[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->mutex);
}

void thread_pool_share(void *shared, thread_pool_task *task, const void *job, ptrdiff_t count) {
    thread_pool *pool = shared;
    pool->task = task, pool->job = job, pool->count = count;
    for (int i = 1; i < pool->threads; i++) WRITE(pool->parts[i].state, OFFERED);
    wake_all(pool);
    run_part(pool, 0);
    for (int i = 1; i < pool->threads; i++) take(&pool->parts[i]);
    for (int i = 1; i < pool->threads; i++)
        for (unsigned turn = 1; READ(pool->parts[i].state) != IDLE; turn++) spin(turn);
}
