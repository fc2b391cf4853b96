"""A TFLite operator as a layer, so that the builder's sizes, subgraphs and pruning serve until the file is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from converter.ir import Builder, Checks, Layer, Node, Operand, Quantization, Symbol, Tensor, TensorType, layers


@dataclass(frozen=True, eq=False, repr=False)
class Builtin(Layer):
    folds = False
    code: str
    options: tuple[tuple[str, Any], ...]
    results: tuple[TensorType, ...]
    encodings: tuple[Quantization | None, ...] = ()
    """The scales that the operator must find on its inputs; None where it does not matter."""
    fresh: tuple[Symbol, ...] = ()
    """The sizes of the results that depend on data."""

    def infer(self, check: Checks, *inputs: TensorType) -> tuple[TensorType, ...]:
        return self.results

    def title(self, *inputs: Tensor) -> str:
        return self.code

    @property
    def defines(self) -> tuple[Symbol, ...]:
        return self.fresh

    def with_options(self, **options: Any) -> Self:
        return replace(self, options=tuple((dict(self.options) | options).items()))


def builtin(
    b: Builder,
    code: str,
    *inputs: Operand,
    gives: TensorType,
    encodings: Sequence[Quantization | None] = (),
    **options: Any,
) -> Tensor:
    """Adds an operator with one output. Inputs that are no tensors are sizes or axes, and become int32."""
    layer = Builtin(code, tuple(options.items()), (gives,), tuple(encodings))
    return b.apply(layer, *(b.tensor(x, np.int32) for x in inputs))


def is_dequantized_constant(node: Node) -> bool:
    """Integer weights of a float layer. They stay a Dequantize to the end, so that exporters can rearrange them."""
    if not isinstance(node.layer, layers.Dequantize):
        return False
    return node.inputs[0].value is not None and has_dequantize_kernel(node.layer, node.inputs[0])


def has_dequantize_kernel(layer: layers.Dequantize, x: Tensor) -> bool:
    has_one_scale = len(layer.quantization.scales) == 1
    return x.dtype in (np.int8, np.uint8) or (x.dtype == np.int16 and has_one_scale)
