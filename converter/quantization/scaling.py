"""Moves integers from one scale to another, by a multiplier and a shift or through a table."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from converter.errors import UnsupportedError
from converter.ir import Array, Builder, DType, Operand, Tensor
from converter.ir.layers import Requantize, Rounding
from converter.quantization.encodings import INT16, INT32, Encoding, round_away

FACTOR_LIMIT = 2**31 - 0.5


def ratio(x: Tensor, out: Encoding, times: ArrayLike = 1) -> Array:
    """The factor from steps of x, `times` another scale, to steps of `out`."""
    with np.errstate(invalid="ignore"):  # a scale may be infinite
        return np.asarray(float(Encoding.of(x).scale) * np.asarray(times, np.float64) / float(out.scale))


def _finite(real: ArrayLike) -> Array:
    """A factor that is infinite or not a number becomes the multiplier 0 in LiteRT on x86."""
    return np.asarray(np.nan_to_num(np.asarray(real, np.float64), nan=0, posinf=0, neginf=0))


def fixed_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """A multiplier of 31 bits and a shift, such that multiplier / 2**shift is nearest to `real`."""
    factors = _finite(real)
    if np.any(np.abs(factors) >= FACTOR_LIMIT):
        raise UnsupportedError(f"its scales give the factor {np.abs(factors).max():g}, which is past 31 bits")
    fractions, exponents = np.frexp(factors)
    multipliers = round_away(fractions * 2**31).astype(np.int64)
    overflows = multipliers == 2**31
    multipliers = np.where(overflows, 2**30, multipliers)
    shifts = np.where(overflows, 30, 31) - exponents
    vanishes = shifts > 62
    return np.where(vanishes, 0, multipliers).astype(np.int32), np.where(vanishes, 31, shifts)


def requantize(
    b: Builder, x: Tensor, multiplier: Operand, shift: Operand, out: Encoding = INT32, rounding: Rounding = "twice"
) -> Tensor:
    """x * multiplier / 2**shift steps of `out`."""
    layer = Requantize(rounding, out.zero_point, out.low, out.high, out.dtype)
    return b.apply(layer, x, b.tensor(multiplier, np.int32), b.tensor(shift, np.int32))


def rescale(b: Builder, x: Tensor, real: ArrayLike, out: Encoding = INT32) -> Tensor:
    """x * real steps of `out`, as most kernels round it. For a 64-bit x they cut the multiplier to 15 bits."""
    if x.dtype != np.int64 and np.any(is_huge := _finite(real) >= FACTOR_LIMIT):
        # The kernels first shift x left by the factor's exponent. The processor takes that modulo 32, and x wraps.
        fractions, exponents = np.frexp(_finite(real))
        x = b.cast(b.mul(b.cast(x, np.int64), np.where(is_huge, 2 ** (exponents.astype(np.int64) % 32), 1)), np.int32)
        real = np.where(is_huge, fractions, real)
    multiplier, shift = fixed_multiplier(real)
    if x.dtype != np.int64:
        return requantize(b, x, multiplier, shift, out)
    if np.any(shift < 16):
        raise UnsupportedError(f"its scales give the factor {np.max(real):g}, which is past 15 bits")
    return requantize(b, x, shortened(multiplier), shift - 16, out, "half_up")


def rescale_in_floats(b: Builder, x: Tensor, real: ArrayLike, out: Encoding) -> Tensor:
    """The same, for the kernels that multiply in float64."""
    if not np.all(np.abs(real) < FACTOR_LIMIT):
        raise UnsupportedError(f"its scales give the factor {np.max(real):g}, for which LiteRT has no defined answer")
    fractions, exponents = np.frexp(np.asarray(real, np.float64))
    return requantize(b, x, b.tensor(fractions * 2**53, np.int64), 53 - exponents, out, "float64")


def shortened(multiplier: Array) -> Array:
    """From 31 bits to 15."""
    return np.asarray(np.minimum(((multiplier >> 15) + 1) >> 1, INT16.high))


def shift_right(b: Builder, x: Tensor, shift: Operand, out: Encoding = INT32) -> Tensor:
    """x / 2**shift steps of `out`, with halves away from zero."""
    return requantize(b, x, 1, shift, out, "half_away")


def saturate(b: Builder, steps: Tensor, out: Encoding) -> Tensor:
    """What `out` stores for whole numbers of steps from zero."""
    clipped = b.clip(steps, out.low - out.zero_point, out.high - out.zero_point)
    return b.cast(b.add(clipped, out.zero_point) if out.zero_point else clipped, out.dtype)


def centered(b: Builder, x: Tensor) -> Tensor:
    """x less its zero point, as int32."""
    wide, zero_point = b.cast(x, np.int32), Encoding.of(x).zero_point
    return b.sub(wide, zero_point) if zero_point else wide


def every_value(dtype: DType) -> Array:
    """All values of a narrow type, in the order in which they index a table: the negative ones count from its end."""
    if dtype.itemsize > 2:
        raise UnsupportedError(f"it has no integer kernel for {dtype}")
    return np.arange(2 ** np.iinfo(dtype).bits).astype(dtype)


def look_up(b: Builder, table: Array | Tensor, x: Tensor) -> Tensor:
    """`table` holds a function of `every_value(x.dtype)`."""
    return b.gather(b.tensor(table, table.dtype), x, 0)


def pointwise(b: Builder, x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """`function(centered(x))`. For 8 bits the builder folds it into a table, and the model only looks it up."""
    if x.dtype.itemsize > 1:
        return function(centered(b, x))
    return look_up(b, function(centered(b, b.constant(every_value(x.dtype), x.name, x.quantization))), x)
