/* A function for each distinct layer of the model. */
#include "gemm.h"
#include "integer_softmax.h"
#include "integers.h"
#include "padding.h"
#include "tasks.h"
#include "vector.h"

KERNEL void conv_3x3_1_loop(const int8_t *restrict weights, const int32_t *restrict bias, uint8_t *scratch,
        int8_t *output, index_t first, index_t last) {
    for (index_t task = first; task < last; task++) {
        const gemm p = {
            .words = UINT8_WORDS, .input = scratch, .weights = weights, .rows = 576, .columns = 16,
            .depth = 3, .taps_y = 3, .taps_x = 1, .tap_y_step = 104, .height = 24, .width = 24, .x_step = 4,
            .y_step = 104, .depth_step = 4, .biases = bias + QUADS_ARE_SIGNED * 16, .panel_step = 144,
            .term_step = 16, .tile_rows = 8, .tile_panels = 1, .narrow_rows = 6, .narrow_vectors = 2,
            .packed = 1,
        };
        MULTIPLY(p, task * 72, 72, 0, {
            const int_vec total = (int_vec)sum;
            const int_vec multiplier = splat_integer(1717986893);
            const int_vec shift = splat_integer(2);
            store_bytes_within(output + (row * 16 + column), count, requantize(total, multiplier, shift, -128, -128),
                    -128, -8);
        })
    }
}

typedef struct {
    const int8_t *restrict weights;
    const int32_t *restrict bias;
    uint8_t *scratch;
    int8_t *output;
} conv_3x3_1_job;

static void conv_3x3_1_tasks(const void *job, index_t first, index_t last) {
    const conv_3x3_1_job *given = job;
    conv_3x3_1_loop(given->weights, given->bias, given->scratch, given->output, first, last);
}

static void conv_3x3_1(const run_context *context, const int8_t *input, const int8_t *restrict weights,
        const int32_t *restrict bias, uint8_t *scratch, int8_t *output) {
    for (index_t n0 = 0; n0 < 26; n0++) {
        if (n0 - 1 >= 0 && n0 - 1 < 24) {
            pad_row_as_unsigned(scratch + (n0 * 104), input + (n0 * 96 - 96), 125, 4, 96, 4);
        }
        else memset(scratch + (n0 * 104), 125, 104);
    }
    run_tasks(context, conv_3x3_1_tasks, &(conv_3x3_1_job){weights, bias, scratch, output}, 8);
}

KERNEL void sum_1(const int8_t *input, int8_t *output) {
    for (index_t lane = 0; lane < 16; lane += LANES) {
        const int count = lanes_within(lane, 16);
        int_vec total = {0};
        for (index_t n1 = 0; n1 < 24; n1++) {
            for (index_t n2 = 0; n2 < 24; n2++) {
                total = add_wrapping(total, load_bytes(input + (lane + n1 * 384 + n2 * 16), count, 1) + 128);
            }
        }
        const int_vec multiplier = splat_integer(1590728687);
        const int_vec shift = splat_integer(7);
        store_bytes_within(output + lane, count, requantize(total, multiplier, shift, -128, -128), -128, 127);
    }
}

KERNEL void softmax_1(const int8_t *input, const int32_t *restrict exponentials, int8_t *output) {
    integer_softmax_row(input, output, 16, exponentials, 0x80, -128);
}
