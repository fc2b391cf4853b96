"""Convolutions, and the other layers that multiply by learned weights."""

import math
from typing import NamedTuple

import numpy as np

from converter.ir import Builder, Dim, Shape, Tensor, layers, normalize_axis
from converter.ir.dims import product
from converter.ir.windows import extent

from ..options import Options
from ..table import LAYERS, Operator
from ..weights import Learned
from .spatial import per_axis, uneven_pads


class _Window(NamedTuple):
    axis: int
    """Of the channels. All axes before it are batch axes."""
    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[int, ...]


@LAYERS.register("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution")
def convolution(b: Builder, op: Operator, first: Tensor, *others: Tensor) -> list[Tensor]:
    options = op.options("convolution")
    window = _window(options, first)
    channels, count = first.shape[window.axis], options.integer("num_output", least=1)
    groups = options.integer("group", int(channels) if "Depthwise" in op.type else 1, least=1)
    for size in (channels, count):
        b.check.equal(size % groups, 0, f"{size} channels do not divide into {groups} groups")
    if op.type == "Deconvolution":
        blobs = _weights_and_bias(b, op, options, (channels, count // groups, *window.kernel), count)
        layer = layers.ConvTranspose(window.strides, window.dilations, tuple(zip(window.pads, window.pads)), groups)
        return [_per_image(b, layer, window.axis, x, *blobs) for x in (first, *others)]
    blobs = _weights_and_bias(b, op, options, (count, channels // groups, *window.kernel), count)
    if pads := uneven_pads(options, first.shape[window.axis + 1 :], window.kernel, window.strides, window.dilations):
        padded = layers.Conv(window.strides, window.dilations, pads, groups)
        return [_per_image(b, padded, window.axis, x, *blobs) for x in (first, *others)]
    return [_per_image(b, _conv(window, x, groups), window.axis, x, *blobs) for x in (first, *others)]


@LAYERS.register("Im2col")
def im2col(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """A convolution of each channel by itself, in which each filter picks one cell of the window."""
    window = _window(op.options("convolution"), x)
    axis, cells = window.axis, math.prod(window.kernel)
    filters = b.reshape(b.cast(b.one_hot(b.arange(cells), cells), np.float32), (cells, 1, *window.kernel))
    y = _per_image(b, _conv(window, x, 1), axis + 1, b.unsqueeze(x, [axis + 1]), filters)
    return b.reshape(y, (*x.shape[:axis], x.shape[axis] * cells, *y.shape[axis + 2 :]))


@LAYERS.register("InnerProduct")
def inner_product(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("inner_product")
    axis, count = normalize_axis(options.integer("axis", 1), x.rank), options.integer("num_output", least=1)
    width, transposed = product(x.shape[axis:]), options.flag("transpose", False)
    weights, *bias = _weights_and_bias(b, op, options, (width, count) if transposed else (count, width), count)
    weights = b.transpose(weights, [1, 0]) if transposed else weights
    return b.apply(layers.FullyConnected(), b.reshape(x, (*x.shape[:axis], weights.shape[1])), weights, *bias)


@LAYERS.register("Embed")
def embed(b: Builder, op: Operator, indices: Tensor) -> Tensor:
    options = op.options("embed")
    rows, count = options.integer("input_dim", least=1), options.integer("num_output", least=1)
    table, *bias = _weights_and_bias(b, op, options, (rows, count), count)
    return b.gather(b.add(table, *bias) if bias else table, b.cast(indices, np.int64), 0)


def _weights_and_bias(b: Builder, op: Operator, options: Options, shape: Shape, count: int) -> list[Tensor]:
    needed = [Learned(shape, options.filler("weight_filler")), Learned((count,), options.filler("bias_filler", 0))]
    return op.blobs(b, *(needed if options.flag("bias_term", True) else needed[:1]))


def _window(options: Options, x: Tensor) -> _Window:
    axis = normalize_axis(options.integer("axis", 1), x.rank)
    spatial = x.rank - axis - 1
    return _Window(
        axis,
        kernel=per_axis(options, "kernel_size", spatial, None if spatial else 1),
        strides=per_axis(options, "stride", spatial, 1),
        dilations=per_axis(options, "hole" if "hole" in options else "dilation", spatial, 1),  # DeepLab 1's name
        pads=per_axis(options, "pad", spatial, 0),
    )


def _conv(window: _Window, x: Tensor, groups: int) -> layers.Conv:
    """Caffe's output size rounds towards zero, so an input a little smaller than the kernel still gives one cell."""
    pads: list[tuple[Dim, Dim]] = []
    for size, kernel, stride, dilation, pad in zip(x.shape[window.axis + 1 :], *window[1:]):
        lack = extent(kernel, dilation) - size - 2 * pad
        pads.append((pad, pad + lack if isinstance(lack, int) and 0 < lack < stride else pad))
    return layers.Conv(window.strides, window.dilations, tuple(pads), groups)


def _per_image(b: Builder, layer: layers.Conv | layers.ConvTranspose, axis: int, x: Tensor, *blobs: Tensor) -> Tensor:
    images = b.reshape(x, (product(x.shape[:axis]), *x.shape[axis:]))
    if images.rank == 2:  # Caffe allows no spatial axes at all
        single_cell = type(layer)((1,), (1,), ((0, 0),), layer.groups)
        y = b.squeeze(b.apply(single_cell, b.unsqueeze(images, [2]), b.unsqueeze(blobs[0], [2]), *blobs[1:]), [2])
    else:
        y = b.apply(layer, images, *blobs)
    return b.reshape(y, x.shape[:axis] + y.shape[1:])
