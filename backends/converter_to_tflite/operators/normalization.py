"""Layers that normalize along an axis, which in TFLite is the last."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Quantization, Tensor, layers

from ..builtin import builtin
from ..table import Op, exporter, rule
from .common import MAX_RANK, around_axis

_SOFTMAX_OUTPUTS = {  # by the input's type, the output's, and whether it is the logarithm
    ("int8", "int8", False): Quantization((1 / 256,), (-128,)),
    ("uint8", "uint8", False): Quantization((1 / 256,), (0,)),
    ("int8", "int16", False): Quantization((1 / 65536,), (-32768,)),
    ("int16", "int16", False): Quantization((1 / 32768,), (0,)),
    ("int8", "int8", True): Quantization((1 / 16,), (127,)),
    ("uint8", "uint8", True): Quantization((1 / 16,), (255,)),
}
_L2_OUTPUTS = {"int8": Quantization((1 / 128,), (0,)), "uint8": Quantization((1 / 128,), (128,))}


@rule(layers.Softmax, integer=True)
def softmax_along_last_axis(b: Builder, op: Op[layers.Softmax], x: Tensor) -> Tensor | None:
    axis, last = op.layer.axis, x.rank - 1
    if x.rank > MAX_RANK:
        return b.reshape(op.apply(b, replace(op.layer, axis=1), around_axis(b, x, axis)), x.shape)
    if axis == last:
        return None
    return b.move_axis(op.apply(b, replace(op.layer, axis=last), b.move_axis(x, axis, last)), last, axis)


@exporter(layers.Softmax, integer=True)
def softmax(b: Builder, op: Op[layers.Softmax], x: Tensor) -> Tensor | None:
    if op.integer is None:
        has_kernel = x.dtype == np.float32
    else:
        has_kernel = op.integer.output == _SOFTMAX_OUTPUTS.get((x.dtype.name, op.result.dtype.name, op.layer.log))
    if not has_kernel:
        return None
    if op.layer.log:
        return op.builtin(b, "LOG_SOFTMAX", x)
    beta, encoding = _split_off_beta(x, op.stored)
    if encoding and float(np.float32(encoding.scales[0])) != encoding.scales[0]:
        return None
    return builtin(b, "SOFTMAX", x, gives=op.result, encodings=[encoding] if encoding else [], beta=beta)


def _split_off_beta(x: Tensor, stored: Quantization | None) -> tuple[float, Quantization | None]:
    """A scale that is the product of a stored one and beta has more bits than a file can hold as one number."""
    if stored and x.quantization and stored.zero_points == x.quantization.zero_points:
        beta = float(np.float32(x.quantization.scales[0] / stored.scales[0]))
        if beta * stored.scales[0] == x.quantization.scales[0]:
            return beta, stored
    return 1.0, x.quantization


@exporter(layers.L2Normalize, integer=True)
def l2_normalization(b: Builder, op: Op[layers.L2Normalize], x: Tensor) -> Tensor | None:
    if op.integer is None:
        has_kernel = x.dtype == np.float32 and (op.layer.epsilon, op.layer.min_norm) == (0, 1e-6)
    else:
        has_kernel = x.dtype == op.result.dtype and op.integer.output == _L2_OUTPUTS.get(x.dtype.name)
    if not has_kernel or op.layer.axes != (x.rank - 1,) or x.rank > MAX_RANK:
        return None
    return op.builtin(b, "L2_NORMALIZATION", x)


@exporter(layers.LocalResponseNorm)
def local_response_normalization(b: Builder, op: Op[layers.LocalResponseNorm], x: Tensor) -> Tensor | None:
    layer = op.layer
    if x.dtype != np.float32 or (x.rank, layer.axis) != (4, 3) or layer.before != layer.after:
        return None
    options = {"radius": layer.before, "bias": layer.bias, "alpha": layer.alpha, "beta": layer.beta}
    return op.builtin(b, "LOCAL_RESPONSE_NORMALIZATION", x, **options)
