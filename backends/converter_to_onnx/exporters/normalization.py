"""Layers that rescale by statistics. The forms that ONNX has no operator for are left to decompose."""

import numpy as np

from converter.ir import Tensor, TensorType, layers

from ..program import Value
from ..table import EXPORTERS, is_single
from ..writer import Writer


@EXPORTERS.register(layers.Softmax, when=lambda layer, opset, x: opset >= 13 or layer.axis == x.rank - 1)
def softmax(w: Writer, layer: layers.Softmax, x: Tensor) -> Value:
    return w.op("LogSoftmax" if layer.log else "Softmax", x, axis=layer.axis)


@EXPORTERS.register(layers.BatchNorm, when=lambda layer, *_: layer.axis == 1)
def batch_norm(w: Writer, layer: layers.BatchNorm, *inputs: Tensor) -> Value:
    return w.op("BatchNormalization", *inputs, epsilon=float(layer.epsilon))


def _spans_last_axes(layer: layers.LayerNorm, x: TensorType, start: int) -> bool:
    normalized = TensorType(x.dtype, x.shape[start:])
    return is_single(x) and normalized.size != 0 and sorted(layer.axes) == list(range(start, x.rank)) != []


def _is_layer_norm(layer: layers.LayerNorm, opset: int, x: TensorType, *affine: TensorType) -> bool:
    start = x.rank - len(layer.axes)
    normalized = x.with_shape(x.shape[start:])
    fits = all(y.shape[-normalized.rank :] == normalized.shape and y.size == normalized.size for y in affine)
    return opset >= 17 and _spans_last_axes(layer, x, start) and normalized.is_static and fits


@EXPORTERS.register(layers.LayerNorm, when=_is_layer_norm)
def layer_norm(w: Writer, layer: layers.LayerNorm, x: Tensor, *affine: Tensor) -> Value:
    count = len(layer.axes)
    operands = affine or [np.ones([int(size) for size in x.shape[-count:]], x.dtype)]
    return w.op("LayerNormalization", x, *operands, axis=-count, epsilon=float(layer.epsilon))


def _is_instance_norm(layer: layers.LayerNorm, opset: int, x: TensorType, *affine: TensorType) -> bool:
    return _spans_last_axes(layer, x, 2) and isinstance(x.shape[1], int)


@EXPORTERS.register(layers.LayerNorm, when=_is_instance_norm)
def instance_norm(w: Writer, layer: layers.LayerNorm, x: Tensor, *affine: Tensor) -> Value:
    channels = int(x.shape[1])
    vectors = [np.ones(channels, x.dtype), np.zeros(channels, x.dtype)]
    per_channel = (channels, *[1] * (x.rank - 2))
    constants = [y.value for y in affine if y.value is not None and y.shape in (per_channel, (1, *per_channel))]
    if len(constants) == len(affine):
        vectors[: len(affine)], affine = map(np.ravel, constants), ()
    y = w.op("InstanceNormalization", x, *vectors, epsilon=float(layer.epsilon))
    for op_type, operand in zip(["Mul", "Add"], affine):
        y = w.op(op_type, y, operand)
    return y


def _is_onnx_lrn(layer: layers.LocalResponseNorm, opset: int, x: TensorType) -> bool:
    is_centred = (x.rank, layer.axis, layer.before) == (4, 1, layer.after)
    return is_single(x) and is_centred and min(layer.alpha, layer.beta) > 0


@EXPORTERS.register(layers.LocalResponseNorm, when=_is_onnx_lrn)
def local_response_norm(w: Writer, layer: layers.LocalResponseNorm, x: Tensor) -> Value:
    size = layer.before + layer.after + 1
    return w.op("LRN", x, size=size, alpha=float(layer.alpha * size), beta=float(layer.beta), bias=float(layer.bias))
