"""What products and windows share: packed weights, and the way from a vector of sums to the output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from converter.codegen import Compute, Operand, Value, finish, head_of
from converter.ir import Array, Dim, layers
from converter.ir.dims import ceil_div, minimum, product
from converter_to_c.kernels.writer import Packing, VectorWriter
from converter_to_c.tuned import Tuned

PANEL = 16
_TASK_SUMS = 4096
T = TypeVar("T")


@dataclass(frozen=True)
class Panels:
    """Turns [group, column, *terms] into [panel, term, PANEL], with zeros up to `count` panels a group.

    A term of integers is as many as fill 4 bytes.
    """

    count: int

    def __call__(self, weights: Array) -> Array:
        groups, columns = weights.shape[:2]
        padded = np.zeros((groups, self.count * PANEL, *weights.shape[2:]), weights.dtype.newbyteorder("<"))
        padded[:, :columns] = weights
        words = padded.view("<i4") if weights.dtype.kind == "i" else padded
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
    weights, bias, *scaling = map(value_of, constants)
    channels, address = int(y.shape[-1]), k.pointer(y, at, written=True)
    offsets = _by_panel(bias, channels, groups)
    place = k.index(group * offsets.shape[1] + column)

    def load(table: Array, offset: str = "") -> str:
        return f"load_integers({k.packed(Packing(table), table.dtype)} + {offset}{place}, LANES)"

    if weights.dtype == np.int8:
        lost = _by_panel(128 * weights.reshape(channels, -1).sum(1, np.int32), channels, groups)
        total = load(np.stack([offsets, offsets + lost]), f"LOWERS_BYTES * {offsets.size} + ")
    else:
        total = load(offsets)
    k.line(f"const int_vec total = add_wrapping((int_vec)sum, {total});")
    if head.requantize:
        tables = (load(_by_panel(table, channels, groups)) for table in _scaling(*scaling))
        _store_requantized(k, step, address, *tables)
    else:
        k.line(f"store((float *)({address}), count, (vec)total);")


def write_requantize(k: VectorWriter, step: Compute, layer: layers.Cast, x: Operand, *scaling: Operand) -> None:
    """Of a dense tensor, by one factor."""
    k.headers.add("integers.h")
    size = product(x.shape)
    with (
        k.tasks([ceil_div(size, _TASK_SUMS)], size // 2) as (part,),
        k.lanes(size, part * _TASK_SUMS, minimum((part + 1) * _TASK_SUMS, size)) as lane,
    ):
        k.line(f"const int_vec total = load_integers({k.pointer(x)} + {k.index(lane)}, count);")
        factors = (f"(int_vec){{0}} + {number.item()}" for number in _scaling(*map(value_of, scaling)))
        _store_requantized(k, step, f"{k.pointer(step.outputs[0], written=True)} + {k.index(lane)}", *factors)


def _store_requantized(k: VectorWriter, step: Compute, address: str, *scaling: str) -> None:
    head = head_of(step)[0]
    assert isinstance(head, Tuned) and head.requantize
    layer = head.requantize
    k.line(f"const int_vec multiplier = {scaling[0]}, shift = {scaling[1]};")
    result = f"requantize(total, multiplier, shift, {layer.zero_point}, {layer.low}, {layer.high})"
    k.line(f"store_{'bytes' if layer.dtype.itemsize == 1 else 'shorts'}({address}, count, {result});")


def _scaling(multiplier: Array, shift: Array) -> tuple[Array, Array]:
    """As `requantize` in integers.h takes them. Only a multiplier of 0 comes with a shift below 32."""
    return multiplier.astype(np.int32), np.maximum(shift.astype(np.int32) - 32, 0)


def _by_panel(vector: Array, channels: int, groups: int) -> Array:
    grouped = np.broadcast_to(vector.ravel(), channels).reshape(groups, -1)
    return np.pad(grouped, [(0, 0), (0, -grouped.shape[1] % PANEL)])
