"""Convolutions, pooling and patches, where the builtins lack an option or an axis."""

from collections.abc import Sequence

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Shape, Tensor, dims, layers, windows
from converter_from_tflite.flex.arithmetic import DEFAULT_FORMAT, is_channels_first
from converter_from_tflite.flex.attributes import flex
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.common import window_cells
from converter_from_tflite.ops.linear import conv_transpose_layer

WINDOW_DEFAULTS = {"data_format": DEFAULT_FORMAT, "dilations": (), "explicit_paddings": ()}


@flex("Conv2D", "Conv3D", "DepthwiseConv2dNative", **WINDOW_DEFAULTS)
def conv(b: Builder, op: Op, x: Tensor, filters: Tensor) -> Tensor:
    op.options.ignore("use_cudnn_on_gpu")
    x = _to_channels_last(b, op, x)
    b.check.equal(filters.rank, x.rank, "the filters have the wrong rank")
    if op.type == "DepthwiseConv2dNative":
        filters = b.reshape(filters, [*filters.shape[:-2], 1, -1])
    strides, dilations = _spatial(op, "strides", x), _spatial(op, "dilations", x)
    pads = _pads(op, x, x.shape[1:-1], filters.shape[:-2], strides, dilations)
    b.check.at_least(filters.shape[-2], 1, "the filters are empty")
    layer = layers.Conv(strides, dilations, pads, int(x.shape[-1] // filters.shape[-2]), channel_axis=-1)
    return _from_channels_last(b, op, b.apply(layer, x, _channels_first(b, filters)))


@flex("Conv2DBackpropInput", "Conv3DBackpropInputV2", **WINDOW_DEFAULTS)
def conv_transpose(b: Builder, op: Op, shape: Tensor, filters: Tensor, x: Tensor) -> Tensor:
    op.options.ignore("use_cudnn_on_gpu")
    x = _to_channels_last(b, op, x)
    b.check.that(filters.rank == shape.size == x.rank, "its filters, its input and its output differ in rank")
    sizes = b.as_sizes(b.sizes(shape)[2:] if is_channels_first(op) else b.sizes(shape)[1:-1])
    strides, dilations = _spatial(op, "strides", x), _spatial(op, "dilations", x)
    weights, pads = _channels_first(b, filters), _pads(op, x, sizes, filters.shape[:-2], strides, dilations)
    y = b.apply(conv_transpose_layer(x, weights, strides, dilations, pads, sizes), x, weights)
    b.check.equal(y.shape[-1], b.sizes(shape)[1 if is_channels_first(op) else -1], "groups are not supported")
    return _from_channels_last(b, op, y)


@flex("AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D", **WINDOW_DEFAULTS)
def pool(b: Builder, op: Op, x: Tensor) -> Tensor:
    x, layer = _to_channels_last(b, op, x), layers.MaxPool if op.type.startswith("Max") else layers.AveragePool
    return _from_channels_last(b, op, b.apply(layer(*_pool_window(op, x), channel_axis=-1), x))


@flex("MaxPoolWithArgmax", include_batch_in_index=False, **WINDOW_DEFAULTS)
def max_pool_with_argmax(b: Builder, op: Op, x: Tensor) -> tuple[Tensor, Tensor]:
    """The second output is each maximum's place in its flattened image, or in the flattened batch."""
    b.check.equal(x.rank, 4, "the input has the wrong rank")
    batch, height, width, channels = x.shape
    cells = b.apply(layers.ArgMaxPool(*_pool_window(op, x), channel_axis=-1), x)
    if op.options.flag("include_batch_in_index"):
        cells = b.add(cells, b.align(b.mul(b.arange(batch), height * width), 4, 0))
    places = b.cast(b.add(b.mul(cells, channels), b.arange(channels)), op.output_dtype(1))
    return b.apply(layers.MaxPool(*_pool_window(op, x), channel_axis=-1), x), places


@flex("ExtractImagePatches", **WINDOW_DEFAULTS)
def extract_patches(b: Builder, op: Op, x: Tensor) -> Tensor:
    patches = _patches(b, op, x, _spatial(op, "ksizes", x), 0)
    return b.reshape(patches, [*patches.shape[:3], dims.product(patches.shape[3:])])


@flex("Dilation2D", **WINDOW_DEFAULTS)
def grey_dilation(b: Builder, op: Op, x: Tensor, heights: Tensor) -> Tensor:
    b.check.equal(heights.rank, 3, "the filter has the wrong rank")
    b.check.same_dtype(x.type, kinds="f")
    return b.reduce("max", b.add(_patches(b, op, x, heights.shape[:2], np.finfo(x.dtype).min), heights), [3, 4])


def _patches(b: Builder, op: Op, x: Tensor, kernel: Shape, fill: float) -> Tensor:
    """[batch, rows, columns, *kernel, channels]."""
    b.check.equal(x.rank, 4, "the input has the wrong rank")
    strides, dilations = _spatial(op, "strides", x), _spatial(op, "rates", x)
    x = b.pad(x, [(0, 0), *_pads(op, x, x.shape[1:3], kernel, strides, dilations), (0, 0)], fill=fill)
    for axis in (2, 1):
        x = b.gather(x, window_cells(b, x.shape[axis], kernel[axis - 1], strides[axis - 1], dilations[axis - 1]), axis)
    return b.move_axis(x, 3, 2)


def _to_channels_last(b: Builder, op: Op, x: Tensor) -> Tensor:
    b.check.equal(x.rank, 5 if "3D" in op.type else 4, "the input has the wrong rank")
    return b.move_axis(x, 1, -1) if is_channels_first(op) else x


def _from_channels_last(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.move_axis(x, -1, 1) if is_channels_first(op) else x


def _channels_first(b: Builder, filters: Tensor) -> Tensor:
    """From [*kernel, in, out] to [out, in, *kernel]."""
    return b.transpose(filters, [-1, -2, *range(filters.rank - 2)])


def _spatial(op: Op, name: str, x: Tensor) -> tuple[int, ...]:
    """The spatial part of an attribute that has a number for each axis."""
    values = op.options.integers(name) or (1,) * x.rank
    if len(values) != x.rank or min(values) < 1:
        raise InvalidModelError(f"its {name} are {list(values)}, and need a positive number for each axis")
    batch, *others = values
    channels = others.pop(0 if is_channels_first(op) else -1)
    if (batch, channels) != (1, 1):
        raise UnsupportedError(f"{name} along the batch or the channels are not supported")
    return tuple(others)


def _pads(
    op: Op, x: Tensor, sizes: Shape, kernel: Shape, strides: Sequence[int], dilations: Sequence[int]
) -> windows.Pads:
    padding, explicit = op.options.text("padding"), op.options.integers("explicit_paddings")
    if padding == "SAME":
        return windows.same_pads(sizes, kernel, strides, dilations)
    if padding == "VALID":
        return ((0, 0),) * len(sizes)
    if padding != "EXPLICIT" or len(explicit) != 2 * x.rank:
        raise InvalidModelError(f"its padding is {padding!r} with the sizes {list(explicit)}")
    pairs = tuple(zip(explicit[::2], explicit[1::2]))
    return pairs[2:] if is_channels_first(op) else pairs[1:-1]


def _pool_window(op: Op, x: Tensor) -> tuple[Shape, Shape, tuple[int, ...], windows.Pads]:
    """The kernel, strides, dilations and pads."""
    kernel, strides, dilations = _spatial(op, "ksize", x), _spatial(op, "strides", x), (1,) * (x.rank - 2)
    return kernel, strides, dilations, _pads(op, x, x.shape[1:-1], kernel, strides, dilations)
