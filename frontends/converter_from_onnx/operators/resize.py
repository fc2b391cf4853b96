"""Resize and Upsample. The usual forms are the Resize layer; the others gather and weigh cells, axis by axis."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor, dims, layers, normalize_axis
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import size

MODES: dict[str, Literal["nearest", "linear", "cubic"]] = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "cubic": "cubic",
    "bicubic": "cubic",
}
_ROUNDINGS: dict[str, Literal["floor", "ceil", "half_up", "half_down"]] = {
    "floor": "floor",
    "ceil": "ceil",
    "round_prefer_ceil": "half_up",
    "round_prefer_floor": "half_down",
}
_LAYER_COORDINATES: dict[str, Literal["asymmetric", "half_pixel", "align_corners"]] = {
    "asymmetric": "asymmetric",
    "half_pixel": "half_pixel",
    "align_corners": "align_corners",
}
_EXACT_DENOMINATOR = 256  # a size times a scale with no larger a denominator is exact in float32


@dataclass(frozen=True)
class _Axis:
    index: int
    old: Dim
    new: Dim
    scale: Tensor
    """A float32 scalar."""
    is_size_ratio: bool
    """Whether the scale is new / old, which one that the model gives need not be."""
    crop: tuple[Tensor, ...]
    """For tf_crop_and_resize, the start and the end as fractions."""

    @property
    def fixed_scale(self) -> float | None:
        return None if self.scale.value is None else float(self.scale.value)

    @property
    def is_unchanged(self) -> bool:
        return self.old == self.new and (self.is_size_ratio or self.fixed_scale == 1) and not self.crop


@OPERATORS.register("Resize", "Upsample")
def resize(b: Builder, op: Operator, x: Tensor, *operands: Tensor | None) -> Tensor:
    given = [operand if operand and operand.size != 0 else None for operand in operands]
    if op.opset < 11:  # which has only scales, at first as an attribute
        given = [None, given[0] if given else b.tensor(op.required("scales"), np.float32)]
    roi, scales, sizes = [*given, None, None][:3]
    mode = op.choice("mode", "nearest", MODES)
    if mode != "nearest" and x.dtype.kind != "f":
        raise UnsupportedError("runtimes differ in how they round interpolated integers", hint="resize floats instead")
    # Each of these bears on some modes only, and those read it.
    op.ignore("nearest_mode", "cubic_coeff_a", "exclude_outside", "extrapolation_value", "keep_aspect_ratio_policy")
    axes = [axis for axis in _axes(b, op, x, roi, scales, sizes) if not axis.is_unchanged]
    if layer := _layer(op, mode, axes):
        return b.apply(layer, x) if axes else x
    for axis in axes:
        positions = _COORDINATES[_coordinates(op)](b, b.cast(b.arange(axis.new), np.float32), axis)
        if mode == "nearest":
            x = _take(b, x, _nearest(b, op, positions, axis), axis)
        else:
            x = _interpolate(b, op, x, positions, axis)
        if axis.crop:
            inside = b.elementwise("equal", positions, b.clip(positions, 0, axis.old - 1))
            x = b.where(b.align(inside, x.rank, axis.index), x, op.option("extrapolation_value", 0.0))
    return x


def _axes(
    b: Builder, op: Operator, x: Tensor, roi: Tensor | None, scales: Tensor | None, sizes: Tensor | None
) -> list[_Axis]:
    indices = [normalize_axis(axis, x.rank) for axis in op.option("axes", range(x.rank))]
    b.check.axes(indices, x.rank)
    old, policy = [x.shape[index] for index in indices], op.option("keep_aspect_ratio_policy", "stretch")
    if sizes and not scales:
        new = list(b.as_sizes(b.sizes(b.reshape(sizes, [len(old)]))))
        factors = [b.div(b.tensor(after, np.float32), before) for before, after in zip(old, new)]
        if policy != "stretch":
            pick = op.choice("keep_aspect_ratio_policy", "", {"not_larger": b.minimum, "not_smaller": b.maximum})
            factors = [functools.reduce(pick, factors)] * len(old)
            new = [size(b, b.add(b.mul(factors[0], before), 0.5)) for before in old]
    elif scales and not sizes:
        factors = b.unstack(b.reshape(scales, [len(old)]), 0)
        new = [_scaled(b, before, factor) for before, factor in zip(old, factors)]
    else:
        raise UnsupportedError("needs either scales or sizes")
    crops: list[tuple[Tensor, ...]] = [()] * len(old)
    if _coordinates(op) == "tf_crop_and_resize":
        if not roi or not sizes:
            raise UnsupportedError("tf_crop_and_resize is supported only with a roi and sizes")
        ends = b.unstack(b.cast(b.reshape(roi, [2 * len(old)]), np.float32), 0)
        crops = list(zip(ends, ends[len(old) :]))
    is_size_ratio = [bool(sizes) and policy == "stretch"] * len(old)
    return list(map(_Axis, indices, old, b.as_sizes(new), factors, is_size_ratio, crops))


def _scaled(b: Builder, old: Dim, scale: Tensor) -> Dim:
    if scale.value is not None:
        numerator, denominator = float(scale.value).as_integer_ratio()
        if denominator <= _EXACT_DENOMINATOR:
            return old * numerator // denominator
    return size(b, b.mul(scale, old))


def _coordinates(op: Operator) -> str:
    default = "half_pixel" if op.opset >= 11 else "asymmetric"
    return op.choice("coordinate_transformation_mode", default, {name: name for name in _COORDINATES})


def _layer(op: Operator, mode: Literal["nearest", "linear", "cubic"], axes: list[_Axis]) -> layers.Resize | None:
    """The Resize layer, where it gives the same answer."""
    coordinates, scales = _coordinates(op), [axis.fixed_scale for axis in axes]
    if coordinates == "pytorch_half_pixel" and all(dims.is_at_least(axis.new, 2) for axis in axes):
        coordinates = "half_pixel"
    if op.flag("antialias") or op.flag("exclude_outside") or coordinates not in _LAYER_COORDINATES:
        return None
    # The layer multiplies by 1 / scale where ONNX divides. That can tip a choice of cell, unless both are exact.
    doubles = all(scale and scale >= 1 and math.log2(scale).is_integer() for scale in scales)
    if mode == "nearest" and (not doubles or coordinates == "align_corners"):
        return None
    ratios = tuple(1 / scale for scale in scales if scale)
    if all(axis.is_size_ratio for axis in axes):
        ratios = ()
    elif len(ratios) < len(axes):
        return None
    rounding = op.choice("nearest_mode", "round_prefer_floor" if op.opset >= 11 else "floor", _ROUNDINGS)
    indices, sizes = tuple(axis.index for axis in axes), tuple(axis.new for axis in axes)
    coefficient = op.option("cubic_coeff_a", -0.75)
    return layers.Resize(indices, sizes, mode, _LAYER_COORDINATES[coordinates], ratios or None, rounding, coefficient)


def _half_pixel(b: Builder, cells: Tensor, axis: _Axis) -> Tensor:
    return b.sub(b.div(b.add(cells, 0.5), axis.scale), 0.5)


def _half_pixel_symmetric(b: Builder, cells: Tensor, axis: _Axis) -> Tensor:
    left_over = b.sub(axis.old, b.div(axis.new, axis.scale))
    return b.add(_half_pixel(b, cells, axis), b.div(left_over, 2))


def _pytorch_half_pixel(b: Builder, cells: Tensor, axis: _Axis) -> Tensor:
    return b.mul(_half_pixel(b, cells, axis), dims.minimum(axis.new - 1, 1))


def _align_corners(b: Builder, cells: Tensor, axis: _Axis) -> Tensor:
    return b.div(b.mul(cells, axis.old - 1), dims.maximum(axis.new - 1, 1))


def _crop(b: Builder, cells: Tensor, axis: _Axis) -> Tensor:
    start, end = axis.crop
    cells = b.add(cells, b.mul(b.tensor(dims.is_zero(axis.new - 1), np.float32), 0.5))  # a lone cell reads the middle
    return b.add(b.mul(start, axis.old - 1), _align_corners(b, b.mul(cells, b.sub(end, start)), axis))


_COORDINATES: dict[str, Callable[[Builder, Tensor, _Axis], Tensor]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _half_pixel_symmetric,
    "pytorch_half_pixel": _pytorch_half_pixel,
    "align_corners": _align_corners,
    "asymmetric": lambda b, cells, axis: b.div(cells, axis.scale),
    "tf_half_pixel_for_nn": lambda b, cells, axis: b.div(b.add(cells, 0.5), axis.scale),
    "tf_crop_and_resize": _crop,
}


def _nearest(b: Builder, op: Operator, positions: Tensor, axis: _Axis) -> Tensor:
    below, above = b.elementwise("floor", positions), b.elementwise("ceil", positions)
    if op.opset < 11:
        return b.where(b.elementwise("less", axis.scale, 1), above, below)
    return {
        "floor": below,
        "ceil": above,
        "half_up": b.elementwise("floor", b.add(positions, 0.5)),
        "half_down": b.elementwise("ceil", b.sub(positions, 0.5)),
    }[op.choice("nearest_mode", "round_prefer_floor", _ROUNDINGS)]


def _interpolate(b: Builder, op: Operator, x: Tensor, positions: Tensor, axis: _Axis) -> Tensor:
    """Weighs the cells around each position by a kernel, which `antialias` stretches when the axis shrinks."""
    cubic = op.option("mode", "") == "cubic"
    squeeze = b.minimum(axis.scale, 1) if op.flag("antialias") else b.tensor(1, np.float32)
    reach = size(b, b.elementwise("ceil", b.div(2 if cubic else 1, squeeze)))
    positions = b.unsqueeze(positions, [1])
    cells = b.add(b.elementwise("floor", positions), b.cast(b.sub(b.arange(2 * reach), reach - 1), np.float32))
    distances = b.mul(b.elementwise("abs", b.sub(cells, positions)), squeeze)
    weights = _cubic(b, distances, op.option("cubic_coeff_a", -0.75)) if cubic else b.maximum(b.sub(1, distances), 0)
    if op.flag("exclude_outside"):
        weights = b.where(b.elementwise("equal", cells, b.clip(cells, 0, axis.old - 1)), weights, 0)
    weights = b.cast(b.div(weights, b.reduce("sum", weights, [1], keep=True)), x.dtype)
    taps = _take(b, x, cells, axis)
    return b.reduce("sum", b.mul(taps, b.align(weights, taps.rank, axis.index)), [axis.index + 1])


def _cubic(b: Builder, distances: Tensor, a: float) -> Tensor:
    """Keys's kernel, in factors that make it exactly 0 at distances 1 and 2."""
    d = b.minimum(distances, 2)
    near = b.sub(b.mul(b.sub(b.mul(d, a + 2), 1), d), 1)
    far = b.mul(b.mul(b.sub(d, 2), b.sub(d, 2)), a)
    return b.mul(b.sub(d, 1), b.where(b.elementwise("less", d, 1), near, far))


def _take(b: Builder, x: Tensor, cells: Tensor, axis: _Axis) -> Tensor:
    return b.gather(x, b.clip(b.cast(cells, np.int64), 0, axis.old - 1), axis.index)
