"""Operators that compute on quantized tensors. Here is which of LiteRT's kernels each one means."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from converter.errors import UnsupportedError
from converter.formats.tflite import schema
from converter.ir import Builder, Quantization, Tensor, broadcasting, layers, normalize_axis
from converter.lowering import Lowering
from converter.quantization import recurrent
from converter.quantization.arithmetic import compare
from converter.quantization.encodings import INT32, Encoding, power_of_two, with_encoding
from converter.quantization.operators import NO_CLAMP, integer_operator
from converter_from_tflite.operation import Op
from converter_from_tflite.ops import common
from converter_from_tflite.ops.elementwise import FUNCTIONS
from converter_from_tflite.ops.images import pool_layer, resize_layer
from converter_from_tflite.ops.linear import linear_form
from converter_from_tflite.ops.recurrent import lstm_direction, present, present_gates, run_direction
from converter_from_tflite.ops.reductions import REDUCTIONS, reduced_axes

BYTES, SIGNED, NARROW = ("int8", "uint8"), ("int8", "int16"), ("int8", "uint8", "int16")
CLAMPS = {"NONE": NO_CLAMP, "RELU": (0, math.inf), **common.CLAMPS}
_UNCHANGED = layers.Cast(np.dtype(np.float32))
L = TypeVar("L", bound=Lowering)


class Kernel(NamedTuple):
    lower: Lowering
    dtypes: Sequence[str]
    """The element types of its main input."""


KERNELS: dict[str, Kernel] = {}


def lowering_for(op: Op, plain: Lowering) -> Lowering:
    """`plain` also serves operators that only move integers, and those whose weights alone are quantized."""
    place = 2 if op.type == "TRANSPOSE_CONV" else 0
    x = op.record.inputs[place] if op.type in KERNELS and place < len(op.record.inputs) else None
    if x and x.dtype.kind == "f" and op.type == "QUANTIZE":
        return _quantize_floats
    if x is None or x.quantization is None:
        return plain
    lower, dtypes = KERNELS[op.type]
    if x.dtype.name in dtypes:
        return lower
    if op.type == "CONCATENATION" or x.dtype.itemsize > 2:  # these kernels disregard the scales
        return plain
    raise UnsupportedError(
        f"its input is quantized as {x.dtype}", hint=f"export it as {' or '.join(dtypes)}, or in floats"
    )


def kernel(*types: str, dtypes: Sequence[str] = NARROW) -> Callable[[L], L]:
    def add(lower: L) -> L:
        KERNELS.update(dict.fromkeys(types, Kernel(lower, dtypes)))
        return lower

    return add


def _output(op: Op) -> Encoding:
    return Encoding.of(op.record.outputs[0])


def _fused_clamp(op: Op) -> tuple[float, float]:
    if (activation := op.options.choice("fused_activation_function")) not in CLAMPS:
        raise UnsupportedError(f"there is no integer kernel with the fused activation {activation}")
    return CLAMPS[activation]


def _quantize_floats(b: Builder, op: Op, x: Tensor) -> Tensor:
    result = op.record.outputs[0]
    if result.quantization is None or result.type.lower() not in NARROW:
        raise UnsupportedError(f"its output must be {' or '.join(NARROW)}, with a scale")
    b.check.that(all(scale > 0 for scale in result.quantization.scales), "its output's scale is not positive")
    if len(result.quantization.scales) > 1:
        return b.apply(layers.Quantize(result.quantization, result.dtype, "round_away"), x)
    return integer_operator(b, _UNCHANGED, with_encoding(b, x, None), out=_output(op), rounding="half_away")


@kernel("QUANTIZE", dtypes=[*NARROW, "int32"])
@kernel("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def change_scale(b: Builder, op: Op, x: Tensor) -> Tensor:
    return integer_operator(b, _UNCHANGED, x, out=_output(op), clamp=CLAMPS.get(op.type, NO_CLAMP))


@kernel("LOGISTIC", "TANH", "PRELU")
@kernel("ABS", "EXP", "LOG", "SQRT", "RSQRT", dtypes=SIGNED)
@kernel("HARD_SWISH", dtypes=BYTES)
@kernel("SQUARED_DIFFERENCE", dtypes=["int8"])
def function(b: Builder, op: Op, x: Tensor, *others: Tensor) -> Tensor:
    layer = layers.Elementwise(FUNCTIONS.get(op.type, op.type.lower()))
    return integer_operator(b, layer, *_stretched(b, [x, *others]), out=_output(op))


@kernel("GELU")
def gelu(b: Builder, op: Op, x: Tensor) -> Tensor:
    layer = layers.Elementwise("gelu_tanh" if op.options.flag("approximate") else "gelu")
    return integer_operator(b, layer, x, out=_output(op))


@kernel("LEAKY_RELU")
@kernel("ELU", dtypes=["int8"])
def function_with_alpha(b: Builder, op: Op, x: Tensor) -> Tensor:
    alpha = op.options.number("alpha") if op.type == "LEAKY_RELU" else 1.0
    return integer_operator(b, layers.Elementwise(op.type.lower()), x, out=_output(op), parameters=(alpha,))


@kernel("ADD", "SUB", "MUL", "DIV")
def arithmetic(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    out, layer = _output(op), layers.Elementwise(op.type.lower())
    are_powers_of_two = None not in map(power_of_two, (Encoding.of(x).scale, Encoding.of(y).scale, out.scale))
    may_shift = op.type in ("ADD", "SUB") and x.dtype == np.int16 and op.options.flag("pot_scale_int16")
    rounding: layers.Rounding = "half_away" if may_shift and are_powers_of_two else "twice"
    return integer_operator(b, layer, *_stretched(b, [x, y]), out=out, clamp=_fused_clamp(op), rounding=rounding)


def _stretched(b: Builder, operands: Sequence[Tensor]) -> list[Tensor]:
    """A size that is 1 only when the model runs must be broadcast by a layer."""
    return [b.broadcast(x, shape) for x, shape in zip(operands, broadcasting.stretched([x.shape for x in operands]))]


@kernel("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def comparison(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype == np.int16 and op.type not in ("EQUAL", "NOT_EQUAL"):  # these kernels disregard the scales
        return b.elementwise(op.type.lower(), x, y)
    return compare(b, op.type.lower(), x, y)


@kernel("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
def convolution(b: Builder, op: Op, *inputs: Tensor | None) -> Tensor:
    layer, x, weights, *bias = linear_form(b, op, inputs)
    if op.type == "DEPTHWISE_CONV_2D" and {"INT4", "INT16"} <= {tensor.type for tensor in op.record.inputs if tensor}:
        raise UnsupportedError(
            "LiteRT reads past the end of int4 weights for an int16 input", hint="export them as int8"
        )
    weights = _with_zero_point(b, weights, is_heeded=x.dtype == np.uint8)
    rounding = _rounding_of_sums(op, x, weights)
    return integer_operator(b, layer, x, weights, *bias, out=_output(op), clamp=_fused_clamp(op), rounding=rounding)


@kernel("FULLY_CONNECTED")
def fully_connected(b: Builder, op: Op, *inputs: Tensor | None) -> Tensor:
    layer, x, weights, *bias = linear_form(b, op, inputs)
    weights = _with_zero_point(
        b, weights, is_heeded=bool(weights.quantization and len(weights.quantization.scales) == 1)
    )
    is_sparse = x.dtype == np.int8 and any(tensor and tensor.sparsity for tensor in op.record.inputs)
    rounding = _rounding_of_sums(op, x, weights) if is_sparse or weights.dtype == np.int16 else "float64"
    return integer_operator(b, layer, x, weights, *bias, out=_output(op), clamp=_fused_clamp(op), rounding=rounding)


@kernel("BATCH_MATMUL", dtypes=SIGNED)
def batch_matmul(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    layer, left, right, *_ = linear_form(b, op, [x, y])
    if op.record.outputs[0].type == "INT32":  # the sums themselves, of the stored values
        return b.apply(layers.IntegerProduct(layer, (0, 0), INT32.dtype), left, right)
    right = with_encoding(b, right, Encoding.of(y).quantization)
    return integer_operator(b, layer, left, right, out=_output(op), rounding=_rounding_of_sums(op, x, y))


def _with_zero_point(b: Builder, weights: Tensor, *, is_heeded: bool) -> Tensor:
    """Most kernels take the zero point of their weights to be 0, whatever the file says."""
    if is_heeded:
        return with_encoding(b, weights, Encoding.of(weights).quantization)
    if not (quantization := weights.quantization):
        return weights
    return with_encoding(b, weights, replace(quantization, zero_points=(0,) * len(quantization.scales)))


def _rounding_of_sums(op: Op, x: Tensor, weights: Tensor) -> layers.Rounding:
    """Sums of int16 inputs have 64 bits, unless the operator asks for 32 and has a kernel for that."""
    may_choose = op.type not in ("BATCH_MATMUL", "DEPTHWISE_CONV_2D") and weights.dtype != np.int16
    asks_for_32 = may_choose and op.options.integer("quantized_bias_type") == schema.ENUMS["TensorType"].index("INT32")
    return "half_up" if x.dtype == np.int16 and not asks_for_32 else "twice"


@kernel("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pool(b: Builder, op: Op, x: Tensor) -> Tensor:
    """The kernel disregards the input's scale, as does that of a resize."""
    out = _output(op)
    return integer_operator(
        b, pool_layer(op, x), with_encoding(b, x, out.quantization), out=out, clamp=_fused_clamp(op)
    )


@kernel("RESIZE_BILINEAR")
def resize(b: Builder, op: Op, x: Tensor, size: Tensor) -> Tensor:
    out = _output(op)
    return integer_operator(b, resize_layer(b, op, x, size), with_encoding(b, x, out.quantization), out=out)


@kernel("MEAN", "SUM")
@kernel("REDUCE_PROD", dtypes=SIGNED)
def reduce(b: Builder, op: Op, x: Tensor, axes: Tensor) -> Tensor:
    reduced = reduced_axes(b, x, axes)
    is_pool = (op.type, x.rank, reduced) == ("MEAN", 4, [1, 2])
    layer = layers.GlobalAveragePool(channel_axis=-1) if is_pool else layers.Reduce(REDUCTIONS[op.type], tuple(reduced))
    y = integer_operator(b, layer, x, out=_output(op))
    return y if op.options.flag("keep_dims") else b.squeeze(y, reduced)


@kernel("SOFTMAX")
def softmax(b: Builder, op: Op, x: Tensor) -> Tensor:
    """Beta is a factor of the input's scale."""
    source = Encoding.of(x)
    logits = with_encoding(b, x, Quantization((op.options.number("beta") * float(source.scale),), (source.zero_point,)))
    return integer_operator(b, layers.Softmax(x.rank - 1), logits, out=_output(op))


@kernel("LOG_SOFTMAX", dtypes=BYTES)
def log_softmax(b: Builder, op: Op, x: Tensor) -> Tensor:
    return integer_operator(b, layers.Softmax(x.rank - 1, log=True), x, out=_output(op))


@kernel("L2_NORMALIZATION", dtypes=BYTES)
def l2_normalization(b: Builder, op: Op, x: Tensor) -> Tensor:
    return integer_operator(b, layers.L2Normalize((x.rank - 1,), min_norm=1e-6), x, out=_output(op))


@kernel("CONCATENATION", dtypes=["uint8"])
def concatenation(b: Builder, op: Op, *parts: Tensor) -> Tensor:
    layer, out = layers.Concat(normalize_axis(op.options.integer("axis"), parts[0].rank)), _output(op)
    if all(Encoding.of(part) == out for part in parts):
        return b.concat(parts, layer.axis)
    return integer_operator(b, layer, *parts, out=out)


@kernel("SVDF", dtypes=["int8"])
def svdf(b: Builder, op: Op, x: Tensor, features: Tensor, times: Tensor, bias: Tensor | None, past: Tensor) -> Tensor:
    op.options.ignore("fused_activation_function")  # as the kernel does
    common.check_rank(x, 2)
    common.check_rank(times, 2, what="filter over time")
    y, memory = recurrent.svdf(b, x, features, times, bias, past, common.positive(op, "rank"), _output(op))
    op.write_variable(4, memory)
    return y


@kernel("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", dtypes=["int8"])
def lstm(b: Builder, op: Op, *inputs: Tensor | None) -> Tensor:
    if len(intermediates := op.record.intermediates) != 5:
        raise UnsupportedError("of the integer LSTMs, only the one with 16-bit gates (5 intermediates) is supported")
    op.options.ignore("fused_activation_function")  # it always takes tanh
    d, x = lstm_direction(inputs), present(inputs[0])
    hidden, state = (Encoding.of(present(state)) for state in d.states.values())
    gates = present_gates(d)
    cell = recurrent.Lstm(
        weights=d.weights,
        recurrence=d.recurrence,
        biases=d.biases,
        peepholes=d.peepholes,
        norms=d.norms,
        projection=d.projection,
        input=Encoding.of(x),
        hidden=hidden,
        state=state,
        output=_output(op),
        gate_scales={g: Encoding.of(intermediates[g]).scale if any(d.norms) else np.float32(2**-12) for g in gates},
        unprojected=Encoding.of(intermediates[4]),
        cell_clip=op.options.number("cell_clip"),
        projection_clip=op.options.number("proj_clip"),
    )
    with np.errstate(all="ignore"):  # what overflows in a table saturates
        return run_direction(b, op, lambda b, op, d, *tensors: recurrent.run_lstm(b, cell, *tensors), d, x)
