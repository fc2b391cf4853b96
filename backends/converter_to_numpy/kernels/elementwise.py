"""Elementwise kernels, and the functions of several steps that a chain may hold.

In those, `out` may be `x` itself, and `spare` is a block for what lies between.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from converter_to_numpy.kernels.chain import Link, Operand, apply, prepare_chain
from converter_to_numpy.kernels.steps import BLOCK, NO_SCRATCH, Array, Steps, blocks, carve, part_of

# erf(x) = tanh(x * P(x * x)) to float32's precision, by a minimax fit. The highest power comes first.
_ERF = (1.41895046e-07, -5.66905004e-06, 8.76399946e-05, -0.000619789883, -0.000191826597, 0.102769055, 1.12837927)


def elementwise(*, chain: Sequence[Link], out: Array, scratch: Array = NO_SCRATCH) -> Steps:
    functions = yield from prepare_chain(chain, out.shape, out.dtype, scratch)
    yield from functions.run((), out)


def widened(x: Array, *, chain: Sequence[Link], out: Array, scratch: Array) -> Steps:
    """Integer functions that are computed in int64, whatever the types of `x` and `out`."""
    functions = yield from prepare_chain(chain, out.shape, np.dtype(np.int64), scratch)
    for index in blocks(out.shape, BLOCK):
        (wide,) = carve(scratch, np.int64, part_of(out, index).shape)
        yield partial(np.copyto, wide, part_of(x, index), "unsafe")
        yield from functions.run(index, wide)
        yield partial(np.copyto, part_of(out, index), wide, "unsafe")


def cast(x: Array, *, out: Array) -> Steps:
    yield partial(np.copyto, out, x, "unsafe")


def where(condition: Array, then: Array, otherwise: Array, *, out: Array) -> Steps:
    yield partial(np.copyto, out, otherwise)
    yield partial(np.copyto, out, then, where=condition)


def leaky_relu(x: Operand, slope: Operand, *, out: Array, spare: Array) -> Steps:
    yield apply(np.minimum, x, 0, out=spare)
    yield apply(np.multiply, spare, slope, out=spare)
    yield apply(np.maximum, x, 0, out=out)
    yield apply(np.add, out, spare, out=out)


def gentle_leaky_relu(x: Operand, slope: Operand, *, out: Array, spare: Array) -> Steps:
    """For slopes of at most 1, other than 0."""
    yield apply(np.multiply, x, slope, out=spare)
    yield apply(np.maximum, x, spare, out=out)


def sigmoid(x: Operand, *, out: Array, spare: Array) -> Steps:
    yield from _one_plus_decay(x, spare)
    yield apply(np.divide, 1, spare, out=out)


def silu(x: Operand, *, out: Array, spare: Array) -> Steps:
    yield from _one_plus_decay(x, spare)
    yield apply(np.divide, x, spare, out=out)


def hard_sigmoid(x: Operand, slope: Operand, offset: Operand, *, out: Array, spare: Array) -> Steps:
    yield apply(np.multiply, x, slope, out=spare)
    yield apply(np.add, spare, offset, out=spare)
    yield apply(np.maximum, spare, 0, out=spare)
    yield apply(np.minimum, spare, 1, out=out)


def hard_swish(x: Operand, *, out: Array, spare: Array) -> Steps:
    yield from hard_sigmoid(x, 1 / 6, 0.5, out=spare, spare=spare)
    yield apply(np.multiply, x, spare, out=out)


def erf(x: Operand, *, out: Array, spare: Array) -> Steps:
    yield from _odd_polynomial(x, _ERF, spare)
    yield apply(np.tanh, spare, out=out)


def gelu(x: Operand, *, out: Array, spare: Array) -> Steps:
    scaled = [factor * 0.5 ** (len(_ERF) - position - 0.5) for position, factor in enumerate(_ERF)]
    yield from _gated(x, scaled, out, spare)


def gelu_tanh(x: Operand, *, out: Array, spare: Array) -> Steps:
    yield from _gated(x, [0.044715 * math.sqrt(2 / math.pi), math.sqrt(2 / math.pi)], out, spare)


def lower_negatives(x: Operand, amount: Operand, *, out: Array, spare: Array) -> Steps:
    """Subtracts `amount` from each int64 that is below zero."""
    yield apply(np.right_shift, x, 63, out=spare)
    yield apply(np.bitwise_and, spare, amount, out=spare)
    yield apply(np.subtract, x, spare, out=out)


def _one_plus_decay(x: Operand, out: Array) -> Steps:
    yield apply(np.negative, x, out=out)
    yield apply(np.exp, out, out=out)
    yield apply(np.add, out, 1, out=out)


def _odd_polynomial(x: Operand, factors: Sequence[float], out: Array) -> Steps:
    yield apply(np.multiply, x, factors[0], out=out)
    for factor in factors[1:]:
        yield apply(np.multiply, out, x, out=out)
        yield apply(np.add, out, factor, out=out)
        yield apply(np.multiply, out, x, out=out)


def _gated(x: Operand, factors: Sequence[float], out: Array, spare: Array) -> Steps:
    """x * (1 + tanh(odd polynomial of x)) / 2."""
    yield from _odd_polynomial(x, factors, spare)
    yield apply(np.tanh, spare, out=spare)
    yield apply(np.add, spare, 1, out=spare)
    yield apply(np.multiply, spare, 0.5, out=spare)
    yield apply(np.multiply, x, spare, out=out)
