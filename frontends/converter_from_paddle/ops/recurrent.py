"""The fused recurrent operator behind LSTM, GRU and SimpleRNN."""

import dataclasses
from collections.abc import Sequence

from converter.ir import Builder, Tensor, layers
from converter_from_paddle.ops.activations import dropout_probability
from converter_from_paddle.table import Call, lowers

Cell = layers.LSTM | layers.GRU | layers.RNN
_CELLS = {
    "LSTM": layers.LSTM(),
    "GRU": layers.GRU(),
    "RNN_TANH": layers.RNN(activation="tanh"),
    "RNN_RELU": layers.RNN(activation="relu"),
}


@lowers("rnn", "Input PreState* WeightList* SequenceLength? _ -> Out _ State")
def rnn(
    b: Builder, op: Call, x: Tensor, states: list[Tensor], weights: list[Tensor], lengths: Tensor | None
) -> list[Tensor]:
    """`weights` holds two matrices for each layer and direction, and after all those, two biases for each."""
    op.ignore("input_size hidden_size")
    dropout_probability(op)
    cell, directions = op.choice("mode", _CELLS), 2 if op.attribute("is_bidirec", False) else 1
    matrices, biases = weights[: len(weights) // 2], weights[len(weights) // 2 :]
    last_states = []
    for depth in range(op.number("num_layers", 1)):
        sequences = []
        for direction in range(directions):
            index = depth * directions + direction
            parameters = matrices[2 * index : 2 * index + 2] + biases[2 * index : 2 * index + 2]
            first = [b.gather(state, index, 0) for state in states]
            directed = dataclasses.replace(cell, reverse=direction == 1)
            sequence, *last = _run(b, directed, x, parameters, first, lengths)
            sequences.append(sequence)
            last_states.append(last)
        x = b.concat(sequences, 2)
    return [x, *(b.stack(parts, 0) for parts in zip(*last_states))]


def _run(
    b: Builder, cell: Cell, x: Tensor, parameters: list[Tensor], first: list[Tensor], lengths: Tensor | None
) -> Sequence[Tensor]:
    if lengths is None:
        return b.apply_all(cell, x, *parameters, *first)

    def step(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Past its length, a sequence keeps its state and gives zeros."""
        running = b.reshape(b.elementwise("less", items[1], lengths), [x.shape[1], 1])
        _, *following = b.apply_all(cell, b.unsqueeze(items[0], [0]), *parameters, *states)
        return [b.where(running, new, old) for new, old in zip(following, states)], [b.where(running, following[0], 0)]

    last, (sequence,) = b.scan(step, first, [x, b.cast(b.arange(x.shape[0]), lengths.dtype)], cell.reverse)
    return [sequence, *last]
