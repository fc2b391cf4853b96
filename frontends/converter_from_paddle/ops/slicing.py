"""Reading and writing ranges of a tensor."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Dim, Tensor, normalize_axis
from converter.ir.dims import is_negative, is_read_at_run_time, is_zero, maximum
from converter_from_paddle.ops.arrays import read_item
from converter_from_paddle.ops.creation import listed_values
from converter_from_paddle.ops.indexing import scatter_along
from converter_from_paddle.program import PADDLE_3
from converter_from_paddle.table import Call, lowers

Range = tuple[int, Dim, Dim | None, int]
"""An axis, and Python's start, stop and step along it."""


def _ranges(op: Call, x: Tensor) -> list[Range]:
    axes = [normalize_axis(axis, x.rank) for axis in op.numbers("axes")]
    starts, stops = op.sizes("StartsTensor StartsTensorList starts"), op.sizes("EndsTensor EndsTensorList ends")
    steps = op.numbers("StridesTensor StridesTensorList StepsTensorList strides steps", [1] * len(axes))
    ranges: list[Range] = []
    for axis, start, stop, step in zip(axes, starts, stops, steps, strict=True):
        if step < 0 and op.version < PADDLE_3:  # a stop of -1 meant none, and lower ones never passed element 0
            size = x.shape[axis]
            ranges.append((axis, start, None if stop == -1 else maximum(stop, -size) - is_zero(stop + 1) * size, step))
        else:
            ranges.append((axis, start, stop, step))
    return ranges


def _cut(b: Builder, x: Tensor, cut: Range, is_index: bool) -> Tensor:
    axis, start, stop, step = cut
    if is_index:
        return b.narrow(x, axis, start + is_negative(start) * x.shape[axis], 1)
    if is_read_at_run_time(start) and stop == start + step == start + 1:
        return b.narrow(x, axis, start, 1)  # x[i : i + 1] in a loop keeps a size that is known
    return b.slice(x, axis, start, stop, step)


@lowers("slice strided_slice", "Input* | starts ends strides -> Out")
def slice_(b: Builder, op: Call, source: list[Tensor]) -> Tensor:
    dropped = op.numbers("decrease_axis", [])
    if len(source) == 2 and len(op.operator.outputs) == 1:  # one item of a tensor array
        op.ignore("axes EndsTensor EndsTensorList ends")
        return read_item(b, source, op.sizes("StartsTensor StartsTensorList starts")[0])
    (x,) = source
    dropped = [normalize_axis(axis, x.rank) for axis in dropped]
    for cut in _ranges(op, x):
        x = _cut(b, x, cut, cut[0] in dropped)
    return b.squeeze(x, dropped)


@lowers("set_value", "Input | starts ends steps -> Out")
@lowers("set_value_with_tensor", "Input | ValueTensor starts ends steps -> Out")
def set_value(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("dtype")
    listed, shape = listed_values(op), op.numbers("shape", [])
    (value,) = op.tensors("ValueTensor") or [b.constant(listed.reshape(shape))]
    dropped, added = op.numbers("decrease_axes", []), op.numbers("none_axes", [])
    cells = {}
    for axis, start, stop, step in _ranges(op, x):
        cells[axis] = _cut(b, b.arange(x.shape[axis]), (0, start, stop, step), axis in dropped)
    sizes = [cells[axis].size if axis in cells else size for axis, size in enumerate(x.shape)]
    # The value broadcasts against the range as the subscript shapes it.
    subscripted: list[Dim] = []
    for axis, size in enumerate(sizes):
        subscripted += [1] * added.count(axis) + ([] if axis in dropped else [size])
    subscripted += [1] * sum(axis >= x.rank for axis in added)
    value = b.squeeze(b.cast(value, x.dtype), range(value.rank - len(subscripted)))
    return _overwrite(b, x, list(cells.items()), b.reshape(b.broadcast(value, subscripted), sizes))


def _overwrite(b: Builder, x: Tensor, cells: Sequence[tuple[int, Tensor]], value: Tensor) -> Tensor:
    """x with `value` at the crossing of the given cells along each axis."""
    if not cells:
        return value
    (axis, positions), *others = cells
    return scatter_along(b, x, positions, _overwrite(b, b.gather(x, positions, axis), others, value), axis, "replace")


@lowers("crop crop_tensor", "X | shape offsets -> Out")
def crop(b: Builder, op: Call, x: Tensor) -> Tensor:
    offsets = op.sizes("Offsets OffsetsTensor offsets", []) or [0] * x.rank
    for axis, (start, count) in enumerate(zip(offsets, op.sizes("Shape ShapeTensor shape"), strict=True)):
        x = b.narrow(x, axis, start, x.shape[axis] - start if count == -1 else count)
    return x


@lowers("tril triu tril_triu")
def triangle(b: Builder, op: Call, x: Tensor) -> Tensor:
    diagonals = b.sub(b.arange(x.shape[-1]), b.unsqueeze(b.arange(x.shape[-2]), [1]))
    function = "less_equal" if op.attribute("lower", op.type == "tril") else "greater_equal"
    return b.where(b.elementwise(function, diagonals, op.number("diagonal", 0)), x, np.zeros((), x.dtype))
