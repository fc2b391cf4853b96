"""The layers that only this backend has."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from converter.ir import Checks, Dim, Layer, TensorType, layers
from converter.ir.dims import ceil_div

Kind: TypeAlias = Literal["product", "window", "resize", "softmax", "lrn", "pad", "requantize", "spread", "gather"]

WORD = 4
"""The bytes of a row that one step of a product takes."""


@dataclass(frozen=True)
class Tuned(Layer):
    """`layer` without a bias, in the form that the tuned kernel of this kind needs.

    A product or window on integers has an int32 bias as its third input, and sums in that type. With `requantize`, that
    layer's multiplier and shift follow. The kind "requantize" does no more than that to sums that it is given.
    """

    folds = False
    kind: Kind
    layer: Layer
    requantize: layers.Requantize | None = None

    @property
    def takes_epilogue(self) -> bool:
        return self.kind in ("product", "window", "resize", "gather")

    def infer(self, check: Checks, *inputs: TensorType) -> TensorType:
        operands = inputs[:1] if self.kind == "requantize" else inputs[:2]
        if self.kind in ("product", "window") and inputs[0].dtype != np.float32:
            operands = tuple(TensorType(np.int32, operand.shape) for operand in operands)
        result = self.layer.infer(check, *operands)
        assert isinstance(result, TensorType)
        return TensorType(self.requantize.dtype, result.shape) if self.requantize else result


@dataclass(frozen=True)
class WinogradSpread(Layer):
    """From an image to the 36 transformed values of each channel, for each tile of 4x4 output pixels."""

    top: Dim
    left: Dim
    height: Dim
    """Of the output, as is the width."""
    width: Dim

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return x.with_shape((x.shape[0], ceil_div(self.height, 4), ceil_div(self.width, 4), 36 * x.shape[3]))


@dataclass(frozen=True)
class WinogradGather(Layer):
    """From the tiles' products back to an image."""

    height: Dim
    width: Dim

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return x.with_shape((x.shape[0], self.height, self.width, x.shape[3] // 36))
