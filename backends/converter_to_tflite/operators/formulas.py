"""Functions of floats that TFLite has no operator for, or a slow one. The formulas keep their precision near zero."""

import functools
import math
from collections.abc import Callable, Sequence

from converter.ir import Builder, Tensor

from ..table import rule
from .common import scalar_of
from .elementwise import Function

Formula = Callable[..., Tensor | None]

# Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7, with the highest power first.
_ERF_TAIL = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0)
_ERF_SERIES = tuple(2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(5, -1, -1))
_HUGE = 1e9  # beside its square, 1 is lost


def formula(function: str) -> Callable[[Formula], Formula]:
    """Registers `write(builder, *operands)` as a rule for float32."""

    def add(write: Formula) -> Formula:
        @rule(function)
        def on_floats(b: Builder, op: Function, *operands: Tensor) -> Tensor | None:
            y = write(b, *operands) if operands[0].dtype.name == "float32" else None
            return y and b.broadcast(y, op.result.shape)

        return write

    return add


def _polynomial(b: Builder, x: Tensor, coefficients: Sequence[float]) -> Tensor:
    return functools.reduce(lambda y, c: b.add(b.mul(y, x), c), coefficients[1:], b.tensor(coefficients[0], x.dtype))


def _is_below(b: Builder, x: Tensor, limit: float) -> Tensor:
    return b.elementwise("less", b.elementwise("abs", x), limit)


def _with_sign_of(b: Builder, x: Tensor, magnitude: Tensor) -> Tensor:
    return b.mul(magnitude, b.elementwise("sign", x))


@formula("pow")
def small_power(b: Builder, x: Tensor, exponent: Tensor) -> Tensor | None:
    match scalar_of(exponent):
        case 2:
            return b.mul(x, x)
        case 3:
            return b.mul(b.mul(x, x), x)
        case 0.5:
            return b.elementwise("sqrt", x)
        case -1:
            return b.div(1, x)
    return None


@formula("elu")
def scaled_elu(b: Builder, x: Tensor, alpha: Tensor) -> Tensor | None:
    if scalar_of(alpha) == 1 and alpha.rank <= x.rank:
        return None
    return b.add(b.elementwise("relu", x), b.mul(b.elementwise("elu", b.minimum(x, 0), 1), alpha))


@formula("log1p")
def log1p(b: Builder, x: Tensor) -> Tensor:
    """Near zero this is 2 * atanh(x / (x + 2)), by its series."""
    ratio = b.div(x, b.add(x, 2))
    series = b.mul(_polynomial(b, b.mul(ratio, ratio), [2 / n for n in range(13, 0, -2)]), ratio)
    return b.where(_is_below(b, x, 0.5), series, b.elementwise("log", b.add(x, 1)))


@formula("expm1")
def expm1(b: Builder, x: Tensor) -> Tensor:
    series = _polynomial(b, x, [*(1 / math.factorial(n) for n in range(8, 0, -1)), 0])
    return b.where(_is_below(b, x, 0.5), series, b.sub(b.elementwise("exp", x), 1))


@formula("softplus")
def softplus(b: Builder, x: Tensor) -> Tensor:
    decay = b.elementwise("exp", b.elementwise("neg", b.elementwise("abs", x)))
    total = b.add(decay, 1)
    rounded_away = b.div(b.sub(decay, b.sub(total, 1)), total)
    return b.add(b.elementwise("relu", x), b.add(b.elementwise("log", total), rounded_away))


@formula("mish")
def mish(b: Builder, x: Tensor) -> Tensor:
    """tanh(log(1 + e)) is n / (n + 2), where n = e * (e + 2)."""
    e = b.elementwise("exp", b.minimum(x, 20))
    n = b.mul(e, b.add(e, 2))
    return b.mul(x, b.div(n, b.add(n, 2)))


@formula("erf")
def erf(b: Builder, x: Tensor) -> Tensor:
    square = b.mul(x, x)
    t = b.div(1, b.add(b.mul(b.elementwise("abs", x), 0.3275911), 1))
    tail = b.mul(_polynomial(b, t, _ERF_TAIL), b.elementwise("exp", b.elementwise("neg", square)))
    series = b.mul(_polynomial(b, square, _ERF_SERIES), x)
    return b.where(_is_below(b, x, 0.5), series, _with_sign_of(b, x, b.sub(1, tail)))


@formula("tan")
def tan(b: Builder, x: Tensor) -> Tensor:
    return b.div(b.elementwise("sin", x), b.elementwise("cos", x))


@formula("atan")
def atan(b: Builder, x: Tensor) -> Tensor:
    return b.elementwise("atan2", x, 1)


@rule("atan2")
def broadcast_before_atan2(b: Builder, op: Function, *operands: Tensor) -> Tensor | None:
    if all(x.shape == op.result.shape for x in operands):
        return None
    return b.apply(op.layer, *(b.broadcast(x, op.result.shape) for x in operands))


def _other_leg(b: Builder, x: Tensor) -> Tensor:
    return b.elementwise("sqrt", b.mul(b.sub(1, x), b.add(x, 1)))


@formula("asin")
def asin(b: Builder, x: Tensor) -> Tensor:
    return b.elementwise("atan2", x, _other_leg(b, x))


@formula("acos")
def acos(b: Builder, x: Tensor) -> Tensor:
    return b.elementwise("atan2", _other_leg(b, x), x)


def _half_exp(b: Builder, x: Tensor) -> Tensor:
    """exp(x) / 2, which is finite for a few x whose exp is not."""
    root = b.elementwise("exp", b.mul(x, 0.5))
    return b.mul(b.mul(root, 0.5), root)


@formula("cosh")
def cosh(b: Builder, x: Tensor) -> Tensor:
    return b.add(_half_exp(b, x), _half_exp(b, b.elementwise("neg", x)))


@formula("sinh")
def sinh(b: Builder, x: Tensor) -> Tensor:
    return b.mul(b.elementwise("tanh", x), b.elementwise("cosh", x))


def _log_of_twice(b: Builder, x: Tensor) -> Tensor:
    return b.add(b.elementwise("log", x), math.log(2))


@formula("asinh")
def asinh(b: Builder, x: Tensor) -> Tensor:
    size, square = b.elementwise("abs", x), b.mul(x, x)
    moderate = b.elementwise("log1p", b.add(size, b.div(square, b.add(b.elementwise("sqrt", b.add(square, 1)), 1))))
    return _with_sign_of(b, x, b.where(_is_below(b, x, _HUGE), moderate, _log_of_twice(b, size)))


@formula("acosh")
def acosh(b: Builder, x: Tensor) -> Tensor:
    excess = b.sub(x, 1)
    root = b.mul(b.elementwise("sqrt", excess), b.elementwise("sqrt", b.add(x, 1)))
    return b.where(_is_below(b, x, _HUGE), b.elementwise("log1p", b.add(excess, root)), _log_of_twice(b, x))


@formula("atanh")
def atanh(b: Builder, x: Tensor) -> Tensor:
    return b.mul(b.sub(b.elementwise("log1p", x), b.elementwise("log1p", b.elementwise("neg", x))), 0.5)


@formula("is_nan")
def is_nan(b: Builder, x: Tensor) -> Tensor:
    return b.elementwise("not_equal", x, x)


@formula("is_inf")
def is_inf(b: Builder, x: Tensor) -> Tensor:
    return b.elementwise("equal", b.elementwise("abs", x), math.inf)


@formula("trunc_mod")
def trunc_mod(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return _with_sign_of(b, x, b.elementwise("floor_mod", b.elementwise("abs", x), b.elementwise("abs", y)))
