/* Prints one core's peak rate of float32 arithmetic, with the C runtime's vectors:
   cc -O2 -march=native -I converter/codegen -I backends/converter_to_c/c benchmarks/peak.c -lm && ./a.out */
#include <stdio.h>

#define ALIGNMENT 64
#define NEEDS_CLOCK
#include "runtime.h"
#include "system.h"
#include "vector.h"

enum { SUMS = 12, STEPS = 200000, TRIALS = 500 };

int main(void) {
    static volatile float source = 0.5f, sink;
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        vec sums[SUMS], factor = splat(source);
        UNROLL for (int i = 0; i < SUMS; i++) sums[i] = splat(source);
        const double start = system_seconds();
        for (int step = 0; step < STEPS; step++) {
            UNROLL for (int i = 0; i < SUMS; i++) sums[i] = multiply_add(factor, factor, sums[i]);
        }
        UNROLL for (int i = 0; i < SUMS; i++) sink += sums[i][0];
        best = fmin(best, system_seconds() - start);
    }
    printf("%.0f GFLOP/s\n", 2.0 * LANES * SUMS * STEPS / best / 1e9);
}
