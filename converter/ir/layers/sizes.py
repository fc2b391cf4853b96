"""Layers that turn dimensions into data, and data into dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, Shape, Symbol
from converter.ir.layer import FixedAxes
from converter.ir.types import Array, DType, TensorType

if TYPE_CHECKING:
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Sizes(FixedAxes):
    """A small tensor whose elements are dimensions: what remains of the source's shape arithmetic."""

    values: Shape
    shape: tuple[int, ...]
    dtype: DType

    def infer(self, check: Checks) -> TensorType:
        return TensorType(self.dtype, self.shape)

    def evaluate(self) -> Array:
        return np.array(self.values, np.int64).astype(self.dtype).reshape(self.shape)


@dataclass(frozen=True, eq=False, repr=False)
class ReadSizes(FixedAxes):
    """Binds one symbol to each element of an integer tensor. It has no outputs."""

    names: tuple[Symbol, ...]

    def infer(self, check: Checks, x: TensorType) -> tuple[()]:
        check.same_dtype(x, kinds="iu")
        check.equal(x.size, len(self.names), "needs a symbol for each element")
        return ()

    def evaluate(self, x: Array) -> tuple[()]:
        return ()

    @property
    def defines(self) -> tuple[Symbol, ...]:
        return self.names


@dataclass(frozen=True, eq=False, repr=False)
class Iota(FixedAxes):
    """0, 1, ..., count - 1."""

    count: Dim

    def infer(self, check: Checks) -> TensorType:
        return TensorType(np.int64, [self.count])

    def evaluate(self) -> Array:
        return np.arange(int(self.count), dtype=np.int64)
