"""The most that a size can be, when some of its symbols are known only by their limits."""

from collections.abc import Mapping

from converter.ir import Dim, Expr, Symbol
from converter.ir.dims import Call, bounds, maximum, minimum, product, terms_of


class UnboundedError(Exception):
    """A size has no upper bound that is of use."""


def upper_bound(dim: Dim, limits: Mapping[Symbol, Dim]) -> Dim:
    """Each symbol in `limits` lies between 0 and its limit. The result has only the other symbols."""
    return _interval(dim, limits)[1]


def _interval(dim: Dim, limits: Mapping[Symbol, Dim]) -> tuple[Dim, Dim]:
    if not isinstance(dim, Expr) or dim.symbols.isdisjoint(limits):
        return dim, dim
    if isinstance(dim, Symbol):
        return 0, limits[dim]
    if isinstance(dim, Call):
        return _interval_of_call(dim, limits)
    low: Dim = 0
    high: Dim = 0
    for atoms, factor in terms_of(dim).items():
        if len(atoms) > 1 and any(atom.low < 0 for atom in atoms):
            raise UnboundedError
        intervals = [_interval(atom, limits) for atom in atoms]
        least, most = (factor * product(interval[end] for interval in intervals) for end in (0, 1))
        low, high = (low + least, high + most) if factor > 0 else (low + most, high + least)
    return low, high


def _interval_of_call(call: Call, limits: Mapping[Symbol, Dim]) -> tuple[Dim, Dim]:
    (left_low, left_high), (right_low, right_high) = _interval(call.left, limits), _interval(call.right, limits)
    if call.function != "//":
        choose = minimum if call.function == "min" else maximum
        return choose(left_low, right_low), choose(left_high, right_high)
    if isinstance(call.right, int):
        return left_low // call.right, left_high // call.right
    if bounds(call.left)[0] < 0 or call.right.low < 0:
        raise UnboundedError
    return 0, left_high // maximum(right_low, 1)
