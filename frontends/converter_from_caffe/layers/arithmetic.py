"""Layers that compute element by element, and reductions."""

import math
from functools import reduce

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Shape, Tensor, layers, normalize_axis

from ..options import Options
from ..table import LAYERS, Operator
from ..weights import Learned

_FUNCTIONS = {"AbsVal": "abs", "BNLL": "softplus", "Mish": "mish", "Sigmoid": "sigmoid", "TanH": "tanh"}


@LAYERS.register(*_FUNCTIONS)
def function(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.elementwise(_FUNCTIONS[op.type], x)


@LAYERS.register("ReLU")
def relu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """`relu6` and `maximum` are options of Synopsys's fork, in which a maximum of 0 is none."""
    options = op.options("relu")
    slope, ceiling = options.number("negative_slope", 0), options.number("maximum", 0)
    if options.flag("relu6", False):
        ceiling = min(ceiling, 6) if ceiling > 0 else 6
    return _rectify(b, x, slope, ceiling)


@LAYERS.register("ReLU6")
def relu6(b: Builder, op: Operator, x: Tensor) -> Tensor:
    b.check.that(op.options("relu").number("negative_slope", 0) == 0, "takes no negative_slope in a relu_param")
    return _rectify(b, x, op.options("relu6").number("negative_slope", 0), ceiling=6)


def _rectify(b: Builder, x: Tensor, slope: float, ceiling: float) -> Tensor:
    if not slope:
        return b.clip(x, 0, ceiling) if ceiling > 0 else b.elementwise("relu", x)
    y = b.elementwise("leaky_relu", x, slope)
    return b.minimum(y, ceiling) if ceiling > 0 else y


@LAYERS.register("HardSigmoid")
def hard_sigmoid(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.clip(b.add(b.mul(x, 0.2), 0.5), 0, 1)


@LAYERS.register("PReLU")
def prelu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("prelu")
    shape = () if options.flag("channel_shared", False) else (x.shape[normalize_axis(1, x.rank)],)
    (slopes,) = op.blobs(b, Learned(shape, options.filler("filler", 0.25)))
    return b.elementwise("leaky_relu", x, b.align(slopes, x.rank, 1))


@LAYERS.register("ELU")
def elu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.elementwise("elu", x, op.options("elu").number("alpha", 1))


@LAYERS.register("SeLu")
def selu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("selu")
    return b.mul(b.elementwise("elu", x, options.number("alpha", 1.67326324)), options.number("lambda", 1.050700987))


@LAYERS.register("Swish")
def swish(b: Builder, op: Operator, x: Tensor) -> Tensor:
    beta = op.options("swish").number("beta", 1)
    return b.elementwise("silu", x) if beta == 1 else b.mul(x, b.elementwise("sigmoid", b.mul(x, beta)))


@LAYERS.register("Clip")
def clip(b: Builder, op: Operator, x: Tensor) -> Tensor:
    low, high = op.options("clip").number("min"), op.options("clip").number("max")
    return b.clip(x, low, max(low, high))


@LAYERS.register("Threshold")
def threshold(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.cast(b.elementwise("greater", x, op.options("threshold").number("threshold", 0)), np.float32)


@LAYERS.register("Dropout", "SeLuDropout")
def dropout(b: Builder, op: Operator, x: Tensor) -> Tensor:
    if op.is_training:
        raise UnsupportedError("its own `phase: TRAIN` makes it drop values at random", hint="remove that line")
    if op.options("dropout").flag("sample_weights_test", False):
        raise UnsupportedError(
            "Bayesian SegNet's sample_weights_test makes it drop values at random",
            hint="remove that line, for the prediction with averaged weights",
        )
    op.fields.ignore("selu_dropout_param")
    ratio = op.options("dropout").number("dropout_ratio", 0.5)
    return x if op.options("dropout").flag("scale_train", True) else _times(b, x, 1 - ratio)  # Faster R-CNN's option


@LAYERS.register("Power")
def power(b: Builder, op: Operator, x: Tensor) -> Tensor:
    base, exponent = _scaled_and_shifted(b, op.options("power"), x), op.options("power").number("power", 1)
    return base if exponent == 1 else b.elementwise("pow", base, exponent)


@LAYERS.register("Exp")
def exp(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("exp")
    return b.elementwise("exp", _times(b, _scaled_and_shifted(b, options, x), _log_of_base(b, options)))


@LAYERS.register("Log")
def log(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("log")
    divisor = _log_of_base(b, options)
    b.check.that(divisor != 0, "base must not be 1")
    return _times(b, b.elementwise("log", _scaled_and_shifted(b, options, x)), 1 / divisor)


@LAYERS.register("Eltwise")
def eltwise(b: Builder, op: Operator, first: Tensor, *others: Tensor) -> Tensor:
    options, terms = op.options("eltwise"), [first, *others]
    operation, coefficients = options.choice("operation", ("PROD", "SUM", "MAX"), "SUM"), options.numbers("coeff")
    for other in others:
        b.check.same_shape(other.shape, first.shape, "a bottom")
    if coefficients and operation != "MAX":
        b.check.that(operation == "SUM" and len(coefficients) == len(terms), "coeff needs SUM, and a value per bottom")
        terms = [_times(b, term, coefficient) for term, coefficient in zip(terms, coefficients)]
    return reduce({"PROD": b.mul, "SUM": b.add, "MAX": b.maximum}[operation], terms)


@LAYERS.register("Scale")
def scale(b: Builder, op: Operator, x: Tensor, factors: Tensor | None = None) -> Tensor:
    options = op.options("scale")
    axis, shape = _covered_axes(b, options, x, factors)
    needed = [Learned(shape, options.filler("filler", 1)), Learned(shape, options.filler("bias_filler", 0))]
    needed = needed if options.flag("bias_term", False) else needed[:1]
    operands = op.blobs(b, *needed) if factors is None else [factors, *op.blobs(b, *needed[1:])]
    return b.apply(layers.Scale(axis), x, *operands)


@LAYERS.register("Bias")
def bias(b: Builder, op: Operator, x: Tensor, terms: Tensor | None = None) -> Tensor:
    options = op.options("bias")
    axis, shape = _covered_axes(b, options, x, terms)
    learned = Learned(shape, options.filler("filler", 0))
    return b.apply(layers.Bias(axis), x, terms or op.blobs(b, learned)[0])


@LAYERS.register("Axpy")
def axpy(b: Builder, op: Operator, gates: Tensor, x: Tensor, y: Tensor) -> Tensor:
    b.check.same_shape(y.shape, x.shape, "the third bottom")
    return b.add(b.apply(layers.Scale(0), x, b.reshape(gates, x.shape[:2])), y)


@LAYERS.register("Reduction")
def reduction(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("reduction")
    operation = options.choice("operation", ("SUM", "ASUM", "SUMSQ", "MEAN"), "SUM", first=1)
    axes = range(normalize_axis(options.integer("axis", 0), x.rank), x.rank)
    terms = b.elementwise("abs", x) if operation == "ASUM" else b.mul(x, x) if operation == "SUMSQ" else x
    return _times(b, b.reduce("mean" if operation == "MEAN" else "sum", terms, axes), options.number("coeff", 1))


def _times(b: Builder, x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else b.mul(x, factor)


def _scaled_and_shifted(b: Builder, options: Options, x: Tensor) -> Tensor:
    scaled, shift = _times(b, x, options.number("scale", 1)), options.number("shift", 0)
    return b.add(scaled, shift) if shift else scaled


def _log_of_base(b: Builder, options: Options) -> float:
    base = options.number("base", -1)
    b.check.that(base == -1 or base > 0, "base must be positive, or -1 for e")
    return 1 if base == -1 else math.log(base)


def _covered_axes(b: Builder, options: Options, x: Tensor, operand: Tensor | None) -> tuple[int, Shape]:
    """Where the operand of Scale or Bias starts among the axes of x, and its shape."""
    axis, count = options.integer("axis", 1), options.integer("num_axes", 1, least=-1)
    count = count if operand is None else operand.rank
    if count == 0:
        return 0, ()
    axis = normalize_axis(axis, x.rank)
    b.check.that(axis + count <= x.rank, f"{count} axes from axis {axis} do not fit a bottom of rank {x.rank}")
    return axis, x.shape[axis:] if count == -1 else x.shape[axis : axis + count]
