"""Resampling. What the two operators cannot do is left to the layer's decomposition, which gathers."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Dim, Tensor, layers
from converter.ir.dims import product

from ..table import Op, exporter, rule
from .common import NARROW

_NEAREST_ROUNDING = {"asymmetric": "floor", "half_pixel": "half_up", "align_corners": "half_up"}
"""How RESIZE_NEAREST_NEIGHBOR rounds with each kind of coordinates."""


@rule(layers.Resize, integer=True)
def resize_as_an_image(b: Builder, op: Op[layers.Resize], x: Tensor) -> Tensor | None:
    """One axis or two neighbours become the height and the width, with no transpose."""
    layer = op.layer
    if (x.rank, layer.axes) == (4, (1, 2)):
        return None
    if layer.is_identity(x) and op.integer is None:
        return x
    ratios = dict(zip(layer.axes, layer.ratios or [1.0] * len(layer.axes)))
    changed = sorted(axis for axis in layer.axes if op.result.shape[axis] != x.shape[axis] or ratios[axis] != 1)
    if not changed or changed[-1] - changed[0] > 1:
        return None
    first = 1 if x.rank == 4 and set(changed) <= {1, 2} else changed[0]
    old, new = (*x.shape, 1), (*op.result.shape, 1)
    image = b.reshape(x, (product(old[:first]), *old[first : first + 2], product(old[first + 2 :])))
    kept_ratios = (ratios.get(first, 1.0), ratios.get(first + 1, 1.0)) if layer.ratios else None
    resized = op.apply(b, replace(layer, axes=(1, 2), sizes=new[first : first + 2], ratios=kept_ratios), image)
    return b.reshape(resized, op.result.shape)


@exporter(layers.Resize, integer=True)
def resize(b: Builder, op: Op[layers.Resize], x: Tensor) -> Tensor | None:
    layer = op.layer
    if (x.rank, layer.axes) != (4, (1, 2)) or x.dtype.name not in ("float32", *NARROW) or layer.mode == "cubic":
        return None
    choices = [layer.coordinates] if layer.mode == "linear" else list(_NEAREST_ROUNDING)
    for coordinates in choices:
        if all(_reads_alike(layer, index, x.shape[index + 1], coordinates) for index in (0, 1)):
            return op.builtin(
                b,
                "RESIZE_BILINEAR" if layer.mode == "linear" else "RESIZE_NEAREST_NEIGHBOR",
                x,
                layer.sizes,
                align_corners=coordinates == "align_corners",
                half_pixel_centers=coordinates == "half_pixel",
            )
    return None


def _reads_alike(layer: layers.Resize, index: int, old: Dim, coordinates: str) -> bool:
    """Whether the operator with these coordinates reads what the layer reads along one of its axes."""
    new, ratio = layer.sizes[index], layer.ratios[index] if layer.ratios else None
    if layer.mode == "nearest" and isinstance(old, int) and isinstance(new, int):
        ((wanted, _),) = layers.resize_taps(old, new, "nearest", layer.coordinates, ratio, layer.rounding)
        return np.array_equal(wanted, _nearest_cells(old, new, coordinates))
    rounds_alike = layer.mode == "linear" or layer.rounding == _NEAREST_ROUNDING[coordinates]
    return coordinates == layer.coordinates and rounds_alike and (ratio is None or _is_ratio(ratio, old, new, layer))


def _is_ratio(ratio: float, old: Dim, new: Dim, layer: layers.Resize) -> bool:
    if layer.coordinates == "align_corners":  # these disregard it
        return True
    if isinstance(old, int) and isinstance(new, int):
        return bool(np.float32(old / new) == np.float32(ratio))
    factor = round(1 / ratio)
    return new == old * factor and bool(np.float32(1 / factor) == np.float32(ratio))


def _nearest_cells(old: int, new: int, coordinates: str) -> list[int]:
    """The cells that the operator reads, in its own float32 arithmetic."""
    cells = np.arange(new, dtype=np.float32)
    if coordinates == "align_corners" and new > 1:
        positions = (cells * np.float32((old - 1) / (new - 1))).astype(np.float64) + 0.5
    else:
        positions = (cells + (0.5 if coordinates == "half_pixel" else 0)) * np.float32(old / new)
    return [min(int(position), old - 1) for position in positions]
