"""Recurrent layers: the walk along a sequence, with its masks and its state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Shape, Tensor
from converter_from_keras.architecture import RECURRENT_LAYERS, Layer
from converter_from_keras.calls import Call, Masked, Options, leaves
from converter_from_keras.layers.cells import Cell, read_cell
from converter_from_keras.table import layer


@layer("RNN", *RECURRENT_LAYERS)
def _recurrent(b: Builder, call: Call, sequences: Any, initial_state: Any = None) -> list[Masked]:
    x, *given = _tensors(b, sequences, initial_state)
    y, states = _run(b, call, call.layer, call.options, x, given)
    mask = _sequence_mask(call) if call.options.flag("return_sequences") else None
    return [Masked(y, mask), *(Masked(state, None) for state in states)]


@layer("Bidirectional")
def _bidirectional(b: Builder, call: Call, sequences: Any, initial_state: Any = None) -> list[Masked]:
    x, *given = _tensors(b, sequences, initial_state)
    results, states, half = [], [], len(given) // 2
    for inner, first in zip(call.layer.children.values(), (given[:half], given[half:])):
        if "cell" not in inner.children:
            raise UnsupportedError(f"it wraps {inner.type!r}, which is no built-in recurrent layer")
        options = Options(inner)
        y, last = _run(b, call, inner, options, x, first)
        options.check_all_read()
        results.append(y)
        states += last
    mask = None
    if options.flag("return_sequences"):
        results[1], mask = b.slice(results[1], 0 if options.flag("time_major") else 1, step=-1), _sequence_mask(call)
    if call.options.get("merge_mode", "concat") is not None:
        mode = call.options.choice("merge_mode", "concat", "sum", "mul", "ave")
        y = b.concat(results, -1) if mode == "concat" else b.elementwise("mul" if mode == "mul" else "add", *results)
        results = [b.mul(y, 0.5) if mode == "ave" else y]
    return [*(Masked(y, mask) for y in results), *(Masked(state, None) for state in states)]


def _sequence_mask(call: Call) -> Tensor | None:
    return call.mask if call.layer.release.passes_masks_along_sequences else None


def _tensors(b: Builder, sequences: Any, initial_state: Any) -> list[Tensor]:
    """Keras 2 may pass the first states in one list with the sequence."""
    tensors = [x for x in leaves([sequences, initial_state]) if x is not None]
    b.check.that(bool(tensors) and all(isinstance(x, Tensor) for x in tensors), "its first states must be tensors")
    b.check.that(tensors[0].rank >= 3, f"it takes a batch of sequences, and is given {tensors[0].type}")
    return tensors


def _run(
    b: Builder, call: Call, rnn: Layer, options: Options, x: Tensor, given: list[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """The output and the last states. Going backwards leaves the output in the order in which it was computed."""
    options.ignore("return_state")
    cell, reverse = read_cell(b, call, rnn.children["cell"]), options.flag("go_backwards")
    time_axis, gives_sequence = 0 if options.flag("time_major") else 1, options.flag("return_sequences")
    zeroes = options.flag("zero_output_for_mask")
    if call.type == "Bidirectional":
        zeroes = gives_sequence
    x = b.move_axis(x, time_axis, 0)
    b.check.at_least(x.shape[0], 1, "the sequence is empty")
    shapes = cell.first_states(b.squeeze(b.narrow(x, 0, 0, 1), [0]))
    b.check.that(len(given) in (0, len(shapes)), f"it has {len(shapes)} states, and is given {len(given)}")
    names = [
        f"{call.name}/{'backward_' if call.type == 'Bidirectional' and reverse else ''}state_{i}"
        for i in range(len(shapes))
    ]
    is_stateful = options.flag("stateful")
    if is_stateful:
        states = _kept_states(b, call, names, shapes, given)
    else:
        states = [b.reshape(x, shape) for x, shape in zip(given, shapes)] or [b.full(s, 0, x.dtype) for s in shapes]

    # Keras 3 hands a layer the mask of its input only if that is its one tensor argument.
    mask = None if call.layer.version == 3 and given and call.keywords.get("mask") is None else call.mask
    if mask is None and (whole := cell.as_one_layer(reverse=reverse)):
        sequence, *states = b.apply_all(whole[0], x, *whole[1], *states)
        last = states[0]
    else:
        mask = mask and b.move_axis(mask, time_axis, 0)
        sequence, last, states = _scan(b, cell, x, mask, states, reverse=reverse, zeroes=zeroes)
    for name, state in zip(names, states) if is_stateful else ():
        b.write_state(name, state)
    if not gives_sequence:
        return last, states
    return b.move_axis(b.slice(sequence, 0, step=-1) if reverse else sequence, 0, time_axis), states


def _kept_states(b: Builder, call: Call, names: list[str], shapes: list[Shape], given: list[Tensor]) -> list[Tensor]:
    if given:
        raise UnsupportedError("it is stateful, and is also given first states", hint="choose one of the two")
    if not all(isinstance(size, int) for shape in shapes for size in shape):
        raise UnsupportedError("it is stateful, which needs a fixed batch size", hint="give one with --input-shape")
    return [b.read_state(name, np.zeros(list(map(int, shape)), call.dtype)) for name, shape in zip(names, shapes)]


def _scan(
    b: Builder, cell: Cell, x: Tensor, mask: Tensor | None, first: list[Tensor], *, reverse: bool, zeroes: bool
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Gives all outputs, the last one, and the last states.

    A masked step keeps the states, and repeats the output before it or, with `zeroes`, gives zeros.
    """

    def step(carried: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        before, *states = carried
        y, following = cell.step(items[0], states)
        if mask is not None:
            is_real = items[1]
            y = b.where(b.align(is_real, y.rank, 0), y, 0 if zeroes else before)
            following = [b.where(b.align(is_real, new.rank, 0), new, old) for new, old in zip(following, states)]
        return [b.reshape(new, old.shape) for new, old in zip([y, *following], carried)], [y]

    no_output = b.full(first[-1].shape, 0, x.dtype)
    (last, *states), (sequence,) = b.scan(step, [no_output, *first], [x, mask] if mask else [x], reverse)
    return sequence, last, states
