"""What a shape rule demands: settled at once where it can be, and otherwise kept as a guard for run time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from converter.errors import InvalidModelError
from converter.ir.dims import Dim, Expr, Shape, Symbol, is_at_least, substitute, symbols_of, terms_of, tested_for_zero
from converter.ir.types import DType, TensorType

_LONGEST_REASON, _LONGEST_RELATION = 400, 120  # characters


@dataclass(frozen=True)
class Guard:
    """A relation between sizes that could not be proved, and is checked when the model runs."""

    left: Dim
    relation: Literal["==", ">="]
    right: Dim
    reason: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"

    @property
    def demand(self) -> str:
        """The reason, and the relation where a user could read it."""
        text = self.reason
        relation = self._plain_relation() if len(str(self)) <= _LONGEST_REASON else str(self)
        if len(text) > _LONGEST_REASON:
            text = f"{text[:_LONGEST_REASON]}..."
        is_intricate = len(relation) > _LONGEST_RELATION or "min(" in relation or "max(" in relation
        if is_intricate or any(symbol.signed for symbol in self.symbols):
            return text
        return f"{text} (needs {relation})"

    def _plain_relation(self) -> str:
        """A test that sizes are equal, which `is_zero` writes with minima and maxima, is given as that equation."""
        for test, value in ((self.left, self.right), (1 - self.left, 1 - self.right)):
            if self.relation == "==" and value in (0, 1) and (difference := tested_for_zero(test)) is not None:
                constant = terms_of(difference).get((), 0)
                return f"{difference - constant} {'==' if value == 1 else '!='} {-constant}"
        return str(self)

    @property
    def symbols(self) -> frozenset[Symbol]:
        return symbols_of([self.left, self.right])

    def substitute(self, values: Mapping[Symbol, Dim]) -> Guard:
        return replace(self, left=substitute(self.left, values), right=substitute(self.right, values))

    def verdict(self) -> bool | None:
        """Whether the relation holds, or None if that depends on the sizes."""
        if self.relation == ">=":
            return True if is_at_least(self.left, self.right) else None if self.symbols else False
        difference = self.left - self.right
        return None if isinstance(difference, Expr) else difference == 0


class Checks:
    """Handed to shape rules, and to frontends as `Builder.check`. A failed demand is an InvalidModelError."""

    def __init__(self) -> None:
        self.guards: dict[Guard, None] = {}
        self.context = ""

    def that(self, condition: bool, complaint: str) -> None:
        if not condition:
            raise InvalidModelError(complaint)

    def guard(self, guard: Guard) -> None:
        verdict = guard.verdict()
        if verdict is False:
            raise InvalidModelError(guard.demand)
        if verdict is None:
            self.guards.setdefault(replace(guard, reason=self.context + guard.reason))

    def equal(self, left: Dim, right: Dim, reason: str) -> Dim:
        """Demands that two sizes be equal, and returns the simpler one."""
        if left == right:
            return left
        self.guard(Guard(left, "==", right, reason))
        return min(left, right, key=lambda dim: len(dim.text) if isinstance(dim, Expr) else 0)

    def at_least(self, left: Dim, right: Dim, reason: str) -> None:
        if not is_at_least(left, right):
            self.guard(Guard(left, ">=", right, reason))

    def same_shape(self, left: Shape, right: Shape, what: str) -> Shape:
        if left == right:
            return left
        reason = f"{what} has shape {list(left)}, and must have {list(right)}"
        self.that(len(left) == len(right), reason)
        return tuple(self.equal(a, b, reason) for a, b in zip(left, right))

    def same_dtype(self, *operands: TensorType, kinds: str = "biufc") -> DType:
        """The one element type of `operands`, which must be of one of NumPy's `kinds`."""
        dtype = operands[0].dtype
        if any(operand.dtype != dtype for operand in operands):
            raise InvalidModelError(f"operands differ in element type: {', '.join(map(str, operands))}")
        if dtype.kind not in kinds:
            raise InvalidModelError(f"cannot take elements of type {dtype}")
        return dtype

    def axes(self, axes: Iterable[int], rank: int) -> None:
        """Demands distinct axes, counted from 0."""
        axes = list(axes)
        valid = all(0 <= axis < rank for axis in axes) and len(set(axes)) == len(axes)
        self.that(valid, f"axes {axes} do not fit a tensor of rank {rank}")
