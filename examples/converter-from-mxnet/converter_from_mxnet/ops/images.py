"""Resizing, cropping and sampling of images."""

from fractions import Fraction
from functools import reduce

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor, adaptive_pool, layers
from converter_from_mxnet.operator import TABLE, Operator

_PARITY_MODES = ("to_even_down", "to_even_up", "to_odd_down", "to_odd_up")


@TABLE.register("UpSampling")
def upsampling(b: Builder, op: Operator, x: Tensor, *others: Tensor) -> Tensor:
    op.ignore("num_filter")
    scale, joining = op.integer("scale"), op.choice("multi_input_mode", ["concat", "sum"], "concat")
    if op.choice("sample_type", ["nearest", "bilinear"]) == "bilinear":
        (weights,), crops = others, ((scale // 2, scale // 2),) * 2
        return b.apply(layers.ConvTranspose((scale, scale), (1, 1), crops, int(x.shape[1])), x, weights)
    factors = [scale, *(x.shape[2] * scale // other.shape[2] for other in others)]
    parts = [b.repeat(b.repeat(part, factor, 2), factor, 3) for part, factor in zip([x, *others], factors)]
    return b.concat(parts, 1) if joining == "concat" else reduce(b.add, parts)


@TABLE.register("_contrib_BilinearResize2D")
def bilinear_resize(b: Builder, op: Operator, x: Tensor, *like: Tensor) -> Tensor:
    op.ignore("height", "width", "scale_height", "scale_width")  # each mode reads those that it needs
    mode = op.choice("mode", ["size", "odd_scale", "like", *_PARITY_MODES], "size")
    if mode == "like":
        sizes = like[0].shape[2:]
    else:
        sizes = _resized(op, mode, "height", x.shape[2]), _resized(op, mode, "width", x.shape[3])
    if op.flag("align_corners", True):
        return b.apply(layers.Resize((2, 3), sizes, "linear", "align_corners"), x)
    for axis, size in enumerate(sizes, 2):
        x = b.narrow(x, axis, 0, 1) if size == 1 else x  # a single cell is read from the corner
    return b.apply(layers.Resize((2, 3), sizes, "linear", "half_pixel"), x)


def _resized(op: Operator, mode: str, side: str, size: Dim) -> Dim:
    if mode in _PARITY_MODES:
        is_off = (size + ("odd" in mode)) % 2
        return size + is_off if mode.endswith("up") else size - is_off
    if mode == "size" and not op.has("scale_height"):
        return op.integer(side, 1)
    kept, scale = size % 2 if mode == "odd_scale" else 0, np.float32(op.number(f"scale_{side}"))
    if isinstance(size, int) or (ratio := Fraction(float(scale))).denominator > 256:  # float32 would round the product
        return int(np.float32(int(size - kept)) * scale) + kept
    return (size - kept) * ratio.numerator // ratio.denominator + kept


@TABLE.register("_contrib_AdaptiveAvgPooling2D")
def adaptive_average(b: Builder, op: Operator, x: Tensor) -> Tensor:
    bins = op.integers("output_size", [1])
    return adaptive_pool(b, x, (bins[0], bins[-1]), 1, is_max=False)


@TABLE.register("Pad", "pad")
def pad(b: Builder, op: Operator, x: Tensor) -> Tensor:
    widths, fill = op.integers("pad_width"), op.number("constant_value", 0)
    pads, mode = zip(widths[::2], widths[1::2]), op.choice("mode", ["constant", "edge", "reflect"])
    return b.pad(x, pads, "edge" if mode == "edge" else "reflect" if mode == "reflect" else "constant", fill)


@TABLE.register("Crop")
def crop(b: Builder, op: Operator, x: Tensor, like: Tensor | None = None) -> Tensor:
    sizes, offsets, is_centred = op.integers("h_w", (0, 0)), op.integers("offset", (0, 0)), op.flag("center_crop")
    for axis, size, offset in zip((2, 3), like.shape[2:] if like else sizes, offsets, strict=True):
        x = b.narrow(x, axis, (x.shape[axis] - size) // 2 if is_centred else offset, size)
    return x


@TABLE.register("BilinearSampler")
def bilinear_sampler(b: Builder, op: Operator, x: Tensor, grid: Tensor) -> Tensor:
    return b.apply(layers.GridSample(align_corners=True), x, b.move_axis(grid, 1, -1))


@TABLE.register("_contrib_ROIAlign")
def roi_align(b: Builder, op: Operator, x: Tensor, regions: Tensor) -> Tensor:
    """A region whose image number is negative gives zeros."""
    if op.flag("position_sensitive"):
        raise UnsupportedError("position_sensitive is not supported")
    (rows, columns), samples = op.integers("pooled_size"), max(op.integer("sample_ratio", -1), 0)
    images, boxes = b.split(regions, [1, 4], 1)
    images = b.cast(b.squeeze(images, [1]), np.int64)
    layer = layers.RoiAlign((rows, columns), op.number("spatial_scale"), samples, op.flag("aligned"))
    return b.where(b.align(b.elementwise("less", images, 0), 4, 0), 0, b.apply(layer, x, boxes, b.maximum(images, 0)))
