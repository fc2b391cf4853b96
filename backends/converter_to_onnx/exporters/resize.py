"""Resize, where ONNX's is sure to read the same cells. The rest decomposes into gathers."""

from dataclasses import replace

import numpy as np

from converter.ir import Array, Builder, Dim, Tensor, TensorType, layers

from ..program import Value
from ..table import EXPORTERS, LOWERINGS, is_single
from ..writer import Writer
from .windows import are_fixed

_ROUNDINGS = {"floor": "floor", "ceil": "ceil", "half_up": "round_prefer_ceil", "half_down": "round_prefer_floor"}
_POWERS_OF_TWO = [2**exponent for exponent in range(8)]


def _is_onnx_resize(layer: layers.Resize, opset: int, x: TensorType) -> bool:
    spans = [(x.shape[axis], size) for axis, size in zip(layer.axes, layer.sizes)]
    if not all(_has_ratio(old, new, ratio) for (old, new), ratio in zip(spans, layer.ratios or ())):
        return False
    if layer.mode == "nearest":
        has_kernel = is_single(x) or x.dtype.itemsize < 4 or x.dtype == np.int32
        return has_kernel and all(_picks_same_cells(layer, old, new) for old, new in spans)
    ranks = (4, 5) if layer.mode == "linear" else (4,)
    return is_single(x) and x.rank in ranks and min(layer.axes, default=2) >= 2


@EXPORTERS.register(layers.Resize, when=_is_onnx_resize)
def resize(w: Writer, layer: layers.Resize, x: Tensor) -> Value:
    sizes = dict(zip(layer.axes, layer.sizes))
    shape = [sizes.get(axis, size) for axis, size in enumerate(x.shape)]
    factors = [_factor(old, new) for old, new in zip(x.shape, shape)]
    nothing = np.zeros(0, np.float32) if w.opset < 13 else None
    target = [np.array(factors, np.float32)] if all(factors) else [nothing, shape]
    if layer.mode == "nearest" and all(factors) and _repeats_cells(layer):
        layer = replace(layer, coordinates="asymmetric", rounding="floor")  # the form that every runtime has
    return w.op(
        "Resize",
        x,
        nothing,
        *target,
        mode=layer.mode,
        coordinate_transformation_mode=layer.coordinates,
        nearest_mode=_ROUNDINGS[layer.rounding] if layer.mode == "nearest" else None,
        cubic_coeff_a=float(layer.cubic_coefficient) if layer.mode == "cubic" else None,
    )


def _is_channels_last(layer: layers.Resize, opset: int, x: TensorType) -> bool:
    return layer.mode != "nearest" and x.rank in (4, 5) and 1 in layer.axes and {0, x.rank - 1}.isdisjoint(layer.axes)


@LOWERINGS.register(layers.Resize, when=_is_channels_last)
def resize_channels_first(b: Builder, layer: layers.Resize, x: Tensor) -> Tensor:
    moved = replace(layer, axes=tuple(axis + 1 for axis in layer.axes))
    return b.move_axis(b.apply(moved, b.move_axis(x, -1, 1)), 1, -1)


def _factor(old: Dim, new: Dim) -> int:
    """The whole number of times that an axis grows, or else 0."""
    factor = 1 if old == new else new // old
    return factor if isinstance(factor, int) and old * factor == new else 0


def _has_ratio(old: Dim, new: Dim, ratio: float) -> bool:
    if factor := _factor(old, new):
        old, new = 1, factor
    return are_fixed([old, new]) and bool(np.float32(int(old) / int(new)) == np.float32(ratio))


def _repeats_cells(layer: layers.Resize) -> bool:
    """Whether nearest, by a whole factor, gives each cell equally often."""
    return layer.coordinates == "half_pixel" and layer.rounding.startswith("half")


def _picks_same_cells(layer: layers.Resize, old: Dim, new: Dim) -> bool:
    """A position next to a cell's border can fall on either side, as runtimes round their arithmetic differently."""
    if old == new or (_factor(old, new) in _POWERS_OF_TWO and layer.coordinates != "align_corners"):
        return True
    if not are_fixed([old, new]):
        return False
    old, new = int(old), int(new)
    wanted = replace(layer, axes=(0,), sizes=(new,), ratios=None).evaluate(np.arange(old))
    return all(np.array_equal(wanted, _onnx_cells(layer, old, new, dtype)) for dtype in (np.float32, np.float64))


def _onnx_cells(layer: layers.Resize, old: int, new: int, dtype: type[np.floating]) -> Array:
    """The cells by the standard's formulas, which divide by the scale."""
    cells = np.arange(new, dtype=dtype)
    if layer.coordinates == "align_corners":
        positions = cells * (old - 1) / max(new - 1, 1)
    else:
        shift = 0.5 if layer.coordinates == "half_pixel" else 0
        positions = (cells + shift) / dtype(new / old) - shift
    nudge = 0.5 if layer.rounding.startswith("half") else 0
    whole = np.floor(positions + nudge) if layer.rounding in ("floor", "half_up") else np.ceil(positions - nudge)
    return np.asarray(whole.clip(0, old - 1))
