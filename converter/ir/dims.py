"""Dimensions: integers, or integer expressions over symbols that are bound when the model runs.

An expression is kept as a polynomial over symbols, floor divisions, minima and maxima, in one canonical form.
So `==` means "the same at every size", and `!=` only that this is not known.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Literal, NoReturn, TypeAlias

from converter.errors import UnsupportedError

MAX_EXPRESSION_LENGTH = 20_000
_PROOF_DEPTH = 4
_MOST_PARTS = 16


class Expr:
    """A dimension that is not known until the model runs."""

    def __init__(self, text: str, low: float, high: float, symbols: frozenset[Symbol]) -> None:
        if len(text) > MAX_EXPRESSION_LENGTH:
            raise UnsupportedError("a dynamic size grows too intricate to follow", hint="fix it with --input-shape")
        self.text, self.low, self.high, self.symbols = text, low, high, symbols

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __index__(self) -> NoReturn:
        raise UnsupportedError(f"needs a fixed size where the model has {self}", hint="fix it with --input-shape")

    def __bool__(self) -> NoReturn:
        self.__index__()

    def __add__(self, other: Dim) -> Dim:
        terms = Counter(terms_of(self))
        terms.update(terms_of(other))
        return _polynomial(terms)

    def __mul__(self, other: Dim) -> Dim:
        terms: Counter[Monomial] = Counter()
        for left, left_factor in terms_of(self).items():
            for right, right_factor in terms_of(other).items():
                terms[tuple(sorted(left + right, key=repr))] += left_factor * right_factor
        return _polynomial(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: int) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: int) -> Dim:
        return _floor_divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: int) -> Dim:
        return other - other // self * self


Dim: TypeAlias = int | Expr
Shape: TypeAlias = tuple[Dim, ...]
Monomial: TypeAlias = tuple[Expr, ...]


class Symbol(Expr):
    """A named unknown: a size, or with `signed` any integer."""

    def __init__(self, name: str, *, signed: bool = False) -> None:
        # The text is the identity, and what is proved of a size does not hold for a signed namesake.
        text = ("±" if signed else "") + (name if name.isidentifier() else repr(name))
        super().__init__(text, -math.inf if signed else 0, math.inf, frozenset())
        self.name, self.signed, self.symbols = name, signed, frozenset([self])


class Call(Expr):
    """A floor division, minimum or maximum that could not be simplified."""

    def __init__(self, function: Literal["//", "min", "max"], left: Dim, right: Dim) -> None:
        self.function, self.left, self.right = function, left, right
        if function == "//":
            low, high = _quotient_bounds(left, right)
        else:
            low, high = map(min if function == "min" else max, bounds(left), bounds(right))
        super().__init__(_format(self, repr), low, high, symbols_of([left, right]))


class Sum(Expr):
    """A polynomial: each product of symbols and calls, with its factor."""

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        lows, highs = zip(*(_product_bounds([factor, *monomial]) for monomial, factor in terms.items()))
        symbols = symbols_of(atom for monomial in terms for atom in monomial)
        super().__init__(_format(self, repr), sum(lows), sum(highs), symbols)


def minimum(left: Dim, right: Dim) -> Dim:
    if is_at_least(right, left):
        return left
    return right if is_at_least(left, right) else Call("min", *sorted((left, right), key=repr))


def maximum(left: Dim, right: Dim) -> Dim:
    if is_at_least(left, right):
        return left
    return right if is_at_least(right, left) else Call("max", *sorted((left, right), key=repr))


def ceil_div(dividend: Dim, divisor: Dim) -> Dim:
    return (dividend + divisor - 1) // divisor


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result *= dim
    return result


def is_negative(dim: Dim) -> Dim:
    """1 where `dim` is below zero, else 0."""
    return minimum(maximum(-dim, 0), 1)


def is_zero(dim: Dim) -> Dim:
    """1 where `dim` is zero, else 0."""
    return 1 - is_negative(dim) - is_negative(-dim)


def tested_for_zero(test: Dim) -> Dim | None:
    """The dimension of which `test` is the `is_zero`, if there is one."""
    waiting = [test]
    for part in itertools.islice(waiting, _MOST_PARTS):
        if isinstance(part, Call):
            waiting += [part.left, part.right]
        elif isinstance(part, Sum):
            waiting += [atom for term in part.terms for atom in term if isinstance(atom, Call)]
        for candidate in (part, -part, part - 1, 1 - part) if isinstance(part, Expr) else ():
            if len(str(candidate)) <= len(str(test)) and is_zero(candidate) == test:
                return candidate if next(iter(terms_of(candidate).values())) > 0 else -candidate
    return None


def is_at_least(left: Dim, right: Dim) -> bool:
    """Whether `left >= right` can be proved for every size."""
    difference = left - right
    return _is_nonnegative(difference, _PROOF_DEPTH) if isinstance(difference, Expr) else difference >= 0


def is_read_at_run_time(dim: Dim) -> bool:
    """Whether `dim` rests on a tensor's values, and so may turn out to be a marker such as -1."""
    return isinstance(dim, Expr) and any(symbol.signed for symbol in dim.symbols)


def bounds(dim: Dim) -> tuple[float, float]:
    return (dim.low, dim.high) if isinstance(dim, Expr) else (dim, dim)


def symbols_of(dims: Iterable[Dim]) -> frozenset[Symbol]:
    return frozenset(symbol for dim in dims if isinstance(dim, Expr) for symbol in dim.symbols)


def terms_of(dim: Dim) -> Mapping[Monomial, int]:
    if isinstance(dim, Sum):
        return dim.terms
    return {(dim,): 1} if isinstance(dim, Expr) else {(): int(dim)}


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    """`dim` with the given symbols replaced, all at once."""
    if not isinstance(dim, Expr) or not any(symbol in values for symbol in dim.symbols):
        return dim
    if isinstance(dim, Symbol):
        return values[dim]
    if isinstance(dim, Call):
        function = {"//": _floor_divide, "min": minimum, "max": maximum}[dim.function]
        return function(substitute(dim.left, values), substitute(dim.right, values))
    return sum(factor * product(substitute(atom, values) for atom in term) for term, factor in terms_of(dim).items())


def format_dim(dim: Dim, spell: Callable[[Symbol], str]) -> str:
    """`dim` as a Python expression, with each symbol written as `spell` says."""
    if isinstance(dim, Symbol):
        return spell(dim)
    return _format(dim, lambda part: format_dim(part, spell)) if isinstance(dim, Call | Sum) else str(dim)


def _format(dim: Call | Sum, format_part: Callable[[Dim], str]) -> str:
    def operand(part: Dim) -> str:
        is_compound = isinstance(part, Sum) or (isinstance(part, Call) and part.function == "//")
        return f"({format_part(part)})" if is_compound else format_part(part)

    if isinstance(dim, Call):
        if dim.function == "//":
            return f"{operand(dim.left)} // {operand(dim.right)}"
        return f"{dim.function}({format_part(dim.left)}, {format_part(dim.right)})"
    text = ""
    for monomial, factor in dim.terms.items():
        parts: list[Dim] = [*monomial] if monomial and abs(factor) == 1 else [abs(factor), *monomial]
        stands_alone = len(parts) == 1 and (factor > 0 or text != "")
        sign = (" + " if factor > 0 else " - ") if text else ("" if factor > 0 else "-")
        text += sign + " * ".join(map(format_part if stands_alone else operand, parts))
    return text


def _term_order(monomial: Monomial) -> tuple[int, list[str]]:
    return -len(monomial), [atom.text for atom in monomial]


def _polynomial(terms: Mapping[Monomial, int]) -> Dim:
    kept = {monomial: terms[monomial] for monomial in sorted(terms, key=_term_order) if terms[monomial]}
    if not any(kept):
        return kept.get((), 0)
    (monomial, factor), *others = kept.items()
    return monomial[0] if not others and factor == 1 and len(monomial) == 1 else Sum(kept)


def _floor_divide(dividend: Dim, divisor: Dim) -> Dim:
    if isinstance(divisor, Expr):
        quotient = _divide_exactly(dividend, divisor)
        return Call("//", dividend, divisor) if quotient is None else quotient
    if not isinstance(dividend, Expr):
        return dividend // divisor
    if divisor < 0:
        return _floor_divide(-dividend, -divisor)
    terms = terms_of(dividend)
    whole = _polynomial({term: factor // divisor for term, factor in terms.items() if not term or not factor % divisor})
    rest = dividend - whole * divisor
    if not isinstance(rest, Expr):
        return whole
    if (common := math.gcd(divisor, *(factor for term, factor in terms_of(rest).items() if term))) > 1:
        return whole + rest // common // (divisor // common)
    for term, factor in terms_of(rest).items():
        match term, factor:
            case (Call(function="//", right=int(inner)) as call,), 1:
                return whole + (call.left + (rest - call) * inner) // (inner * divisor)
    call = Call("//", rest, int(divisor))
    return whole + (int(call.low) if call.low == call.high else call)


def _divide_exactly(dividend: Dim, divisor: Expr) -> Dim | None:
    """Long division of polynomials, or None if it leaves a remainder."""
    divisor_term, divisor_factor = next(iter(terms_of(divisor).items()))
    quotient: Dim = 0
    while dividend != 0:
        term, factor = next(iter(terms_of(dividend).items()))
        if factor % divisor_factor or not Counter(divisor_term) <= Counter(term):
            return None
        step = factor // divisor_factor * product((Counter(term) - Counter(divisor_term)).elements())
        quotient, dividend = quotient + step, dividend - step * divisor
    return quotient


def _product_bounds(factors: Iterable[Dim]) -> tuple[float, float]:
    corners: list[float] = [1]
    for factor in factors:
        corners = [a * b if a and b else 0 for a in (min(corners), max(corners)) for b in bounds(factor)]
    return min(corners), max(corners)


def _quotient_bounds(dividend: Dim, divisor: Dim) -> tuple[float, float]:
    low, high = bounds(dividend)
    if not isinstance(divisor, Expr):
        return low if math.isinf(low) else low // divisor, high if math.isinf(high) else high // divisor
    return (0, high) if low >= 0 and divisor.low >= 0 else (-math.inf, math.inf)


@lru_cache(maxsize=4096)
def _is_nonnegative(dim: Dim, depth: int) -> bool:
    """Tries bounds, then replaces one call at a time by the worst value that it can take."""
    low, high = bounds(dim)
    if low >= 0 or high < 0 or depth == 0:
        return low >= 0
    calls = [(term[0], n) for term, n in terms_of(dim).items() if len(term) == 1 and isinstance(term[0], Call)]
    if not calls:
        return False
    call, factor = max(calls, key=lambda pair: len(pair[0].text))
    rest = dim - factor * call
    if call.function != "//":
        cases = (_is_nonnegative(rest + factor * side, depth - 1) for side in (call.left, call.right))
        return all(cases) if (call.function == "min") == (factor > 0) else any(cases)
    if isinstance(call.right, Expr):
        return False
    slack = call.right - 1
    dividend = call.left - slack if factor > 0 else call.left
    return _is_nonnegative(rest * call.right + factor * dividend + slack, depth - 1)
