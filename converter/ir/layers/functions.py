"""The table of elementwise functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir.types import Array

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor

FLOATS, INTEGERS, NUMBERS, BITS, ANY = "f", "iu", "iuf", "biu", "biuf"


@dataclass(frozen=True)
class Function:
    arity: int
    kinds: str
    """NumPy's letters for the element types that it takes."""
    evaluate: Callable[..., Array]
    """A NumPy function, or one of this file."""
    decompose: Callable[..., Tensor] | None = None
    gives_bool: bool = False


def divide(x: Array, y: Array) -> Array:
    """Integers round towards zero."""
    return np.asarray(x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y)


def power(x: Array, y: Array) -> Array:
    """An integer to a negative power rounds towards zero."""
    if x.dtype.kind == "f":
        return np.asarray(x**y)
    return np.where((y < 0) & (np.abs(x) != 1), 0, x ** np.where(y < 0, y & 1, y))


def erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), x.dtype)


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def round_away(x: Array) -> Array:
    """Halves round away from zero."""
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def rsqrt(x: Array) -> Array:
    return np.asarray(1 / np.sqrt(x))


def squared_difference(x: Array, y: Array) -> Array:
    return np.asarray(np.square(x - y))


def relu(x: Array) -> Array:
    return np.maximum(x, 0)


def clip(x: Array, low: Array, high: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(x, low), high))


def leaky_relu(x: Array, slope: Array) -> Array:
    return np.where(x < 0, x * slope, x)


def elu(x: Array, alpha: Array) -> Array:
    return np.where(x < 0, alpha * np.expm1(x), x)


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def silu(x: Array) -> Array:
    return np.asarray(x * sigmoid(x))


def mish(x: Array) -> Array:
    return np.asarray(x * np.tanh(softplus(x)))


def hard_sigmoid(x: Array, slope: Array, offset: Array) -> Array:
    return np.asarray(np.clip(x * slope + offset, 0, 1))


def hard_swish(x: Array) -> Array:
    return np.asarray(x * np.clip(x / 6 + 0.5, 0, 1))


def gelu(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + erf(x * math.sqrt(0.5))))


def gelu_tanh(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))))


def _trunc(b: Builder, x: Tensor) -> Tensor:
    return b.where(b.elementwise("less", x, 0), b.elementwise("ceil", x), b.elementwise("floor", x))


def _squared_difference(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    difference = b.sub(x, y)
    return b.mul(difference, difference)


def _round_away(b: Builder, x: Tensor) -> Tensor:
    whole = b.elementwise("trunc", x)
    goes_out = b.elementwise("greater_equal", b.elementwise("abs", b.sub(x, whole)), 0.5)
    return b.where(goes_out, b.add(whole, b.elementwise("sign", x)), whole)


def _below_zero(b: Builder, x: Tensor, replacement: Tensor) -> Tensor:
    return b.where(b.elementwise("less", x, 0), replacement, x)


def _softplus(b: Builder, x: Tensor) -> Tensor:
    decay = b.elementwise("exp", b.elementwise("neg", b.elementwise("abs", x)))
    return b.add(b.maximum(x, 0), b.elementwise("log1p", decay))


def _gelu(b: Builder, x: Tensor) -> Tensor:
    return b.mul(b.mul(x, 0.5), b.add(b.elementwise("erf", b.mul(x, math.sqrt(0.5))), 1))


def _gelu_tanh(b: Builder, x: Tensor) -> Tensor:
    cubic = b.add(x, b.mul(b.mul(b.mul(x, x), x), 0.044715))
    return b.mul(b.mul(x, 0.5), b.add(b.elementwise("tanh", b.mul(cubic, math.sqrt(2 / math.pi))), 1))


FUNCTIONS: dict[str, Function] = {
    "neg": Function(1, NUMBERS, np.negative),
    "abs": Function(1, NUMBERS, np.absolute),
    "sign": Function(1, NUMBERS, np.sign),
    "floor": Function(1, FLOATS, np.floor),
    "ceil": Function(1, FLOATS, np.ceil),
    "round": Function(1, FLOATS, np.rint),  # halves go to the even neighbour
    "sqrt": Function(1, FLOATS, np.sqrt),
    "exp": Function(1, FLOATS, np.exp),
    "expm1": Function(1, FLOATS, np.expm1),
    "log": Function(1, FLOATS, np.log),
    "log1p": Function(1, FLOATS, np.log1p),
    "sin": Function(1, FLOATS, np.sin),
    "cos": Function(1, FLOATS, np.cos),
    "tan": Function(1, FLOATS, np.tan),
    "asin": Function(1, FLOATS, np.arcsin),
    "acos": Function(1, FLOATS, np.arccos),
    "atan": Function(1, FLOATS, np.arctan),
    "sinh": Function(1, FLOATS, np.sinh),
    "cosh": Function(1, FLOATS, np.cosh),
    "tanh": Function(1, FLOATS, np.tanh),
    "asinh": Function(1, FLOATS, np.arcsinh),
    "acosh": Function(1, FLOATS, np.arccosh),
    "atanh": Function(1, FLOATS, np.arctanh),
    "erf": Function(1, FLOATS, erf),
    "is_nan": Function(1, FLOATS, np.isnan, gives_bool=True),
    "is_inf": Function(1, FLOATS, np.isinf, gives_bool=True),
    "add": Function(2, NUMBERS, np.add),
    "sub": Function(2, NUMBERS, np.subtract),
    "mul": Function(2, NUMBERS, np.multiply),
    "div": Function(2, NUMBERS, divide),
    "floor_div": Function(2, INTEGERS, np.floor_divide),
    "floor_mod": Function(2, NUMBERS, np.remainder),  # takes the divisor's sign
    "trunc_mod": Function(2, NUMBERS, np.fmod),  # takes the dividend's sign
    "pow": Function(2, NUMBERS, power),
    "min": Function(2, NUMBERS, np.minimum),
    "max": Function(2, NUMBERS, np.maximum),
    "atan2": Function(2, FLOATS, np.arctan2),
    "not": Function(1, BITS, np.invert),  # these four are logical on booleans and bitwise on integers
    "and": Function(2, BITS, np.bitwise_and),
    "or": Function(2, BITS, np.bitwise_or),
    "xor": Function(2, BITS, np.bitwise_xor),
    "shift_left": Function(2, INTEGERS, np.left_shift),
    "shift_right": Function(2, INTEGERS, np.right_shift),  # keeps the sign
    "equal": Function(2, ANY, np.equal, gives_bool=True),
    "not_equal": Function(2, ANY, np.not_equal, gives_bool=True),
    "less": Function(2, NUMBERS, np.less, gives_bool=True),
    "less_equal": Function(2, NUMBERS, np.less_equal, gives_bool=True),
    "greater": Function(2, NUMBERS, np.greater, gives_bool=True),
    "greater_equal": Function(2, NUMBERS, np.greater_equal, gives_bool=True),
    "where": Function(3, ANY, np.where),  # the first operand is boolean
    # The rest decompose into those above.
    "trunc": Function(1, FLOATS, np.trunc, _trunc),
    "round_away": Function(1, FLOATS, round_away, _round_away),
    "rsqrt": Function(1, FLOATS, rsqrt, lambda b, x: b.div(1, b.elementwise("sqrt", x))),
    "sigmoid": Function(1, FLOATS, sigmoid, lambda b, x: b.div(1, b.add(b.elementwise("exp", b.mul(x, -1)), 1))),
    "squared_difference": Function(2, NUMBERS, squared_difference, _squared_difference),
    "relu": Function(1, NUMBERS, relu, lambda b, x: b.maximum(x, 0)),
    "clip": Function(3, NUMBERS, clip, lambda b, x, low, high: b.minimum(b.maximum(x, low), high)),
    "leaky_relu": Function(2, NUMBERS, leaky_relu, lambda b, x, slope: _below_zero(b, x, b.mul(x, slope))),
    "elu": Function(2, FLOATS, elu, lambda b, x, alpha: _below_zero(b, x, b.mul(b.elementwise("expm1", x), alpha))),
    "softplus": Function(1, FLOATS, softplus, _softplus),
    "silu": Function(1, FLOATS, silu, lambda b, x: b.mul(x, b.elementwise("sigmoid", x))),
    "mish": Function(1, FLOATS, mish, lambda b, x: b.mul(x, b.elementwise("tanh", b.elementwise("softplus", x)))),
    "hard_sigmoid": Function(3, FLOATS, hard_sigmoid, lambda b, x, k, c: b.clip(b.add(b.mul(x, k), c), 0, 1)),
    "hard_swish": Function(1, FLOATS, hard_swish, lambda b, x: b.mul(x, b.elementwise("hard_sigmoid", x, 1 / 6, 0.5))),
    "gelu": Function(1, FLOATS, gelu, _gelu),
    "gelu_tanh": Function(1, FLOATS, gelu_tanh, _gelu_tanh),
}
