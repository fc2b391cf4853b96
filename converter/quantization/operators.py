"""Makes an integer operator from a float layer, and decomposes one into its arithmetic."""

import math

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Layer, Tensor, TensorType, format_layer
from converter.ir.layers import Elementwise, IntegerOperator, Rounding
from converter.quantization import (  # noqa: F401 (each fills the table)
    arithmetic,
    curves,
    images,
    normalization,
    products,
    rectifiers,
    reductions,
)
from converter.quantization.encodings import Encoding, with_encoding
from converter.quantization.table import EXACT_FORMS

NO_CLAMP = (-math.inf, math.inf)


def integer_operator(
    b: Builder,
    layer: Layer,
    *inputs: Tensor,
    out: Encoding,
    clamp: tuple[float, float] = NO_CLAMP,
    rounding: Rounding = "twice",
    parameters: tuple[float, ...] = (),
) -> Tensor:
    """Adds `layer` on the real values of `inputs`, which carry their encodings. It refuses those that cannot work."""
    encoded = inputs[:2] if layer.sums_products else inputs
    encodings = tuple(x.quantization for x in encoded)
    operator = IntegerOperator(layer, encodings, out.quantization, out.dtype, clamp, rounding, parameters)
    y = b.apply(operator, *inputs)
    decompose(Builder(), operator, *inputs)  # on trial, so that the refusal does not wait for a backend
    return y


def decompose(b: Builder, operator: IntegerOperator, *inputs: Tensor) -> Tensor:
    layer = operator.layer
    form = EXACT_FORMS.get(layer.function if isinstance(layer, Elementwise) else type(layer))
    if form is None:
        raise UnsupportedError(f"{format_layer(layer)} cannot be computed in integers", hint="keep it in floats")
    encoded = [with_encoding(b, x, encoding) for x, encoding in zip(inputs, operator.encodings)]
    whole = Encoding.of(Tensor(TensorType(operator.dtype, (), operator.output), "output"))
    with np.errstate(all="ignore"):  # what overflows in a table saturates
        clamped = whole.clamped(*operator.clamp)
        y = form.arithmetic(b, operator, clamped if form.clamps else whole, *encoded, *inputs[len(encoded) :])
    return y if form.clamps or clamped == whole else b.clip(y, clamped.low, clamped.high)
