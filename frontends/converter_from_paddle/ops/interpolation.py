"""Resizing."""

from typing import Literal

import numpy as np

from converter.ir import Builder, Dim, Shape, Tensor, layers
from converter.ir.dims import minimum, product
from converter_from_paddle.program import PADDLE_3
from converter_from_paddle.table import Call, lowers

_MODES: dict[str, Literal["nearest", "linear", "cubic"]] = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}
_TYPES = " ".join(f"{method}_interp{version}" for method in _MODES for version in ("", "_v1", "_v2"))


@lowers(_TYPES, "X | OutSize SizeTensor Scale -> Out")
def interpolate(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("interp_method")
    mode = _MODES[op.type.partition("_")[0]]
    axes = tuple(range(2, x.rank) if op.channel_axis() == 1 else range(1, x.rank - 1))
    old = tuple(x.shape[axis] for axis in axes)
    (new, scales), coordinates = _target(b, op, old), _coordinates(op, mode)
    if new == old:
        return x
    # Where one cell comes out, the ratio is 0. Paddle 3 has kept this only for two axes.
    if coordinates == "half_pixel" and (len(axes) == 2 or op.version < PADDLE_3):
        for axis, before, after in zip(axes, old, new):
            if after == 1:
                x = b.apply(layers.Resize((axis,), (1,), mode, coordinates, (0.0,)), x)
            else:
                b.check.at_least(after, minimum(before, 2), "a resize to one cell needs a fixed size")
    ratios = None if op.type.endswith("_v1") else _ratios(b, old, new, scales)
    rounding: Literal["half_up", "floor"] = "half_up" if coordinates == "align_corners" else "floor"
    return b.apply(layers.Resize(axes, new, mode, coordinates, ratios, rounding), x)


def _coordinates(op: Call, mode: str) -> Literal["align_corners", "half_pixel", "asymmetric"]:
    centred = op.number("align_mode", 1) == 0
    if op.attribute("align_corners", True):
        return "align_corners"
    return "half_pixel" if mode == "cubic" or (mode == "linear" and centred) else "asymmetric"


def _ratios(b: Builder, old: Shape, new: Shape, scales: list[float]) -> tuple[float, ...] | None:
    """1 / scale, unless the sizes give the same."""
    fractions = [float(scale).as_integer_ratio() for scale in scales]
    if all(before * up == after * down for before, after, (up, down) in zip(old, new, fractions)):
        return None
    if all(1 <= scale < 1.5 for scale in scales):  # Paddle copies an image whose size stays, whatever the ratio
        b.check.at_least(product(new), product(old) + 1, "the image is too small for this scale")
    return tuple(1 / scale for scale in scales)


def _target(b: Builder, op: Call, old: Shape) -> tuple[Shape, list[float]]:
    """The new sizes, and the scale along each axis if one is in force."""
    fixed = [op.number(name, -1) for name in ("out_d", "out_h", "out_w")][-len(old) :]
    scales = op.numbers("Scale scale", [])
    scales = (scales * len(old) if len(scales) == 1 else scales) if scales and min(scales) > 0 else []
    computed = op.sizes("SizeTensor OutSize", [])
    if op.tensors("SizeTensor"):
        scales = []
    return b.as_sizes(computed or [_scaled(b, size, scale) for size, scale in zip(old, scales)] or fixed), scales


def _scaled(b: Builder, size: Dim, scale: float) -> Dim:
    numerator, denominator = float(scale).as_integer_ratio()
    if denominator <= 256:
        return size * numerator // denominator
    precision = np.float32 if float(np.float32(scale)) == scale else np.float64  # newer files store a double
    (scaled,) = b.sizes(b.cast(b.mul(b.tensor(size, precision), scale), np.int64))
    return scaled
