"""Elementwise functions, reductions and matrix products."""

import numpy as np

from tests.frontends.tflite.writer import Tensor, constant

from .draw import generator

ANY_RANK = range(6)
UNARY = (
    "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH"
)


@generator
def unary(d):
    x, _ = d.operand()
    return [d.op(kind, x) for kind in d.sample([*UNARY.split(), "ZEROS_LIKE"], 4)]


@generator
def roots_and_powers(d):
    x, shape = d.operand(ranks=(1, 2, 3, 4))
    positive = d.op("ADD", d.op("ABS", x), 0.1)
    exponent = d.either(d.values(d.broadcast_partner(shape), low=-2, high=2))
    return [d.op(d.choice(["LOG", "SQRT", "RSQRT"]), positive), d.op("POW", positive, exponent), d.op("POW", x, 3.0)]


@generator
def integer_functions(d):
    x, shape = d.operand(ranks=(1, 2, 3, 4), dtype="int32")
    y = d.either(d.values(d.broadcast_partner(shape), "int32", 0, 5))
    shift = d.either(d.values(d.broadcast_partner(shape), "int32", 0, 40))
    outputs = [d.op(kind, x) for kind in ("ABS", "NEG", "SIGN")]
    return [*outputs, d.op("POW", x, y), d.op("BITWISE_XOR", x, y), d.op("RIGHT_SHIFT", x, shift)]


@generator
def activations_with_options(d):
    x, shape = d.operand(ranks=(1, 2, 3, 4))
    return [
        d.op("GELU", x, approximate=d.chance()),
        d.op("LEAKY_RELU", x, alpha=d.uniform(-1, 2)),
        d.op("PRELU", x, d.either(d.values(d.broadcast_partner(shape)), computed=0.2)),
    ]


@generator
def binary(d):
    dtype = d.number_type()
    x, shape = d.operand(ANY_RANK, dtype)
    operands = d.sample([x, d.either(d.values(d.broadcast_partner(shape), dtype))], 2)
    fused = d.op(d.choice(["ADD", "SUB", "MUL"]), *operands, fused_activation_function=d.activation())
    return [
        d.op(d.choice(["MAXIMUM", "MINIMUM", *([] if dtype == "int64" else ["SQUARED_DIFFERENCE"])]), *operands),
        fused,
    ]


@generator
def division(d):
    dtype = d.choice(["float32", "int32"])
    x, shape = d.operand((1, 2, 3, 4), dtype)
    divisor = d.either(d.values(d.broadcast_partner(shape), dtype, 1, 3) * d.choice([-1, 1]))
    quotient = d.op("DIV", x, divisor, fused_activation_function=d.activation())
    return [d.op("FLOOR_DIV", x, divisor), d.op("FLOOR_MOD", x, divisor), quotient]


@generator
def same_shape_operands(d):
    x, shape = d.operand()
    others = [d.either(d.values(shape)) for _ in range(d.randint(1, 3))]
    return [d.op("ATAN2", x, others[0]), d.op("ADD_N", x, *others)]


@generator
def comparisons(d):
    dtype = d.number_type()
    shape = d.ints(d.randint(0, 4), 1, 4)
    x, y = (d.input(d.values(s, "int32").astype(dtype)) for s in (shape, d.broadcast_partner(shape)))
    kinds = d.sample(["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"], 2)
    a, b = (d.op(kind, x, y, out="bool") for kind in kinds)
    return [a, d.op(d.choice(["LOGICAL_AND", "LOGICAL_OR"]), d.op("LOGICAL_NOT", a), b)]


@generator
def select(d):
    dtype = d.number_type()
    x, shape = d.operand((1, 2, 3, 4), dtype, smallest=2)  # for one element LiteRT keeps the declared shape
    rows = d.either(d.values(d.choice([shape, shape[:1], []]), "bool", 0, 1))
    mask, y = d.values(d.broadcast_partner(shape), "bool", 0, 1), d.values(d.broadcast_partner(shape), dtype)
    whole = d.op("SELECT", rows, x, d.either(d.values(shape, dtype)), out=dtype)
    return [whole, d.op("SELECT_V2", d.either(mask), x, d.either(y), out=dtype)]


@generator
def cast(d):
    types = ["bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"]
    source, target = d.sample(types, 2)
    is_signed = np.dtype(source).kind in "fi" and np.dtype(target).kind != "u"
    x = d.input(d.values(d.ints(2, 1, 4), source, -9 if is_signed else 0, 9))
    return d.op("CAST", x, out=target)


@generator
def bitcast(d):
    source, target = d.sample(["int8", "uint8", "int16", "int32", "uint32", "int64"], 2)
    ratio = np.dtype(target).itemsize // np.dtype(source).itemsize
    return d.op("BITCAST", d.input(d.values([3, max(ratio, 1)], source, -999, 999)), out=target)


@generator
def fake_quant(d):
    x, _ = d.operand()
    return d.op("FAKE_QUANT", x, min=d.uniform(-3, 0), max=d.uniform(0.1, 3), num_bits=d.randint(2, 8))


@generator
def bucketize(d):
    x = d.input(d.values(d.ints(2, 1, 5), "int32").astype(d.number_type()))
    return d.op("BUCKETIZE", x, boundaries=sorted(n / 2 for n in d.ints(d.randint(1, 4), -6, 6)), out="int32")


@generator
def dequantize(d):
    dtype = d.choice(["int8", "uint8", "int16"])
    zero_point = 0 if dtype == "int16" else d.randint(0, 99)
    x = d.input(d.values([3, 4], dtype, 0, 127))
    x.scale, x.zero_point = d.uniform(0.01, 0.1), zero_point
    table = constant(d.values([3, 4], "int8", -127, 127), scale=d.values([4], low=0.01, high=0.02), axis=1)
    parts = [d.op("DEQUANTIZE", part, out="float32") for part in (x, table, d.values([4], "float16"))]
    return d.op("ADD", d.op("MUL", *parts[:2]), parts[2])


@generator
def reduce(d):
    kind = d.choice(["MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"])
    x, shape = d.operand((1, 2, 3, 4), "bool" if kind in ("REDUCE_ANY", "REDUCE_ALL") else d.number_type())
    axes = [d.axis(len(shape)) for _ in range(d.randint(0, 1 if kind == "REDUCE_PROD" else 3))]
    return d.op(kind, x, np.array(axes[0] if len(axes) == 1 and d.chance() else axes, "int32"), keep_dims=d.chance())


@generator
def arg_extreme(d):
    x, shape = d.operand(dtype=d.choice(["float32", "int32", "int8"]))
    index_type = d.choice(["int32", "int64"])
    axis = np.array([d.axis(len(shape))], d.choice(["int32", "int64"]))
    return d.op(d.choice(["ARG_MAX", "ARG_MIN"]), x, axis, out=index_type, output_type=index_type.upper())


@generator
def cumsum(d):
    x, shape = d.operand(dtype=d.number_type())
    return d.op("CUMSUM", x, d.axis(len(shape)), exclusive=d.chance(), reverse=d.chance())


@generator
def normalizations(d):
    x, _ = d.operand((1, 2, 3, 4))
    tiny = d.op("MUL", x, d.choice([1.0, 1e-7]))
    return [d.op("L2_NORMALIZATION", tiny), d.op("LOG_SOFTMAX", x), d.op("SOFTMAX", x, beta=d.choice([1, 0.3, 2.5]))]


@generator
def fully_connected(d):
    x, shape = d.operand((1, 2, 3, 4), fixed_axes=range(1, 4))
    keep, units = d.chance(), d.randint(1, 5)
    width = shape[-1] if keep else int(np.prod(shape[d.randrange(len(shape)) :]))
    bias = d.either(d.weights(units), computed=0.1) if d.chance(0.7) else None
    weights = d.either(d.weights(units, width), computed=0.2)
    return d.op("FULLY_CONNECTED", x, weights, bias, keep_num_dims=keep, fused_activation_function=d.activation())


@generator
def batch_matmul(d):
    x, shape = d.operand((2, 3, 4, 5))
    adj_x, adj_y = d.chance(), d.chance()
    matrix = [shape[-2 if adj_x else -1], d.randint(1, 4)][:: -1 if adj_y else 1]
    return d.op(
        "BATCH_MATMUL", x, d.either(d.weights(*d.broadcast_partner(shape[:-2]), *matrix)), adj_x=adj_x, adj_y=adj_y
    )


@generator
def rfft2d(d):
    x, _ = d.operand((2, 3, 4))
    spectrum = d.op("RFFT2D", x, [d.choice([1, 2, 4, 8]), d.choice([2, 4, 8])], out=Tensor((), "complex64"))
    if d.chance():
        spectrum = d.op("RESHAPE", spectrum, [1, -1])
    return [d.op(kind, spectrum, out="float32") for kind in ("REAL", "IMAG", "COMPLEX_ABS")]
