/* Adds each layer's time to context->seconds, if the caller has set that. */
#define NEEDS_CLOCK
#include "system.h"

static inline void add_lap(double *sum, double *lap_start) {
    const double now = system_seconds();
    *sum += now - *lap_start;
    *lap_start = now;
}

#define START_TIMING() double lap_start = context->seconds ? system_seconds() : 0
#define LAYER(index, ...)                                                    \
    do {                                                                     \
        __VA_ARGS__;                                                         \
        if (context->seconds) add_lap(context->seconds + index, &lap_start); \
    } while (0)
