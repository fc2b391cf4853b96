"""Operators with sliding windows: convolution, pooling and their inverses."""

from typing import NamedTuple

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Shape, Tensor, deformable_conv, dims, layers, windows
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import at_least_float32, check_rank, put

_AUTO_PADS = {"NOTSET": "", "": "", "VALID": "", "SAME_UPPER": "upper", "SAME_LOWER": "lower"}


class _Window(NamedTuple):
    """The first fields of a pooling layer."""

    kernel: Shape
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: windows.Pads

    @property
    def extents(self) -> Shape:
        return tuple(map(windows.extent, self.kernel, self.dilations))

    def spread(self, counts: Shape) -> Shape:
        """The sizes that these numbers of windows cover, less the pads."""
        spans = zip(counts, self.strides, self.extents, self.pads, strict=True)
        return tuple((count - 1) * stride + extent - sum(pads) for count, stride, extent, pads in spans)


def _stated_window(b: Builder, op: Operator, kernel: Shape) -> _Window:
    """The window before `auto_pad` and `ceil_mode`."""
    rank = len(kernel)
    b.check.same_shape(kernel, tuple(op.option("kernel_shape", kernel)), "the kernel")
    strides, dilations = (tuple(op.option(name, ()) or [1] * rank) for name in ("strides", "dilations"))
    pads = op.option("pads", ()) or [0] * 2 * rank
    b.check.that(len(strides) == len(dilations) == len(pads) / 2 == rank, f"the window must cover {rank} axes")
    b.check.that(min((*strides, *dilations), default=1) > 0, "strides and dilations must be positive")
    return _Window(kernel, strides, dilations, tuple(zip(pads[:rank], pads[rank:])))


def _padded_window(b: Builder, op: Operator, x: Tensor, kernel: Shape) -> _Window:
    check_rank(b, x, len(kernel) + 2, len(kernel) + 2)
    window = _stated_window(b, op, kernel)
    if not (same := op.choice("auto_pad", "NOTSET", _AUTO_PADS)):
        return window._replace(pads=((0, 0),) * len(kernel)) if op.option("auto_pad", "") == "VALID" else window
    pads = windows.same_pads(x.shape[2:], kernel, window.strides, window.dilations)
    return window._replace(pads=pads if same == "upper" else tuple((after, before) for before, after in pads))


def conv_layer(b: Builder, op: Operator, x: Tensor, weights: Tensor) -> layers.Conv:
    window = _padded_window(b, op, x, weights.shape[2:])
    return layers.Conv(window.strides, window.dilations, window.pads, op.option("group", 1))


@OPERATORS.register("Conv")
def conv(b: Builder, op: Operator, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    return b.apply(conv_layer(b, op, x, weights), x, weights, *filter(None, [bias]))


@OPERATORS.register("ConvTranspose")
def conv_transpose(b: Builder, op: Operator, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    check_rank(b, x, weights.rank, weights.rank)
    window, sizes = _stated_window(b, op, weights.shape[2:]), x.shape[2:]
    extras = op.option("output_padding", ()) or [0] * len(sizes)
    counts = len(extras), min(len(op.option("output_shape", ()) or sizes), len(sizes))
    b.check.that(set(counts) == {len(sizes)}, f"output_padding and output_shape must cover {len(sizes)} axes")
    same, wanted, pads = op.choice("auto_pad", "NOTSET", _AUTO_PADS), op.option("output_shape", ()), window.pads
    if wanted or same:
        targets = wanted[-len(sizes) :] or [size * stride for size, stride in zip(sizes, window.strides)]
        full = window._replace(pads=((0, 0),) * len(sizes)).spread(sizes)
        surpluses = [size + extra - target for size, extra, target in zip(full, extras, targets, strict=True)]
        pads = tuple(_shared_out(surplus if wanted else dims.maximum(surplus, 0), same) for surplus in surpluses)
    crops = tuple((before, after - extra) for (before, after), extra in zip(pads, extras, strict=True))
    layer = layers.ConvTranspose(window.strides, window.dilations, crops, op.option("group", 1))
    return b.apply(layer, x, weights, *filter(None, [bias]))


@OPERATORS.register("DeformConv")
def deform_conv(
    b: Builder,
    op: Operator,
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    for operand in (x, weights, offsets):
        check_rank(b, operand, max(weights.rank, 3), max(weights.rank, 3))
    _, strides, dilations, pads = _stated_window(b, op, weights.shape[2:])
    groups = {"groups": op.option("group", 1), "offset_groups": op.option("offset_group", 1)}
    b.check.that(min(groups.values()) > 0, "the numbers of groups must be positive")
    # The samples are placed by fractions of the image, and in float32 those miss whole cells by more than ONNX allows.
    image, weights, offsets = (b.cast(operand, np.float64) for operand in (x, weights, offsets))
    mask = mask and b.cast(mask, np.float64)
    y = deformable_conv(b, image, weights, offsets, mask, strides=strides, dilations=dilations, pads=pads, **groups)
    y = b.cast(y, x.dtype)
    return b.apply(layers.Bias(1), y, bias) if bias else y


def _shared_out(surplus: Dim, same: str) -> tuple[Dim, Dim]:
    """The crops that take `surplus` cells away. Missing cells are added at the end."""
    before = dims.maximum(surplus // 2 if same == "upper" else surplus - surplus // 2, 0)
    return before, surplus - before


def _pool_window(b: Builder, op: Operator, x: Tensor) -> tuple[_Window, windows.Pads]:
    """The window, and its pads without the overhang that `ceil_mode` adds."""
    window = _padded_window(b, op, x, tuple(op.required("kernel_shape")))
    if not op.flag("ceil_mode"):
        return window, window.pads
    grown = windows.ceil_pads(x.shape[2:], window.extents, window.strides, window.pads, clip=True)
    return window._replace(pads=grown), window.pads


@OPERATORS.register("MaxPool")
def max_pool(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    (window, _), column_major = _pool_window(b, op, x), op.flag("storage_order")
    y = b.apply(layers.MaxPool(*window), x)
    if not any(op.outputs[1:]):
        return [y]
    (batch, channels, *sizes), cells = x.shape, b.apply(layers.ArgMaxPool(*window), x)
    if column_major:
        numbers = b.transpose(b.reshape(b.arange(dims.product(sizes)), sizes[::-1]), range(len(sizes))[::-1])
        cells = b.gather(b.reshape(numbers, [-1]), cells, 0)
    planes = b.align(b.reshape(b.arange(batch * channels), (batch, channels)), x.rank, 0)
    return [y, b.add(cells, b.mul(planes, dims.product(sizes)))]


@OPERATORS.register("AveragePool")
def average_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    window, pads = _pool_window(b, op, x)
    counted = pads if op.flag("count_include_pad") else None
    if counted and op.flag("ceil_mode") and max(window.dilations) > 1:
        raise UnsupportedError("ONNX and ONNX Runtime disagree on count_include_pad with ceil_mode and dilations")
    return b.apply(layers.AveragePool(*window, counted_pads=counted), x)


@OPERATORS.register("LpPool")
def lp_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    (window, _), p = _pool_window(b, op, x), op.option("p", 2.0)
    means = b.apply(layers.AveragePool(*window, counted_pads=window.pads), _powers(b, x, p))
    return b.cast(b.elementwise("pow", b.mul(means, dims.product(window.kernel)), 1 / p), x.dtype)


@OPERATORS.register("GlobalAveragePool")
def global_average_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.apply(layers.GlobalAveragePool(), x)


@OPERATORS.register("GlobalMaxPool")
def global_max_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.reduce("max", x, range(2, x.rank), keep=True)


@OPERATORS.register("GlobalLpPool")
def global_lp_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    p = op.option("p", 2.0)
    return b.cast(b.elementwise("pow", b.reduce("sum", _powers(b, x, p), range(2, x.rank), keep=True), 1 / p), x.dtype)


def _powers(b: Builder, x: Tensor, p: float) -> Tensor:
    b.check.that(p > 0, "p must be positive")
    return b.elementwise("pow", b.elementwise("abs", at_least_float32(b, x)), p)


@OPERATORS.register("MaxUnpool")
def max_unpool(b: Builder, op: Operator, x: Tensor, cells: Tensor, shape: Tensor | None = None) -> Tensor:
    window = _stated_window(b, op, tuple(op.required("kernel_shape")))
    check_rank(b, x, len(window.kernel) + 2, len(window.kernel) + 2)
    sizes = b.as_sizes(b.sizes(shape)) if shape else x.shape[:2] + window.spread(x.shape[2:])
    zeros = b.full([dims.product(sizes)], 0, x.dtype)
    return b.reshape(put(b, zeros, b.reshape(cells, [-1]), b.reshape(x, [-1])), sizes)


@OPERATORS.register("Col2Im")
def columns_to_image(b: Builder, op: Operator, x: Tensor, image: Tensor, block: Tensor) -> Tensor:
    """A transposed convolution in which each row of a channel's columns has a filter with a single 1."""
    check_rank(b, x, 3, 3)
    sizes, window = b.as_sizes(b.sizes(image)), _stated_window(b, op, b.as_sizes(b.sizes(block)))
    counts, taps = windows.count_windows(b.check, sizes, *window), dims.product(window.kernel)
    batch, channels = x.shape[0], x.shape[1] // dims.maximum(taps, 1)
    filters = b.reshape(b.cast(b.one_hot(b.arange(taps), taps), x.dtype), (taps, 1, *window.kernel))
    gaps = [size - covered for size, covered in zip(sizes, window.spread(counts))]
    crops = tuple((before, after - gap) for (before, after), gap in zip(window.pads, gaps))
    columns = b.reshape(x, (batch * channels, taps, *counts))
    y = b.apply(layers.ConvTranspose(window.strides, window.dilations, crops), columns, filters)
    return b.reshape(y, (batch, channels, *sizes))
