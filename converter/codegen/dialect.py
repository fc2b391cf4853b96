"""How a language spells what kernels are made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from converter.ir import Array, Dim, DType, Expr, Symbol
from converter.ir.dims import Call, bounds, terms_of


class Value(NamedTuple):
    """A scalar in a kernel: a variable or a literal."""

    text: str
    dtype: DType
    constant: Array | None = None


class Dialect(ABC):
    """Indices have a signed integer type of their own, with the functions `min`, `max` and `floor_div` below."""

    index_functions = {"min": "index_min", "max": "index_max", "//": "floor_div"}  # noqa: RUF012
    fail: str
    """The statement that reports an index out of range."""

    @abstractmethod
    def literal(self, value: Array) -> str: ...

    @abstractmethod
    def declare(self, name: str, dtype: DType | None, text: str, *, mutable: bool) -> str:
        """The statement that makes a variable; of the index type if `dtype` is None."""

    def all_of(self, tests: Sequence[str]) -> str:
        """The condition that all of the tests hold. They have no effects, so each may be evaluated."""
        return " && ".join(tests)

    @abstractmethod
    def loop(self, name: str, count: str) -> str:
        """The head of a loop from 0 up to `count`."""

    @abstractmethod
    def function(self, name: str, operands: Sequence[Value]) -> str | None:
        """A function of the table, with NumPy's answers; or None, for one that decomposes."""

    @abstractmethod
    def cast(self, value: Value, dtype: DType) -> str: ...

    @abstractmethod
    def from_index(self, text: str, dtype: DType) -> str: ...

    @abstractmethod
    def to_index(self, value: Value) -> str: ...

    @abstractmethod
    def load(self, argument: int, dtype: DType, index: str) -> str:
        """The element `index` places after the start of the kernel's argument of that number."""

    @abstractmethod
    def store(self, argument: int, index: str, value: Value) -> str: ...

    def index(self, dim: Dim, spell: Callable[[Symbol], str]) -> str:
        """An expression of the index type, with each symbol as `spell` says."""
        if not isinstance(dim, Expr):
            return str(dim)
        if isinstance(dim, Symbol):
            return spell(dim)
        if isinstance(dim, Call):
            left, right = (self.index(side, spell) for side in (dim.left, dim.right))
            if dim.function == "//" and bounds(dim.left)[0] >= 0 and bounds(dim.right)[0] > 0:
                return f"({grouped(left)} / {grouped(right)})"
            return f"{self.index_functions[dim.function]}({left}, {right})"
        text = ""
        for monomial, factor in terms_of(dim).items():
            parts = [self.index(atom, spell) for atom in monomial]
            if abs(factor) != 1 or not parts:
                parts.append(str(abs(factor)))
            text += (" - " if factor < 0 else " + ") + " * ".join(parts)
        return text[3:] if text.startswith(" + ") else f"-{text[3:]}"


def grouped(text: str) -> str:
    return text if text.isidentifier() or text.isdigit() else f"({text})"
