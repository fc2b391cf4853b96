"""The rules for whole integer operators.

Convolutions, matrix products and means need none: they decompose into sums and their requantization, which the rules
in integers.py join again.
"""

import numpy as np

from converter.ir import Builder, Tensor, TensorType, layers
from converter.ir.dims import product
from converter.quantization.arithmetic import BYTE_ADDITION_BITS
from converter.quantization.encodings import Encoding
from converter.quantization.scaling import fixed_multiplier
from converter_to_c.kernels.integer_pointwise import IntegerPointwise
from converter_to_c.kernels.integer_sums import ByteArithmetic, ByteLinearSum, OperandScaling, is_byte
from converter_to_c.kernels.rows import ByteSoftmax
from converter_to_c.kernels.windows import BytePool, fits_window
from converter_to_c.processor import Site
from converter_to_c.selection.linear_sums import find_linear_sum

_MAX_AVERAGED_CELLS = 2**15


def integer_operator(site: Site, operator: layers.IntegerOperator, *inputs: Tensor) -> Tensor | None:
    if any(encoding and encoding.axis is not None for encoding in operator.encodings):
        return None
    has_bytes = all(is_byte(dtype) for dtype in (operator.dtype, *(x.dtype for x in inputs)))
    if has_bytes and operator.rounding == "twice" and all(operator.encodings):
        match operator.layer:
            case layers.Elementwise("add" | "sub" | "mul" as function) if inputs[0].dtype == operator.dtype:
                return _arithmetic(site.b, operator, function, *inputs)
            case layers.MaxPool() | layers.AveragePool() as pool:
                return _pool(site.b, operator, pool, *inputs)
            case layers.Softmax(log=False) as softmax if softmax.axis == inputs[0].rank - 1:
                return _softmax(site.b, operator, *inputs)
    if operator.layer.is_pointwise and (kernel := IntegerPointwise(operator)).fits(*inputs):
        return site.b.apply(kernel, *inputs)
    return None


def output_encoding(operator: layers.IntegerOperator) -> Encoding:
    whole = Encoding.of(Tensor(TensorType(operator.dtype, (), operator.output)))
    with np.errstate(all="ignore"):
        return whole.clamped(*operator.clamp)


def _arithmetic(b: Builder, operator: layers.IntegerOperator, function: str, x: Tensor, y: Tensor) -> Tensor:
    """The same steps as in `converter.quantization.arithmetic`, which reads them from tables."""
    out = output_encoding(operator)
    encodings = [Encoding.of(Tensor(TensorType(v.dtype, (), q))) for v, q in zip((x, y), operator.encodings)]
    scales = [float(encoding.scale) for encoding in encodings]
    if function == "mul":
        left, right = (OperandScaling(encoding.zero_point) for encoding in encodings)
        total_scale = scales[0] * scales[1]
    else:
        slopes = scales[0] / float(out.scale), (scales[1] if function == "add" else -scales[1]) / float(out.scale)
        if linear := find_linear_sum(operator, (x.dtype, y.dtype), slopes, out.low, out.high):
            requantize = layers.Requantize("half_up", linear.zero_point, out.low, out.high, out.dtype)
            kernel = ByteLinearSum(linear.factors, linear.offset, requantize=requantize)
            return b.apply(kernel, x, y, b.tensor(1, np.int32), b.tensor(linear.shift, np.int32))
        common = 2 * max(scales)
        left, right = (
            OperandScaling(encoding.zero_point, BYTE_ADDITION_BITS, *map(int, fixed_multiplier(scale / common)))
            for encoding, scale in zip(encodings, scales)
        )
        total_scale = common / 2**BYTE_ADDITION_BITS
    scaling = (b.tensor(part, np.int32) for part in fixed_multiplier(total_scale / float(out.scale)))
    requantize = layers.Requantize("twice", out.zero_point, out.low, out.high, out.dtype)
    return b.apply(ByteArithmetic(function, (left, right), requantize=requantize), x, y, *scaling)


def _pool(
    b: Builder, operator: layers.IntegerOperator, pool: layers.MaxPool | layers.AveragePool, x: Tensor
) -> Tensor | None:
    keeps_encoding = operator.encodings[0] == operator.output and x.dtype == operator.dtype
    if not keeps_encoding or pool.channel_axis == 1 or not fits_window(pool, pool.kernel):
        return None
    if isinstance(pool, layers.AveragePool):
        is_plain = pool.counted_pads is None and set(pool.dilations) == {1}
        if not is_plain or int(product(pool.kernel)) >= _MAX_AVERAGED_CELLS:
            return None
    out = output_encoding(operator)
    return b.apply(BytePool(pool, (out.low, out.high)), x)


def _softmax(b: Builder, operator: layers.IntegerOperator, x: Tensor) -> Tensor | None:
    """Takes the table from the decomposition, which ends by scaling what it has looked up there."""
    trial = Builder()
    scaled = trial.producer(operator.decompose(trial, trial.input("x", x.dtype, [2] * x.rank, operator.encodings[0])))
    if not scaled or not isinstance(scaled.layer, layers.Requantize):
        return None
    looked_up = trial.producer(scaled.inputs[0])
    if not looked_up or not isinstance(looked_up.layer, layers.Gather):
        return None
    return b.apply(ByteSoftmax(operator.dtype), x, looked_up.inputs[0])
