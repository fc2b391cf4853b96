/* Copies a part of a tensor. */
#ifndef FIRMWARE_COPY_H
#define FIRMWARE_COPY_H

#include "instructions.h"

/* The steps say how many bytes after one run the next one starts. */
SHARED void copy_runs(const void *from, void *to, int32_t run_bytes, int32_t runs, int32_t from_step, int32_t to_step) {
    for (int32_t run = 0; run < runs; run++) {
        copy_bytes((int8_t *)to + run * to_step, (const int8_t *)from + run * from_step, run_bytes);
    }
}

#endif
