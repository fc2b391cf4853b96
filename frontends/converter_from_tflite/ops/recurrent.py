"""Recurrent operators. Each keeps its state in variable tensors, from run to run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor, layers, with_dim
from converter_from_tflite.dynamic_range import rounded_rows, rounds_activations
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import activation, as_float_weights, check_rank, positive

Optionals = Sequence[Tensor | None]
States = Sequence[Tensor]


@dataclass(frozen=True)
class Direction:
    """One pass over a sequence. Its weights and biases come one for each gate."""

    weights: Optionals
    recurrence: Optionals
    biases: Optionals
    states: dict[int, Tensor | None]
    """By their places among the operator's inputs."""
    peepholes: Optionals = (None,) * 3
    projection: Optionals = (None,) * 2
    norms: Optionals = (None,) * 4
    second_weights: Optionals = ()
    reverse: bool = False


@register("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(b: Builder, op: Op, x: Tensor, weights: Tensor, recurrence: Tensor, bias: Tensor, hidden: Tensor) -> Tensor:
    direction = Direction(_floats(b, [weights]), _floats(b, [recurrence]), [bias], {4: hidden})
    return run_direction(b, op, _rnn_steps, direction, x)


@register("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(b: Builder, op: Op, *inputs: Tensor | None) -> list[Tensor]:
    b.check.equal(len(inputs), 12, "it has the wrong number of inputs")
    t = _floats(b, inputs)
    forward = Direction(t[1:2], t[2:3], t[3:4], {4: t[4]}, second_weights=t[10:11])
    backward = Direction(t[5:6], t[6:7], t[7:8], {8: t[8]}, second_weights=t[11:12], reverse=True)
    takes_second = op.options.flag("time_major") or any(forward.second_weights)  # else LiteRT passes it over
    return _run_both_ways(b, op, _rnn_steps, forward, backward, present(t[0]), t[9] if takes_second else None)


@register("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(b: Builder, op: Op, *inputs: Tensor | None) -> Tensor:
    return run_direction(b, op, _lstm_steps, lstm_direction(_floats(b, inputs)), present(inputs[0]))


def lstm_direction(t: Optionals) -> Direction:
    if len(t) not in (20, 24):
        raise UnsupportedError(f"it has {len(t)} inputs, and only the full LSTM, with 20 or 24, is supported")
    return Direction(t[1:5], t[5:9], t[12:16], {18: t[18], 19: t[19]}, t[9:12], t[16:18], t[20:] or [None] * 4)


@register("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(b: Builder, op: Op, *inputs: Tensor | None) -> list[Tensor]:
    b.check.equal(len(inputs), 48, "it has the wrong number of inputs")
    t = _floats(b, inputs)

    def direction(own: Optionals, state: int, second_weights: Optionals, reverse: bool) -> Direction:
        states = {state: t[state], state + 1: t[state + 1]}
        return Direction(
            own[:4], own[4:8], own[11:15], states, own[8:11], own[15:], second_weights=second_weights, reverse=reverse
        )

    forward, backward = direction(t[1:18], 35, t[40:44], False), direction(t[18:35], 37, t[44:48], True)
    return _run_both_ways(b, op, _lstm_steps, forward, backward, present(t[0]), t[39])


@register("SVDF")
def svdf(b: Builder, op: Op, x: Tensor, features: Tensor, times: Tensor, bias: Tensor | None, past: Tensor) -> Tensor:
    """A filter over the last few runs' features; each unit sums `rank` of them."""
    check_rank(x, 2)
    check_rank(times, 2, what="filter over time")
    batch, (filters, length), rank = x.shape[0], times.shape, positive(op, "rank")
    newest = b.unsqueeze(b.apply(layers.FullyConnected(), rounded_rows(b, op, x), as_float_weights(b, features)), [-1])
    memory = b.concat([b.slice(b.reshape(past, [batch, filters, length]), -1, 1), newest], -1)
    op.write_variable(4, memory)
    terms = b.reshape(b.mul(memory, as_float_weights(b, times)), [batch, filters // rank, rank * length])
    y = b.reduce("sum", terms, [-1])
    return activation(b, op.options.choice("fused_activation_function"), b.add(y, bias) if bias else y)


Recurrence = Callable[[Builder, Op, Direction, Tensor, Tensor, States], tuple[Tensor, States]]
"""From a time-major sequence, all gates' input weights and the first states, to the outputs and the last states."""


def run_direction(
    b: Builder, op: Op, run_steps: Recurrence, direction: Direction, x: Tensor, second: Tensor | None = None
) -> Tensor:
    x, weights = rounded_rows(b, op, x), _joined(b, direction.weights)
    if second:
        x = b.concat([x, rounded_rows(b, op, second)], -1)
        weights = b.concat([weights, _joined(b, direction.second_weights)], -1)
    time_axis = 1 if "SEQUENCE" in op.type and not op.options.flag("time_major") else 0
    steps = b.unsqueeze(x, [0]) if x.rank == 2 else b.move_axis(x, time_axis, 0)
    first = [present(state) for state in direction.states.values()]
    check_rank(x, 2, 3)
    for state in first:
        check_rank(state, 2, what="state")
    batch = b.check.equal(steps.shape[1], first[0].shape[0], "the file fixes the batch size of the state")
    steps = b.reshape(steps, with_dim(steps.shape, 1, batch))
    y, last = run_steps(b, op, direction, steps, weights, first)
    for index, state in zip(direction.states, last):
        op.write_variable(index, state)
    return b.squeeze(y, [0]) if x.rank == 2 else b.move_axis(y, 0, time_axis)


def _run_both_ways(
    b: Builder, op: Op, run_steps: Recurrence, forward: Direction, backward: Direction, x: Tensor, second: Tensor | None
) -> list[Tensor]:
    """A second input with weights of its own feeds both directions; without them it is the backward one's input."""
    if any(forward.second_weights):
        outputs = [run_direction(b, op, run_steps, direction, x, present(second)) for direction in (forward, backward)]
    else:
        outputs = [run_direction(b, op, run_steps, forward, x), run_direction(b, op, run_steps, backward, second or x)]
    return [b.concat(outputs, -1)] if op.options.flag("merge_outputs") else outputs


def _rnn_steps(b: Builder, op: Op, d: Direction, x: Tensor, weights: Tensor, first: States) -> tuple[Tensor, States]:
    function, recurrence = op.options.choice("fused_activation_function"), _joined(b, d.recurrence)

    def step(states: States, items: Sequence[Tensor]) -> tuple[States, States]:
        fed_back = b.apply(layers.FullyConnected(), rounded_rows(b, op, states[0]), recurrence)
        hidden = activation(b, function, b.add(items[0], fed_back))
        return [hidden], [hidden]

    last, (y,) = b.scan(step, first, [b.apply(layers.FullyConnected(), x, weights, _joined(b, d.biases))], d.reverse)
    return y, last


def _lstm_steps(b: Builder, op: Op, d: Direction, x: Tensor, weights: Tensor, first: States) -> tuple[Tensor, States]:
    """The gates are input, forget, cell and output. Without an input gate, it is one minus the forget gate."""
    function = op.options.choice("fused_activation_function")
    if function == "NONE":
        raise UnsupportedError("an LSTM without an activation has no defined answer in LiteRT")
    cell_clip, projection_clip = op.options.number("cell_clip"), op.options.number("proj_clip")
    gates = present_gates(d)
    peepholes = [d.peepholes[0], d.peepholes[1], None, d.peepholes[2]]
    recurrence, bias = _joined(b, d.recurrence), _joined(b, d.biases)
    has_extras = cell_clip > 0 or any([*peepholes, *d.projection, *d.norms]) or rounds_activations(op)
    if (function, len(gates)) == ("TANH", 4) and not has_extras:
        operands = weights, recurrence, bias, b.full(bias.shape, 0, bias.dtype)
        y, *last = b.apply_all(layers.LSTM(d.reverse), x, *operands, *first)
        return y, last

    def open_gate(gate: int, totals: dict[int, Tensor], cell: Tensor) -> Tensor:
        total = totals[gate]
        if peephole := peepholes[gate]:
            total = b.add(total, b.mul(cell, peephole))
        if any(d.norms):
            total = b.apply(layers.LayerNorm((1,), 1e-8), total, present(d.norms[gate]), present(d.biases[gate]))
        return activation(b, function, total) if gate == 2 else b.elementwise("sigmoid", total)

    def step(states: States, items: Sequence[Tensor]) -> tuple[States, States]:
        hidden, cell = states
        fed = b.add(items[0], b.apply(layers.FullyConnected(), rounded_rows(b, op, hidden), recurrence))
        totals = dict(zip(gates, b.split(fed, len(gates), 1)))
        forget = open_gate(1, totals, cell)
        admit = open_gate(0, totals, cell) if 0 in totals else b.sub(1, forget)
        cell = _clip(b, b.add(b.mul(forget, cell), b.mul(admit, open_gate(2, totals, cell))), cell_clip)
        hidden = b.mul(open_gate(3, totals, cell), activation(b, function, cell))
        if d.projection[0]:
            projected = b.apply(layers.FullyConnected(), rounded_rows(b, op, hidden), *filter(None, d.projection))
            hidden = _clip(b, projected, projection_clip)
        return [hidden, cell], [hidden]

    fed = b.apply(layers.FullyConnected(), x, weights, *([] if any(d.norms) else [bias]))
    last, (y,) = b.scan(step, first, [fed], d.reverse)
    return y, last


def present_gates(d: Direction) -> list[int]:
    """Only the input gate may be left out."""
    for matrix in d.weights[1:]:
        present(matrix)
    return [gate for gate, matrix in enumerate(d.weights) if matrix]


def _floats(b: Builder, inputs: Optionals) -> list[Tensor | None]:
    return [as_float_weights(b, x) if x else None for x in inputs]


def _joined(b: Builder, per_gate: Optionals) -> Tensor:
    return b.concat([x for x in per_gate if x], 0)


def present(x: Tensor | None) -> Tensor:
    if x is None:
        raise InvalidModelError("an input that it needs is left out")
    return x


def _clip(b: Builder, x: Tensor, limit: float) -> Tensor:
    return b.clip(x, -limit, limit) if limit > 0 else x
