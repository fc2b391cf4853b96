"""The standard recurrent layers. Variants (peepholes, projections, masks) are written with `Builder.scan`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, product
from converter.ir.layer import FixedAxes
from converter.ir.layers.functions import sigmoid
from converter.ir.layers.linear import FullyConnected
from converter.ir.types import Array, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class _Recurrent(FixedAxes):
    """Takes x [time, batch, in], weights [gates * hidden, in], recurrence [gates * hidden, hidden], a bias for each
    of the two [gates * hidden], and the first states [batch, hidden]. Gives [time, batch, hidden] and the last states.
    """

    gates: ClassVar[int]
    reverse: bool = False

    def infer(self, check: Checks, x: TensorType, *operands: TensorType) -> tuple[TensorType, ...]:
        dtype = check.same_dtype(x, *operands, kinds="f")
        weights, recurrence, input_bias, recurrent_bias, *states = operands
        check.that(x.rank == 3 and recurrence.rank == 2, "needs a 3-D sequence and 2-D weights")
        (time, batch, width), hidden = x.shape, recurrence.shape[1]
        check.same_shape(weights.shape, (self.gates * hidden, width), "the input weight")
        check.same_shape(recurrence.shape, (self.gates * hidden, hidden), "the recurrent weight")
        for bias in (input_bias, recurrent_bias):
            check.same_shape(bias.shape, (self.gates * hidden,), "a bias")
        for state in states:
            check.same_shape(state.shape, (batch, hidden), "a state")
        return TensorType(dtype, (time, batch, hidden)), *(TensorType(dtype, (batch, hidden)) for _ in states)

    def decompose(self, b: Builder, x: Tensor, *operands: Tensor) -> tuple[Tensor, ...]:
        weights, recurrence, input_bias, recurrent_bias, *given = operands
        # Batch sizes that only a guard makes equal would look like a state that grows.
        first = [b.reshape(state, (x.shape[1], recurrence.shape[1])) for state in given]

        def step(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
            following = self.step(b, items[0], recurrence, recurrent_bias, *states)
            return following, following[:1]

        last, (sequence,) = b.scan(step, first, [b.apply(FullyConnected(), x, weights, input_bias)], self.reverse)
        return sequence, *last

    def step(self, b: Builder, fed: Tensor, recurrence: Tensor, bias: Tensor, *states: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 2 * product(inputs[0].shape[:2]) * (inputs[1].size + inputs[2].size)


class LSTM(_Recurrent):
    """Gates in the order input, forget, cell, output. The states are the hidden one and the cell."""

    gates = 4

    def evaluate(self, x: Array, *operands: Array) -> tuple[Array, Array, Array]:
        weights, recurrence, input_bias, recurrent_bias, hidden, cell = operands
        fed, sequence = x @ weights.T + input_bias + recurrent_bias, np.empty((len(x), *hidden.shape), x.dtype)
        for time in range(len(x))[:: -1 if self.reverse else 1]:
            admit, forget, candidate, emit = np.split(fed[time] + hidden @ recurrence.T, 4, 1)
            cell = sigmoid(forget) * cell + sigmoid(admit) * np.tanh(candidate)
            sequence[time] = hidden = sigmoid(emit) * np.tanh(cell)
        return sequence, hidden, cell

    def step(self, b: Builder, fed: Tensor, recurrence: Tensor, bias: Tensor, *states: Tensor) -> list[Tensor]:
        gates = b.split(b.add(fed, b.apply(FullyConnected(), states[0], recurrence, bias)), 4, 1)
        admit, forget, candidate, emit = map(b.elementwise, ["sigmoid", "sigmoid", "tanh", "sigmoid"], gates)
        cell = b.add(b.mul(forget, states[1]), b.mul(admit, candidate))
        return [b.mul(emit, b.elementwise("tanh", cell)), cell]


class GRU(_Recurrent):
    """Gates in the order reset, update, candidate. The reset applies after the recurrent product and its bias."""

    gates = 3

    def evaluate(self, x: Array, *operands: Array) -> tuple[Array, Array]:
        weights, recurrence, input_bias, recurrent_bias, hidden = operands
        fed, sequence = x @ weights.T + input_bias, np.empty((len(x), *hidden.shape), x.dtype)
        for time in range(len(x))[:: -1 if self.reverse else 1]:
            new, old = np.split(fed[time], 3, 1), np.split(hidden @ recurrence.T + recurrent_bias, 3, 1)
            reset, update = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
            sequence[time] = hidden = update * hidden + (1 - update) * np.tanh(new[2] + reset * old[2])
        return sequence, hidden

    def step(self, b: Builder, fed: Tensor, recurrence: Tensor, bias: Tensor, *states: Tensor) -> list[Tensor]:
        new, old = b.split(fed, 3, 1), b.split(b.apply(FullyConnected(), states[0], recurrence, bias), 3, 1)
        reset, update = (b.elementwise("sigmoid", b.add(new[gate], old[gate])) for gate in (0, 1))
        candidate = b.elementwise("tanh", b.add(new[2], b.mul(reset, old[2])))
        return [b.add(b.mul(update, states[0]), b.mul(b.sub(1, update), candidate))]


@dataclass(frozen=True, eq=False, repr=False)
class RNN(_Recurrent):
    """hidden = activation(input product + recurrent product)."""

    gates = 1
    activation: Literal["tanh", "relu"] = "tanh"

    def evaluate(self, x: Array, *operands: Array) -> tuple[Array, Array]:
        weights, recurrence, input_bias, recurrent_bias, hidden = operands
        fed, sequence = x @ weights.T + input_bias + recurrent_bias, np.empty((len(x), *hidden.shape), x.dtype)
        for time in range(len(x))[:: -1 if self.reverse else 1]:
            total = fed[time] + hidden @ recurrence.T
            sequence[time] = hidden = np.tanh(total) if self.activation == "tanh" else np.maximum(total, 0)
        return sequence, hidden

    def step(self, b: Builder, fed: Tensor, recurrence: Tensor, bias: Tensor, *states: Tensor) -> list[Tensor]:
        return [b.elementwise(self.activation, b.add(fed, b.apply(FullyConnected(), states[0], recurrence, bias)))]
