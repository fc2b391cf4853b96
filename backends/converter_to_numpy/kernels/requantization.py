"""Brings the wide sums of an integer layer to the scale and the type of its output, bit for bit."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from converter_to_numpy.kernels.chain import Argument, Operation, apply, prepare_chain
from converter_to_numpy.kernels.common import BLOCK, Array, BoundCalls, arrays_in, as_constant, blocks, part_of


class Requantization(NamedTuple):
    """clip(round((sum + bias) * multiplier / 2**shift) + zero_point, low, high). Arrays broadcast against the sums.

    half_up:   halves go up.
    half_away: halves go away from zero.
    twice:     half_up over the first 31 bits of the shift, then half_away over the rest.
    float64:   the multiplication is done in float64; then half_away.
    """

    multiplier: Array | int
    shift: Array | int
    zero_point: int
    low: int
    high: int
    bias: Array | int = 0
    rounding: str = "twice"


class _FixedPoint(NamedTuple):
    """Each rounding as (sum * multiplier + addend) >> shift, where what is positive gains `extra` before the shift."""

    multiplier: Array
    addend: Array
    extra: Array
    shift: Array


class _Method(NamedTuple):
    """Operations in `dtype` that give the unclipped result less `base`."""

    dtype: np.dtype[Any]
    operations: list[Operation]
    base: int = 0


def requantize(sums: Array, *, by: Requantization, out: Array, scratch: Array) -> BoundCalls:
    """The sums are whole numbers of any type. The scratch space holds two blocks of 64-bit numbers."""
    dtype, operations, base = _choose_method(by, out.dtype)
    chain = yield from prepare_chain(operations, out.shape, dtype, scratch)
    low, high = np.asarray(by.low - base, dtype), np.asarray(by.high - base, dtype)
    for index in blocks(out.shape, BLOCK):
        result = part_of(out, index)
        (wide,) = arrays_in(scratch, dtype, result.shape)
        yield partial(np.copyto, wide, part_of(sums, index), "unsafe")
        yield from chain.run(index, wide)
        yield partial(wide.clip, low, high, wide)
        if base:
            yield partial(np.copyto, result.view(f"u{out.itemsize}"), wide, "unsafe")
            yield partial(np.add, result, np.asarray(base, out.dtype), result)  # which wraps around as it should
        else:
            yield partial(np.copyto, result, wide, "unsafe")


def _choose_method(by: Requantization, result_type: np.dtype[Any]) -> _Method:
    if by.rounding == "float64":
        factor = np.ldexp(np.asarray(by.multiplier, np.float64), np.negative(by.shift))
        scaling = [*_adding(np.asarray(by.bias, np.float64)), (np.multiply, ..., as_constant(factor))]
        return _Method(np.dtype(np.float64), [*scaling, (round_away, ...), *_adding(np.float64(by.zero_point))])
    fixed = _fixed_point(by)
    # float64 is quicker than int64. It is exact if 53 bits hold every number that leads to an unclipped result.
    steps = max(by.high, by.zero_point) - min(by.low, by.zero_point) + 2
    largest = np.abs(fixed.addend.astype(np.float64)) + np.ldexp(2.0 * steps, fixed.shift)
    if result_type.itemsize <= 2 and np.all(largest < 2**53):
        return _in_floats(fixed, by)
    operations = [(np.multiply, ..., as_constant(fixed.multiplier)), *_adding(fixed.addend)]
    if fixed.extra.any():
        operations.append((_raise_positives, ..., as_constant(fixed.extra)))
    operations += [(np.right_shift, ..., as_constant(fixed.shift)), *_adding(np.int64(by.zero_point))]
    return _Method(np.dtype(np.int64), operations)


def _fixed_point(by: Requantization) -> _FixedPoint:
    multiplier, shift, bias = (np.asarray(x, np.int64) for x in (by.multiplier, by.shift, by.bias))
    bits_up = np.minimum(shift, {"half_up": 63, "twice": 31, "half_away": 0}[by.rounding])
    rounds_away = shift > bits_up
    half = np.where(bits_up > 0, 1 << (bits_up - 1), 0) + np.where(rounds_away, 1 << (shift - 1), 0)
    # Rounding away from zero treats negative numbers differently, which does not show if they are all clipped.
    extra = np.where(rounds_away & (by.low < by.zero_point), 1 << bits_up, 0)
    return _FixedPoint(multiplier, np.asarray(bias * multiplier + half - extra), extra, shift)


def _in_floats(fixed: _FixedPoint, by: Requantization) -> _Method:
    """The result counts from `low`, so that the cast to integers, which rounds towards zero, rounds down."""
    factor, addend, extra = (np.ldexp(x.astype(np.float64), -fixed.shift) for x in fixed[:3])
    offset = np.float64(by.zero_point - by.low)
    if extra.any():
        rounding = [*_adding(addend), (_raise_positives, ..., as_constant(extra)), *_adding(offset)]
    else:
        rounding = _adding(addend + offset)
    return _Method(np.dtype(np.float64), [(np.multiply, ..., as_constant(factor)), *rounding], by.low)


def _adding(values: Any) -> list[Operation]:
    return [(np.add, ..., as_constant(values))] if values.any() else []


def _raise_positives(x: Argument, amount: Argument, *, out: Array, spare: Array) -> BoundCalls:
    """Adds `amount` to each positive number. One below `amount` gains less, but the shift makes it 0 either way."""
    yield apply(np.maximum, x, 0, out=spare)
    yield apply(np.minimum, spare, amount, out=spare)
    yield apply(np.add, x, spare, out=out)


def round_away(x: Argument, *, out: Array, spare: Array) -> BoundCalls:
    """trunc(2 * x) - trunc(x), which rounds halves away from zero."""
    yield apply(np.trunc, x, out=spare)
    yield apply(np.add, x, x, out=out)
    yield apply(np.trunc, out, out=out)
    yield apply(np.subtract, out, spare, out=out)
