"""ONNX has no assertion, so a guard is a Reshape that is impossible unless the guard holds.

The Reshape is named for what it demands, and a runtime's error quotes that name. A network's many demands on one
image size come down to two: a least size, and the remainders that let its feature maps line up.
"""

import bisect
from collections import defaultdict
from collections.abc import Sequence

from converter.ir import Dim, Guard, Symbol, Tensor
from converter.ir.dims import Call, substitute, terms_of

from .program import Value
from .writer import Writer

_HOLDS, _FAILS = 1, 2  # lengths for a vector of one element
_PERIODS = [2**exponent for exponent in range(1, 9)]
_SIZES = range(1 << 62)


class Guards:
    def __init__(self, w: Writer) -> None:
        self._w = w
        self._zero: Value | None = None  # [0], once it has passed through every check

    def check(self, guards: Sequence[Guard]) -> None:
        lower_bounds, periodic = defaultdict(list), defaultdict(list)
        for guard in guards:
            symbol, *others = guard.symbols
            stands_alone = not others and not symbol.signed
            if stands_alone and guard.relation == ">=" and _never_falls(guard.left - guard.right):
                lower_bounds[symbol].append(Guard(symbol, ">=", _least_size(guard, symbol), guard.reason))
            elif stands_alone and _period(guard, symbol):
                periodic[symbol].append(guard)
            else:
                self._check_relation(guard)
        for bounds in lower_bounds.values():
            self._check_relation(max(bounds, key=lambda guard: int(guard.right)))
        for symbol, group in periodic.items():
            self._check_remainder(symbol, group)

    def protect(self, result: Tensor) -> Value:
        """`result`, made to depend on the checks so that no runtime prunes them: a shape of zeros changes nothing."""
        w = self._w
        if self._zero is None:
            return w.value(result)
        w.name = "guard"
        return w.op("Reshape", result, w.op("Gather", self._zero, [0] * result.rank))

    def _check_relation(self, guard: Guard) -> None:
        w = self._w
        w.name = "guard"
        op_type, lengths = ("Equal", [[_HOLDS], [_FAILS]]) if guard.relation == "==" else ("Less", [[_FAILS], [_HOLDS]])
        length = w.op("Where", w.op(op_type, [guard.left], [guard.right], gives=bool), *lengths)
        self._demand(length, guard.demand)

    def _check_remainder(self, symbol: Symbol, guards: Sequence[Guard]) -> None:
        w, period = self._w, max(_period(guard, symbol) for guard in guards)
        w.name = "guard"
        allowed = [size for size in range(period) if all(_holds_at(guard, symbol, size) for guard in guards)]
        lengths = [_HOLDS if size in allowed else _FAILS for size in range(period)]
        length = w.op("Gather", lengths, w.op("Mod", [symbol], [period]))
        self._demand(length, f"{guards[0].reason} (needs {symbol} % {period} in {allowed})")

    def _demand(self, length: Value, name: str) -> None:
        self._w.name = name
        self._zero = self._w.op("Reshape", self._zero or [0], length)


def _holds_at(guard: Guard, symbol: Symbol, size: int) -> bool:
    return bool(guard.substitute({symbol: size}).verdict())


def _least_size(guard: Guard, symbol: Symbol) -> int:
    return bisect.bisect_left(_SIZES, True, key=lambda size: _holds_at(guard, symbol, size))


def _period(guard: Guard, symbol: Symbol) -> int:
    """After how many sizes the guard's verdict provably repeats, or else 0."""
    excess = guard.left - guard.right
    return next((period for period in _PERIODS if substitute(excess, {symbol: symbol + period}) == excess), 0)


def _never_falls(dim: Dim) -> bool:
    """Whether `dim` can be seen to grow, or stay, as its symbols grow."""
    if isinstance(dim, Call):
        is_monotone = dim.function != "//" or isinstance(dim.right, int)
        return is_monotone and _never_falls(dim.left) and _never_falls(dim.right)
    terms = [(atoms, factor) for atoms, factor in terms_of(dim).items() if atoms]
    return isinstance(dim, Symbol) or all(n > 0 and len(atoms) == 1 and _never_falls(atoms[0]) for atoms, n in terms)
