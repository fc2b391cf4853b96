"""One step of each recurrent layer.

Keras orders the gates of an LSTM as input, forget, cell, output, and those of a GRU as update, reset, candidate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Array, Builder, Shape, Tensor, layers
from converter_from_keras.architecture import Layer
from converter_from_keras.calls import Call, Options
from converter_from_keras.layers.activations import activate
from converter_from_keras.layers.convolution import Window, as_filters


class Cell:
    def first_states(self, x: Tensor) -> list[Shape]:
        """The shapes of the states, for the input of one step."""
        raise NotImplementedError

    def step(self, x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The output and the next states."""
        raise NotImplementedError

    def as_one_layer(self, *, reverse: bool) -> tuple[layers.LSTM | layers.GRU | layers.RNN, list[Tensor]] | None:
        """A layer that runs the whole sequence, with its weights, if the options are the usual ones."""
        return None


class _WeightedCell(Cell):
    gates = 1

    def __init__(self, b: Builder, call: Call, layer: Layer, options: Options, rank: int = 2) -> None:
        self.b, self.call = b, call
        self.activation = options.value("activation", "tanh")
        self.gate_activation = options.value("recurrent_activation", "sigmoid")
        self.units = options.integer("units" if rank == 2 else "filters")
        self.kernel, self.recurrence = (call.array(name, rank, of=layer) for name in ("kernel", "recurrent_kernel"))
        width = self.gates * self.units
        b.check.that(
            self.kernel.shape[-1] == self.recurrence.shape[-1] == width > 0, "its weights do not fit its units"
        )
        self.bias = call.array("bias", of=layer) if "bias" in layer.weights else np.zeros(width, call.dtype)
        if self.gates > 1 and rank == 2 and self.bias.shape == (2 * width,):
            self._convert_from_cudnn()
        b.check.that(self.bias.shape in ((width,), (2, width)), "its bias does not fit its units")
        if options.number("dropout", 0) or options.number("recurrent_dropout", 0):
            call.refuse_training()

    def _convert_from_cudnn(self) -> None:
        """cuDNN keeps the matrix of each gate as [out, in], and a second bias."""
        self.kernel, self.recurrence = (
            np.hstack([gate.reshape(gate.shape[::-1]).T for gate in np.hsplit(matrix, self.gates)])
            for matrix in (self.kernel, self.recurrence)
        )
        self.bias = self.bias.reshape(2, -1) if self.gates == 3 else self.bias.reshape(2, -1).sum(0)

    def first_states(self, x: Tensor) -> list[Shape]:
        return [(x.shape[0], self.units)] * (2 if self.gates == 4 else 1)

    def dense(self, x: Tensor, kernel: Array, *bias: Array) -> Tensor:
        return self.b.apply(layers.FullyConnected(), x, *map(self.b.constant, (kernel.T, *bias)))

    def activated(self, x: Tensor) -> Tensor:
        return activate(self.b, self.call, x, self.activation)

    def gate(self, x: Tensor) -> Tensor:
        return activate(self.b, self.call, x, self.gate_activation)

    def operands(self, *arrays: Array) -> list[Tensor]:
        names = "kernel", "recurrent_kernel", "bias", "recurrent_bias"
        return [self.call.constant(self.b, name, array.T) for name, array in zip(names, arrays)]


class _SimpleCell(_WeightedCell):
    def step(self, x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        y = self.activated(self.b.add(self.dense(x, self.kernel, self.bias), self.dense(states[0], self.recurrence)))
        return y, [y]

    def as_one_layer(self, *, reverse: bool) -> tuple[layers.RNN, list[Tensor]] | None:
        if self.activation not in ("tanh", "relu"):
            return None
        operands = self.operands(self.kernel, self.recurrence, self.bias, np.zeros_like(self.bias))
        return layers.RNN(reverse, self.activation), operands


class _LstmCell(_WeightedCell):
    gates = 4

    def step(self, x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        sums = self.b.add(self.dense(x, self.kernel, self.bias), self.dense(states[0], self.recurrence))
        return self.update(self.b.split(sums, 4, -1), states[1])

    def update(self, sums: Sequence[Tensor], memory: Tensor) -> tuple[Tensor, list[Tensor]]:
        b, (admit, forget, candidate, emit) = self.b, sums
        memory = b.add(b.mul(self.gate(forget), memory), b.mul(self.gate(admit), self.activated(candidate)))
        y = b.mul(self.gate(emit), self.activated(memory))
        return y, [y, memory]

    def as_one_layer(self, *, reverse: bool) -> tuple[layers.LSTM, list[Tensor]] | None:
        if (self.activation, self.gate_activation) != ("tanh", "sigmoid") or self.kernel.ndim != 2:
            return None
        return layers.LSTM(reverse), self.operands(self.kernel, self.recurrence, self.bias, np.zeros_like(self.bias))


class _ConvLstmCell(_LstmCell):
    def __init__(self, b: Builder, call: Call, layer: Layer, options: Options) -> None:
        rank = int(layer.type.removesuffix("DCell")[-1])
        super().__init__(b, call, layer, options, rank + 2)
        options.ignore("kernel_size")
        self.window = Window.of(b, options, rank)
        self.recurrent_window = Window((1,) * rank, (1,) * rank, "same", self.window.channel_axis)

    def first_states(self, x: Tensor) -> list[Shape]:
        return [self.b.split(self._input_sums(x), 4, self.window.channel_axis)[0].shape] * 2

    def step(self, x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        b = self.b
        recurrent = self.recurrent_window.convolve(b, states[0], b.constant(as_filters(self.recurrence)))
        return self.update(b.split(b.add(self._input_sums(x), recurrent), 4, self.window.channel_axis), states[1])

    def _input_sums(self, x: Tensor) -> Tensor:
        return self.window.convolve(self.b, x, self.b.constant(as_filters(self.kernel)), self.b.constant(self.bias))


class _GruCell(_WeightedCell):
    gates = 3

    def __init__(self, b: Builder, call: Call, layer: Layer, options: Options) -> None:
        super().__init__(b, call, layer, options)
        self.resets_after = options.flag("reset_after")  # old files lack the option, and reset before
        self.recurrent_bias: Array = np.zeros(3 * self.units, call.dtype)
        if self.bias.ndim == 2:
            self.bias, self.recurrent_bias = self.bias[0], self.bias[1]

    def step(self, x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        b, (hidden,), gated = self.b, states, 2 * self.units
        fed = b.split(self.dense(x, self.kernel, self.bias), 3, -1)
        kept = b.split(self.dense(hidden, self.recurrence[:, :gated], self.recurrent_bias[:gated]), 2, -1)
        update, reset = (self.gate(b.add(*pair)) for pair in zip(fed, kept))
        last_part = self.recurrence[:, gated:], self.recurrent_bias[gated:]
        if self.resets_after:
            recalled = b.mul(reset, self.dense(hidden, *last_part))
        else:
            recalled = self.dense(b.mul(reset, hidden), *last_part)
        y = b.add(b.mul(update, hidden), b.mul(b.sub(1, update), self.activated(b.add(fed[2], recalled))))
        return y, [y]

    def as_one_layer(self, *, reverse: bool) -> tuple[layers.GRU, list[Tensor]] | None:
        if (self.activation, self.gate_activation, self.resets_after) != ("tanh", "sigmoid", True):
            return None
        reset_first = np.arange(3 * self.units).reshape(3, -1)[[1, 0, 2]].ravel()
        arrays = self.kernel, self.recurrence, self.bias, self.recurrent_bias
        return layers.GRU(reverse), self.operands(*(array[..., reset_first] for array in arrays))


class _StackedCells(Cell):
    def __init__(self, b: Builder, call: Call, layer: Layer, options: Options) -> None:
        options.choice("reverse_state_order", "false")
        self.cells = [read_cell(b, call, inner) for inner in layer.children.values()]

    def first_states(self, x: Tensor) -> list[Shape]:
        return [shape for cell in self.cells for shape in cell.first_states(x)]

    def step(self, x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        following: list[Tensor] = []
        for cell in self.cells:
            x, own = cell.step(x, states[len(following) :][: len(cell.first_states(x))])
            following += own
        return x, following


CELLS: dict[str, Callable[[Builder, Call, Layer, Options], Cell]] = {
    "SimpleRNNCell": _SimpleCell,
    "LSTMCell": _LstmCell,
    "GRUCell": _GruCell,
    "StackedRNNCells": _StackedCells,
    **{f"ConvLSTM{rank}DCell": _ConvLstmCell for rank in "123"},
}


def read_cell(b: Builder, call: Call, layer: Layer) -> Cell:
    if layer.type not in CELLS:
        raise UnsupportedError(
            f"its cell {layer.type!r} is not built in, and its code is not in the file",
            hint=f"write the layer {call.type} in Python, and pass that file with --plugin",
        )
    options = Options(layer)
    cell = CELLS[layer.type](b, call, layer, options)
    options.check_all_read()
    return cell
