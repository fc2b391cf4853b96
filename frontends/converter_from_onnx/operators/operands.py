"""Inputs that steer an operator, such as axes and counts. Any of them may be known only when the model runs."""

from collections.abc import Callable, Sequence

import numpy as np

from converter.ir import Builder, Dim, Shape, Tensor, layers, normalize_axis
from converter.ir.dims import is_negative
from converter_from_onnx.branches import possible_branch
from converter_from_onnx.decisions import Condition


def scalar(b: Builder, x: Tensor) -> Tensor:
    """Exporters write shape [1] as often as rank 0."""
    return b.reshape(x, ())


def size(b: Builder, x: Tensor) -> Dim:
    (value,) = b.sizes(b.cast(scalar(b, x), np.int64))
    return value


def check_rank(b: Builder, x: Tensor, least: int, most: int | None = None) -> None:
    wanted = f"at least {least}" if most is None else " or ".join(map(str, range(least, most + 1)))
    b.check.that(least <= x.rank <= (most or x.rank), f"needs a tensor with {wanted} axes, but gets {x.type}")


def at_least_float32(b: Builder, x: Tensor) -> Tensor:
    """Sums of squares and the like overflow in half precision."""
    return b.cast(x, np.float32) if x.dtype == np.float16 else x


def fixed_axes(axes: Tensor, rank: int) -> list[int] | None:
    """The axes, counted from 0, or None if they come at run time."""
    if axes.size == 0:
        return []
    return None if axes.value is None else [normalize_axis(axis, rank) for axis in axes.value.ravel().tolist()]


def per_axis(b: Builder, axes: Tensor | None, values: Sequence[Dim], defaults: Sequence[Dim]) -> Shape:
    """`defaults`, one for each axis of a tensor, with `values` at `axes`, or else at the first axes."""
    rank = len(defaults)
    axes = b.arange(len(values)) if axes is None else b.reshape(axes, [len(values)])
    if (fixed := fixed_axes(axes, rank)) is not None:
        b.check.axes(fixed, rank)
        return tuple(values[fixed.index(axis)] if axis in fixed else defaults[axis] for axis in range(rank))
    b.check.equal(size(b, b.reduce("sum", axis_mask(b, axes, rank), [0])), len(values), "an axis is given twice")
    return b.sizes(put(b, b.tensor(defaults, np.int64), axes, b.tensor(values, np.int64)))


def axis_mask(b: Builder, axes: Tensor, rank: int) -> Tensor:
    """[rank], with 1 at `axes` and 0 elsewhere."""
    axes = b.reshape(axes, [-1])
    positions = b.tensor([_from_zero(b, axis, rank) for axis in b.sizes(axes)], np.int64)
    return b.reduce("max", b.cast(b.one_hot(positions, rank), np.int64), [0])


def other_axes(b: Builder, axes: Tensor, rank: int) -> Tensor:
    """The axes that are not among `axes`, in order."""
    marks, positions = b.top_k(axis_mask(b, axes, rank), rank - axes.size + 1, 0, largest=False)
    b.check.equal(b.sizes(marks)[-1], 1, "an axis is given twice")
    return b.slice(positions, 0, stop=-1)


def put(b: Builder, vector: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    return b.apply(layers.ScatterND(), vector, b.unsqueeze(positions, [1]), values)


def along_axis(b: Builder, axis: Dim, rank: int, lower: Callable[[int], Tensor]) -> Tensor:
    """`lower(axis)`; an axis that comes at run time chooses among one branch for each."""
    if isinstance(axis, int):
        return lower(normalize_axis(axis, rank))
    chosen = b.tensor(_from_zero(b, axis, rank), np.int64)

    def choose(first: int) -> Tensor:
        if first == rank - 1:
            return lower(first)
        condition = Condition.of(b, b.elementwise("equal", chosen, first))
        return possible_branch(b, condition, lambda is_chosen: [lower(first) if is_chosen else choose(first + 1)])[0]

    return choose(0)


def _from_zero(b: Builder, axis: Dim, rank: int) -> Dim:
    for room in (axis + rank, rank - 1 - axis):
        b.check.at_least(room, 0, f"an axis does not fit a tensor of rank {rank}")
    return axis + is_negative(axis) * rank
