"""ONNX has no assertion, so a guard is a Reshape that is impossible unless the guard holds.

The Reshape is named for the guard, and a runtime's error quotes that name.
"""

import bisect
from collections.abc import Sequence

from converter.ir import Dim, Expr, Guard, Symbol, Tensor
from converter.ir.dims import Call, terms_of

from .program import Value
from .writer import Writer

_LARGEST_SIZE = 1 << 31


class Guards:
    def __init__(self, w: Writer) -> None:
        self._w = w
        self._zero: Value | None = None  # [0], once it has passed through every check

    def check(self, guards: Sequence[Guard]) -> None:
        w = self._w
        for guard in _merge_lower_bounds(guards):
            w.name = "guard"
            if guard.relation == "==":
                length = w.op("Where", w.op("Equal", [guard.left], [guard.right], gives=bool), [1], [2])
            else:
                length = w.op("Where", w.op("Less", [guard.left], [guard.right], gives=bool), [2], [1])
            w.name = f"{guard.reason} (needs {guard})"
            self._zero = w.op("Reshape", self._zero or [0], length)

    def protect(self, result: Tensor) -> Value:
        """`result`, made to depend on the checks so that no runtime prunes them: a shape of zeros changes nothing."""
        if self._zero is None:
            return self._w.value(result)
        self._w.name = "guard"
        return self._w.op("Reshape", result, self._w.op("Gather", self._zero, [0] * result.rank))


def _merge_lower_bounds(guards: Sequence[Guard]) -> list[Guard]:
    """Every window of a network asks for a large enough image, and the greatest demand speaks for all."""
    least: dict[Symbol, Guard] = {}
    others = []
    for guard in guards:
        symbol, *more = guard.symbols
        if guard.relation == "==" or more or symbol.signed or not _never_falls(guard.left - guard.right):
            others.append(guard)
        elif (bound := _least_size(guard, symbol)) > (int(least[symbol].right) if symbol in least else 0):
            least[symbol] = Guard(symbol, ">=", bound, guard.reason)
    return [*least.values(), *others]


def _least_size(guard: Guard, symbol: Symbol) -> int:
    sizes = range(_LARGEST_SIZE)
    return bisect.bisect_left(sizes, True, key=lambda size: bool(guard.substitute({symbol: size}).verdict()))


def _never_falls(dim: Dim) -> bool:
    """Whether `dim` can be seen to grow, or stay, as its symbols grow."""
    if isinstance(dim, Call):
        return _never_falls(dim.left) and _never_falls(dim.right) and (dim.function != "//" or _is_fixed(dim.right))
    terms = [(atoms, factor) for atoms, factor in terms_of(dim).items() if atoms]
    return isinstance(dim, Symbol) or all(n > 0 and len(atoms) == 1 and _never_falls(atoms[0]) for atoms, n in terms)


def _is_fixed(dim: Dim) -> bool:
    return not isinstance(dim, Expr)
