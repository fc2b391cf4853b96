"""One description for every layer that multiplies each channel by a constant and adds another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from converter.ir import Array, Layer, Node, Tensor
from converter.ir.broadcasting import fits_within
from converter.ir.layers import BatchNorm, Bias, Elementwise, Scale
from converter.ir.layers.normalization import MAX_DEFERRED_SHIFT
from converter.passes.rules import Site

AFFINE_LAYERS = (BatchNorm, Bias, Elementwise, Scale)
_MAX_CONSTANT = 2.0**20  # a larger one may be there to overflow or to round: x + 2**23 - 2**23


@dataclass(frozen=True)
class Affine:
    """x * factor + shift. The two are float64 vectors along `axis`, or of one element if that is None."""

    x: Tensor
    axis: int | None
    factor: Array
    shift: Array

    def runs_along(self, axis: int) -> bool:
        return self.axis in (None, axis % self.x.rank)

    @property
    def has_small_shift(self) -> bool:
        """Whether the shift can wait until after a product: it cannot if it cancels most of a large x."""
        return bool(np.all(np.abs(self.shift) <= MAX_DEFERRED_SHIFT))


def variable_producer(site: Site) -> Node | None:
    """The layer that makes the first input that is no constant, if it does so for this one alone."""
    return site.private_producer(next((index for index, x in enumerate(site.inputs) if x.value is None), 0))


def as_affine(layer: Layer, inputs: Sequence[Tensor]) -> Affine | None:
    variables = [tensor for tensor in inputs if tensor.value is None]
    if len(variables) != 1 or (x := variables[0]).dtype not in (np.float32, np.float64) or not x.rank:
        return None
    with np.errstate(all="ignore"):
        terms = _terms(layer, inputs, x)
    if terms is None:
        return None
    factor, shift = np.broadcast_arrays(*terms)
    axes = [axis for axis, size in enumerate(factor.shape, x.rank - factor.ndim) if size != 1]
    if len(axes) > 1 or not np.all(np.abs([factor, shift]) <= _MAX_CONSTANT):
        return None
    return Affine(x, axes[0] if axes else None, factor.astype(np.float64).ravel(), shift.astype(np.float64).ravel())


def _terms(layer: Layer, inputs: Sequence[Tensor], x: Tensor) -> tuple[Array | float, Array | float] | None:
    """The factor and the shift, in shapes that broadcast from the right."""
    constants = [tensor for tensor in inputs if tensor is not x]
    if isinstance(layer, Elementwise):
        if layer.function not in ("add", "sub", "mul", "div") or not fits_within(constants[0].shape, x.shape):
            return None
        value = np.asarray(constants[0].value, np.float64)
        if layer.function == "sub":
            return (1, -value) if inputs[0] is x else (-1, value)
        if layer.function == "div":
            return (1 / value, 0) if inputs[0] is x else None
        return (1, value) if layer.function == "add" else (value, 0)
    if not isinstance(layer, BatchNorm | Bias | Scale) or inputs[0] is not x:
        return None
    values = [np.asarray(tensor.value, np.float64) for tensor in constants]
    values = [value.reshape(value.shape + (1,) * (x.rank - layer.axis - value.ndim)) for value in values]
    if isinstance(layer, BatchNorm):
        scale, bias, mean, variance = values
        factor = scale / np.sqrt(variance + layer.epsilon)
        return (factor, bias - mean * factor) if np.all(np.abs(mean * factor) <= MAX_DEFERRED_SHIFT) else None
    if isinstance(layer, Bias):
        return 1, values[0]
    return values[0], values[1] if len(values) > 1 else 0
