"""Recurrent layers. Sequences are [time, batch, ...], and a marker of 0 starts a new one at that step."""

from collections.abc import Callable, Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter.ir.dims import product

from ..table import LAYERS, Operator
from ..weights import Learned

_Cell = Callable[..., list[Tensor]]
"""`cell(b, gates, marker, *states after the hidden one)` gives all of the next states."""


@LAYERS.register("LSTM")
def lstm(b: Builder, op: Operator, x: Tensor, markers: Tensor, *others: Tensor) -> list[Tensor]:
    if x.shape[:1] == (1,) and op.overwritten.intersection(op.outputs[:2]):
        raise UnsupportedError(
            "with one time step Caffe keeps the hidden state in this layer's top, which a later layer changes in place",
            hint="give that layer a top of its own",
        )
    results, _ = _recur(b, op, x, markers, others, cell=_lstm_cell, gates=4, states=["hidden", "cell"])
    return results


@LAYERS.register("RNN")
def rnn(b: Builder, op: Operator, x: Tensor, markers: Tensor, *others: Tensor) -> list[Tensor]:
    """Its top is one more projection of the hidden states."""
    width = op.options("recurrent").integer("num_output", least=1)
    last = [Learned((width, width)), Learned((width,))]
    (hidden, *states), blobs = _recur(b, op, x, markers, others, cell=_rnn_cell, gates=1, states=["hidden"], last=last)
    return [b.elementwise("tanh", b.apply(layers.FullyConnected(), hidden, *blobs)), *states]


@LAYERS.register("LSTMUnit")
def lstm_unit(b: Builder, op: Operator, cell: Tensor, gates: Tensor, markers: Tensor) -> list[Tensor]:
    return _lstm_cell(b, gates, b.unsqueeze(markers, [-1]), cell)[::-1]


def _lstm_cell(b: Builder, gates: Tensor, marker: Tensor, cell: Tensor) -> list[Tensor]:
    admit, forget, emit, candidate = map(b.elementwise, ["sigmoid"] * 3 + ["tanh"], b.split(gates, 4, -1))
    cell = b.add(b.mul(b.mul(marker, forget), cell), b.mul(admit, candidate))
    return [b.mul(emit, b.elementwise("tanh", cell)), cell]


def _rnn_cell(b: Builder, gates: Tensor, marker: Tensor) -> list[Tensor]:
    return [b.elementwise("tanh", gates)]


def _recur(
    b: Builder,
    op: Operator,
    x: Tensor,
    markers: Tensor,
    others: Sequence[Tensor],
    *,
    cell: _Cell,
    gates: int,
    states: list[str],
    last: Sequence[Learned] = (),
) -> tuple[list[Tensor], list[Tensor]]:
    """The hidden state at each step and any exposed last states; and the blobs `last`, which follow the common ones.

    `others` are perhaps an input that is the same at every step, then with `expose_hidden` the first states.
    """
    options = op.options("recurrent")
    options.ignore("weight_filler", "bias_filler")
    width, exposed = options.integer("num_output", least=1), options.flag("expose_hidden", False)
    b.check.that(x.rank >= 3, "the first bottom needs a time, a batch and a feature axis")
    time, batch = b.check.same_shape(markers.shape, x.shape[:2], "the second bottom")
    static_count = len(others) - exposed * len(states)
    b.check.that(static_count in (0, 1), f"cannot take {len(others) + 2} bottoms")
    x = b.reshape(x, (time, batch, product(x.shape[2:])))
    static = [b.reshape(y, (batch, product(y.shape[1:]))) for y in others[:static_count]]

    rows = gates * width
    shapes = [(rows, x.shape[2]), (rows,), *((rows, y.shape[1]) for y in static), (rows, width)]
    weights, bias, *blobs = op.blobs(b, *map(Learned, shapes), *last)
    fed = b.apply(layers.FullyConnected(), x, weights, bias)
    for y in static:
        fed = b.add(fed, b.apply(layers.FullyConnected(), y, blobs.pop(0)))
    recurrence = blobs.pop(0)

    def step(current: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (hidden, *rest), (given, marker) = current, items
        remembered = b.apply(layers.FullyConnected(), b.mul(hidden, marker), recurrence)
        following = cell(b, b.add(given, remembered), marker, *rest)
        return following, following[:1]

    names = [f"{op.name}.{state}" for state in states]
    if exposed:
        first = [b.reshape(state, (batch, width)) for state in others[static_count:]]
    else:
        first = [b.read_state(name, np.broadcast_to(np.float32(0), (int(batch), width))) for name in names]
    final, sequences = b.scan(step, first, [fed, b.unsqueeze(markers, [-1])])
    if exposed:
        return [*sequences, *(b.unsqueeze(state, [0]) for state in final)], blobs
    for name, state in zip(names, final):
        b.write_state(name, state)
    return sequences, blobs
