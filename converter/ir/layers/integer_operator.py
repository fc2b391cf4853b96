"""One operator of an integer model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim
from converter.ir.layer import Layer, Order, as_tuple
from converter.ir.layers.elementwise import Cast, describe_clamp
from converter.ir.layers.integer import Rounding
from converter.ir.layers.quantization import Dequantize, Quantize, check_quantization
from converter.ir.types import DType, Quantization, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor

_NO_CLAMP = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False, repr=False)
class IntegerOperator(Layer):
    """The float `layer` on the real values of its inputs, clamped and encoded as `dtype`.

    That is what it stands for, and `in_floats` writes it so. What it means, bit for bit, is its decomposition: the
    integer arithmetic of `converter.quantization`. A Cast to float32 as the layer only changes the scale.
    """

    layer: Layer
    encodings: tuple[Quantization | None, ...]
    """Of the inputs, with None for a float. A bias has no entry: it counts in the steps of the sums that it joins."""
    output: Quantization
    dtype: DType
    clamp: tuple[float, float] = _NO_CLAMP
    """In real values; a fused ReLU6 is (0, 6)."""
    rounding: Rounding = "twice"
    """How a sum comes back to the output's scale; see `Requantize`."""
    parameters: tuple[float, ...] = ()
    """The layer's last operands, where they are plain numbers, such as a slope."""

    def infer(self, check: Checks, *inputs: TensorType) -> TensorType:
        encoded = inputs[:2] if self.layer.sums_products else inputs
        check.that(len(encoded) == len(self.encodings), "needs an encoding for each input")
        for x, encoding in zip(encoded, self.encodings):
            check.that(encoding is None or x.dtype.kind in "iu", f"{x} cannot have a scale")
            if encoding:
                check_quantization(check, x, encoding)
        check.that(self.dtype.kind in "iu" and len(self.output.scales) == 1, "its output must be integers of one scale")
        (result,) = as_tuple(self.layer.infer(check, *self._real_types(inputs)))
        return TensorType(self.dtype, result.shape, self.output)

    def decompose(self, b: Builder, *inputs: Tensor) -> Tensor:
        from converter.quantization.operators import decompose  # the arithmetic is written with the builder

        return decompose(b, self, *inputs)

    def in_floats(self, b: Builder, *inputs: Tensor) -> Tensor:
        """Dequantize, the float layer, Quantize. That may be a step away from the exact answer."""
        real = [b.apply(Dequantize(q), x) if q else x for x, q in zip(inputs, self.encodings)]
        real += [b.apply(Dequantize(self._bias_encoding), bias) for bias in inputs[len(real) :]]
        real += [b.tensor(parameter, np.float32) for parameter in self.parameters]
        y = real[0] if self.layer.is_identity(*real) else b.apply(self.layer, *real)
        if self.clamp == (0, math.inf):
            y = b.elementwise("relu", y)
        elif self.clamp != _NO_CLAMP:
            y = b.clip(y, *self.clamp)
        return b.apply(Quantize(self.output, self.dtype), y)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return self.layer.flops(self._real_types(inputs), outputs)

    def title(self, *inputs: Tensor) -> str:
        parts = [] if isinstance(self.layer, Cast) else [self.layer.title(*inputs)]
        if self.clamp != _NO_CLAMP:
            parts.append(describe_clamp(*self.clamp))
        return f"{' + '.join(parts) or 'Quantize'}, {self.dtype}"

    def permuted(self, order: Order, *inputs: Tensor) -> Self | None:
        layer = self.layer.permuted(order, *inputs)
        has_scales_along_axis = any(encoding and encoding.axis is not None for encoding in self.encodings)
        return None if layer is None or has_scales_along_axis else replace(self, layer=layer)

    def permuted_inputs(self, *inputs: Tensor) -> Sequence[int]:
        return self.layer.permuted_inputs(*inputs)

    @property
    def image_channel_axis(self) -> int | None:
        return self.layer.image_channel_axis

    def with_channel_axis(self, axis: int) -> Self:
        return replace(self, layer=self.layer.with_channel_axis(axis))

    @property
    def innermost(self) -> Layer:
        return self.layer

    @property
    def _bias_encoding(self) -> Quantization:
        x, weights = self.encodings
        assert x and weights
        scales = tuple(float(np.float32(x.scales[0]) * np.float32(scale)) for scale in weights.scales)
        return Quantization(scales, (0,) * len(scales), 0 if len(scales) > 1 else None)

    def _real_types(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        shapes = [*(x.shape for x in inputs), *[()] * len(self.parameters)]
        return [TensorType(np.float32, shape) for shape in shapes]
