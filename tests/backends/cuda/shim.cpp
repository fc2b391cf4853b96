// Runs a kernel on the host. The threads of a block are fibers, which take turns at each barrier.

#undef _FORTIFY_SOURCE  // which forbids a jump to another stack
#include <array>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <ucontext.h>

namespace {

constexpr unsigned MOST_THREADS = 256, WARP = 32;
enum State { READY, AT_WARP_BARRIER, AT_BARRIER, FINISHED };

struct Fiber {
    ucontext_t start;
    jmp_buf resume;  // far quicker than swapcontext, which calls the system
    bool started;
    State state;
    unsigned fragments[6];
    char stack[1 << 17];
};

Fiber fibers[MOST_THREADS];
jmp_buf scheduler;
void (*kernel)(void **);
void **arguments;

}  // namespace

struct Index { unsigned x; } blockIdx, threadIdx;

namespace {

__attribute__((noinline)) void wait(State state) {
    fibers[threadIdx.x].state = state;
    if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

void run_kernels() {
    for (;; wait(FINISHED)) kernel(arguments);
}

__attribute__((noinline)) void resume(unsigned thread) {
    Fiber &fiber = fibers[threadIdx.x = thread];
    if (_setjmp(scheduler)) return;
    if (fiber.started) _longjmp(fiber.resume, 1);
    fiber.started = true;
    getcontext(&fiber.start);
    fiber.start.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    makecontext(&fiber.start, run_kernels, 0);
    setcontext(&fiber.start);
}

bool all_agree(unsigned first, unsigned count) {
    for (unsigned thread = first; thread < first + count; thread++)
        if (fibers[thread].state != fibers[first].state) return false;
    return true;
}

// A whole warp runs to the next barrier before another starts, so that a missing barrier shows in the answer.
bool run_block(unsigned threads, bool backwards) {
    do {
        for (unsigned turn = 0; turn < threads; turn += WARP) {
            const unsigned first = backwards ? threads - WARP - turn : turn;
            do {
                for (unsigned lane = 0; lane < WARP; lane++) resume(first + (backwards ? WARP - 1 - lane : lane));
                if (!all_agree(first, WARP)) return false;
            } while (fibers[first].state == AT_WARP_BARRIER);
        }
        if (!all_agree(0, threads)) return false;
    } while (fibers[0].state == AT_BARRIER);
    return true;
}

float from_tf32(unsigned word, unsigned) { return __builtin_bit_cast(float, word & ~0x1fffu); }
float from_fp16(unsigned word, unsigned half) { return __builtin_bit_cast(_Float16, uint16_t(word >> 16 * half)); }

// Row r of A and column c of B lie in lanes 4 (r % 8) and 4 c onwards, `packed` terms to a register.
void mma(float (*unpack)(unsigned, unsigned), unsigned packed, float *const (&sums)[4], const unsigned (&words)[6]) {
    const unsigned lane = threadIdx.x % WARP;
    const Fiber *warp = fibers + threadIdx.x - lane;
    memcpy(fibers[threadIdx.x].fragments, words, sizeof words);
    wait(AT_WARP_BARRIER);
    for (unsigned i = 0; i < 4; i++) {
        const unsigned row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
        for (unsigned term = 0; term < 8 * packed; term++) {
            const unsigned word = term / packed;
            const unsigned a = warp[row % 8 * 4 + word % 4].fragments[row / 8 + word / 4 * 2];
            const unsigned b = warp[column * 4 + word % 4].fragments[4 + word / 4];
            *sums[i] += unpack(a, term % packed) * unpack(b, term % packed);
        }
    }
    wait(AT_WARP_BARRIER);
}

}  // namespace

#define MMA(name, unpack, packed) \
    void name(float &d0, float &d1, float &d2, float &d3, unsigned a0, unsigned a1, unsigned a2, unsigned a3, \
              unsigned b0, unsigned b1, float c0, float c1, float c2, float c3) { \
        d0 = c0, d1 = c1, d2 = c2, d3 = c3; \
        mma(unpack, packed, {&d0, &d1, &d2, &d3}, {a0, a1, a2, a3, b0, b1}); \
    }

extern "C" {

MMA(mma_sync_aligned_m16n8k8_row_col_f32_tf32_tf32_f32, from_tf32, 1)
MMA(mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32, from_fp16, 2)

void cvt_rna_tf32_f32(unsigned &word, float value) {
    word = (__builtin_bit_cast(unsigned, value) + (std::isfinite(value) ? 0x1000 : 0)) & ~0x1fffu;
}

void cvt_rn_f16x2_f32(unsigned &word, float high, float low) {
    word = unsigned(__builtin_bit_cast(uint16_t, _Float16(high))) << 16 | __builtin_bit_cast(uint16_t, _Float16(low));
}

void cvt_rn_f16_f32(uint16_t &bits, float value) { bits = __builtin_bit_cast(uint16_t, _Float16(value)); }
void cvt_f32_f16(float &value, uint16_t bits) { value = __builtin_bit_cast(_Float16, bits); }

void dp4a_s32_s32(int &result, int a, int b, int total) {
    const auto left = __builtin_bit_cast(std::array<int8_t, 4>, a), right = __builtin_bit_cast(std::array<int8_t, 4>, b);
    result = std::inner_product(left.begin(), left.end(), right.begin(), unsigned(total));
}

int atomicMax(int *address, int value) {
    const int old = *address;
    *address = old > value ? old : value;
    return old;
}

void __syncthreads() { wait(AT_BARRIER); }

// False if the threads of a block did not all reach the same barriers.
bool launch(void (*entry)(void **), unsigned blocks, unsigned threads, void **values) {
    kernel = entry, arguments = values;
    bool agreed = threads <= MOST_THREADS && threads % WARP == 0;
    for (blockIdx.x = 0; agreed && blockIdx.x < blocks; blockIdx.x++) agreed = run_block(threads, blockIdx.x % 2);
    if (!agreed)
        for (Fiber &fiber : fibers) fiber.started = false;
    return agreed;
}

}
