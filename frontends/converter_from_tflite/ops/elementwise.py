"""Arithmetic, comparisons and activations."""

import functools

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, random_normal, random_uniform
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import CLAMPS, activate, activation

SAME_NAME = """ABS ATAN2 CEIL COS EQUAL EXP FLOOR FLOOR_MOD GREATER GREATER_EQUAL HARD_SWISH LESS LESS_EQUAL LOG NEG
NOT_EQUAL POW RELU ROUND RSQRT SIGN SIN SQRT TANH"""
FUNCTIONS = {name: name.lower() for name in SAME_NAME.split()} | {
    "BITWISE_XOR": "xor",
    "LOGICAL_AND": "and",
    "LOGICAL_NOT": "not",
    "LOGICAL_OR": "or",
    "LOGISTIC": "sigmoid",
    "MAXIMUM": "max",
    "MINIMUM": "min",
    "PRELU": "leaky_relu",
    "SELECT_V2": "where",
}


@register(*FUNCTIONS)
def function(b: Builder, op: Op, x: Tensor, *others: Tensor) -> Tensor:
    return b.elementwise(FUNCTIONS[op.type], x, *others)


@register("ADD", "SUB", "MUL", "DIV")
def arithmetic(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    return activate(b, op, b.elementwise(op.type.lower(), x, y))


@register("ADD_N")
def add_n(b: Builder, op: Op, first: Tensor, *others: Tensor) -> Tensor:
    return functools.reduce(b.add, others, first)


@register("FLOOR_DIV")
def floor_div(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind != "f":
        return b.elementwise("floor_div", x, y)
    # In float32, 1 / 0.1 would round up to 10 before the floor.
    return b.cast(b.elementwise("floor", b.div(b.cast(x, np.float64), b.cast(y, np.float64))), x.dtype)


@register("SQUARE")
def square(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.mul(x, x)


@register("SQUARED_DIFFERENCE")
def squared_difference(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    return square(b, op, b.sub(x, y))


@register("RIGHT_SHIFT")
def right_shift(b: Builder, op: Op, x: Tensor, bits: Tensor) -> Tensor:
    return b.elementwise("shift_right", x, b.clip(bits, 0, 8 * x.dtype.itemsize - 1))


@register(*CLAMPS)
def clamp(b: Builder, op: Op, x: Tensor) -> Tensor:
    return activation(b, op.type, x)


@register("ELU")
def elu(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.elementwise("elu", x, 1)


@register("GELU")
def gelu(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.elementwise("gelu_tanh" if op.options.flag("approximate") else "gelu", x)


@register("LEAKY_RELU")
def leaky_relu(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.elementwise("leaky_relu", x, op.options.number("alpha"))


@register("SELECT")
def select(b: Builder, op: Op, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """A 1-D condition picks whole rows."""
    return b.where(b.align(condition, max(x.rank, condition.rank), 0), x, y)


@register("BUCKETIZE")
def bucketize(b: Builder, op: Op, x: Tensor) -> Tensor:
    values = b.unsqueeze(b.cast(x, np.float64 if x.dtype == np.float64 else np.float32), [-1])
    passed = b.elementwise("greater_equal", values, op.options.vector("boundaries"))
    return b.reduce("sum", b.cast(passed, np.int32), [-1])


@register("FAKE_QUANT")
def fake_quant(b: Builder, op: Op, x: Tensor) -> Tensor:
    """Rounds to a grid, which is first moved so that zero lies on it."""
    bits = op.options.integer("num_bits")
    if not 1 <= bits <= 16:
        raise UnsupportedError(f"a grid of {bits} bits is not supported")
    low, high, last = np.float32(op.options.number("min")), np.float32(op.options.number("max")), 2**bits - 1
    b.check.that(bool(low < high), "the range is empty")
    step = (high - low) / np.float32(last)
    zero = np.floor(np.clip(-low / step, 0, last) + np.float32(0.5))
    low, high = -zero * step, (last - zero) * step
    steps = b.elementwise("round_away", b.mul(b.sub(b.clip(x, low, high), low), 1 / step))
    return b.add(b.mul(steps, step), low)


@register("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def random(b: Builder, op: Op, shape: Tensor) -> Tensor:
    """Without a seed LiteRT promises only the distribution. A seed stays unread, and so is refused."""
    draw = random_uniform if op.type == "RANDOM_UNIFORM" else random_normal
    return draw(b, b.sizes(shape), 0, 1, seed=0)
