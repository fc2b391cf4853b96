"""Resizing and cropping, as TensorFlow does them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Array, Builder, Dim, Tensor, layers
from converter.ir.dims import maximum, minimum
from converter_from_keras.calls import Call
from converter_from_keras.table import layer

_MAX_MATRIX = 1 << 26


def _cubic(d: Array, b: float, c: float) -> Array:
    """Mitchell and Netravali's family, at distances `d`."""
    near = (12 - 9 * b - 6 * c) * d**3 + (12 * b + 6 * c - 18) * d**2 + 6 - 2 * b
    far = (-b - 6 * c) * d**3 + (6 * b + 30 * c) * d**2 - (12 * b + 48 * c) * d + 8 * b + 24 * c
    return np.where(d < 1, near, np.where(d < 2, far, 0)) / 6


def _lanczos(d: Array, radius: int) -> Array:
    return np.where(d < radius, np.sinc(d) * np.sinc(d / radius), 0)


_FILTERS: dict[str, Callable[[Array], Array]] = {
    "bilinear": lambda d: np.maximum(1 - d, 0),
    "bicubic": partial(_cubic, b=0, c=0.5),
    "mitchellcubic": partial(_cubic, b=1 / 3, c=1 / 3),
    "lanczos3": partial(_lanczos, radius=3),
    "lanczos5": partial(_lanczos, radius=5),
    "gaussian": lambda d: np.where(d < 1.5, np.exp(-2 * d * d), 0),
}


def resize(
    b: Builder, x: Tensor, axes: Sequence[int], sizes: Sequence[Dim], method: str, antialias: bool = False
) -> Tensor:
    b.check.that(len(axes) == len(sizes), f"it needs {len(axes)} sizes")
    for size in sizes:
        b.check.at_least(size, 1, "its sizes must be positive")
    if method == "nearest":
        return b.apply(layers.Resize(tuple(axes), tuple(sizes), "nearest", "half_pixel", rounding="half_up"), x)
    x = x if x.dtype.kind == "f" else b.cast(x, np.float32)
    if method == "bilinear" and not antialias:
        return b.apply(layers.Resize(tuple(axes), tuple(sizes), "linear", "half_pixel"), x)
    if method not in (*_FILTERS, "area"):
        raise UnsupportedError(f"the interpolation {method!r:.60} is not supported")
    for axis, new in zip(axes, sizes):
        old = x.shape[axis]
        if not isinstance(old, int) or not isinstance(new, int) or not 0 < old * new <= _MAX_MATRIX:
            raise UnsupportedError(
                f"this {method} resizing needs fixed sizes, of up to 8,192 cells", hint="give them with --input-shape"
            )
        weights = b.constant(_resampling_matrix(old, new, method, antialias).astype(x.dtype))
        x = b.move_axis(b.apply(layers.FullyConnected(), b.move_axis(x, axis, -1), weights), -1, axis)
    return x


def _resampling_matrix(old: int, new: int, method: str, antialias: bool) -> Array:
    """[new, old]. Cells outside the image count for nothing, and each row sums to 1."""
    ratio, cells = np.float32(old) / np.float32(new), np.arange(old)
    centres = ((np.arange(new, dtype=np.float32) + 0.5) * ratio)[:, None]
    if method == "area":
        weights = np.maximum(np.minimum(centres + ratio / 2, cells + 1) - np.maximum(centres - ratio / 2, cells), 0)
    else:
        if method == "bicubic" and not antialias:  # TensorFlow looks this one up in a table of 1,024 steps
            centres = np.rint((centres - 0.5) * 1024) / 1024 + 0.5
        weights = _FILTERS[method](np.abs(cells + 0.5 - centres) / (max(float(ratio), 1) if antialias else 1))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def image_axes(b: Builder, x: Tensor, channel_axis: int) -> list[int]:
    """The height and the width of an image, or of a batch of them."""
    b.check.that(x.rank in (3, 4), f"it takes images, and is given {x.type}")
    return [x.rank - 2, x.rank - 1] if channel_axis == 1 else [x.rank - 3, x.rank - 2]


def _crop_centre(b: Builder, x: Tensor, axes: Sequence[int], sizes: Sequence[Dim]) -> Tensor:
    for axis, size in zip(axes, sizes):
        x = b.narrow(x, axis, (x.shape[axis] - size) // 2, size)
    return x


def crop_to_aspect(b: Builder, x: Tensor, axes: Sequence[int], target: Sequence[int]) -> Tensor:
    b.check.that(len(target) == 2 and min(target) >= 1, "its sizes must be positive")
    height, width = (x.shape[axis] for axis in axes)
    sizes = minimum(height, width * target[0] // target[1]), minimum(width, height * target[1] // target[0])
    return _crop_centre(b, x, axes, [maximum(size, 1) for size in sizes])


def pad_to_aspect(b: Builder, x: Tensor, axes: Sequence[int], target: Sequence[int], fill: float) -> Tensor:
    b.check.that(len(target) == 2 and min(target) >= 1, "its sizes must be positive")
    height, width = (x.shape[axis] for axis in axes)
    pads: list[tuple[Dim, Dim]] = [(0, 0)] * x.rank
    for axis, wanted in zip(axes, [width * target[0] // target[1], height * target[1] // target[0]]):
        margin = maximum(wanted - x.shape[axis], 0) // 2
        pads[axis] = margin, margin
    return b.pad(x, pads, fill=fill)


def _target(b: Builder, call: Call, x: Tensor) -> tuple[list[int], list[int]]:
    return image_axes(b, x, call.options.channel_axis()), [call.options.integer(key) for key in ("height", "width")]


@layer("Resizing")
def _resizing(b: Builder, call: Call, x: Tensor) -> Tensor:
    options, (axes, sizes) = call.options, _target(b, call, x)
    options.choice("fill_mode", "constant")
    fill, pads = options.number("fill_value", 0), options.flag("pad_to_aspect_ratio")
    if options.flag("crop_to_aspect_ratio"):
        x = crop_to_aspect(b, x, axes, sizes)
    elif pads:
        x = pad_to_aspect(b, x, axes, sizes, fill)
    return resize(b, x, axes, sizes, str(options.value("interpolation", "bilinear")), options.flag("antialias"))


@layer("CenterCrop")
def _center_crop(b: Builder, call: Call, x: Tensor) -> Tensor:
    """An image of a dynamic size must be large enough, and one of a fixed size that is too small is enlarged."""
    axes, sizes = _target(b, call, x)
    if any(isinstance(old := x.shape[axis], int) and old < size for axis, size in zip(axes, sizes)):
        return resize(b, crop_to_aspect(b, x, axes, sizes), axes, sizes, "bilinear")
    return _crop_centre(b, x, axes, sizes)


@layer("RandomCrop")
def _random_crop(b: Builder, call: Call, x: Tensor) -> Tensor:
    """Outside training, Keras 2 resizes the largest central part that has the right shape, and Keras 3 does nothing."""
    axes, sizes = _target(b, call, x)
    if call.layer.version == 2:
        call.refuse_training()
        return resize(b, crop_to_aspect(b, x, axes, sizes), axes, sizes, "bilinear")
    for axis, size in zip(axes, sizes):
        if x.shape[axis] != size:
            raise UnsupportedError(
                "what it does outside training differs between the versions of Keras 3", hint="use CenterCrop"
            )
    return x
