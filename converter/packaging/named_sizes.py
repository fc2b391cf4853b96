"""Names the long parts of size formulas. Written out in full, a chain of strided layers would grow quadratically."""

from collections.abc import Iterable

from converter.ir import Dim, Expr, Symbol
from converter.ir.dims import Call, product, terms_of

_LONGEST_INLINE = 60  # characters of a formula


class NamedSizes:
    def __init__(self, input_sizes: Iterable[Symbol]) -> None:
        """Only formulas of the inputs' sizes get names, as those can be worked out before the first layer."""
        self._input_sizes = frozenset(input_sizes)
        self._shortened: dict[Call, Expr] = {}
        self.formulas: dict[Symbol, Dim] = {}
        """The formula behind each name. It may use the names before it."""
        self.numbers: dict[Symbol, int] = {}
        """The position of each name among the formulas."""

    def shorten(self, dim: Dim) -> Dim:
        if not isinstance(dim, Expr) or isinstance(dim, Symbol) or len(dim.text) <= _LONGEST_INLINE:
            return dim
        if not isinstance(dim, Call):
            return sum(factor * product(map(self.shorten, atoms)) for atoms, factor in terms_of(dim).items())
        if dim not in self._shortened:
            formula = Call(dim.function, self.shorten(dim.left), self.shorten(dim.right))
            self._shortened[dim] = self._name(formula, signed=dim.low < 0) if self._is_known_early(formula) else formula
        return self._shortened[dim]

    def _name(self, formula: Dim, *, signed: bool) -> Symbol:
        name = Symbol(f"\0size{len(self.formulas)}", signed=signed)  # no model has such a name
        self.numbers[name], self.formulas[name] = len(self.formulas), formula
        return name

    def _is_known_early(self, dim: Dim) -> bool:
        """A division by a dynamic size must stay behind the guard or the branch that keeps that size from being 0."""
        if isinstance(dim, Symbol):
            return dim in self._input_sizes or dim in self.formulas
        if isinstance(dim, Call):
            can_fail = dim.function == "//" and isinstance(dim.right, Expr)
            return not can_fail and self._is_known_early(dim.left) and self._is_known_early(dim.right)
        return all(self._is_known_early(atom) for atoms in terms_of(dim) for atom in atoms)
