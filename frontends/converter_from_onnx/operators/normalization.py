"""Operators that rescale a tensor by statistics."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, normalize_axis
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import at_least_float32, check_rank
from converter_from_onnx.operators.reduction import log_sum_exp


@OPERATORS.register("Softmax", "LogSoftmax", "Hardmax")
def softmax(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axis, rows = normalize_axis(op.option("axis", -1 if op.opset >= 13 else 1), x.rank), x
    if op.opset < 13 and any(size != 1 for size in x.shape[axis + 1 :]):  # the old form runs over all later axes too
        axis, rows = 1, b.as_matrix(x, axis)
    if op.type == "Hardmax":
        y = b.one_hot(b.arg_reduce("max", rows, axis), rows.shape[axis], axis)
    elif op.type == "LogSoftmax":  # the Softmax layer would round a log-probability near 0 to 0, which ONNX forbids
        shifted = b.sub(rows, b.reduce("max", rows, [axis], keep=True))
        y = b.sub(shifted, log_sum_exp(b, shifted, [axis]))
    else:
        y = b.apply(layers.Softmax(axis), rows)
    return b.reshape(b.cast(y, x.dtype), x.shape)


@OPERATORS.register("BatchNormalization")
def batch_normalization(b: Builder, op: Operator, x: Tensor, *statistics: Tensor) -> list[Tensor]:
    momentum = op.option("momentum", 0.9)
    if any(op.outputs[1:]) and not op.flag("training_mode"):
        raise UnsupportedError("training mode is not supported before opset 14", hint="export the model for inference")
    is_spatial = op.flag("spatial", True) or (op.opset < 7 and statistics[0].shape == x.shape[1:2])
    rows = at_least_float32(b, x if is_spatial else b.as_matrix(x, 1))
    scale, bias, *stored = (b.cast(b.reshape(vector, [-1]), rows.dtype) for vector in statistics)
    used, updated = stored, []
    if op.flag("training_mode"):  # which normalizes by the batch's own mean and variance
        axes = [axis for axis in range(rows.rank) if axis != 1]
        centred = b.centre(rows, axes)
        used = [b.reduce("mean", rows, axes), b.reduce("mean", b.mul(centred, centred), axes)]
        updated = [b.add(b.mul(old, momentum), b.mul(new, 1 - momentum)) for old, new in zip(stored, used)]
    y = b.apply(layers.BatchNorm(1, op.option("epsilon", 1e-5)), rows, scale, bias, *used)
    return [b.reshape(b.cast(y, x.dtype), x.shape), *(b.cast(vector, statistics[2].dtype) for vector in updated)]


@OPERATORS.register("LayerNormalization")
def layer_normalization(b: Builder, op: Operator, x: Tensor, *affine: Tensor | None) -> list[Tensor]:
    axes, epsilon = range(normalize_axis(op.option("axis", -1), x.rank), x.rank), _epsilon(op)
    wide = at_least_float32(b, x)
    operands = [b.cast(operand, wide.dtype) for operand in affine if operand]
    y = b.cast(b.apply(layers.LayerNorm(tuple(axes), epsilon), wide, *operands), x.dtype)
    if not any(op.outputs[1:]):
        return [y]
    mean, centred = b.reduce("mean", wide, axes, keep=True), b.centre(wide, axes)
    inverse_deviation = b.elementwise("rsqrt", b.add(b.reduce("mean", b.mul(centred, centred), axes, True), epsilon))
    return [y, b.cast(mean, np.float32), b.cast(inverse_deviation, np.float32)]


@OPERATORS.register("InstanceNormalization")
def instance_normalization(b: Builder, op: Operator, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return b.apply(layers.Scale(1), _standardized(b, op, x), scale, bias)


@OPERATORS.register("GroupNormalization")
def group_normalization(b: Builder, op: Operator, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    check_rank(b, x, 2)
    (batch, channels, *sizes), groups = x.shape, op.count("num_groups")
    y = _standardized(b, op, b.reshape(x, (batch, groups, channels // groups, *sizes)))
    if op.opset < 21:  # the old form has a scale for each group
        return b.reshape(b.apply(layers.Scale(1), y, scale, bias), x.shape)
    return b.apply(layers.Scale(1), b.reshape(y, x.shape), scale, bias)


@OPERATORS.register("LpNormalization")
def lp_normalization(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axis, p, wide = normalize_axis(op.option("axis", -1), x.rank), op.option("p", 2), at_least_float32(b, x)
    b.check.that(p in (1, 2), "p must be 1 or 2")
    if p == 2:
        norm = b.elementwise("sqrt", b.reduce("sum", b.mul(wide, wide), [axis], keep=True))
    else:
        norm = b.reduce("sum", b.elementwise("abs", wide), [axis], keep=True)
    # As in ONNX Runtime, a vector gives zeros if its norm is 0, also where its squares have only underflowed.
    return b.cast(b.div(wide, b.where(b.elementwise("equal", norm, 0), np.inf, norm)), x.dtype)


@OPERATORS.register("MeanVarianceNormalization")
def mean_variance_normalization(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """ONNX's function takes the variance as a difference of two means, which a large offset turns into NaN."""
    axes = op.option("axes", [0, 2, 3])
    centred = b.centre(at_least_float32(b, x), axes)
    deviation = b.elementwise("sqrt", b.reduce("mean", b.mul(centred, centred), axes, keep=True))
    return b.cast(b.div(centred, b.add(deviation, op.option("epsilon", 1e-9))), x.dtype)


@OPERATORS.register("LRN")
def local_response_normalization(b: Builder, op: Operator, x: Tensor) -> Tensor:
    size = op.count("size")
    alpha, beta, bias = op.option("alpha", 1e-4) / size, op.option("beta", 0.75), op.option("bias", 1.0)
    layer = layers.LocalResponseNorm(1, (size - 1) // 2, size // 2, alpha, beta, bias)
    return b.cast(b.apply(layer, at_least_float32(b, x)), x.dtype)


def _standardized(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """Over all axes but the first two."""
    return b.cast(b.apply(layers.LayerNorm(tuple(range(2, x.rank)), _epsilon(op)), at_least_float32(b, x)), x.dtype)


def _epsilon(op: Operator) -> float:
    if op.option("stash_type", 1) != 1:
        raise UnsupportedError("only a stash_type of float is supported")
    return op.option("epsilon", 1e-5)
