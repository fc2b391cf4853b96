"""What is known of a tensor before the model runs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from converter.ir.dims import Dim, Expr, Shape, product

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero point), with one pair for the tensor or one for each position along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None


@dataclass(frozen=True, init=False)
class TensorType:
    """An element type and a shape. `quantization` tells what the integers stand for, and changes no computation."""

    dtype: DType
    shape: Shape
    quantization: Quantization | None = field(compare=False)

    def __init__(self, dtype: DTypeLike, shape: Iterable[Dim], quantization: Quantization | None = None) -> None:
        object.__setattr__(self, "dtype", np.dtype(dtype))
        object.__setattr__(self, "shape", as_shape(shape))
        object.__setattr__(self, "quantization", quantization)

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return product(self.shape)

    @property
    def nbytes(self) -> Dim:
        return self.size * self.dtype.itemsize

    @property
    def is_static(self) -> bool:
        return not any(isinstance(dim, Expr) for dim in self.shape)

    def with_shape(self, shape: Iterable[Dim]) -> TensorType:
        """The type of the same elements in another arrangement."""
        survives = self.quantization is not None and self.quantization.axis is None
        return TensorType(self.dtype, shape, self.quantization if survives else None)


def as_shape(dims: Iterable[Dim]) -> Shape:
    """A tuple in which NumPy's integers, which overflow, have become Python's."""
    return tuple(dim if isinstance(dim, Expr) else int(dim) for dim in dims)


def with_dim(shape: Shape, axis: int, *dims: Dim) -> Shape:
    """`shape` with `dims` (none, one or several) in place of the one at `axis`."""
    axis %= len(shape)
    return (*shape[:axis], *dims, *shape[axis + 1 :])
