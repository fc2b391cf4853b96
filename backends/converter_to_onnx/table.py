"""The tables that say how each layer reaches ONNX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from converter.ir import DType, Layer, Tensor, TensorType

from .program import Value

Condition: TypeAlias = Callable[..., bool]
"""`condition(layer, opset, *input types)`"""
Exporter: TypeAlias = Callable[..., Value | Sequence[Value]]
"""`exporter(writer, layer, *inputs)` adds operators, and gives the layer's outputs."""
Lowering: TypeAlias = Callable[..., Tensor]
"""`lowering(builder, layer, *inputs)` writes a layer that no exporter takes with other layers."""
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Table(Generic[F]):
    entries: dict[type[Layer], list[tuple[Condition, F]]]

    def register(self, *layer_types: type[Layer], when: Condition = lambda *_: True) -> Callable[[F], F]:
        def add(function: F) -> F:
            for layer_type in layer_types:
                self.entries.setdefault(layer_type, []).append((when, function))
            return function

        return add

    def find(self, layer: Layer, opset: int, inputs: Sequence[TensorType]) -> F | None:
        """The first function whose condition holds."""
        entries = self.entries.get(type(layer), ())
        return next((function for condition, function in entries if condition(layer, opset, *inputs)), None)


EXPORTERS: Table[Exporter] = Table({})
LOWERINGS: Table[Lowering] = Table({})


def is_single(x: TensorType) -> bool:
    """Whether the elements are floats of at most 32 bits, the only ones that runtimes have every kernel for."""
    return x.dtype.kind == "f" and x.dtype.itemsize <= 4


def value_range(dtype: DType) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)
