"""The fused recurrent layer, and operators on sequences of different lengths."""

from collections.abc import Callable
from functools import partial

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Layer, Tensor, layers
from converter_from_mxnet.operator import TABLE, Operator

_CELLS: dict[str, tuple[int, Callable[..., Layer]]] = {
    "lstm": (4, layers.LSTM),
    "gru": (3, layers.GRU),
    "rnn_tanh": (1, partial(layers.RNN, activation="tanh")),
    "rnn_relu": (1, partial(layers.RNN, activation="relu")),
}


@TABLE.register("RNN")
def recurrent(b: Builder, op: Operator, x: Tensor, parameters: Tensor, *states: Tensor) -> list[Tensor]:
    """One vector holds the two matrices of each layer and direction, and after them all the two biases of each."""
    op.ignore("p", "state_outputs", "lstm_state_clip_nan")
    if op.flag("use_sequence_length") or any(
        map(op.has, ["projection_size", "lstm_state_clip_min", "lstm_state_clip_max"])
    ):
        raise UnsupportedError("sequence lengths, projections and clipped states are not supported")
    (gates, cell), hidden = _CELLS[op.choice("mode", _CELLS)], op.integer("state_size")
    depth, directions, rows = op.integer("num_layers"), 1 + op.flag("bidirectional"), gates * hidden
    b.check.that(0 < depth * directions == states[0].shape[0], "needs a first state for each layer and direction")
    widths: list[Dim] = [x.shape[2], hidden] * directions + [hidden * directions, hidden] * directions * (depth - 1)
    pieces = b.split(parameters, [rows * width for width in widths] + [rows] * len(widths), 0)
    matrices, biases = [b.reshape(piece, [rows, -1]) for piece in pieces[: len(widths)]], pieces[len(widths) :]
    first = [b.unstack(b.broadcast(state, [depth * directions, x.shape[1], hidden]), 0) for state in states]
    last = []
    for level in range(depth):
        sequences = []
        for direction in range(directions):
            index = level * directions + direction
            pair = slice(2 * index, 2 * index + 2)
            operands = *matrices[pair], *biases[pair], *(state[index] for state in first)
            sequence, *final = b.apply_all(cell(reverse=direction == 1), x, *operands)
            sequences.append(sequence)
            last.append(final)
        x = b.concat(sequences, 2)
    return [x, *(b.stack(finals, 0) for finals in zip(*last))]


@TABLE.register("SequenceMask")
def mask(b: Builder, op: Operator, x: Tensor, lengths: Tensor | None = None) -> Tensor:
    axis, fill = op.integer("axis", 0), op.number("value", 0)
    times, ends = _times_and_ends(b, op, x, lengths, axis)
    return b.where(b.elementwise("less", times, ends), x, fill)


@TABLE.register("SequenceLast")
def last_item(b: Builder, op: Operator, x: Tensor, lengths: Tensor | None = None) -> Tensor:
    x = b.move_axis(x, op.integer("axis", 0), 0)
    _, ends = _times_and_ends(b, op, x, lengths, 0)
    return b.squeeze(b.apply(layers.GatherElements(0), x, b.broadcast(b.sub(ends, 1), (1, *x.shape[1:]))), [0])


@TABLE.register("SequenceReverse")
def reverse(b: Builder, op: Operator, x: Tensor, lengths: Tensor | None = None) -> Tensor:
    op.choice("axis", ["0"], "0")
    times, ends = _times_and_ends(b, op, x, lengths, 0)
    sources = b.where(b.elementwise("less", times, ends), b.sub(b.sub(ends, 1), times), times)
    return b.apply(layers.GatherElements(0), x, b.broadcast(sources, x.shape))


def _times_and_ends(b: Builder, op: Operator, x: Tensor, lengths: Tensor | None, axis: int) -> tuple[Tensor, Tensor]:
    """Each step's number and each sequence's length, lined up with x. Time is `axis`, 0 or 1; the batch the other."""
    op.ignore("use_sequence_length")  # the second input tells
    ends = b.cast(lengths, np.int64) if lengths else b.tensor([x.shape[axis]], np.int64)
    return b.align(b.arange(x.shape[axis]), x.rank, axis), b.align(ends, x.rank, 1 - axis)
