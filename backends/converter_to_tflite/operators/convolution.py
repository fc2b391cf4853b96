"""Convolutions. The layout pass has put their channels last."""

from dataclasses import replace
from typing import Any

import numpy as np

from converter.ir import Builder, Quantization, Tensor, layers, windows, with_dim
from converter.ir.dims import ceil_div, maximum
from converter.quantization.encodings import with_encoding

from ..table import Op, exporter, rule
from .common import fused_activation, pad_image, padding_mode, rearranged_weights, transposed_weights, zero_of
from .linear import bias_of, has_kernel, sum_options

Convolution = layers.Conv | layers.ConvTranspose


@rule(layers.Conv, layers.ConvTranspose, integer=True)
def convolve_a_line_as_an_image(
    b: Builder, op: Op[Convolution], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    if x.rank != 3:
        return None
    layer = replace(op.layer, strides=(1, *op.layer.strides), dilations=(1, *op.layer.dilations))
    if isinstance(layer, layers.Conv):
        layer = replace(layer, pads=((0, 0), *layer.pads))
    else:
        layer = replace(layer, crops=((0, 0), *layer.crops))
    weights = rearranged_weights(b, weights, lambda w: b.unsqueeze(w, [2]), lambda axis: 3 if axis == 2 else axis)
    return b.squeeze(op.apply(b, layer, b.unsqueeze(x, [1]), weights, *bias), [1])


@rule(layers.Conv)
def split_groups_of_a_volume(
    b: Builder, op: Op[layers.Conv], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    groups = op.layer.groups
    if x.rank != 5 or groups == 1:
        return None
    parts = zip(b.split(x, groups, -1), *(b.split(tensor, groups, 0) for tensor in (weights, *bias)))
    return b.concat([b.apply(replace(op.layer, groups=1), *inputs) for inputs in parts], -1)


@rule(layers.Conv, integer=True)
def pad_before_convolution(b: Builder, op: Op[layers.Conv], x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor | None:
    if _padding(op.layer, x, weights):
        return None
    unpadded = replace(op.layer, pads=((0, 0),) * len(op.layer.pads))
    return op.apply(b, unpadded, pad_image(b, x, op.layer.pads, zero_of(x)), weights, *bias)


def _padding(layer: layers.Conv, x: Tensor, weights: Tensor) -> str | None:
    return padding_mode(x.shape[1:-1], weights.shape[2:], layer.strides, layer.dilations, layer.pads)


@exporter(layers.Conv, integer=True)
def convolution(b: Builder, op: Op[layers.Conv], x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor | None:
    layer = op.layer
    if not has_kernel(op, x, weights) or x.rank > (4 if op.integer else 5):
        return None
    options: dict[str, Any] = {
        "padding": _padding(layer, x, weights),
        "fused_activation_function": fused_activation(op),
    }
    for axis, stride, dilation in zip("dhw"[5 - x.rank :], layer.strides, layer.dilations):
        options |= {f"stride_{axis}": stride, f"dilation_{axis}_factor": dilation}
    sums = sum_options(op, x)
    if x.rank == 5:
        code, order = "CONV_3D", [2, 3, 4, 1, 0]
    elif layer.groups > 1 and weights.shape[1] == 1 and not sums:
        code, order = "DEPTHWISE_CONV_2D", [1, 2, 3, 0]
        options["depth_multiplier"] = int(weights.shape[0]) // layer.groups
    else:
        code, order = "CONV_2D", [0, 2, 3, 1]
    inputs = x, transposed_weights(b, weights, order), bias_of(b, op, x, weights, *bias)
    return op.builtin(b, code, *inputs, **options, **sums)


@rule(layers.ConvTranspose, integer=True)
def transposed_as_plain_convolution(
    b: Builder, op: Op[layers.ConvTranspose], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """TRANSPOSE_CONV has no groups, dilations or third axis. A convolution of the input with gaps has them all."""
    layer = op.layer
    if x.rank == 4 and layer.groups == 1 and set(layer.dilations) == {1}:
        return None
    if op.integer and not has_kernel(op, x, weights):
        return None
    pads = []
    for axis, (stride, dilation, (before, after)) in enumerate(zip(layer.strides, layer.dilations, layer.crops), 1):
        x = _with_gaps(b, x, axis, stride)
        reach = windows.extent(weights.shape[axis + 1], dilation) - 1
        pads.append((reach - before, reach - after - (stride - 1)))
    plain = layers.Conv((1,) * len(pads), layer.dilations, ((0, 0),) * len(pads), layer.groups, channel_axis=-1)
    return op.apply(b, plain, pad_image(b, x, tuple(pads), zero_of(x)), _flipped(b, weights, layer.groups), *bias)


def _with_gaps(b: Builder, x: Tensor, axis: int, stride: int) -> Tensor:
    """`stride - 1` zeros after each cell along `axis`."""
    pads = [(0, stride - 1 if index == axis + 1 else 0) for index in range(x.rank + 1)]
    spaced = b.pad(b.unsqueeze(x, [axis + 1]), pads, fill=zero_of(x))
    return b.reshape(spaced, with_dim(x.shape, axis, x.shape[axis] * stride))


def _flipped(b: Builder, weights: Tensor, groups: int) -> Tensor:
    """From [in, out / groups, *kernel] to [out, in / groups, *kernel], with the kernel mirrored."""
    inputs, outputs, *kernel = weights.shape
    y = b.move_axis(b.reshape(weights, (groups, inputs // groups, outputs, *kernel)), 2, 1)
    y = b.reshape(y, (groups * outputs, inputs // groups, *kernel))
    for axis in range(2, y.rank):
        y = b.slice(y, axis, step=-1)
    quantization = weights.quantization
    if quantization and quantization.axis is not None:
        quantization = Quantization(quantization.scales * groups, quantization.zero_points * groups, 0)
    return with_encoding(b, y, quantization)


@rule(layers.ConvTranspose, integer=True)
def crop_after_transposed_convolution(
    b: Builder, op: Op[layers.ConvTranspose], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """Cells that the layer adds around its result hold the bias, so they come from zeros around the input."""
    if x.rank != 4 or _transposed_padding(op, x, weights):
        return None
    pads, crops = [], []
    for stride, sides in zip(op.layer.strides, op.layer.crops):
        before, after = (ceil_div(maximum(-side, 0), stride) for side in sides)
        pads.append((before, after))
        crops.append(sides[0] + before * stride)
    uncropped = replace(op.layer, crops=((0, 0), (0, 0)))
    y = op.apply(b, uncropped, pad_image(b, x, tuple(pads), zero_of(x)), weights, *bias)
    for axis, start in enumerate(crops, 1):
        y = b.narrow(y, axis, start, op.result.shape[axis])
    return y


def _transposed_padding(op: Op[layers.ConvTranspose], x: Tensor, weights: Tensor) -> str | None:
    """The mode of the convolution that would take the result back to x."""
    layer, sizes = op.layer, op.result.shape[1:-1]
    if set(layer.crops) == {(0, 0)}:
        return "VALID"
    same = windows.same_pads(sizes, weights.shape[2:], layer.strides, layer.dilations)
    starts_alike = [before for before, _ in same] == [before for before, _ in layer.crops]
    return "SAME" if starts_alike and tuple(map(ceil_div, sizes, layer.strides)) == x.shape[1:-1] else None


@exporter(layers.ConvTranspose, integer=True)
def transposed_convolution(
    b: Builder, op: Op[layers.ConvTranspose], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    if not has_kernel(op, x, weights):
        return None
    return op.builtin(
        b,
        "TRANSPOSE_CONV",
        b.tensor(op.result.shape, np.int32),
        transposed_weights(b, weights, [1, 2, 3, 0]),
        x,
        bias_of(b, op, x, weights, *bias),
        padding=_transposed_padding(op, x, weights),
        stride_h=op.layer.strides[0],
        stride_w=op.layer.strides[1],
        fused_activation_function=fused_activation(op),
        **sum_options(op, x),
    )
