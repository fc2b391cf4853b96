/* Each thread has a part of every task. The caller takes over those that no thread has begun, so a busy machine or a
   sleeping thread delays nothing. */
#include "thread_pool.h"

/* Every package holds this file, so the linker keeps one copy of each function. */
#ifndef THREAD_POOL_LINKAGE
#define THREAD_POOL_LINKAGE __attribute__((weak))
#endif

enum { IDLE, OFFERED, TAKEN, STOPPED };
enum { SPINS_PER_YIELD = 256, SPINS_BEFORE_SLEEP = 1 << 14 };

#define READ(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define WRITE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

static void spin(unsigned turn) {
    if (turn % SPINS_PER_YIELD == 0) system_yield();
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
    system_lock(&pool->wake);
    WRITE(pool->sleepers, 1);
    if (READ(part->state) == IDLE) system_wait(&pool->wake);
    system_unlock(&pool->wake);
}

static void wake_all(thread_pool *pool) {
    if (!READ(pool->sleepers)) return;
    system_lock(&pool->wake);
    WRITE(pool->sleepers, 0);
    system_wake_all(&pool->wake);
    system_unlock(&pool->wake);
}

static SYSTEM_THREAD_RESULT work(void *argument) {
    thread_pool_part *part = argument;
    unsigned turn = 0;
    for (int state; (state = READ(part->state)) != STOPPED;) {
        if (state == OFFERED) take(part), turn = 0;
        else if (++turn < SPINS_BEFORE_SLEEP) spin(turn);
        else sleep_while_idle(part), turn = 0;
    }
    return 0;
}

THREAD_POOL_LINKAGE int thread_pool_start(thread_pool *pool, int threads) {
    pool->sleepers = 0;
    system_signal_init(&pool->wake);
    for (pool->threads = 1; pool->threads < threads && pool->threads < THREAD_POOL_MAX; pool->threads++) {
        thread_pool_part *part = &pool->parts[pool->threads];
        part->pool = pool, part->state = IDLE;
        if (!system_start(&part->thread, work, part)) break;
    }
    return pool->threads;
}

THREAD_POOL_LINKAGE void thread_pool_stop(thread_pool *pool) {
    for (int i = 1; i < pool->threads; i++) WRITE(pool->parts[i].state, STOPPED);
    wake_all(pool);
    for (int i = 1; i < pool->threads; i++) system_join(pool->parts[i].thread);
    system_signal_destroy(&pool->wake);
}

THREAD_POOL_LINKAGE void thread_pool_share(void *shared, thread_pool_task *task, const void *job, ptrdiff_t count) {
    thread_pool *pool = shared;
    pool->task = task, pool->job = job, pool->count = count;
    for (int i = 1; i < pool->threads; i++) WRITE(pool->parts[i].state, OFFERED);
    wake_all(pool);
    run_part(pool, 0);
    for (int i = 1; i < pool->threads; i++) take(&pool->parts[i]);
    for (int i = 1; i < pool->threads; i++)
        for (unsigned turn = 1; READ(pool->parts[i].state) != IDLE; turn++) spin(turn);
}
