"""A layer together with the elementwise functions after it, for a backend to run as one kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from converter.ir.checks import Checks
from converter.ir.dims import Dim
from converter.ir.layer import FixedAxes, Layer, as_tuple
from converter.ir.layers.elementwise import Elementwise
from converter.ir.types import TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """A function of the table. Each operand is a position among the fused layer's inputs, or None: the value so far."""

    function: str
    operands: tuple[int | None, ...]

    def arguments(self, value: T, inputs: Sequence[T]) -> list[T]:
        return [value if position is None else inputs[position] for position in self.operands]


@dataclass(frozen=True, eq=False, repr=False)
class Fused(FixedAxes):
    """`head` on the first `head_inputs` inputs, then each step of the epilogue. No step changes the value's type.

    A residual block's end is Fused(Conv(...), 3, (Step("add", (None, 3)), Step("relu", (None,)))).
    """

    head: Layer
    head_inputs: int
    epilogue: tuple[Step, ...]

    def infer(self, check: Checks, *inputs: TensorType) -> TensorType:
        (value,) = as_tuple(self.head.infer(check, *inputs[: self.head_inputs]))
        for step in self.epilogue:
            result = Elementwise(step.function).infer(check, *step.arguments(value, inputs))
            check.that(result == value, f"{step.function} changes {value} into {result}, and cannot be fused")
        return TensorType(value.dtype, value.shape)

    def decompose(self, b: Builder, *inputs: Tensor) -> Tensor:
        value = b.apply(self.head, *inputs[: self.head_inputs])
        for step in self.epilogue:
            value = b.apply(Elementwise(step.function), *step.arguments(value, inputs))
        return value

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return self.head.flops(inputs[: self.head_inputs], outputs) + len(self.epilogue) * outputs[0].size

    def title(self, *inputs: Tensor) -> str:
        steps = (Elementwise(step.function).title(*step.arguments(inputs[0], inputs)) for step in self.epilogue)
        return " + ".join([self.head.title(*inputs[: self.head_inputs]), *steps])

    @property
    def innermost(self) -> Layer:
        return self.head.innermost
