"""LSTM, GRU and RNN. The standard forms are layers; the variants are written out as a scan."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Layer, Tensor, layers
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.activations import activate, default_parameters

_USUAL_ACTIVATIONS = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}
_GATE_ORDER = {"LSTM": [0, 2, 3, 1], "GRU": [1, 0, 2], "RNN": [0]}
"""Where ONNX keeps each of the layer's gates."""
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


@dataclass(frozen=True)
class _Cell:
    """One direction, with its gates in the order of the core's layers."""

    b: Builder
    op: Operator
    kind: str
    rounding: Callable[[Tensor], Tensor] | None
    """Applied to each tensor before it meets a matrix."""
    activations: Sequence[tuple[str, list[float]]]
    peepholes: Tensor | None
    weights: Tensor
    recurrence: Tensor
    input_bias: Tensor
    recurrent_bias: Tensor

    def run(self, x: Tensor, first: Sequence[Tensor], lengths: Tensor | None, reverse: bool) -> Sequence[Tensor]:
        """The hidden state at each time, then the last states."""
        b = self.b
        if not lengths and (layer := self._layer(reverse)):
            return b.apply_all(layer, x, self.weights, self.recurrence, self.input_bias, self.recurrent_bias, *first)
        cells: dict[str, Callable[..., list[Tensor]]] = {"LSTM": self._lstm, "GRU": self._gru, "RNN": self._rnn}

        def step(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
            fed, time = items
            following = cells[self.kind](fed, *states)
            if not lengths:
                return following, following[:1]
            inside = b.elementwise("less", time, b.unsqueeze(b.cast(lengths, np.int64), [1]))
            return [b.where(inside, *pair) for pair in zip(following, states)], [b.where(inside, following[0], 0)]

        fed = b.apply(layers.FullyConnected(), self._rounded(x), self.weights, self.input_bias)
        last, sequence = b.scan(step, first, [fed, b.arange(x.shape[0])], reverse)
        return sequence + last

    def _layer(self, reverse: bool) -> Layer | None:
        op, names = self.op, [name for name, _ in self.activations]
        if self.rounding or self.peepholes or op.number("clip") is not None or op.flag("input_forget"):
            return None
        if self.kind == "RNN" and names == ["relu"]:
            return layers.RNN(reverse, "relu")
        if names != _USUAL_ACTIVATIONS[self.kind] or (self.kind == "GRU" and not op.flag("linear_before_reset")):
            return None
        return {"LSTM": layers.LSTM(reverse), "GRU": layers.GRU(reverse), "RNN": layers.RNN(reverse)}[self.kind]

    def _lstm(self, fed: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        b = self.b

        def peeping(gate: Tensor, index: int, cell: Tensor) -> Tensor:
            seen = b.add(gate, b.mul(b.split(self.peepholes, 3, 0)[index], cell)) if self.peepholes else gate
            return self._gate(0, seen)

        admit, forget, candidate, emit = b.split(b.add(fed, self._recur(hidden)), 4, 1)
        admit = peeping(admit, 0, cell)
        forget = b.sub(1, admit) if self.op.flag("input_forget") else peeping(forget, 2, cell)
        cell = b.add(b.mul(forget, cell), b.mul(admit, self._gate(1, candidate)))
        return [b.mul(peeping(emit, 1, cell), self._activate(2, cell)), cell]

    def _gru(self, fed: Tensor, hidden: Tensor) -> list[Tensor]:
        b = self.b
        new, old = b.split(fed, 3, 1), b.split(self._recur(hidden), 3, 1)
        reset, update = (self._gate(0, b.add(new[gate], old[gate])) for gate in (0, 1))
        if self.op.flag("linear_before_reset"):
            kept = b.mul(reset, old[2])
        else:
            candidate_part = (b.split(operand, 3, 0)[2] for operand in (self.recurrence, self.recurrent_bias))
            kept = b.apply(layers.FullyConnected(), b.mul(reset, hidden), *candidate_part)
        return [b.add(b.mul(update, hidden), b.mul(b.sub(1, update), self._gate(1, b.add(new[2], kept))))]

    def _rnn(self, fed: Tensor, hidden: Tensor) -> list[Tensor]:
        return [self._gate(0, self.b.add(fed, self._recur(hidden)))]

    def _recur(self, hidden: Tensor) -> Tensor:
        return self.b.apply(layers.FullyConnected(), self._rounded(hidden), self.recurrence, self.recurrent_bias)

    def _rounded(self, x: Tensor) -> Tensor:
        return self.rounding(x) if self.rounding else x

    def _gate(self, index: int, x: Tensor) -> Tensor:
        limit = self.op.number("clip")
        return self._activate(index, x if limit is None else self.b.clip(x, -limit, limit))

    def _activate(self, index: int, x: Tensor) -> Tensor:
        name, parameters = self.activations[index]
        return activate(self.b, name, x, parameters)


@OPERATORS.register("LSTM", "GRU", "RNN")
def recurrent(
    b: Builder,
    op: Operator,
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    first_hidden: Tensor | None = None,
    first_cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    kind: str = "",
    rounding: Callable[[Tensor], Tensor] | None = None,
) -> list[Tensor]:
    kind = kind or op.type
    ranks = [x.rank, weights.rank, recurrence.rank, *(state.rank for state in (first_hidden, first_cell) if state)]
    b.check.that(set(ranks) == {3}, "its input, weights and first states must have 3 axes")
    directions, batch_axis = op.choice("direction", "forward", _DIRECTIONS), 0 if op.flag("layout") else 1
    x, (count, rows, hidden) = b.move_axis(x, batch_axis, 1), recurrence.shape
    b.check.same_shape((count, hidden), (len(directions), op.option("hidden_size", hidden)), "the recurrent weight")
    biases = biases or b.full((count, 2 * rows), 0, x.dtype)
    first = [
        b.move_axis(state, batch_axis, 1) if state else b.full((count, x.shape[1], hidden), 0, x.dtype)
        for state in ([first_hidden, first_cell] if kind == "LSTM" else [first_hidden])
    ]
    activations, results = _activations(op, kind, len(directions)), []
    for index, reverse in enumerate(directions):
        operands = [b.gather(weights, index, 0), b.gather(recurrence, index, 0)]
        operands += b.split(b.gather(biases, index, 0), 2, 0)
        ordered = (_reorder_gates(b, operand, _GATE_ORDER[kind]) for operand in operands)
        own = [next(activations) for _ in _USUAL_ACTIVATIONS[kind]]
        cell = _Cell(b, op, kind, rounding, own, peepholes and b.gather(peepholes, index, 0), *ordered)
        results.append(cell.run(x, [b.gather(state, index, 0) for state in first], lengths, reverse))
    sequences, *last = zip(*results)
    sequence = b.move_axis(b.stack(sequences, 1), 2, 2 * batch_axis)
    return [sequence, *(b.stack(states, 1 - batch_axis) for states in last)]


def _reorder_gates(b: Builder, operand: Tensor, order: Sequence[int]) -> Tensor:
    gates = b.split(operand, len(order), 0)
    return b.concat([gates[index] for index in order], 0)


def _activations(op: Operator, kind: str, directions: int) -> Iterator[tuple[str, list[float]]]:
    """Each activation with its parameters. Those that need an alpha or a beta take the next one that is left."""
    given: list[Iterator[float]] = [iter(op.option(name, [])) for name in ("activation_alpha", "activation_beta")]
    names = [str(name).lower() for name in op.option("activations", list[str]())]
    for name in names or _USUAL_ACTIVATIONS[kind] * directions:
        yield name, [next(values, default) for values, default in zip(given, default_parameters(name))]
    raise UnsupportedError("too few activations are given")
