"""Convolutions, channels first."""

from dataclasses import replace
from typing import Any

from converter.ir import Builder, Tensor, TensorType, layers, with_dim
from converter.ir.dims import product
from converter.ir.windows import extent

from ..narrowing import stored_weights
from ..program import Value
from ..table import EXPORTERS, LOWERINGS, is_single
from ..writer import Writer
from .movement import flat_pads
from .windows import are_fixed, gather_windows, has_same_pads, no_pads, spatial_pads


def _has_kernel(layer: layers.Conv | layers.ConvTranspose, opset: int, x: TensorType, *parameters: TensorType) -> bool:
    return layer.channel_axis == 1 and is_single(x) and are_fixed(parameters[0].shape[2:])


@EXPORTERS.register(layers.Conv, when=_has_kernel)
def convolve(w: Writer, layer: layers.Conv, x: Tensor, weights: Tensor, *bias: Tensor) -> Value:
    parameters, options = [stored_weights(w, weights, 0), *map(w.value, bias)], _options(layer, weights)
    if are_fixed(*layer.pads):
        return w.op("Conv", x, *parameters, **options, pads=flat_pads(layer.pads))
    if has_same_pads(layer, x.shape[2:], weights.shape[2:]):
        return w.op("Conv", x, *parameters, **options, auto_pad="SAME_UPPER")
    return w.op("Conv", w.op("Pad", x, flat_pads(spatial_pads(layer.pads))), *parameters, **options)


@LOWERINGS.register(layers.Conv)
def convolve_by_matmul(b: Builder, layer: layers.Conv, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    outputs, depth, *kernel = weights.shape
    windows = gather_windows(b, layer, b.pad(x, spatial_pads(layer.pads)), tuple(kernel))
    counts, taps = windows.shape[2 : x.rank], depth * product(kernel)
    windows = b.transpose(windows, [0, 1, *range(x.rank, windows.rank), *range(2, x.rank)])
    patches = b.reshape(windows, (x.shape[0], layer.groups, taps, product(counts)))
    y = b.matmul(b.reshape(weights, (layer.groups, outputs // layer.groups, taps)), patches)
    y = b.reshape(y, (x.shape[0], outputs, *counts))
    return b.apply(layers.Bias(1), y, *bias) if bias else y


def _is_onnx_transposed(layer: layers.ConvTranspose, opset: int, *inputs: TensorType) -> bool:
    if not _has_kernel(layer, opset, *inputs) or not are_fixed(*layer.crops):
        return False
    return all(int(before) >= 0 and int(after) > -step for (before, after), step in zip(layer.crops, layer.strides))


@EXPORTERS.register(layers.ConvTranspose, when=_is_onnx_transposed)
def convolve_transposed(w: Writer, layer: layers.ConvTranspose, x: Tensor, weights: Tensor, *bias: Tensor) -> Value:
    pads = [max(int(side), 0) for side in flat_pads(layer.crops)]
    added = [max(-int(after), 0) for _, after in layer.crops]
    options = _options(layer, weights) | {"pads": pads, "output_padding": added if any(added) else None}
    return w.op("ConvTranspose", x, stored_weights(w, weights, 1), *bias, **options)


@LOWERINGS.register(layers.ConvTranspose, when=_has_kernel)
def crop_afterwards(b: Builder, layer: layers.ConvTranspose, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    full = b.apply(replace(layer, crops=no_pads(layer.crops)), x, weights)
    y = b.pad(full, spatial_pads(tuple((-before, -after) for before, after in layer.crops)))
    return b.apply(layers.Bias(1), y, *bias) if bias else y


@LOWERINGS.register(layers.ConvTranspose)
def convolve_spread_input(b: Builder, layer: layers.ConvTranspose, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    """A plain convolution, with mirrored weights, of the input with zeros between its cells."""
    inputs, depth, *kernel = weights.shape
    pads = []
    for axis, (width, stride, dilation, crop) in enumerate(zip(kernel, layer.strides, layer.dilations, layer.crops), 2):
        gaps = [(0, stride - 1 if index == axis + 1 else 0) for index in range(x.rank + 1)]
        x = b.reshape(b.pad(b.unsqueeze(x, [axis + 1]), gaps), with_dim(x.shape, axis, x.shape[axis] * stride))
        weights = b.slice(weights, axis, step=-1)
        pads.append((extent(width, dilation) - 1 - crop[0], extent(width, dilation) - stride - crop[1]))
    grouped = b.move_axis(b.reshape(weights, (layer.groups, inputs // layer.groups, depth, *kernel)), 1, 2)
    weights = b.reshape(grouped, (layer.groups * depth, inputs // layer.groups, *kernel))
    plain = layers.Conv((1,) * len(kernel), layer.dilations, no_pads(layer.crops), layer.groups)
    return b.apply(plain, b.pad(x, spatial_pads(tuple(pads))), weights, *bias)


def _options(layer: layers.Conv | layers.ConvTranspose, weights: Tensor) -> dict[str, Any]:
    return {
        "kernel_shape": weights.shape[2:],
        "strides": layer.strides,
        "dilations": layer.dilations,
        "group": layer.groups,
    }
