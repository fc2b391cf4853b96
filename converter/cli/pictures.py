"""A PNG or JPEG file as a model's input."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from converter.errors import ConverterError

SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_picture(file: Path, described: Mapping[str, Any]) -> NDArray[Any]:
    """Upright, in the input's size, layout and type, with values from 0 to 255 (for int8, less 128)."""
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise ConverterError(f"{file}: pictures need Pillow; run `pip install pillow`, or give a .npy file") from error
    name, shape, dtype = described["name"], described["shape"], np.dtype(described["dtype"])
    axes = [axis for axis in (-1, -3) if len(shape) in (3, 4) and shape[axis] in _MODES]
    axes.sort(key=lambda axis: shape[axis] != 3)  # a tiny picture may fit both layouts
    if not axes or dtype.kind not in "fiu":
        raise ConverterError(f"{file}: input {name!r} is {dtype}{shape}, which is no picture; give a .npy file")
    channels, sizes = shape[axes[0]], shape[-2:] if axes[0] == -3 else shape[-3:-1]
    try:
        with Image.open(file) as opened:
            picture = ImageOps.exif_transpose(opened)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ConverterError(f"{file}: the picture cannot be read ({error}); save it again") from error
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    height, width = (own if isinstance(size, str) else size for size, own in zip(sizes, picture.size[::-1]))
    picture = picture.convert(_MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
    lowest = -128 if dtype == np.int8 else 0
    pixels = (np.asarray(picture, np.int16).reshape(height, width, channels) + lowest).astype(dtype)
    pixels = np.moveaxis(pixels, -1, axes[0])[(None,) * (len(shape) - 3)]
    click.echo(
        f"input {name!r}: {picture.mode} from {lowest} to {lowest + 255}, as {dtype}{list(pixels.shape)}", err=True
    )
    return pixels
