"""Paddle 1's recurrent operators. Their input has been multiplied by its weights already."""

from collections.abc import Callable, Sequence

from converter.ir import Builder, Tensor, layers
from converter_from_paddle.ops.padding import mask_of, padded, unpadded
from converter_from_paddle.table import Call, lowers

# gru_unit gives these by number, and the others by name.
_ACTIVATIONS = "identity", "sigmoid", "tanh", "relu"


@lowers("lstm", "Input H0? C0? Weight Bias -> Hidden Cell")
def lstm(
    b: Builder, op: Call, x: Tensor, hidden: Tensor | None, cell: Tensor | None, weights: Tensor, bias: Tensor
) -> list[Tensor]:
    """The gates are in the order candidate, input, forget, output. The peepholes of the last three follow the bias."""
    gate = _activation(b, op, "gate_activation", "sigmoid")
    squash_cell = _activation(b, op, "cell_activation", "tanh")
    squash_candidate = _activation(b, op, "candidate_activation", "tanh")
    size, has_peepholes = weights.shape[0], op.attribute("use_peepholes", True)
    bias, *peepholes = b.split(b.reshape(bias, [-1]), [4 * size, size, size, size] if has_peepholes else [4 * size], 0)
    recurrence = b.transpose(weights, [1, 0])

    def opened(logits: Tensor, index: int, cell: Tensor) -> Tensor:
        return gate(b.add(logits, b.mul(cell, peepholes[index])) if has_peepholes else logits)

    def step(fed: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        logits = b.add(fed, b.apply(layers.FullyConnected(), hidden, recurrence, bias))
        candidate, admit, forget, emit = b.split(logits, 4, 1)
        cell = b.add(b.mul(squash_candidate(candidate), opened(admit, 0, cell)), b.mul(cell, opened(forget, 1, cell)))
        return [b.mul(opened(emit, 2, cell), squash_cell(cell)), cell]

    return _over_sequences(b, op, step, x, [hidden, cell], weights)


@lowers("gru", "Input H0? Weight Bias? -> Hidden")
def gru(b: Builder, op: Call, x: Tensor, hidden: Tensor | None, weights: Tensor, bias: Tensor | None) -> list[Tensor]:
    def step(fed: Tensor, hidden: Tensor) -> list[Tensor]:
        return gru_step(b, op, fed, hidden, weights, bias)[:1]

    return _over_sequences(b, op, step, x, [hidden], weights)


@lowers("gru_unit", "Input HiddenPrev Weight Bias? -> Hidden ResetHiddenPrev Gate")
def gru_step(b: Builder, op: Call, x: Tensor, hidden: Tensor, weights: Tensor, bias: Tensor | None) -> list[Tensor]:
    """The weights' memory holds a matrix for the update and reset gates, and then one for the candidate."""
    gate, squash = _activation(b, op, "gate_activation", "sigmoid"), _activation(b, op, "activation", "tanh")
    size = weights.shape[0]
    for_gates, for_candidate = b.split(b.reshape(weights, [-1]), [2 * size * size, size * size], 0)
    fed_gates, fed_candidate = b.split(b.add(x, bias) if bias else x, [2 * size, size], 1)
    gates = gate(b.add(fed_gates, b.matmul(hidden, b.reshape(for_gates, (size, 2 * size)))))
    update, reset = b.split(gates, 2, 1)
    remembered = b.mul(reset, hidden)
    candidate = squash(b.add(fed_candidate, b.matmul(remembered, b.reshape(for_candidate, (size, size)))))
    start, end = (candidate, hidden) if op.attribute("origin_mode", False) else (hidden, candidate)
    return [b.add(start, b.mul(update, b.sub(end, start))), remembered, b.concat([gates, candidate], 1)]


@lowers("lstm_unit", "X C_prev -> C H")
def lstm_step(b: Builder, op: Call, x: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    admit, forget, emit, candidate = b.split(x, 4, 1)
    kept = b.mul(b.elementwise("sigmoid", b.add(forget, op.number("forget_bias", 0))), cell)
    cell = b.add(kept, b.mul(b.elementwise("sigmoid", admit), b.elementwise("tanh", candidate)))
    return cell, b.mul(b.elementwise("sigmoid", emit), b.elementwise("tanh", cell))


def _activation(b: Builder, op: Call, option: str, default: str) -> Callable[[Tensor], Tensor]:
    name = op.choice(option, {name: name for name in _ACTIVATIONS} | dict(enumerate(_ACTIVATIONS)), default)
    return lambda x: x if name == "identity" else b.elementwise(name, x)


def _over_sequences(
    b: Builder, op: Call, step: Callable[..., list[Tensor]], x: Tensor, first: list[Tensor | None], weights: Tensor
) -> list[Tensor]:
    """Each state at each row of x, where `states = step(row, *states)`. An absent first state is zeros."""
    mask = mask_of(op, "Input")
    shape = mask.shape[0], weights.shape[0]

    def masked_step(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        fed, is_running = items
        following = [b.where(is_running, new, old) for new, old in zip(step(fed, *states), states)]
        return following, following

    states = [b.reshape(state, shape) if state else b.full(shape, 0, x.dtype) for state in first]
    by_step = [b.move_axis(part, 1, 0) for part in (padded(b, x, mask), b.unsqueeze(mask, [2]))]
    _, sequences = b.scan(masked_step, states, by_step, op.attribute("is_reverse", False))
    return [unpadded(b, b.move_axis(sequence, 0, 1), mask, x.shape[0]) for sequence in sequences]
