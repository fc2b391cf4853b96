"""Operators with integer weights and float activations, which LiteRT rounds to 8 bits each time that it runs.

Each row or image gets a scale of its own from its extremes. The rounding follows LiteRT's reference kernels.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Layer, Quantization, Tensor, layers
from converter_from_tflite import records
from converter_from_tflite.operation import Op

OPERATORS = {
    "BATCH_MATMUL",
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "LSTM",
    "RNN",
    "SVDF",
    "TRANSPOSE_CONV",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    "UNIDIRECTIONAL_SEQUENCE_RNN",
}


class Rounded(NamedTuple):
    """real = scales * (stored - zero_points), where the last two broadcast against the first."""

    stored: Tensor
    scales: Tensor
    zero_points: Tensor | None


def is_dynamic_range(operator: records.Operator) -> bool:
    if operator.type not in OPERATORS or not any(y.type == "FLOAT32" for y in operator.outputs):
        return False
    return any(x and (x.quantization or x.blocks) for x in operator.inputs)


def rounds_activations(op: Op) -> bool:
    if not (op.program.rounds_activations and is_dynamic_range(op.record)):
        return False
    if any(x and x.blocks for x in op.record.inputs):
        raise UnsupportedError(
            "LiteRT has no reference kernel for weights in blocks", hint="convert it with --dynamic-range float"
        )
    return True


def rounded_rows(b: Builder, op: Op, x: Tensor) -> Tensor:
    """The floats that a recurrent operator sees of x."""
    if not rounds_activations(op):
        return x
    stored, scales, zero_points = _round(b, x, [-1], op.options.flag("asymmetric_quantize_inputs"))
    steps = b.cast(stored, np.float32)
    return b.mul(b.sub(steps, zero_points) if zero_points else steps, scales)


def integer_sums(
    b: Builder,
    op: Op,
    layer: layers.Conv | layers.ConvTranspose | layers.FullyConnected | layers.MatMul,
    x: Tensor,
    weights: Tensor,
    *bias: Tensor,
) -> Tensor:
    """The layer on the rounded x, summed in integers and then scaled to floats."""
    quantization = weights.quantization
    if quantization is None or quantization.axis not in (None, layer.output_channel_axis % weights.rank):
        raise UnsupportedError("its weights must have one scale, or one for each output channel")
    weights = b.cast(weights, np.int8) if weights.dtype == np.uint8 else weights
    is_image = isinstance(layer, layers.Conv | layers.ConvTranspose)
    is_asymmetric = _is_asymmetric(op, quantization)
    if is_asymmetric and isinstance(layer, layers.Conv):  # so that the padding holds each image's own zero point
        x, layer = b.pad(x, [(0, 0), *layer.pads, (0, 0)]), replace(layer, pads=((0, 0), (0, 0)))
    stored, scales, zero_points = _round(b, x, [1, 2, 3] if is_image else [-1], is_asymmetric)

    summed = layers.IntegerProduct(layer, (0, 0), np.dtype(np.int32))
    if zero_points is None:
        sums = b.apply(summed, stored, weights)
    elif isinstance(layer, layers.ConvTranspose):  # each cell has other weights, so the zero point cannot wait
        sums = b.apply(summed, b.sub(b.cast(stored, np.int16), b.cast(zero_points, np.int16)), weights)
    else:
        shares = b.mul(b.cast(zero_points, np.int32), _weight_sums(b, layer, weights))
        sums = b.sub(b.apply(summed, stored, weights), shares)
    y = b.cast(sums, np.float32)
    # The order of the factors is that of each kernel, since the next rounding can magnify a last bit.
    if is_asymmetric and is_image:
        y = b.mul(b.mul(y, quantization.scales), scales)
    else:
        y = b.mul(y, b.mul(scales, quantization.scales))
    return b.add(y, *bias) if bias else y


def _is_asymmetric(op: Op, weights: Quantization) -> bool:
    if op.type in ("BATCH_MATMUL", "FULLY_CONNECTED"):
        return op.options.flag("asymmetric_quantize_inputs")
    return op.type != "CONV_2D" or len(set(weights.scales)) > 1


def _weight_sums(b: Builder, layer: Layer, weights: Tensor) -> Tensor:
    """For each output channel."""
    wide = b.cast(weights, np.int32)
    if isinstance(layer, layers.MatMul):
        return b.reduce("sum", wide, [-2], keep=True)
    return b.reduce("sum", wide, range(1, weights.rank))


def _round(b: Builder, x: Tensor, axes: list[int], is_asymmetric: bool) -> Rounded:
    if not is_asymmetric:
        reach = b.reduce("max", b.elementwise("abs", x), axes, keep=True)
        reach = b.where(b.elementwise("equal", reach, 0), 127, reach)
        steps = b.elementwise("round_away", b.mul(x, b.div(127, reach)))
        return Rounded(b.cast(b.clip(steps, -127, 127), np.int8), b.div(reach, 127), None)
    # The zero point is a tie for a range such as -1 to 1, so it is worked out in float64 and from the nearer end.
    low = b.cast(b.minimum(b.reduce("min", x, axes, keep=True), 0), np.float64)
    high = b.cast(b.maximum(b.reduce("max", x, axes, keep=True), 0), np.float64)
    step = b.where(b.elementwise("equal", low, high), 1, b.div(b.sub(high, low), 255))
    from_low, from_high = b.div(low, step), b.div(high, step)
    is_low_nearer = b.elementwise("less", b.sub(128, from_low), b.add(from_high, 127))
    zero_points = b.elementwise("round_away", b.where(is_low_nearer, b.sub(-128, from_low), b.sub(127, from_high)))
    scales, zero_points = b.cast(step, np.float32), b.cast(b.clip(zero_points, -128, 127), np.float32)
    steps = b.add(b.elementwise("round_away", b.mul(x, b.div(1, scales))), zero_points)
    return Rounded(b.cast(b.clip(steps, -128, 127), np.int8), scales, zero_points)
