"""The simulated quantization of PaddleSlim's models, whose tensors stay floats. A scale is the range, not the step."""

import math

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter_from_paddle.table import Call, lowers


def _top(op: Call) -> int:
    """The integer that a whole scale maps to."""
    return int(op.number("qmax", 2 ** (op.number("bit_length", 8) - 1) - 1))


def _along_axis(b: Builder, op: Call, scale: Tensor, x: Tensor) -> Tensor:
    axis = op.number("quant_axis", 0)
    return (
        b.reshape(scale, ()) if axis < 0 or scale.size == 1 else b.align(b.reshape(scale, [scale.size]), x.rank, axis)
    )


def _quantize(b: Builder, op: Call, x: Tensor, scale: Tensor, default_rounding: int) -> Tensor:
    top, lowest = _top(op), op.number("qmin", -_top(op) - 1)
    inverse = b.div(1, b.where(b.elementwise("less_equal", scale, 1e-30), b.add(scale, 1e-6), scale))
    if op.number("round_type", default_rounding) == 0:
        return b.clip(b.elementwise("round", b.mul(x, b.mul(inverse, top))), lowest, top)
    return b.elementwise("round_away", b.mul(b.clip(x, b.elementwise("neg", scale), scale), b.mul(inverse, top)))


@lowers("quantize_linear dequantize_linear", "X Scale ZeroPoint _ _ -> Y")
def linear(b: Builder, op: Call, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    """Paddle's kernels take a zero point and never read it."""
    op.ignore("qmin qmax round_type")
    scale = _along_axis(b, op, scale, x)
    if op.attribute("only_observer", False):
        return x
    if op.type == "quantize_linear":
        return _quantize(b, op, x, scale, 0)
    return b.div(b.mul(b.cast(x, scale.dtype), scale), _top(op))


@lowers("fake_quantize_dequantize_moving_average_abs_max", "X InScale _ _ -> Out")
def snap_to_learnt_range(b: Builder, op: Call, x: Tensor, scale: Tensor) -> Tensor:
    return b.div(b.mul(_quantize(b, op, x, scale, 1), scale), _top(op))


@lowers("fake_quantize_dequantize_abs_max fake_channel_wise_quantize_dequantize_abs_max")
def snap_to_own_range(b: Builder, op: Call, x: Tensor) -> Tensor:
    return snap_to_learnt_range(b, op, x, _own_range(b, op, x))


@lowers("fake_quantize_range_abs_max", "X InScale _ -> Out")
@lowers("fake_quantize_moving_average_abs_max", "X InScale _ _ -> Out")
def quantize_to_learnt_range(b: Builder, op: Call, x: Tensor, scale: Tensor) -> Tensor:
    """At inference these do not write their OutScale, so what reads it gets the stored value."""
    if not op.attribute("is_test", True):
        raise UnsupportedError("it still learns its range, as in training", hint="export the frozen model")
    op.ignore("window_size")
    return _quantize(b, op, x, b.reshape(scale, ()), 1)


@lowers("fake_quantize_abs_max", "X -> Out OutScale")
def quantize_to_own_range(b: Builder, op: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    scale = _own_range(b, op, x)
    return _quantize(b, op, x, scale, 1), b.reshape(scale, [1])


def _own_range(b: Builder, op: Call, x: Tensor) -> Tensor:
    kept = op.number("quant_axis", 0) if "channel_wise" in op.type else None
    return b.reduce("max", b.elementwise("abs", x), [axis for axis in range(x.rank) if axis != kept], keep=True)


@lowers("fake_dequantize_max_abs dequantize_abs_max", "X Scale -> Out")
def dequantize(b: Builder, op: Call, x: Tensor, scale: Tensor) -> Tensor:
    return b.div(b.mul(b.cast(x, np.float32), scale), op.number("max_range"))


@lowers("fake_channel_wise_dequantize_max_abs", "X Scales* -> Out")
def dequantize_channels(b: Builder, op: Call, x: Tensor, scales: list[Tensor]) -> Tensor:
    """One scale restores weights. Two restore a layer's result: its weights' for each channel, and its input's."""
    bits, axis, batch_axes = op.numbers("quant_bits", [8]), op.number("quant_axis", 0), op.number("x_num_col_dims", 1)
    b.check.that(1 <= len(scales) <= min(len(bits), 2), "needs one or two scales, and quant_bits for each")
    b.check.that(all(1 < count <= 32 for count in bits), "quant_bits must be from 2 to 32")
    if len(scales) == 2:
        axis = 2 if batch_axes > 1 else 1
    factor = b.align(b.reshape(scales[0], [-1]), x.rank, axis)
    for scale in scales[1:]:
        factor = b.mul(factor, b.reshape(scale, ()))
    return b.mul(x, b.div(factor, math.prod(2 ** (count - 1) - 1 for count in bits[: len(scales)])))


@lowers("moving_average_abs_max_scale", "X _ _ -> Out")
def observe(b: Builder, op: Call, x: Tensor) -> Tensor:
    return x
