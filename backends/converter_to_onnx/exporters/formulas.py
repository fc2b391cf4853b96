"""The elementwise functions that ONNX has no operator for, written with those that it has."""

import functools
import math
from collections.abc import Callable

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Array, Builder, DType, Tensor, layers

from ..table import LOWERINGS


def _expm1(b: Builder, x: Tensor) -> Tensor:
    """exp(x) - 1 would lose all digits near zero."""
    return b.mul(b.elementwise("tanh", b.mul(x, 0.5)), b.add(b.elementwise("exp", x), 1))


def _log1p(b: Builder, x: Tensor) -> Tensor:
    """log(1 + x), corrected by how much of x the sum has kept."""
    total = b.add(x, 1)
    kept, logarithm = b.sub(total, 1), b.elementwise("log", total)
    corrected = b.where(b.elementwise("equal", kept, 0), x, b.mul(logarithm, b.div(x, kept)))
    return b.where(b.elementwise("less", b.elementwise("abs", x), 0.5), corrected, logarithm)


def _atan2(b: Builder, y: Tensor, x: Tensor) -> Tensor:
    def is_negative(value: Tensor) -> Tensor:  # -0 too
        return b.elementwise("less", b.add(value, b.div(1, value)), 0)

    is_diagonal = b.elementwise("equal", b.elementwise("abs", x), b.elementwise("abs", y))  # 0 / 0, or inf / inf
    slope = b.where(is_diagonal, b.mul(b.elementwise("sign", x), b.elementwise("sign", y)), b.div(y, x))
    angle = b.elementwise("atan", slope)
    return b.where(is_negative(x), b.where(is_negative(y), b.sub(angle, math.pi), b.add(angle, math.pi)), angle)


def _floor_div(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    quotient = b.div(x, y)
    rounded_up = b.elementwise("not_equal", b.add(b.mul(quotient, y), b.elementwise("floor_mod", x, y)), x)
    return b.sub(quotient, b.cast(rounded_up, x.dtype))


def _floor_mod(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    rest = b.elementwise("trunc_mod", x, y)
    signs_differ = b.elementwise("less", b.mul(b.elementwise("sign", rest), y), 0)
    return b.where(signs_differ, b.add(rest, y), rest)


def _integer_power(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """By repeated squaring, since runtimes compute Pow in floats."""
    exponent, square, result = b.elementwise("abs", y), x, b.full(x.shape, 1, x.dtype)
    largest = np.iinfo(y.dtype).max if exponent.value is None else int(exponent.value.max(initial=1))
    for _ in range(largest.bit_length()):
        is_odd = b.cast(b.elementwise("floor_mod", exponent, 2), bool)
        result = b.mul(result, b.where(is_odd, square, 1))
        exponent, square = b.div(exponent, 2), b.mul(square, square)
    is_large = b.elementwise("not_equal", b.elementwise("abs", x), 1)
    return b.where(b.elementwise("and", b.elementwise("less", y, 0), is_large), 0, result)


def _shift_left(b: Builder, x: Tensor, count: Tensor) -> Tensor:
    return b.mul(x, _look_up(b, _powers_of_two(x.dtype), count))


def _shift_right(b: Builder, x: Tensor, count: Tensor) -> Tensor:
    """Divides twice, as the highest powers of two do not fit the type."""
    powers = _powers_of_two(x.dtype)
    for half in (np.arange(len(powers)) // 2, np.arange(1, len(powers) + 1) // 2):
        divisor = _look_up(b, powers[half], count)
        x = b.div(b.sub(x, b.elementwise("floor_mod", x, divisor)), divisor)
    return x


def _powers_of_two(dtype: DType) -> Array:
    """For each shift up to the width of the type, wrapped as the type does."""
    return np.asarray(1 << np.arange(8 * dtype.itemsize + 1, dtype=dtype))


def _look_up(b: Builder, table: Array, count: Tensor) -> Tensor:
    """A count outside the table, on either side, gets its last entry."""
    return b.gather(b.constant(table), b.clip(b.cast(count, np.int64), -1, len(table) - 1), 0)


def _or_equal(strict: str) -> Callable[..., Tensor]:
    return lambda b, x, y: b.elementwise("or", b.elementwise(strict, x, y), b.elementwise("equal", x, y))


_FORMULAS: dict[str, Callable[..., Tensor]] = {
    "atan2": _atan2,
    "expm1": _expm1,
    "floor_div": _floor_div,
    "floor_mod": _floor_mod,
    "greater_equal": _or_equal("greater"),
    "less_equal": _or_equal("less"),
    "log1p": _log1p,
    "not_equal": lambda b, x, y: b.elementwise("not", b.elementwise("equal", x, y)),
    "pow": _integer_power,
    "shift_left": _shift_left,
    "shift_right": _shift_right,
    "trunc_mod": lambda b, x, y: b.sub(x, b.mul(b.div(x, y), y)),
}


@LOWERINGS.register(layers.Elementwise, when=lambda layer, *_: layer.function in _FORMULAS)
def formula(b: Builder, layer: layers.Elementwise, *operands: Tensor) -> Tensor:
    return _FORMULAS[layer.function](b, *operands)


@LOWERINGS.register(layers.Bitcast)
def regroup_bytes(b: Builder, layer: layers.Bitcast, x: Tensor) -> Tensor:
    """Splits or joins words by arithmetic, in which casts between integers wrap."""
    if "c" in (x.dtype.kind, layer.dtype.kind):
        raise UnsupportedError("ONNX runtimes take and give no complex numbers", hint="try --to numpy")
    old, new = x.dtype.itemsize, layer.dtype.itemsize
    words = _reinterpret(b, x, np.dtype(f"u{old}"))
    weights = (256 ** np.arange(0, max(old, new), min(old, new))).astype(f"u{max(old, new)}")
    if new < old:
        words = b.div(b.unsqueeze(words, [-1]), weights)
    elif new > old:
        words = functools.reduce(b.add, b.unstack(b.mul(b.cast(words, weights.dtype), weights), -1))
    return _reinterpret(b, b.cast(words, f"u{new}"), layer.dtype)


def _reinterpret(b: Builder, x: Tensor, dtype: DType) -> Tensor:
    return b.apply(layers.Bitcast(dtype), x) if "f" in (x.dtype.kind, dtype.kind) else b.cast(x, dtype)
