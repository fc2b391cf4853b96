"""Activations by name, as recurrent and fused operators give them."""

from collections.abc import Callable, Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor

_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {  # with the defaults of its parameters
    "relu": (lambda b, x: b.elementwise("relu", x), ()),
    "tanh": (lambda b, x: b.elementwise("tanh", x), ()),
    "sigmoid": (lambda b, x: b.elementwise("sigmoid", x), ()),
    "softplus": (lambda b, x: b.elementwise("softplus", x), ()),
    "softsign": (lambda b, x: b.div(x, b.add(b.elementwise("abs", x), 1)), ()),
    "hardswish": (lambda b, x: b.elementwise("hard_swish", x), ()),
    "elu": (lambda b, x, alpha: b.elementwise("elu", x, alpha), (1.0,)),
    "selu": (lambda b, x, alpha, gamma: b.mul(b.elementwise("elu", x, alpha), gamma), (1.6732632, 1.050701)),
    "leakyrelu": (lambda b, x, alpha: b.elementwise("leaky_relu", x, alpha), (0.01,)),
    "thresholdedrelu": (lambda b, x, alpha: b.where(b.elementwise("greater", x, alpha), x, 0), (1.0,)),
    "hardsigmoid": (lambda b, x, alpha, beta: b.elementwise("hard_sigmoid", x, alpha, beta), (0.2, 0.5)),
    "clip": (lambda b, x, low, high: b.clip(x, low, high), (-np.inf, np.inf)),
    "affine": (lambda b, x, alpha, beta: b.add(b.mul(x, alpha), beta), (1.0, 0.0)),
    "scaledtanh": (lambda b, x, alpha, beta: b.mul(b.elementwise("tanh", b.mul(x, beta)), alpha), (1.0, 1.0)),
    "parametricsoftplus": (lambda b, x, alpha, beta: b.mul(b.elementwise("softplus", b.mul(x, beta)), alpha), (1, 1)),
}


def default_parameters(name: str) -> tuple[float, ...]:
    if name.lower() not in _ACTIVATIONS:
        raise UnsupportedError(f"activation {name!r} is not supported, only {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name.lower()][1]


def activate(b: Builder, name: str, x: Tensor, parameters: Sequence[float | None]) -> Tensor:
    """A parameter that is None or left out has its default, and those that the activation lacks are passed over."""
    defaults = default_parameters(name)
    given = [*parameters, *[None] * len(defaults)]
    values = [default if value is None else value for default, value in zip(defaults, given)]
    return _ACTIVATIONS[name.lower()][0](b, x, *values)
