"""LSTM, GRU and RNN as themselves. ONNX orders their gates differently, and adds an axis for the direction."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Dim, Tensor, TensorType, layers
from converter.ir.dims import is_at_least

from ..narrowing import stored_weights
from ..program import Value
from ..table import EXPORTERS, is_single
from ..writer import Writer

_GATE_ORDER = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2], "RNN": [0]}


def _is_onnx_recurrence(layer: object, opset: int, x: TensorType, weights: TensorType, *_: TensorType) -> bool:
    return is_single(x) and x.size != 0 and weights.is_static


@EXPORTERS.register(layers.LSTM, layers.GRU, layers.RNN, when=_is_onnx_recurrence)
def recurrence(w: Writer, layer: layers.LSTM | layers.GRU | layers.RNN, x: Tensor, *operands: Tensor) -> list[Value]:
    op_type, (weights, recurrent, *biases), first = type(layer).__name__, operands[:4], operands[4:]
    hidden = int(weights.shape[0]) // layer.gates
    parameters = [_reordered(w, parts, _GATE_ORDER[op_type], hidden) for parts in ([weights], [recurrent], biases)]
    states = [None if _is_zero(state) else w.op("Unsqueeze", state, axes=[0]) for state in first]
    sequence, *last = w.op_all(
        op_type,
        x,
        *parameters,
        None,
        *states,
        gives=[None] * (1 + len(first)),
        hidden_size=hidden,
        direction="reverse" if layer.reverse else None,
        linear_before_reset=1 if isinstance(layer, layers.GRU) else None,
        activations=[layer.activation.title()] if isinstance(layer, layers.RNN) else None,
    )
    last = [_last_state(w, x.shape[0], *states) for states in zip(first, last)]
    return [w.op("Squeeze", sequence, axes=[1]), *last]


def _last_state(w: Writer, time: Dim, first: Tensor, last: Value) -> Value:
    """Over an empty sequence, runtimes give zeros and not the first state."""
    last = w.op("Squeeze", last, axes=[0])
    if _is_zero(first) or is_at_least(time, 1):
        return last
    return w.op("Where", w.op("Equal", [time], 0, gives=bool), first, last)


def _reordered(w: Writer, parts: Sequence[Tensor], order: list[int], hidden: int) -> Value:
    """`parts` end to end, each with its gates in `order`, under a new first axis."""
    rows = np.arange(len(parts) * len(order) * hidden).reshape(len(parts), len(order), hidden)[:, order].reshape(1, -1)
    constants = [part.value for part in parts if part.value is not None]
    if len(constants) == len(parts):
        whole = w.constant(np.concatenate(constants)[rows], parts[0].name)
        return stored_weights(w, whole, 1) if parts[0].rank == 2 else whole
    return w.op("Gather", w.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0], rows)


def _is_zero(state: Tensor) -> bool:
    return state.value is not None and not state.value.any()
