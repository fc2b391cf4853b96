"""Builder calls that compute. Numbers, arrays and dimensions serve as operands, and take the tensors' type."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from converter.ir import broadcasting
from converter.ir.dims import Dim, is_at_least
from converter.ir.graph import Tensor
from converter.ir.layers import ArgReduce, Cast, Elementwise, Gather, Iota, MatMul, NonZero, Reduce, TensorDot, TopK
from converter.ir.recorder import Operand
from converter.ir.shaping import Shaping, normalize_axis


class Arithmetic(Shaping):
    def elementwise(self, function: str, *operands: Operand) -> Tensor:
        """A function of `layers.FUNCTIONS`, with NumPy's broadcasting."""
        values = operands[1:] if function == "where" else operands
        dtype = next((value.dtype for value in values if isinstance(value, Tensor)), np.dtype(np.float32))
        tensors = [self.tensor(operand, dtype) for operand in operands]
        shapes = broadcasting.stretched([tensor.shape for tensor in tensors])
        return self.apply(Elementwise(function), *map(self.broadcast, tensors, shapes))

    def add(self, x: Operand, y: Operand) -> Tensor:
        return self.elementwise("add", x, y)

    def sub(self, x: Operand, y: Operand) -> Tensor:
        return self.elementwise("sub", x, y)

    def mul(self, x: Operand, y: Operand) -> Tensor:
        return self.elementwise("mul", x, y)

    def div(self, x: Operand, y: Operand) -> Tensor:
        """Integers round towards zero."""
        return self.elementwise("div", x, y)

    def minimum(self, x: Operand, y: Operand) -> Tensor:
        return self.elementwise("min", x, y)

    def maximum(self, x: Operand, y: Operand) -> Tensor:
        return self.elementwise("max", x, y)

    def clip(self, x: Tensor, low: Operand, high: Operand) -> Tensor:
        return self.elementwise("clip", x, low, high)

    def where(self, condition: Tensor, x: Operand, y: Operand) -> Tensor:
        """Two plain numbers give float32."""
        return self.elementwise("where", condition, x, y)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self.apply(Cast(np.dtype(dtype)), x)

    def arange(self, count: Dim) -> Tensor:
        """0, 1, ..., count - 1, as int64."""
        return self.apply(Iota(*self.as_sizes([count])))

    def reduce(
        self,
        function: Literal["sum", "mean", "prod", "min", "max"],
        x: Tensor,
        axes: Iterable[int],
        keep: bool = False,
    ) -> Tensor:
        """No axes reduce nothing."""
        reduced = tuple(sorted({normalize_axis(axis, x.rank) for axis in axes}))
        y = self.apply(Reduce(function, reduced), x) if reduced else x
        return y if keep else self.squeeze(y, reduced)

    def centre(self, x: Tensor, axes: Iterable[int]) -> Tensor:
        """x less its mean over `axes`.

        One of the elements is subtracted first, so that a large offset costs no digits and equal elements give 0.
        """
        reduced, sample = [normalize_axis(axis, x.rank) for axis in axes], x
        for axis in reduced:
            if is_at_least(x.shape[axis], 1):
                sample = self.narrow(sample, axis, 0, 1)
        sample = self.reduce("max", sample, [axis for axis in reduced if sample.shape[axis] != 1], keep=True)
        distances = self.sub(x, sample)
        return self.sub(distances, self.reduce("mean", distances, reduced, keep=True))

    def arg_reduce(
        self, function: Literal["min", "max"], x: Tensor, axis: int, keep: bool = False, last: bool = False
    ) -> Tensor:
        positions = self.apply(ArgReduce(function, normalize_axis(axis, x.rank), last), x)
        return positions if keep else self.squeeze(positions, [axis])

    def top_k(self, x: Tensor, k: Dim, axis: int, largest: bool = True) -> tuple[Tensor, Tensor]:
        """The values and their int64 positions."""
        (k,) = self.as_sizes([k])
        values, positions = self.apply_all(TopK(k, normalize_axis(axis, x.rank), largest), x)
        return values, positions

    def nonzero(self, x: Tensor) -> Tensor:
        """[count, rank] coordinates."""
        return self.apply(NonZero(self.fresh_symbol()), x)

    def gather(self, x: Tensor, indices: Operand, axis: int) -> Tensor:
        return self.apply(Gather(normalize_axis(axis, x.rank)), x, self.tensor(indices, np.int64))

    def one_hot(self, indices: Tensor, depth: Dim, axis: int = -1) -> Tensor:
        """Booleans, with a new axis at `axis`. An index outside [0, depth) gives none that is true."""
        columns = self.unsqueeze(self.cast(indices, np.int64), [axis])
        positions = self.align(self.arange(depth), columns.rank, normalize_axis(axis, columns.rank))
        return self.elementwise("equal", columns, positions)

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        """NumPy's `@`, vectors included."""
        if left.rank == 1:
            return self.squeeze(self.matmul(self.unsqueeze(left, [0]), right), [-1 if right.rank == 1 else -2])
        if right.rank == 1:
            return self.squeeze(self.matmul(left, self.unsqueeze(right, [1])), [-1])
        batches = broadcasting.stretched([left.shape[:-2], right.shape[:-2]])
        return self.apply(
            MatMul(), *(self.broadcast(x, batch + x.shape[-2:]) for x, batch in zip((left, right), batches))
        )

    def tensordot(self, left: Tensor, right: Tensor, axes: int | tuple[Sequence[int], Sequence[int]]) -> Tensor:
        """Sums over two lists of axes, or over a number of the last of `left` and the first of `right`."""
        left_axes, right_axes = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
        layer = TensorDot(
            tuple(normalize_axis(axis, left.rank) for axis in left_axes),
            tuple(normalize_axis(axis, right.rank) for axis in right_axes),
        )
        return self.apply(layer, left, right)
