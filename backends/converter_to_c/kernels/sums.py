"""What products and windows share: packed weights, and the way from a vector of sums to the output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from converter.ir import Array, Dim
from converter.kernels import Compute, Operand, Value, finish, head_of
from converter_to_c.kernels.writer import Packing, VectorWriter
from converter_to_c.tuned import Tuned

PANEL = 16
T = TypeVar("T")


@dataclass(frozen=True)
class Panels:
    """Turns [group, column, *terms] into [panel, term, PANEL], with zeros up to `count` panels a group.

    A term of 16-bit integers is a pair of them.
    """

    count: int

    def __call__(self, weights: Array) -> Array:
        groups, columns = weights.shape[:2]
        padded = np.zeros((groups, self.count * PANEL, *weights.shape[2:]), weights.dtype.newbyteorder("<"))
        padded[:, :columns] = weights
        words = padded.view("<i4") if weights.dtype == np.int16 else padded
        return words.reshape(groups * self.count, PANEL, -1).swapaxes(1, 2)


def packed_weights(k: VectorWriter, weights: Array, panels: int) -> str:
    return k.packed(
        Packing(weights, Panels(panels), (0, 2) if weights.dtype == np.float32 else None), np.dtype(np.float32)
    )


def value_of(constant: Operand) -> Array:
    assert constant.storage is not None and constant.storage.value is not None
    return constant.storage.value


def two_axes(values: Sequence[T], neutral: T) -> tuple[T, T]:
    """A line is an image of height 1."""
    return (neutral, values[0]) if len(values) == 1 else (values[0], values[1])


def as_image(x: Operand) -> Operand:
    if len(x.shape) == 4:
        return x
    return replace(x, shape=(x.shape[0], 1, *x.shape[1:]), strides=(x.strides[0], 0, *x.strides[1:]))


def store_sum(k: VectorWriter, step: Compute, at: Sequence[Dim], group: Dim, column: Dim, groups: int = 1) -> None:
    """Finishes the kernel's variable `sum`. `at` has the output's coordinates before the channel."""
    (head, (x, *constants)), (y,) = head_of(step), step.outputs
    at = (*at, group * (y.shape[-1] // groups) + column)
    if x.dtype == np.float32:
        finish(k, step, at, Value("sum", x.dtype))
        return
    assert isinstance(head, Tuned)
    k.headers.add("requantize.h")
    bias, *scaling = (_by_panel(value_of(v), int(y.shape[-1]), groups) for v in constants[1:])
    place, address = k.index(group * bias.shape[1] + column), k.pointer(y, at, written=True)
    total = f"add_integers(sum, {k.packed(Packing(bias), bias.dtype)} + {place})"
    if not (layer := head.requantize):
        k.line(f"store((float *)({address}), count, {total});")
        return
    table = k.packed(Packing(_scaling_table(layer.rounding, *scaling)), np.dtype(np.int64))
    result = f"requantize({total}, {table}, {place}, {layer.zero_point}, {layer.low}, {layer.high})"
    k.line(f"store_{'bytes' if y.dtype.itemsize == 1 else 'shorts'}({address}, count, {result});")


def _by_panel(vector: Array, channels: int, groups: int) -> Array:
    grouped = np.broadcast_to(vector.ravel(), channels).reshape(groups, -1)
    return np.pad(grouped, [(0, 0), (0, -grouped.shape[1] % PANEL)])


def _scaling_table(rounding: str, multiplier: Array, shift: Array) -> Array:
    """`scaling` of requantize.h: every rounding becomes one addition, which may depend on the sign, and one shift."""
    shift = shift.astype(np.int64)
    up = np.minimum(shift, {"half_up": 63, "twice": 31, "half_away": 0}[rounding])
    away = shift > up
    half = ((up > 0) << np.maximum(up - 1, 0)) + (away << np.maximum(shift - 1, 0))
    fields = np.stack([multiplier.astype(np.int64), away << up, half, shift])
    return fields.reshape(4, -1, PANEL // 2, 2).transpose(1, 3, 0, 2)
