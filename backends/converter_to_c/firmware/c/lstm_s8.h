/* An LSTM with 8-bit inputs and outputs, and 16-bit gates and cells. */
#ifndef FIRMWARE_LSTM_S8_H
#define FIRMWARE_LSTM_S8_H

#include "fixed_point.h"
#include "instructions.h"

enum { GATE_BITS = 3 }; /* Before the binary point of a gate's sum. */

typedef struct {
    int32_t steps, batch, inputs, units;
    factor from_input[4], from_hidden[4];
    int32_t cell_exponent, cell_low, cell_high; /* The cell counts in steps of 2**exponent. */
    factor to_hidden;
    encoding out;
} lstm_s8_params;

INLINE const int8_t *whole_patch(const int8_t *bytes, int32_t count, int8_t *staging) {
    memset(staging + count, 0, (size_t)(round_up(count, CHUNK) - count));
    copy_bytes(staging, bytes, count);
    return staging;
}

/* Fills `gates` [4][units] with the sums before their activations. The constants hold, for each unit, the bias of its
   four gates from the input and from the hidden state, and then for each unit their weights likewise. */
INLINE void lstm_sums(const lstm_s8_params *p, const void *constants, const int8_t *x, const int8_t *hidden,
                      int16_t *gates) {
    const int32_t units = p->units, input_depth = round_up(p->inputs, CHUNK), hidden_depth = round_up(units, CHUNK);
    int8_t *staging = (int8_t *)(gates + 4 * units);
    const int8_t *inputs = whole_patch(x, p->inputs, staging),
                 *previous = whole_patch(hidden, units, staging + input_depth);
    const int32_t *bias = (const int32_t *)constants;
    const int8_t *weights = (const int8_t *)(bias + 8 * units);
    for (int32_t unit = 0; unit < units; unit++, bias += 8, weights += 4 * (input_depth + hidden_depth)) {
        const sums4 fed = dot4(inputs, weights, input_depth, 0);
        const sums4 fed_back = dot4(previous, weights + 4 * input_depth, hidden_depth, 0);
        UNROLL(4)
        for (int gate = 0; gate < 4; gate++) {
            const int32_t first = saturate_16(scale(lane(fed, gate) + bias[gate], p->from_input[gate], 0));
            const int32_t second = scale(lane(fed_back, gate) + bias[4 + gate], p->from_hidden[gate], 0);
            gates[gate * units + unit] = (int16_t)saturate_16(first + second);
        }
    }
}

INLINE void lstm_step(const lstm_s8_params *p, const void *constants, const int8_t *x, int8_t *hidden, int16_t *cells,
                      int16_t *gates) {
    const curve_s16_params logistic = {0, GATE_BITS}, gate_tanh = {1, GATE_BITS},
                           cell_tanh = {1, 15 + p->cell_exponent};
    const int32_t units = p->units;
    int16_t *admit = gates, *forget = admit + units, *candidate = forget + units, *release = candidate + units;
    lstm_sums(p, constants, x, hidden, gates);
    curve_s16(&logistic, admit, admit, 2 * units);
    curve_s16(&gate_tanh, candidate, candidate, units);
    curve_s16(&logistic, release, release, units);
    for (int32_t unit = 0; unit < units; unit++) {
        const int32_t kept = shift_away(forget[unit] * cells[unit], 15);
        const int32_t admitted = shift_away(admit[unit] * candidate[unit], 30 + p->cell_exponent);
        cells[unit] = (int16_t)clamp(kept + admitted, p->cell_low, p->cell_high);
    }
    curve_s16(&cell_tanh, cells, candidate, units);
    for (int32_t unit = 0; unit < units; unit++)
        hidden[unit] = requantize(release[unit] * candidate[unit], p->to_hidden, &p->out);
}

/* From a sequence [steps, batch, inputs] and the first states, to the outputs and the last states. */
INLINE void lstm_s8_inline(const lstm_s8_params *p, const void *constants, const void *input, const void *first_hidden,
                           const void *first_cells, void *output, void *hidden, void *cells, void *scratch) {
    const size_t count = (size_t)(p->batch * p->units);
    const int8_t *x = (const int8_t *)input;
    memcpy(hidden, first_hidden, count);
    memcpy(cells, first_cells, 2 * count);
    for (int32_t step = 0; step < p->steps; step++) {
        for (int32_t item = 0; item < p->batch; item++, x += p->inputs) {
            lstm_step(p, constants, x, (int8_t *)hidden + item * p->units, (int16_t *)cells + item * p->units,
                      (int16_t *)scratch);
        }
        memcpy((int8_t *)output + (size_t)step * count, hidden, count);
    }
}

SHARED void lstm_s8(const lstm_s8_params *p, const void *constants, const void *input, const void *first_hidden,
                    const void *first_cells, void *output, void *hidden, void *cells, void *scratch) {
    lstm_s8_inline(p, constants, input, first_hidden, first_cells, output, hidden, cells, scratch);
}

#endif
