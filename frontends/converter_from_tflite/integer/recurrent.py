"""The LSTM and the SVDF with 8-bit inputs and outputs, and 16 bits inside."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Array, Builder, Tensor
from converter.ir.layers import FullyConnected, IntegerProduct
from converter_from_tflite.integer.fixed_point import Fixed, inverse_sqrt, logistic, tanh
from converter_from_tflite.integer.scaling import (
    INT16,
    INT32,
    Encoding,
    every_value,
    look_up,
    power_of_two,
    ratio,
    requantize,
    rescale,
    saturate,
    shift_right,
)
from converter_from_tflite.integer.table import kernel
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.recurrent import Direction, Optionals, States, lstm_direction, present, run_direction

INPUT, FORGET, CELL, OUTPUT = range(4)
GATE_BITS = 3  # before the binary point, in what a gate's activation takes


@kernel("SVDF", dtypes=["int8"], has_real_form=lambda op: False)
def svdf(
    b: Builder, op: Op, out: Encoding, x: Tensor, features: Tensor, times: Tensor, bias: Tensor | None, past: Tensor
) -> Tensor:
    op.options.ignore("fused_activation_function")  # as the kernel does
    batch, (filters, length), rank = x.shape[0], times.shape, op.options.integer("rank")
    factor = ratio(x, Encoding.of(past), Encoding.of(features).scale)
    newest = rescale(b, _product(b, x, Encoding.of(x).zero_point, features), factor, INT16)
    memory = b.concat([b.slice(b.reshape(past, [batch, filters, length]), -1, 1), b.unsqueeze(newest, [-1])], -1)
    op.write_variable(4, memory)
    terms = b.mul(b.cast(memory, np.int32), b.cast(times, np.int32))
    y = b.reduce("sum", b.reshape(terms, [batch, filters // rank, rank * length]), [-1])
    return rescale(b, b.add(y, bias) if bias else y, ratio(past, out, Encoding.of(times).scale), out)


@kernel("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", dtypes=["int8"], has_real_form=lambda op: False)
def lstm(b: Builder, op: Op, out: Encoding, *inputs: Tensor | None) -> Tensor:
    if len(op.record.intermediates) != 5:
        raise UnsupportedError("of the integer LSTMs, only the one with 16-bit gates (5 intermediates) is supported")
    op.options.ignore("fused_activation_function", "proj_clip")  # it always takes tanh, and clips only a projection
    x = present(inputs[0])
    return run_direction(b, op, partial(_lstm_pass, Encoding.of(x), out), lstm_direction(inputs), x)


def _lstm_pass(
    source: Encoding, out: Encoding, b: Builder, op: Op, d: Direction, x: Tensor, weights: Tensor, first: States
) -> tuple[Tensor, States]:
    cell = _Cell(b, op, d, out)
    bias = [] if any(d.norms) else [b.concat([present(d.biases[gate]) for gate in cell.gates], 0)]
    fed = rescale(b, _product(b, x, source.zero_point, weights, *bias), cell.factors(d.weights, source), INT16)
    last, (y,) = b.scan(cell.step, first, [b.cast(fed, np.int32)])
    return y, last


class _Cell:
    """One step of the LSTM. Gates are fractions of 15 bits."""

    def __init__(self, b: Builder, op: Op, d: Direction, out: Encoding) -> None:
        self.b, self.op, self.d, self.out = b, op, d, out
        self.gates = [gate for gate, matrix in enumerate(d.weights) if matrix]
        self.hidden, self.state = (Encoding.of(present(state)) for state in d.states.values())
        exponent = power_of_two(self.state.scale)
        if exponent is None or not -15 <= exponent <= -9:
            raise UnsupportedError("the scale of its cell state must be a power of two from 2**-15 to 2**-9")
        self.exponent = exponent
        self.state_range = _clipped(INT16, op.options.number("cell_clip") / self.state.scale)
        self.recurrence = b.concat([present(d.recurrence[gate]) for gate in self.gates], 0)

    def gate_scale(self, gate: int) -> np.float32:
        is_normalized = any(self.d.norms)
        return Encoding.of(self.op.record.intermediates[gate]).scale if is_normalized else np.float32(2**-12)

    def factors(self, weights: Optionals, source: Encoding) -> Array:
        """From the sums to the gates' scales, for each row of all gates' weights."""
        scales = {gate: Encoding.of(present(weights[gate])).scale * source.scale for gate in self.gates}
        factors = [scale / self.gate_scale(gate) for gate, scale in scales.items()]
        return np.repeat(factors, int(self.recurrence.shape[0]) // len(factors))

    def step(self, states: States, items: Sequence[Tensor]) -> tuple[States, States]:
        b, (hidden, state) = self.b, states
        fed_back = _product(b, hidden, self.hidden.zero_point, self.recurrence)
        total = saturate(b, b.add(items[0], rescale(b, fed_back, self.factors(self.d.recurrence, self.hidden))), INT16)
        totals = dict(zip(self.gates, b.split(total, len(self.gates), 1)))
        forget = self._open(FORGET, totals, state)
        admit = self._open(INPUT, totals, state) if INPUT in totals else b.sub(INT16.high, forget)
        kept = requantize(b, forget, state, 15, rounding="half_away")
        admitted = requantize(b, admit, self._open(CELL, totals, state), 30 + self.exponent, rounding="half_away")
        state = saturate(b, b.add(kept, admitted), self.state_range)
        squashed = look_up(b, _table(tanh, 15 + self.exponent), state)
        hidden = self._project(b.mul(b.cast(self._open(OUTPUT, totals, state), np.int32), b.cast(squashed, np.int32)))
        return [hidden, state], [hidden]

    def _open(self, gate: int, totals: dict[int, Tensor], state: Tensor) -> Tensor:
        b, total = self.b, totals[gate]
        if peephole := dict(zip([INPUT, FORGET, OUTPUT], self.d.peepholes)).get(gate):
            if self.recurrence.shape[1] != state.shape[1]:
                raise UnsupportedError("LiteRT has no defined answer for peepholes with a projection to another size")
            seen = b.mul(b.cast(state, np.int32), b.cast(peephole, np.int32))
            factor = 2.0**self.exponent * Encoding.of(peephole).scale / self.gate_scale(gate)
            total = saturate(b, b.add(b.cast(total, np.int32), rescale(b, seen, factor)), INT16)
        if any(self.d.norms):
            total = _layer_norm(b, total, present(self.d.norms[gate]), present(self.d.biases[gate]))
        return look_up(b, _table(tanh if gate == CELL else logistic, GATE_BITS), total)

    def _project(self, gated: Tensor) -> Tensor:
        """From a fraction of 30 bits to the output."""
        b, inner, (weights, bias) = self.b, Encoding.of(self.op.record.intermediates[4]), self.d.projection
        factor = 2.0**-30 / inner.scale
        if weights is None:
            return rescale(b, gated, factor, inner)
        # Here the kernel takes the zero point with the opposite sign, which shows only in where it saturates.
        steps = replace(INT16, low=inner.low + inner.zero_point, high=inner.high + inner.zero_point)
        total = _product(b, rescale(b, gated, factor, steps), 0, weights, *filter(None, [bias]))
        output_range = _clipped(self.hidden, self.op.options.number("proj_clip") / self.out.scale)
        return rescale(b, total, Encoding.of(weights).scale * inner.scale / self.hidden.scale, output_range)


def _product(b: Builder, x: Tensor, zero_point: int, weights: Tensor, *bias: Tensor) -> Tensor:
    return b.apply(IntegerProduct(FullyConnected(), (zero_point, 0), INT32.dtype), x, weights, *bias)


def _clipped(encoding: Encoding, limit: np.float32) -> Encoding:
    """With stored values within `limit` of 0, unless that is less than 1."""
    high = int(min(float(limit), encoding.high))
    return replace(encoding, low=-high, high=high) if high > 0 else encoding


@cache
def _table(function: Callable[[Fixed], Fixed], whole_bits: int) -> Tensor:
    b = Builder()
    return function(Fixed(b, b.constant(every_value(INT16.dtype)), whole_bits)).raw


def _layer_norm(b: Builder, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """The mean and the normalized values have 10 bits after the binary point."""
    wide, count, scale = b.cast(x, np.int64), int(x.shape[-1]), Encoding.of(weights).scale
    mean = b.div(b.mul(b.reduce("sum", wide, [-1], keep=True), 2**10), count)
    mean_square = b.mul(b.reduce("sum", b.mul(wide, wide), [-1], keep=True), 2**20 // count)
    variance = b.cast(b.div(b.sub(mean_square, b.mul(mean, mean)), 2**20), np.int32)
    variance = b.where(b.elementwise("less", variance, 1), max(1, int(10000 * scale)), variance)
    normal = requantize(b, b.sub(b.mul(wide, 2**10), mean), *inverse_sqrt(b, variance))
    scaled = shift_right(b, b.add(b.mul(normal, b.cast(weights, np.int32)), bias), 10)
    return rescale(b, scaled, scale * 2**12, INT16)
