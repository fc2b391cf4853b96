"""Makes an integer operator from a float layer, and decomposes one into its arithmetic."""

import math
from collections.abc import Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Layer, Quantization, Tensor, TensorType, format_layer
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
from converter.quantization.scaling import FACTOR_LIMIT
from converter.quantization.table import EXACT_FORMS

NO_CLAMP = (-math.inf, math.inf)
SMALLEST_ORDINARY_SCALE = 2.0**-60  # the square of a smaller one may be zero in float32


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
    if _has_extreme_scales(encodings, out):  # which neither a tuned kernel nor a form in floats would reproduce
        return with_encoding(b, decompose(b, operator, *inputs), out.quantization)
    decompose(Builder(), operator, *inputs)  # on trial, so that the refusal does not wait for a backend
    return y


def _has_extreme_scales(encodings: Sequence[Quantization | None], out: Encoding) -> bool:
    """Whether a scale is tiny or infinite, or a factor from the inputs to the output passes 31 bits."""
    scales = [max(encoding.scales) for encoding in encodings if encoding]
    largest = max([*scales, math.prod(scales[:2])])  # 1 for an input in floats
    is_ordinary = all(SMALLEST_ORDINARY_SCALE < scale < math.inf for scale in [*scales, float(out.scale)])
    return not is_ordinary or largest / float(out.scale) >= FACTOR_LIMIT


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
