"""Pooling over windows, pyramids and regions of interest."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Shape, Tensor, layers, max_pool_regions
from converter.ir.boxes import position_sensitive_pool
from converter.ir.dims import ceil_div, maximum
from converter.ir.windows import Pads, ceil_pads

from ..options import Options
from ..table import LAYERS, Operator
from .spatial import image_size, per_axis, uneven_pads

_LOWEST = float(np.finfo(np.float32).min)
_MAX_PYRAMID_HEIGHT = 16


@LAYERS.register("Pooling")
def pooling(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    options, sizes = op.options("pooling"), image_size(x)
    method, with_mask = _method(options), len(op.outputs) > 1
    strides, pads = per_axis(options, "stride", 2, 1), per_axis(options, "pad", 2, 0)
    rounds_up = options.choice("round_mode", ("CEIL", "FLOOR"), "CEIL") == "CEIL"
    rounds_up &= options.flag("ceil_mode", True)
    if options.flag("global_pooling", False):
        b.check.that(strides + pads == (1, 1, 0, 0), "global pooling takes no stride or pad")
        if with_mask:
            return _pool(b, x, method, sizes, strides, _on_both_sides(pads), with_mask=True)
        return [_global_pool(b, x, method)]
    kernel = per_axis(options, "kernel_size", 2)
    uneven = uneven_pads(options, sizes, kernel, strides, (1, 1))
    results = _pool(
        b, x, method, kernel, strides, uneven or _on_both_sides(pads), rounds_up=rounds_up, with_mask=with_mask
    )
    if rounds_up and not uneven and not any(pads):
        return _with_empty_windows(b, results, method == "MAX", sizes, kernel, strides)
    return results


def _with_empty_windows(
    b: Builder, results: list[Tensor], is_max: bool, sizes: Shape, kernel: tuple[int, ...], strides: tuple[int, ...]
) -> list[Tensor]:
    """Without padding, a stride wider than the kernel can make Caffe keep a last window that starts past the image."""
    added: list[tuple[Dim, Dim]] = [(0, 0), (0, 0)]
    for size, width, stride, count in zip(sizes, kernel, strides, results[0].shape[2:]):
        added.append((0, ceil_div(size - width, stride) + 1 - count if width < stride else 0))
        if width < stride and not is_max:
            b.check.at_least(size % stride, 1, "the last window starts at the image's edge, and Caffe's average is 0/0")
    return [b.pad(y, added, fill=fill) for y, fill in zip(results, [_LOWEST, -1] if is_max else [0])]


@LAYERS.register("SPP")
def pyramid_pooling(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options, sizes = op.options("spp"), image_size(x)
    method, height = _method(options), options.integer("pyramid_height", least=1)
    b.check.that(height <= _MAX_PYRAMID_HEIGHT, f"pyramid_height is over the limit of {_MAX_PYRAMID_HEIGHT}")
    levels = [_global_pool(b, x, method)]
    for level in range(1, height):
        kernel = tuple(ceil_div(size, 2**level) for size in sizes)
        pads = tuple((width * 2**level - size + 1) // 2 for width, size in zip(kernel, sizes))
        levels += _pool(b, x, method, kernel, kernel, _on_both_sides(pads))
    return levels[0] if height == 1 else b.concat([b.as_matrix(level, 1) for level in levels], 1)


@LAYERS.register("ROIPooling")
def roi_pooling(b: Builder, op: Operator, x: Tensor, rois: Tensor) -> Tensor:
    options = op.options("roi_pooling")
    bins = options.integer("pooled_h", least=1), options.integer("pooled_w", least=1)
    return max_pool_regions(b, x, b.reshape(rois, (-1, 5)), bins, options.number("spatial_scale", 1))


@LAYERS.register("PSROIPooling")
def position_sensitive_pooling(b: Builder, op: Operator, x: Tensor, rois: Tensor) -> Tensor:
    options = op.options("psroi_pooling")
    bins, depth = options.integer("group_size", least=1), options.integer("output_dim", least=1)
    b.check.same_shape(x.shape, (x.shape[0], depth * bins * bins, *image_size(x)), "the first bottom")
    images, boxes = b.split(b.reshape(rois, (-1, 5)), [1, 4], 1)
    return position_sensitive_pool(b, x, boxes, b.squeeze(images, [1]), (bins, bins), options.number("spatial_scale"))


def _method(options: Options) -> str:
    """The last two are Synopsys's names for an average that does not count the padding."""
    method = options.choice("pool", ("MAX", "AVE", "STOCHASTIC", "AVE_EXC_PAD", "AVE_TF"), "MAX")
    if method == "STOCHASTIC":
        raise UnsupportedError("STOCHASTIC pooling is not supported")
    return method


def _on_both_sides(pads: Shape) -> Pads:
    return tuple(zip(pads, pads))


def _global_pool(b: Builder, x: Tensor, method: str) -> Tensor:
    return b.reduce("max", x, [2, 3], keep=True) if method == "MAX" else b.apply(layers.GlobalAveragePool(), x)


def _pool(
    b: Builder,
    x: Tensor,
    method: str,
    kernel: Shape,
    strides: Shape,
    pads: Pads,
    *,
    rounds_up: bool = True,
    with_mask: bool = False,
) -> list[Tensor]:
    """The windows that start in the image or before it. AVE counts the padding, but not what hangs over it."""
    for width, sides in zip(kernel, pads):
        b.check.at_least(width, maximum(*sides) + 1, "the pad must be smaller than the kernel")
    grown = ceil_pads(x.shape[2:], kernel, strides, pads, clip=True) if rounds_up else pads
    grown = tuple((before, maximum(after, more)) for (before, after), (_, more) in zip(pads, grown))
    window = kernel, strides, (1, 1), grown
    if method != "MAX":
        return [b.apply(layers.AveragePool(*window, counted_pads=pads if method == "AVE" else None), x)]
    mask = [b.cast(b.apply(layers.ArgMaxPool(*window), x), np.float32)] if with_mask else []
    return [b.apply(layers.MaxPool(*window), x), *mask]
