"""The forks' layers that change an image's size."""

import numpy as np

from converter.ir import Builder, Tensor, layers

from ..table import LAYERS, Operator
from .spatial import image_size, per_axis


@LAYERS.register("Interp")
def interp(b: Builder, op: Operator, x: Tensor, like: Tensor | None = None) -> Tensor:
    """DeepLab's: bilinear with aligned corners, after negative pads have cropped the image."""
    options = op.options("interp")
    crop = options.integer("pad_beg", 0), options.integer("pad_end", 0)
    b.check.that(max(crop) <= 0, "pad_beg and pad_end must not be positive")
    x = b.pad(x, [(0, 0), (0, 0), *(crop for _ in image_size(x))])
    if like is not None:
        sizes = image_size(like)
    elif "zoom_factor" in options or "shrink_factor" in options:
        zoom, shrink = options.integer("zoom_factor", 1, least=1), options.integer("shrink_factor", 1, least=1)
        sizes = tuple((size - 1) // shrink * zoom + 1 for size in image_size(x))
    else:
        sizes = options.integer("height", least=1), options.integer("width", least=1)
    return b.apply(layers.Resize((2, 3), sizes, "linear", "align_corners"), x)


@LAYERS.register("Upsample")
def upsample(b: Builder, op: Operator, x: Tensor, mask: Tensor | None = None) -> Tensor:
    """With one bottom, the layer of the YOLO forks, which repeats each cell. With a mask, SegNet's."""
    if mask is not None:
        return _unpool(b, op, x, mask)
    options, gain = op.options("upsample"), 1.0
    if any(name in options for name in ("stride", "stride_h", "stride_w")):
        # These forks follow Darknet, where `scale` multiplies the values.
        factors, gain = per_axis(options, "stride", 2), options.number("scale", 1)
    else:
        scale = options.number("scale")
        b.check.that(scale >= 1 and scale.is_integer(), "scale must be a whole number")
        factors = int(scale), int(scale)
    sizes = tuple(size * factor for size, factor in zip(image_size(x), factors))
    y = b.apply(layers.Resize((2, 3), sizes, "nearest", "half_pixel", rounding="half_down"), x)
    return y if gain == 1 else b.mul(y, gain)


def _unpool(b: Builder, op: Operator, x: Tensor, mask: Tensor) -> Tensor:
    """Puts each value where a max pooling's mask says that it came from, among zeros."""
    options = op.options("upsample")
    b.check.same_shape(mask.shape, x.shape, "the mask")
    scales, odd = per_axis(options, "scale", 2, 2), [options.flag(name, False) for name in ("pad_out_h", "pad_out_w")]
    height, width = (size * scale - int(less) for size, scale, less in zip(image_size(x), scales, odd))
    if "upsample_h" in options:
        height, width = options.integer("upsample_h", least=1), options.integer("upsample_w", least=1)
    values = b.as_matrix(x, 2)
    planes = b.broadcast(b.arange(values.shape[0]), values.shape, added_axes=[1])
    places = b.stack([planes, b.cast(b.as_matrix(mask, 2), np.int64)], -1)
    y = b.apply(layers.ScatterND(), b.full((values.shape[0], height * width), 0, x.dtype), places, values)
    return b.reshape(y, (*x.shape[:2], height, width))
