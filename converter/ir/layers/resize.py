"""Resampling on a regular grid."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, Shape, maximum, minimum
from converter.ir.layer import Layer, Order
from converter.ir.layers.elementwise import from_axis
from converter.ir.types import Array, TensorType, with_dim

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Resize(Layer):
    """Resamples each of `axes` to its size in `sizes`. Cells outside the input repeat its edge.

    Output cell i reads the input at a position that is computed in float32, as the frameworks do, with r the ratio:
    "asymmetric" i * r; "half_pixel" (i + 0.5) * r - 0.5; "align_corners" i * r with r = (in - 1) / (out - 1),
    or 0 for one cell. For the first two r is in / out, unless `ratios` gives it.
    """

    axes: tuple[int, ...]
    sizes: Shape
    mode: Literal["nearest", "linear", "cubic"]
    coordinates: Literal["asymmetric", "half_pixel", "align_corners"]
    ratios: tuple[float, ...] | None = None
    rounding: Literal["floor", "ceil", "half_up", "half_down"] = "floor"
    """How "nearest" makes a position whole."""
    cubic_coefficient: float = -0.75

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.same_dtype(x, kinds="biuf" if self.mode == "nearest" else "f")
        check.axes(self.axes, x.rank)
        check.that(len(self.axes) == len(self.sizes) == len(self.ratios or self.axes), "needs a size for each axis")
        shape = x.shape
        for axis, size in zip(self.axes, self.sizes):
            check.at_least(minimum(shape[axis], size), 1, "cannot resize from or to an empty axis")
            shape = with_dim(shape, axis, size)
        return x.with_shape(shape)

    def evaluate(self, x: Array) -> Array:
        for index, axis in enumerate(self.axes):
            method = self.mode, self.coordinates, self.ratios[index] if self.ratios else None, self.rounding
            taps = resize_taps(x.shape[axis], int(self.sizes[index]), *method, self.cubic_coefficient)
            terms = [x.take(cells, axis) * from_axis(weights.astype(x.dtype), x, axis) for cells, weights in taps]
            x = functools.reduce(np.add, terms)
        return x

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        for index, axis in enumerate(self.axes):
            positions = self._positions(b, index, x.shape[axis])
            if self.mode == "nearest":
                x = _take(b, x, self._nearest(b, positions), axis)
                continue
            terms = []
            for tap in (0, 1) if self.mode == "linear" else (-1, 0, 1, 2):
                cells = b.add(b.elementwise("floor", positions), tap)
                weights = self._weights(b, b.elementwise("abs", b.sub(positions, cells)), inner=tap in (0, 1))
                terms.append(b.mul(_take(b, x, cells, axis), b.align(b.cast(weights, x.dtype), x.rank, axis)))
            x = functools.reduce(b.add, terms)
        return x

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return outputs[0].size * len(self.axes) * {"nearest": 0, "linear": 3, "cubic": 7}[self.mode]

    def title(self, *inputs: Tensor) -> str:
        return f"Resize, {self.mode}"

    def is_identity(self, *inputs: Tensor) -> bool:
        return self.sizes == tuple(inputs[0].shape[axis] for axis in self.axes) and set(self.ratios or ()) <= {1}

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        return replace(self, axes=tuple(order[axis] for axis in self.axes))

    def _positions(self, b: Builder, index: int, old: Dim) -> Tensor:
        new = self.sizes[index]
        cells = b.cast(b.arange(new), np.float32)
        if self.coordinates == "align_corners":
            return b.mul(cells, b.div(b.tensor(old - 1, np.float32), maximum(new - 1, 1)))
        ratio = self.ratios[index] if self.ratios else b.div(b.tensor(old, np.float32), new)
        return b.mul(cells, ratio) if self.coordinates == "asymmetric" else b.sub(b.mul(b.add(cells, 0.5), ratio), 0.5)

    def _nearest(self, b: Builder, positions: Tensor) -> Tensor:
        if self.rounding == "half_up":
            return b.elementwise("floor", b.add(positions, 0.5))
        if self.rounding == "half_down":
            return b.elementwise("ceil", b.sub(positions, 0.5))
        return b.elementwise(self.rounding, positions)

    def _weights(self, b: Builder, distances: Tensor, *, inner: bool) -> Tensor:
        if self.mode == "linear":
            return b.sub(1, distances)
        a = self.cubic_coefficient
        weights = b.tensor(0, np.float32)
        for coefficient in (a + 2, -a - 3, 0, 1) if inner else (a, -5 * a, 8 * a, -4 * a):
            weights = b.add(b.mul(weights, distances), coefficient)
        return weights


def resize_taps(
    old: int,
    new: int,
    mode: str,
    coordinates: str,
    ratio: float | None = None,
    rounding: str = "floor",
    cubic_coefficient: float = -0.75,
) -> list[tuple[Array, Array]]:
    """For each tap along one axis, the input cell that each output cell reads, and its weight."""
    if coordinates == "align_corners":
        ratio = (old - 1) / (new - 1) if new > 1 else 0
    shift = 0.5 if coordinates == "half_pixel" else 0
    positions = (np.arange(new, dtype=np.float32) + shift) * np.float32(old / new if ratio is None else ratio) - shift
    taps = []
    if mode == "nearest":
        nudge = 0.5 if rounding.startswith("half") else 0
        cells = np.floor(positions + nudge) if rounding in ("floor", "half_up") else np.ceil(positions - nudge)
        taps.append((cells, np.ones_like(cells)))
    for tap in {"nearest": (), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}[mode]:
        cells = np.floor(positions) + tap
        d, a = np.abs(positions - cells), cubic_coefficient
        cubic = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)
        taps.append((cells, 1 - d if mode == "linear" else cubic))
    return [(cells.astype(np.int64).clip(0, old - 1), weights) for cells, weights in taps]


def _take(b: Builder, x: Tensor, cells: Tensor, axis: int) -> Tensor:
    return b.gather(x, b.clip(b.cast(cells, np.int64), 0, x.shape[axis] - 1), axis)
