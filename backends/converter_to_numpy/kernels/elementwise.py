"""Elementwise kernels, and the compound functions that a chain may hold.

In a compound function `out` may be `x` itself, and `spare` holds intermediate values.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from converter_to_numpy.kernels.chain import Argument, Operation, apply, prepare_chain
from converter_to_numpy.kernels.common import NO_SCRATCH, Array, BoundCalls

# erf(x) = tanh(x * P(x * x)) to float32's precision, by a minimax fit. The highest power comes first.
_ERF = (1.41895046e-07, -5.66905004e-06, 8.76399946e-05, -0.000619789883, -0.000191826597, 0.102769055, 1.12837927)


def elementwise(*, chain: Sequence[Operation], out: Array, scratch: Array = NO_SCRATCH) -> BoundCalls:
    functions = yield from prepare_chain(chain, out.shape, out.dtype, scratch)
    yield from functions.run((), out)


def cast(x: Array, *, out: Array) -> BoundCalls:
    yield partial(np.copyto, out, x, "unsafe")


def where(condition: Array, then: Array, otherwise: Array, *, out: Array) -> BoundCalls:
    yield partial(np.copyto, out, otherwise)
    yield partial(np.copyto, out, then, where=condition)


def leaky_relu(x: Argument, slope: Argument, *, out: Array, spare: Array) -> BoundCalls:
    yield apply(np.minimum, x, 0, out=spare)
    yield apply(np.multiply, spare, slope, out=spare)
    yield apply(np.maximum, x, 0, out=out)
    yield apply(np.add, out, spare, out=out)


def leaky_relu_by_maximum(x: Argument, slope: Argument, *, out: Array, spare: Array) -> BoundCalls:
    """max(x, slope * x), which is the same for slopes of at most 1, other than 0."""
    yield apply(np.multiply, x, slope, out=spare)
    yield apply(np.maximum, x, spare, out=out)


def sigmoid(x: Argument, *, out: Array, spare: Array) -> BoundCalls:
    yield from _one_plus_exp_of_negative(x, spare)
    yield apply(np.divide, 1, spare, out=out)


def silu(x: Argument, *, out: Array, spare: Array) -> BoundCalls:
    yield from _one_plus_exp_of_negative(x, spare)
    yield apply(np.divide, x, spare, out=out)


def hard_sigmoid(x: Argument, slope: Argument, offset: Argument, *, out: Array, spare: Array) -> BoundCalls:
    yield apply(np.multiply, x, slope, out=spare)
    yield apply(np.add, spare, offset, out=spare)
    yield apply(np.maximum, spare, 0, out=spare)
    yield apply(np.minimum, spare, 1, out=out)


def hard_swish(x: Argument, *, out: Array, spare: Array) -> BoundCalls:
    yield from hard_sigmoid(x, 1 / 6, 0.5, out=spare, spare=spare)
    yield apply(np.multiply, x, spare, out=out)


def erf(x: Argument, *, out: Array, spare: Array) -> BoundCalls:
    yield from _odd_polynomial(x, _ERF, spare)
    yield apply(np.tanh, spare, out=out)


def gelu(x: Argument, *, out: Array, spare: Array) -> BoundCalls:
    scaled = [factor * 0.5 ** (len(_ERF) - position - 0.5) for position, factor in enumerate(_ERF)]
    yield from _gated(x, scaled, out, spare)


def gelu_tanh(x: Argument, *, out: Array, spare: Array) -> BoundCalls:
    yield from _gated(x, [0.044715 * math.sqrt(2 / math.pi), math.sqrt(2 / math.pi)], out, spare)


def _one_plus_exp_of_negative(x: Argument, out: Array) -> BoundCalls:
    yield apply(np.negative, x, out=out)
    yield apply(np.exp, out, out=out)
    yield apply(np.add, out, 1, out=out)


def _odd_polynomial(x: Argument, factors: Sequence[float], out: Array) -> BoundCalls:
    yield apply(np.multiply, x, factors[0], out=out)
    for factor in factors[1:]:
        yield apply(np.multiply, out, x, out=out)
        yield apply(np.add, out, factor, out=out)
        yield apply(np.multiply, out, x, out=out)


def _gated(x: Argument, factors: Sequence[float], out: Array, spare: Array) -> BoundCalls:
    """x * (1 + tanh(odd polynomial of x)) / 2."""
    yield from _odd_polynomial(x, factors, spare)
    yield apply(np.tanh, spare, out=spare)
    yield apply(np.add, spare, 1, out=spare)
    yield apply(np.multiply, spare, 0.5, out=spare)
    yield apply(np.multiply, x, spare, out=out)
