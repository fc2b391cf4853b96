"""The LSTM and the SVDF with 8-bit inputs and outputs, and mostly 16 bits inside."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Quantization, Tensor, TensorType
from converter.ir.layers import FullyConnected, IntegerLstm, IntegerProduct
from converter.quantization.encodings import INT16, INT32, Encoding, power_of_two, with_encoding
from converter.quantization.fixed_point import Fixed, inverse_sqrt, logistic, tanh
from converter.quantization.scaling import every_value, look_up, ratio, requantize, rescale, saturate, shift_right

Optionals: TypeAlias = Sequence[Tensor | None]
States: TypeAlias = Sequence[Tensor]

INPUT, FORGET, CELL, OUTPUT = range(4)
GATE_BITS = 3  # before the binary point, in what a gate's activation takes
_GATE_SCALE = np.float32(2.0 ** (GATE_BITS - 15))


@dataclass(frozen=True, kw_only=True)
class Lstm:
    """The weights come one for each gate: input, forget, cell and output. An absent part is None."""

    weights: Optionals
    recurrence: Optionals
    biases: Optionals
    peepholes: Optionals
    """Of all gates but the cell's."""
    norms: Optionals
    projection: Optionals
    """Its weights and its bias."""
    input: Encoding
    hidden: Encoding
    state: Encoding
    output: Encoding
    gate_scales: Mapping[int, np.float32]
    """Of each gate's sums, before any normalization."""
    unprojected: Encoding
    cell_clip: float
    projection_clip: float


def svdf(
    b: Builder, x: Tensor, features: Tensor, times: Tensor, bias: Tensor | None, past: Tensor, rank: int, out: Encoding
) -> tuple[Tensor, Tensor]:
    """The output, and the next value of `past`. An 8-bit `past` is computed as LiteRT for microcontrollers does."""
    batch, (filters, length) = x.shape[0], times.shape
    factor = ratio(x, Encoding.of(past), Encoding.of(features).scale)
    newest = rescale(b, _sums(b, x, Encoding.of(x).zero_point, features), factor, Encoding.plain(past.dtype))
    zero_point = Encoding.of(past).zero_point if past.dtype == np.int8 else 0
    if zero_point:  # it is added after the saturation, so the sum may wrap around
        newest = b.cast(b.add(b.cast(newest, np.int32), zero_point), past.dtype)
    memory = b.concat([b.slice(b.reshape(past, [batch, filters, length]), -1, 1), b.unsqueeze(newest, [-1])], -1)
    steps = b.cast(memory, np.int32)
    terms = b.mul(b.sub(steps, zero_point) if zero_point else steps, b.cast(times, np.int32))
    y = b.reduce("sum", b.reshape(terms, [batch, filters // rank, rank * length]), [-1])
    return rescale(b, b.add(y, bias) if bias else y, ratio(past, out, Encoding.of(times).scale), out), memory


def run_lstm(b: Builder, lstm: Lstm, x: Tensor, weights: Tensor, first: States) -> tuple[Tensor, States]:
    """From a time-major sequence, all gates' input weights and the first states, to the outputs and the last states."""
    parts = [*lstm.weights, *lstm.recurrence, *lstm.biases]
    has_extras = any([*lstm.peepholes, *lstm.norms, *lstm.projection]) or set(lstm.gate_scales.values()) != {
        _GATE_SCALE
    }
    tensors = [x, *first, *filter(None, parts)]
    if (
        has_extras
        or [tensor.dtype for tensor in tensors] != list(IntegerLstm.DTYPES)
        or lstm.unprojected.dtype != np.int8
    ):
        return lstm_steps(b, lstm, x, weights, first)
    LstmScales(lstm)  # This refuses scales that have no answer, while the operator can still be named.
    scales = tuple(float(Encoding.of(matrix).scale) for matrix in tensors[3:11])
    states = lstm.hidden.quantization, lstm.state.quantization
    layer = IntegerLstm(scales, lstm.input.quantization, *states, lstm.unprojected.quantization, float(lstm.cell_clip))
    y, *last = b.apply_all(layer, *tensors)
    return y, last


def described_lstm(b: Builder, layer: IntegerLstm, parts: Sequence[Tensor]) -> Lstm:
    """`parts` are the layer's inputs after the states."""

    def encoding(quantization: Quantization, dtype: type[np.integer]) -> Encoding:
        return Encoding.of(Tensor(TensorType(dtype, (), quantization)))

    matrices = [with_encoding(b, x, Quantization((scale,), (0,))) for x, scale in zip(parts, layer.weight_scales)]
    return Lstm(
        weights=matrices[:4],
        recurrence=matrices[4:],
        biases=parts[8:],
        peepholes=[None] * 3,
        norms=[None] * 4,
        projection=[None] * 2,
        input=encoding(layer.input, np.int8),
        hidden=encoding(layer.hidden, np.int8),
        state=encoding(layer.cell, np.int16),
        output=encoding(layer.output, np.int8),
        gate_scales=dict.fromkeys(range(4), _GATE_SCALE),
        unprojected=encoding(layer.output, np.int8),
        cell_clip=layer.cell_clip,
        projection_clip=0,
    )


def lstm_steps(b: Builder, lstm: Lstm, x: Tensor, weights: Tensor, first: States) -> tuple[Tensor, States]:
    """As `run_lstm`, in plain layers."""
    cell = _Cell(b, lstm)
    bias = [] if any(lstm.norms) else [b.concat([_present(lstm.biases[gate]) for gate in cell.gates], 0)]
    sums = _sums(b, x, lstm.input.zero_point, weights, *bias)
    fed = rescale(b, sums, cell.for_each_row(cell.from_input()), INT16)
    last, (y,) = b.scan(cell.step, first, [b.cast(fed, np.int32)])
    return y, last


def _present(part: Tensor | None) -> Tensor:
    if part is None:
        raise InvalidModelError("an input that it needs is left out")
    return part


class LstmScales:
    """The factors and the ranges that follow from an LSTM's encodings."""

    def __init__(self, lstm: Lstm) -> None:
        self.lstm = lstm
        self.gates = [gate for gate, matrix in enumerate(lstm.weights) if matrix]
        exponent = power_of_two(lstm.state.scale)
        if exponent is None or not -15 <= exponent <= -9:
            raise UnsupportedError("the scale of its cell state must be a power of two from 2**-15 to 2**-9")
        self.exponent = exponent
        self.state_range = _clipped(INT16, lstm.cell_clip / lstm.state.scale)

    def from_input(self) -> list[np.float32]:
        """From each gate's sums to its scale."""
        return self._factors(self.lstm.weights, self.lstm.input)

    def from_hidden(self) -> list[np.float32]:
        return self._factors(self.lstm.recurrence, self.lstm.hidden)

    def to_unprojected(self) -> np.float32:
        """From a fraction of 30 bits."""
        return 2.0**-30 / self.lstm.unprojected.scale

    def _factors(self, weights: Optionals, source: Encoding) -> list[np.float32]:
        scales = {gate: Encoding.of(_present(weights[gate])).scale * source.scale for gate in self.gates}
        return [scale / self.lstm.gate_scales[gate] for gate, scale in scales.items()]


class _Cell(LstmScales):
    """One step of the LSTM. Gates are fractions of 15 bits."""

    def __init__(self, b: Builder, lstm: Lstm) -> None:
        super().__init__(lstm)
        self.b, self.hidden = b, lstm.hidden
        self.recurrence = b.concat([_present(lstm.recurrence[gate]) for gate in self.gates], 0)

    def for_each_row(self, factors: Sequence[np.float32]) -> Array:
        """Of all gates' weights."""
        return np.repeat(factors, int(self.recurrence.shape[0]) // len(factors))

    def step(self, states: States, items: Sequence[Tensor]) -> tuple[States, States]:
        b, (hidden, state) = self.b, states
        fed_back = _sums(b, hidden, self.hidden.zero_point, self.recurrence)
        total = saturate(b, b.add(items[0], rescale(b, fed_back, self.for_each_row(self.from_hidden()))), INT16)
        totals = dict(zip(self.gates, b.split(total, len(self.gates), 1)))
        forget = self._open(FORGET, totals, state)
        admit = self._open(INPUT, totals, state) if INPUT in totals else b.sub(INT16.high, forget)
        kept = requantize(b, forget, state, 15, rounding="half_away")
        admitted = requantize(b, admit, self._open(CELL, totals, state), 30 + self.exponent, rounding="half_away")
        state = saturate(b, b.add(kept, admitted), self.state_range)
        squashed = look_up(b, curve_table(tanh, 15 + self.exponent), state)
        hidden = self._project(b.mul(b.cast(self._open(OUTPUT, totals, state), np.int32), b.cast(squashed, np.int32)))
        return [hidden, state], [hidden]

    def _open(self, gate: int, totals: dict[int, Tensor], state: Tensor) -> Tensor:
        b, total = self.b, totals[gate]
        if peephole := dict(zip([INPUT, FORGET, OUTPUT], self.lstm.peepholes)).get(gate):
            if self.recurrence.shape[1] != state.shape[1]:
                raise UnsupportedError("LiteRT has no defined answer for peepholes with a projection to another size")
            seen = b.mul(b.cast(state, np.int32), b.cast(peephole, np.int32))
            factor = 2.0**self.exponent * Encoding.of(peephole).scale / self.lstm.gate_scales[gate]
            total = saturate(b, b.add(b.cast(total, np.int32), rescale(b, seen, factor)), INT16)
        if any(self.lstm.norms):
            total = _layer_norm(b, total, _present(self.lstm.norms[gate]), _present(self.lstm.biases[gate]))
        return look_up(b, curve_table(tanh if gate == CELL else logistic, GATE_BITS), total)

    def _project(self, gated: Tensor) -> Tensor:
        """From a fraction of 30 bits to the output."""
        b, inner, (weights, bias) = self.b, self.lstm.unprojected, self.lstm.projection
        factor = self.to_unprojected()
        if weights is None:
            return rescale(b, gated, factor, inner)
        # Here the kernel takes the zero point with the opposite sign, which shows only in where it saturates.
        steps = replace(INT16, low=inner.low + inner.zero_point, high=inner.high + inner.zero_point)
        total = _sums(b, rescale(b, gated, factor, steps), 0, weights, *filter(None, [bias]))
        output_range = _clipped(self.hidden, self.lstm.projection_clip / self.lstm.output.scale)
        return rescale(b, total, Encoding.of(weights).scale * inner.scale / self.hidden.scale, output_range)


def _sums(b: Builder, x: Tensor, zero_point: int, weights: Tensor, *bias: Tensor) -> Tensor:
    return b.apply(IntegerProduct(FullyConnected(), (zero_point, 0), INT32.dtype), x, weights, *bias)


def _clipped(encoding: Encoding, limit: np.float32) -> Encoding:
    """With stored values within `limit` of 0, unless that is less than 1."""
    high = int(min(float(limit), encoding.high))
    return replace(encoding, low=-high, high=high) if high > 0 else encoding


@cache
def curve_table(function: Callable[[Fixed], Fixed], whole_bits: int) -> Tensor:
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
