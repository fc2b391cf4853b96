"""A PNG or JPEG file as a model's input."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from converter.errors import ConverterError
from converter.ir import Array

if TYPE_CHECKING:
    from PIL.Image import Image

SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in Pillow's grey
_OPAQUE = 65535
_LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "RGBA"}
"""Pillow keeps only the high bytes of these PNG layouts. Read as the other layout, each gives its low bytes."""


def read_picture(file: Path, described: Mapping[str, Any]) -> Array:
    """As `picture_array`, and tells the user how the picture was taken."""
    pixels, note = picture_array(file, described)
    logging.getLogger("converter").warning("%s", note)
    return pixels


def picture_array(file: Path, described: Mapping[str, Any]) -> tuple[Array, str]:
    """The picture upright, in the input's size, layout and type; and a line that describes the array.

    Its values run from 0 to 255 (for int8, less 128). A 16-bit PNG keeps its own, for integers that can hold them.
    """
    try:
        from PIL.Image import DecompressionBombError
    except ImportError as error:
        raise ConverterError(
            f"{file}: pictures need Pillow", hint="run `pip install pillow`, or give a .npy file"
        ) from error
    name, shape, dtype = described["name"], described["shape"], np.dtype(described["dtype"])
    axes = [axis for axis in (-1, -3) if len(shape) in (3, 4) and shape[axis] in _MODES]
    axes.sort(key=lambda axis: shape[axis] != 3)  # a tiny picture may fit both layouts
    if not axes or dtype.kind not in "fiu":
        raise ConverterError(f"{file}: input {name!r} is {dtype}{shape}, which is no picture", hint="give a .npy file")
    channels, sizes = shape[axes[0]], shape[-2:] if axes[0] == -3 else shape[-3:-1]
    try:
        picture = _upright(file)
        deep = _sixteen_bits(file, picture) if dtype.kind in "iu" and np.can_cast(np.uint16, dtype) else None
    except (OSError, SyntaxError, DecompressionBombError) as error:
        raise ConverterError(f"{file}: the picture cannot be read ({error})", hint="save it again") from error
    height, width = (own if isinstance(size, str) else size for size, own in zip(sizes, picture.size[::-1]))
    if deep is None:
        lowest = -128 if dtype == np.int8 else 0
        pixels, highest = _fit_bytes(picture, channels, width, height) + lowest, lowest + 255
    else:
        pixels, lowest, highest = _fit_sixteen_bits(deep, channels, width, height), 0, _OPAQUE
    pixels = np.moveaxis(pixels.astype(dtype), -1, axes[0])[(None,) * (len(shape) - 3)]
    return pixels, f"input {name!r}: {_MODES[channels]} from {lowest} to {highest}, as {dtype}{list(pixels.shape)}"


def _upright(file: Path, raw_mode: str | None = None) -> Image:
    """`raw_mode` takes the place of the layout in which Pillow would read a PNG's bytes."""
    from PIL import Image, ImageOps

    with Image.open(file) as opened:
        if raw_mode:
            opened.tile = [tile._replace(args=raw_mode) for tile in opened.tile]
        return ImageOps.exif_transpose(opened)


def _sixteen_bits(file: Path, picture: Image) -> Array | None:
    """[height, width, RGBA] of a 16-bit PNG, or None for any other picture."""
    from PIL import Image

    with Image.open(file) as opened:
        raw_mode = opened.tile[0].args if opened.format == "PNG" else None
    if picture.mode.startswith("I"):
        colours = np.dstack([np.asarray(picture)] * 3)
    elif isinstance(raw_mode, str) and raw_mode in _LOW_BYTES:
        low = np.asarray(_upright(file, _LOW_BYTES[raw_mode]))
        colours = np.asarray(picture).astype(np.uint16) << 8 | (low[..., [1, 1, 1, 3]] if raw_mode == "LA;16B" else low)
    else:
        return None
    return np.dstack([colours, np.full(colours.shape[:2], _OPAQUE)])[..., :4]


def _fit_bytes(picture: Image, channels: int, width: int, height: int) -> Array:
    from PIL import Image

    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    resized = picture.convert(_MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized, np.int16).reshape(height, width, channels)


def _fit_sixteen_bits(rgba: Array, channels: int, width: int, height: int) -> Array:
    from PIL import Image

    planes = [rgba[..., :3] @ _LUMA] if channels == 1 else [rgba[..., channel] for channel in range(channels)]
    pictures = [Image.fromarray(plane.astype(np.float32)) for plane in planes]
    return np.dstack([np.rint(np.asarray(x.resize((width, height), Image.Resampling.BILINEAR))) for x in pictures])
