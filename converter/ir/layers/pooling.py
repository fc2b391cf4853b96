"""Pooling, over any number of spatial axes. The channel axis is 1 or -1."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, Shape, product
from converter.ir.layer import Spatial
from converter.ir.layers.reduction import value_range
from converter.ir.types import Array, TensorType
from converter.ir.windows import (
    Pads,
    count_windows,
    describe_window,
    join_channels,
    sliding_windows,
    split_channels,
)

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class _Pool(Spatial):
    kernel: Shape
    strides: Shape
    dilations: tuple[int, ...]
    pads: Pads
    channel_axis: int = 1

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        batch, channels, sizes = split_channels(check, x, self.channel_axis)
        counts = count_windows(check, sizes, self.kernel, self.strides, self.dilations, self.pads)
        return x.with_shape(join_channels(batch, channels, counts, self.channel_axis))

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return outputs[0].size * product(self.kernel)

    def title(self, *inputs: Tensor) -> str:
        return f"{type(self).__name__} {describe_window(self.kernel, self.strides, self.dilations)}"

    @property
    def has_one_cell_windows(self) -> bool:
        return {*self.kernel, *self.strides} == {1} and set(self.pads) == {(0, 0)}


class MaxPool(_Pool):
    """Padding holds the type's lowest value."""

    def evaluate(self, x: Array) -> Array:
        x = np.moveaxis(x, self.channel_axis, 1)
        windows = sliding_windows(x, self.kernel, self.strides, self.dilations, self.pads, value_range(x.dtype)[0])
        y: Array = windows.max(tuple(range(x.ndim, windows.ndim)))
        return np.moveaxis(y, 1, self.channel_axis)

    def is_identity(self, *inputs: Tensor) -> bool:
        return self.has_one_cell_windows


class ArgMaxPool(_Pool):
    """Where each window's first maximum lies, as a row-major position among the input's spatial cells."""

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return TensorType(np.int64, super().infer(check, x).shape)

    def evaluate(self, x: Array) -> Array:
        x = np.moveaxis(x, self.channel_axis, 1)
        cells = np.arange(math.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:])
        window = self.kernel, self.strides, self.dilations, self.pads
        values = sliding_windows(x, *window, value_range(x.dtype)[0])
        taps = tuple(range(x.ndim, values.ndim))
        is_best = ~(values < values.max(taps, keepdims=True))
        positions: Array = np.where(is_best, sliding_windows(cells, *window, cells.size), cells.size).min(taps)
        return np.moveaxis(positions.astype(np.int64), 1, self.channel_axis)


@dataclass(frozen=True, eq=False, repr=False)
class AveragePool(_Pool):
    """Each window's sum over the number of its cells that lie in the image or in `counted_pads`, a part of `pads`."""

    counted_pads: Pads | None = None

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.same_dtype(x, kinds="f")
        return super().infer(check, x)

    def evaluate(self, x: Array) -> Array:
        x = np.moveaxis(x, self.channel_axis, 1)
        counted = np.minimum(np.array(self.counted_pads or 0), np.array(self.pads))
        ones = np.pad(np.ones(x.shape[2:], x.dtype), counted, constant_values=1)[None, None]
        window, taps = (self.kernel, self.strides, self.dilations), tuple(range(-len(self.kernel), 0))
        sums = sliding_windows(x, *window, self.pads, 0).sum(taps, np.float64)
        counts = sliding_windows(ones, *window, list(np.array(self.pads) - counted), 0).sum(taps, np.float64)
        return np.moveaxis(np.asarray(sums / counts, x.dtype), 1, self.channel_axis)

    def is_identity(self, *inputs: Tensor) -> bool:
        return self.has_one_cell_windows


@dataclass(frozen=True, eq=False, repr=False)
class GlobalAveragePool(Spatial):
    """The mean of each channel; the spatial axes keep size 1."""

    channel_axis: int = 1

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        batch, channels, sizes = split_channels(check, x, self.channel_axis)
        shape = join_channels(batch, channels, [1] * len(sizes), self.channel_axis)
        return TensorType(check.same_dtype(x, kinds="f"), shape)

    def evaluate(self, x: Array) -> Array:
        axes = range(2, x.ndim) if self.channel_axis == 1 else range(1, x.ndim - 1)
        return np.asarray(x.mean(tuple(axes), np.float64, keepdims=True), x.dtype)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.reduce("mean", x, range(2, x.rank) if self.channel_axis == 1 else range(1, x.rank - 1), keep=True)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return inputs[0].size
