"""The layers that only this backend has."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from converter.ir import Checks, Dim, Layer, TensorType, layers
from converter.ir.dims import ceil_div

Kind: TypeAlias = Literal["product", "window", "resize", "softmax", "lrn", "pad", "spread", "gather"]


@dataclass(frozen=True)
class Tuned(Layer):
    """`layer` without a bias, in the form that the tuned kernel of this kind needs.

    One on 16-bit integers has an int32 bias as its third input, and sums in that type. With `requantize`, that layer's
    multiplier and shift follow.
    """

    folds = False
    kind: Kind
    layer: Layer
    requantize: layers.Requantize | None = None

    @property
    def takes_epilogue(self) -> bool:
        return self.kind in ("product", "window", "resize", "gather")

    def infer(self, check: Checks, *inputs: TensorType) -> TensorType:
        result = self.layer.infer(check, *inputs[:2])
        assert isinstance(result, TensorType)
        if self.kind in ("product", "window") and result.dtype == np.int16:
            return TensorType(self.requantize.dtype if self.requantize else np.int32, result.shape)
        return result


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
