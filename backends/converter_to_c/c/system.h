/* All that depends on the operating system. A file defines NEEDS_CLOCK, NEEDS_THREADS or NEEDS_MEMORY before it
   includes this one, and gets that part alone. */

#if defined(NEEDS_CLOCK) && !defined(SYSTEM_CLOCK_H)
#define SYSTEM_CLOCK_H
#ifdef _WIN32
/* These are declared here, since the macros of windows.h would clash with the names in a model. */
union _LARGE_INTEGER;
__declspec(dllimport) int __stdcall QueryPerformanceCounter(union _LARGE_INTEGER *);
__declspec(dllimport) int __stdcall QueryPerformanceFrequency(union _LARGE_INTEGER *);

static inline double system_seconds(void) {
    long long ticks, per_second;
    QueryPerformanceCounter((union _LARGE_INTEGER *)&ticks);
    QueryPerformanceFrequency((union _LARGE_INTEGER *)&per_second);
    return (double)ticks / (double)per_second;
}
#else
#include <time.h>

static inline double system_seconds(void) {
#ifdef TIME_UTC
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)(time.tv_sec - 1700000000) + 1e-9 * (double)time.tv_nsec; /* A late epoch saves digits. */
#else
    return (double)clock() / CLOCKS_PER_SEC;
#endif
}
#endif
#endif

#if defined(NEEDS_MEMORY) && !defined(SYSTEM_MEMORY_H)
#define SYSTEM_MEMORY_H
#include <stdlib.h>
/* Blocks that start at a multiple of 64 bytes. */
#ifdef _WIN32
#include <malloc.h>
static inline void *system_allocate(size_t bytes) { return _aligned_malloc(bytes + 1, 64); }
static inline void system_free(const void *block) { _aligned_free((void *)block); }
#else
static inline void *system_allocate(size_t bytes) { return aligned_alloc(64, bytes / 64 * 64 + 64); }
static inline void system_free(const void *block) { free((void *)block); }
#endif
#endif

#if defined(NEEDS_THREADS) && !defined(SYSTEM_THREADS_H)
#define SYSTEM_THREADS_H
/* A system_signal is a mutex with a condition variable. system_start gives 0 if it cannot start a thread. */
#if defined(_WIN32)
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
typedef HANDLE system_thread;
typedef struct {
    SRWLOCK mutex;
    CONDITION_VARIABLE condition;
} system_signal;
#define SYSTEM_THREAD_RESULT DWORD WINAPI
#define system_start(thread, function, argument) \
    ((*(thread) = CreateThread(NULL, 0, function, argument, 0, NULL)) != NULL)
#define system_join(thread) (WaitForSingleObject(thread, INFINITE), CloseHandle(thread))
#define system_yield() SwitchToThread()
#define system_signal_init(signal) \
    (InitializeSRWLock(&(signal)->mutex), InitializeConditionVariable(&(signal)->condition))
#define system_signal_destroy(signal) (void)(signal)
#define system_lock(signal) AcquireSRWLockExclusive(&(signal)->mutex)
#define system_unlock(signal) ReleaseSRWLockExclusive(&(signal)->mutex)
#define system_wait(signal) SleepConditionVariableSRW(&(signal)->condition, &(signal)->mutex, INFINITE, 0)
#define system_wake_all(signal) WakeAllConditionVariable(&(signal)->condition)
#elif defined(__wasm__)
/* There are no threads, so a pool has the caller alone. */
typedef int system_thread, system_signal;
#define SYSTEM_THREAD_RESULT void *
#define system_start(thread, function, argument) ((void)(function), 0)
#define system_join(thread) (void)(thread)
#define system_yield() (void)0
#define system_signal_init(signal) (void)(signal)
#define system_signal_destroy(signal) (void)(signal)
#define system_lock(signal) (void)(signal)
#define system_unlock(signal) (void)(signal)
#define system_wait(signal) (void)(signal)
#define system_wake_all(signal) (void)(signal)
#else
#include <pthread.h>
#include <sched.h>
typedef pthread_t system_thread;
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
} system_signal;
#define SYSTEM_THREAD_RESULT void *
#define system_start(thread, function, argument) (pthread_create(thread, NULL, function, argument) == 0)
#define system_join(thread) pthread_join(thread, NULL)
#define system_yield() sched_yield()
#define system_signal_init(signal) \
    (pthread_mutex_init(&(signal)->mutex, NULL), pthread_cond_init(&(signal)->condition, NULL))
#define system_signal_destroy(signal) \
    (pthread_cond_destroy(&(signal)->condition), pthread_mutex_destroy(&(signal)->mutex))
#define system_lock(signal) pthread_mutex_lock(&(signal)->mutex)
#define system_unlock(signal) pthread_mutex_unlock(&(signal)->mutex)
#define system_wait(signal) pthread_cond_wait(&(signal)->condition, &(signal)->mutex)
#define system_wake_all(signal) pthread_cond_broadcast(&(signal)->condition)
#endif
#endif
