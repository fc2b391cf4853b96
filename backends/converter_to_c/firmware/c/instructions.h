/* Chooses the innermost loops by what the compiler says of its processor. Each of the three headers defines:

   sums4                 the sums of four neighbouring output channels
   dot4                  a patch times the weights of four channels, which lie as [depth / CHUNK][4][CHUNK]
   depthwise4            four channels of several pixels times their int16 weights, which lie as [pixel][4]
   store4                adds the bias, requantizes, and writes up to four bytes
   and lane, sum_bytes, copy_bytes and make_signed, which takes 128 from unsigned bytes.

   The converter has laid the weights out for one CHUNK. The portable loops take any, so a package runs everywhere. */
#ifndef FIRMWARE_INSTRUCTIONS_H
#define FIRMWARE_INSTRUCTIONS_H

#include "requantize.h"

/* A layer's constants. Each array is padded to a multiple of four channels. */
typedef struct {
    const int32_t *bias, *multipliers;
    const int8_t *shifts, *weights;
} channel_data;

INLINE channel_data find_channel_data(const void *constants, int32_t channels) {
    const int32_t padded = round_up(channels, 4), *words = (const int32_t *)constants;
    const int8_t *shifts = (const int8_t *)(words + 2 * padded);
    const channel_data data = {words, words + padded, shifts, shifts + padded};
    return data;
}

/* Where the depthwise weight of one of four channels lies. The DSP extension wants the even ones first. */
#define DEPTHWISE_PLACE(channel) (CHUNK == 4 ? (channel) / 2 + (channel) % 2 * 2 : (channel))

#if defined(__ARM_FEATURE_MVE) && !defined(__ARM_BIG_ENDIAN) && CHUNK == 16
#include "helium.h"
#elif defined(HAS_DSP) && CHUNK == 4
#include "dsp.h"
#else
#include "portable.h"
#endif

#endif
