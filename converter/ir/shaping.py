"""Builder calls that rearrange tensors. Axes may be negative, and a call that changes nothing adds no layer."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from converter.errors import InvalidModelError
from converter.ir import broadcasting
from converter.ir.dims import Dim, Expr, ceil_div, is_negative, is_read_at_run_time, maximum, minimum, product
from converter.ir.graph import Tensor
from converter.ir.layers import Broadcast, Concat, Pad, Repeat, Reshape, Slice, Tile, Transpose
from converter.ir.recorder import Operand, Recorder
from converter.ir.types import as_shape, with_dim

_NO_END = 2**31 - 1  # what frameworks write for a slice that runs to the end


def normalize_axis(axis: int, rank: int) -> int:
    """`axis` counted from 0."""
    if not -rank <= axis < rank:
        raise InvalidModelError(f"axis {axis} does not fit a tensor of rank {rank}")
    return int(axis) % rank


class Shaping(Recorder):
    def reshape(self, x: Tensor, shape: Iterable[Dim]) -> Tensor:
        """A -1 stands for the size that is left, at every input size; so does a run-time value that is -1."""
        given = list(as_shape(shape))
        self.check.that(given.count(-1) <= 1, f"shape {given} has more than one -1")
        open_axes = [given.index(-1)] if -1 in given else [i for i, dim in enumerate(given) if is_read_at_run_time(dim)]
        dims = list(given)
        for axis in open_axes:
            left = _size_left(list(x.shape), given[:axis] + given[axis + 1 :])
            dims[axis] = left if len(open_axes) == 1 else given[axis] + is_negative(given[axis]) * (left + 1)
            self.check.equal((given[axis] + 1) * (given[axis] - dims[axis]), 0, "the shape does not fit the tensor")
        return self._reshape_exactly(x, self.as_sizes(dims))

    def as_matrix(self, x: Tensor, axis: int) -> Tensor:
        """The axes before `axis` merged into rows, and the others into columns."""
        return self.reshape(x, [product(x.shape[:axis]), product(x.shape[axis:])])

    def squeeze(self, x: Tensor, axes: Iterable[int]) -> Tensor:
        dropped = {normalize_axis(axis, x.rank) for axis in axes}
        for axis in dropped:
            self.check.equal(x.shape[axis], 1, f"axis {axis} of {list(x.shape)} cannot be dropped")
        return self._reshape_exactly(x, (size for axis, size in enumerate(x.shape) if axis not in dropped))

    def unsqueeze(self, x: Tensor, axes: Iterable[int]) -> Tensor:
        """`axes` count in the result."""
        return self._reshape_exactly(x, broadcasting.align_around(x.shape, list(axes)))

    def align(self, x: Tensor, rank: int, axis: int) -> Tensor:
        """x with axes of size 1 around it, so that it broadcasts from `axis` against a tensor of `rank`."""
        return self._reshape_exactly(x, broadcasting.align_at(x.shape, rank, axis))

    def transpose(self, x: Tensor, order: Iterable[int]) -> Tensor:
        order = tuple(normalize_axis(axis, x.rank) for axis in order)
        return x if order == tuple(range(x.rank)) else self.apply(Transpose(order), x)

    def move_axis(self, x: Tensor, source: int, destination: int) -> Tensor:
        order = list(range(x.rank))
        order.insert(normalize_axis(destination, x.rank), order.pop(normalize_axis(source, x.rank)))
        return self.transpose(x, order)

    def broadcast(self, x: Tensor, shape: Iterable[Dim], added_axes: Iterable[int] | None = None) -> Tensor:
        """x stretched to `shape`, of which it lacks `added_axes`, or else the first ones."""
        shape = self.as_sizes(shape)
        x = self.unsqueeze(x, range(len(shape) - x.rank) if added_axes is None else added_axes)
        return x if shape == x.shape else self.apply(Broadcast(shape), x)

    def broadcast_like(self, x: Tensor, other: Tensor, axes: Iterable[tuple[int, int]] | None = None) -> Tensor:
        """x stretched to the shape of `other`, or only along `axes`: pairs of (axis of x, axis of other)."""
        shape = other.shape if axes is None else x.shape
        for axis, other_axis in axes or ():
            shape = with_dim(shape, normalize_axis(axis, x.rank), other.shape[normalize_axis(other_axis, other.rank)])
        return self.broadcast(x, shape)

    def expand(self, x: Tensor, shape: Iterable[Dim]) -> Tensor:
        """x broadcast against `shape`, whose ones stretch too."""
        shapes = broadcasting.stretched([x.shape, shape := self.as_sizes(shape)])
        for given, target in zip(shape, shapes[1]):
            self.check.equal((given - 1) * (given - target), 0, f"cannot expand {list(x.shape)} to {list(shape)}")
        return self.broadcast(x, broadcasting.combine(self.check, shapes))

    def full(self, shape: Iterable[Dim], value: Operand, dtype: DTypeLike) -> Tensor:
        return self.broadcast(self.tensor(value, dtype), shape)

    def tile(self, x: Tensor, counts: Iterable[Dim]) -> Tensor:
        """a b a b along each axis. Of `counts` and the axes of x, the fewer get ones in front."""
        counts = self.as_sizes(counts)
        x = self.unsqueeze(x, range(len(counts) - x.rank))
        return x if set(counts) <= {1} else self.apply(Tile(broadcasting.align_right(counts, x.rank)), x)

    def repeat(self, x: Tensor, count: Dim, axis: int) -> Tensor:
        """a a b b along `axis`."""
        counts = with_dim((1,) * x.rank, normalize_axis(axis, x.rank), *self.as_sizes([count]))
        return x if count == 1 else self.apply(Repeat(counts), x)

    def slice(self, x: Tensor, axis: int, start: Dim | None = None, stop: Dim | None = None, step: int = 1) -> Tensor:
        """Python's `start:stop:step` along `axis`."""
        self.check.that(step != 0, "a step is zero")
        size = x.shape[normalize_axis(axis, x.rank)]
        low, high = (0, size) if step > 0 else (-1, size - 1)

        def place(index: Dim) -> Dim:
            (index,) = as_shape([index])
            if isinstance(index, int) and abs(index) >= _NO_END:
                return high if index > 0 else low
            return minimum(maximum(index + is_negative(index) * size, low), high)

        first, end = (low, high) if step > 0 else (high, low)
        first, end = first if start is None else place(start), end if stop is None else place(stop)
        count = maximum(ceil_div(end - first if step > 0 else first - end, abs(int(step))), 0)
        return self._slice(x, axis, first, self.as_sizes([count])[0], int(step))

    def narrow(self, x: Tensor, axis: int, start: Dim, count: Dim) -> Tensor:
        """Exactly `count` elements from `start`, which must all exist."""
        start, count = *as_shape([start]), *self.as_sizes([count])
        reason = f"{count} elements from {start} do not lie within axis {axis} of {list(x.shape)}"
        self.check.at_least(minimum(start, count), 0, reason)
        self.check.at_least(x.shape[normalize_axis(axis, x.rank)], start + count, reason)
        return self._slice(x, axis, start, count, 1)

    def split(self, x: Tensor, parts: int | Sequence[Dim], axis: int) -> list[Tensor]:
        """Into a number of equal parts, or into parts of the given sizes."""
        size = x.shape[normalize_axis(axis, x.rank)]
        counts = as_shape(parts) if isinstance(parts, Sequence) else (size // int(parts),) * parts
        self.check.equal(sum(counts), size, f"axis {axis} of {list(x.shape)} does not split into {parts}")
        return [self.narrow(x, axis, sum(counts[:index]), count) for index, count in enumerate(counts)]

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        self.check.that(bool(parts), "there is nothing to join")
        axis = normalize_axis(axis, parts[0].rank)
        return parts[0] if len(parts) == 1 else self.apply(Concat(axis), *parts)

    def stack(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return self.concat([self.unsqueeze(part, [axis]) for part in parts], axis)

    def unstack(self, x: Tensor, axis: int) -> list[Tensor]:
        count = int(x.shape[normalize_axis(axis, x.rank)])
        return [self.squeeze(self.narrow(x, axis, index, 1), [axis]) for index in range(count)]

    def pad(
        self,
        x: Tensor,
        pads: Iterable[Sequence[Dim]],
        mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
        fill: Operand = 0,
    ) -> Tensor:
        """(before, after) for each axis. Negative ones crop, before the others pad."""
        pairs = [as_shape(pair) for pair in pads]
        self.check.that(len(pairs) == x.rank, f"needs pads for each axis of {list(x.shape)}")
        for axis, (before, after) in enumerate(pairs):
            x = self.narrow(x, axis, maximum(-before, 0), x.shape[axis] + minimum(before, 0) + minimum(after, 0))
        sides = [self.as_sizes(maximum(side, 0) for side in pair) for pair in pairs]
        grown = tuple((before, after) for before, after in sides)
        if set(grown) <= {(0, 0)}:
            return x
        return self.apply(Pad(grown, mode), x, self.reshape(self.tensor(fill, x.dtype), ()))

    def shape_of(self, x: Tensor, dtype: DTypeLike = np.int64) -> Tensor:
        return self.tensor(x.shape, dtype)

    def _reshape_exactly(self, x: Tensor, shape: Iterable[Dim]) -> Tensor:
        shape = tuple(shape)
        return x if shape == x.shape else self.apply(Reshape(shape), x)

    def _slice(self, x: Tensor, axis: int, start: Dim, count: Dim, step: int) -> Tensor:
        if (start, count, step) == (0, x.shape[axis], 1):
            return x
        steps = tuple(step if index == axis % x.rank else 1 for index in range(x.rank))
        return self.apply(Slice(with_dim((0,) * x.rank, axis, start), with_dim(x.shape, axis, count), steps), x)


def _size_left(old: list[Dim], given: list[Dim]) -> Dim:
    """Cancels equal dimensions first, so that the answer stands even where they are zero."""
    divisor: Dim = 1
    for dim in given:
        if dim in old:
            old.remove(dim)
        else:
            divisor *= dim
    total = product(old)
    if isinstance(divisor, Expr) and total // divisor * divisor == total:
        return total // divisor
    return total // maximum(divisor, 1)
