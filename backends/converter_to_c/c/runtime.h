/* What every model.c needs. That file defines ALIGNMENT and run_context. */
#if defined(__i386__) && !defined(__SSE2_MATH__) && defined(__GNUC__) && !defined(__clang__)
#pragma GCC target("sse2,fpmath=sse") /* The older registers round differently. */
#endif

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A product and a sum round one by one, as in the source framework. The tuned kernels fuse theirs by hand. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__) && !defined(__STRICT_ANSI__)
#pragma GCC optimize("fp-contract=off")
#endif

#if defined(__GNUC__) || defined(__clang__)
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

/* Where pointers have 32 bits, define this as int64_t to work out dynamic sizes as a 64-bit machine does. */
#ifndef INDEX_TYPE
#define INDEX_TYPE ptrdiff_t
#endif
typedef INDEX_TYPE index_t;
#define SCALAR static inline
#include "scalars.h"

#define ARENA(offset) ((void *)((char *)context->arena + (offset)))
#define STATE(offset) ((void *)((char *)context->state + (offset)))
#define WEIGHTS(offset) ((const void *)((const char *)context->weights + (offset)))
#define BYTES_AFTER(pointer, offset) ((const void *)((const char *)(pointer) + (offset)))

/* A large input is read where it lies. One that is misaligned, or is the output of an earlier run and so lies in the
   arena, is first copied to its own place there. */
#define IS_IN_ARENA(pointer) ((uintptr_t)(pointer) - (uintptr_t)context->arena < context->arena_bytes)
#define CAN_BORROW(input) ((uintptr_t)(input) % sizeof *(input) == 0 && !IS_IN_ARENA(input))
#define BORROWED(input, offset) (CAN_BORROW(input) ? (const void *)(input) : ARENA(offset))

/* Sums of sizes below this cannot overflow. */
#define MAX_BYTES (sizeof(index_t) == 8 ? 0x1p46 : 0x1p28)

/* These two end a run, as refused or with too small an arena. */
#define REQUIRE(condition, reason) \
    if (!(condition)) return context->error = reason, 1
#define NEED(bytes)                               \
    if ((uint64_t)(bytes) > context->arena_bytes) \
    return context->needed_bytes = (size_t)index_min(bytes, PTRDIFF_MAX), 2

static inline index_t aligned(index_t bytes) { return (index_max(bytes, 0) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }
