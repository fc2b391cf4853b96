"""Bounds on the sizes in the arena."""

from collections.abc import Iterable, Sequence

from converter.codegen import Allocate, Assign, Branch, Compute, Loop, Program, Step
from converter.ir import Dim, Expr, Symbol
from converter.ir.dims import Call, maximum, substitute, symbols_of, terms_of
from converter_to_c.kernels.routines import largest_count


def aligned(nbytes: int, alignment: int) -> int:
    return -(-nbytes // alignment) * alignment


def size_products(sizes: Iterable[Dim]) -> dict[tuple[Expr, ...], int]:
    """Each product of dynamic sizes, with its largest coefficient. One comes after those inside its factors."""
    found: dict[tuple[Expr, ...], int] = {}

    def visit(size: Dim) -> None:
        for factors, coefficient in terms_of(size).items():
            for call in (factor for factor in factors if isinstance(factor, Call) and factors not in found):
                visit(call.left)
                visit(call.right)
            if factors:
                found[factors] = max(abs(coefficient), found.get(factors, 0))

    for size in sizes:
        visit(size)
    return found


class SpareRoom:
    """Room for the tensors that lie above the planned buffers, from the upper bounds of sizes that depend on data."""

    def __init__(self, program: Program, alignment: int) -> None:
        self._alignment = alignment
        self.is_enough = True
        """False if some size has no bound."""
        self._bounds: dict[Symbol, Dim | None] = {symbol: symbol for symbol in program.graph.symbols}
        self.nbytes = self._room(program.steps, in_loop=False)

    def _room(self, steps: Sequence[Step], in_loop: bool) -> Dim:
        """Blocks are counted as if none were released, which covers the gaps between them."""
        total: Dim = 0
        for step in steps:
            match step:
                case Allocate(_, nbytes):
                    bound = self._bound(nbytes)
                    self.is_enough &= bound is not None
                    total += self._alignment + (0 if bound is None else maximum(bound, 0))
                case Compute() if step.layer.defines:
                    self._bounds[step.layer.defines[0]] = self._bound(largest_count(step))
                case Assign(symbol, value):
                    new = self._bound(value)
                    old = self._bounds.get(symbol, new)
                    if old is None or new is None or (in_loop and old != new):
                        self._bounds[symbol] = None
                    else:
                        self._bounds[symbol] = maximum(old, new)
                case Branch(_, then, otherwise):
                    total += self._room(then, in_loop) + self._room(otherwise, in_loop)
                case Loop(_, body):
                    self._room(body, in_loop=True)  # This finds the sizes that change from round to round.
                    total += self._room(body, in_loop=True)
        return total

    def _bound(self, size: Dim) -> Dim | None:
        symbols = symbols_of([size])
        known = {symbol: bound for symbol in symbols if (bound := self._bounds.get(symbol)) is not None}
        return substitute(size, known) if len(known) == len(symbols) else None
