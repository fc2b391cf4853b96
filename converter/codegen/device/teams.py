"""Kernels in which a team of threads works on each result, and shares its terms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from converter.codegen.device.kernel import DeviceKernel
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.writer import DeviceWriter, computing_type
from converter.codegen.dialect import Value
from converter.codegen.program import Operand
from converter.ir import Dim, DType, Shape
from converter.ir.dims import ceil_div, minimum, product

THREADS = 256
_FAN_IN = 16  # a larger team combines its values in two steps
_SEGMENT_TERMS = 64  # for each thread, where several teams share a result

Values: TypeAlias = Sequence[Value]
Term: TypeAlias = Callable[[DeviceWriter, Shape, Dim, Values], Values]
"""Takes the coordinates of a result, the number of a term, and what the earlier folds have found."""


class TeamShape(NamedTuple):
    size: int
    """The threads that take the terms of one result in turns."""
    along_terms: bool
    """Whether neighbouring threads take neighbouring terms, or else neighbouring results."""


class Fold(NamedTuple):
    """One pass over the terms, which finds one or more values."""

    neutral: Sequence[tuple[float, DType]]
    term: Term
    merge: Callable[[DeviceWriter, Values, Values], None]
    """Merges the second values into the variables that are the first."""


def fold_with(function: str, neutral: float, dtype: DType, term: Callable[..., Value]) -> Fold:
    """A fold of single values, by an elementwise function."""
    return Fold(
        [(neutral, dtype)],
        lambda *arguments: [term(*arguments)],
        lambda k, ours, theirs: k.accumulate(function, *ours, *theirs),
    )


@dataclass(frozen=True)
class Reduction:
    """Folds over the terms of each result, and what is stored in the end."""

    name: str
    results: Shape
    terms: Dim
    folds: Sequence[Fold]
    store: Callable[[DeviceWriter, Shape, Dim, Values], None]
    """Takes the same as a `Term`."""
    stores_each_term: bool = False
    """As a normalization does. Otherwise `store` is called once for each result."""


def add_teams(out: LayerSteps, r: Reduction, shape: TeamShape) -> None:
    """One team for each result."""

    def write(team: _Team) -> None:
        found: list[Value] = []
        for fold in r.folds:
            found += team.fold(fold, r.terms, partial(fold.term, team.k, team.at), found)
        _store(team, r, team.at, 0, r.terms, found)

    out.launch(_team_kernel(r.name, r.results, shape, write))


def add_segmented_teams(out: LayerSteps, r: Reduction, shape: TeamShape) -> None:
    """For very many terms: one team for each segment of them, and one launch for each fold."""
    length = shape.size * _SEGMENT_TERMS
    segments = ceil_div(r.terms, length)
    grid = (segments, *r.results)
    partials = [[out.scratch("partials", computing_type(dtype), grid) for _, dtype in fold.neutral] for fold in r.folds]

    def found_by(count: int, team: _Team) -> list[Value]:
        """The results of the first folds, from those of all segments."""

        def load(operands: Sequence[Operand], segment: Dim, _: Values) -> Values:
            return [team.k.load(operand, (segment, *team.at[1:])) for operand in operands]

        folds = zip(r.folds[:count], partials)
        return [value for fold, operands in folds for value in team.fold(fold, segments, partial(load, operands), ())]

    def write_fold(number: int, team: _Team) -> None:
        k, fold, first = team.k, r.folds[number], team.at[0] * length

        def term(place: Dim, found: Values) -> Values:
            return fold.term(k, team.at[1:], k.named_index("term", first + place), found)

        values = team.fold(fold, minimum(r.terms - first, length), term, found_by(number, team))
        with team.leader():
            for operand, value in zip(partials[number], values):
                k.store(operand, team.at, value)

    def write_results(team: _Team) -> None:
        first = team.at[0] * length
        _store(team, r, team.at[1:], first, minimum(r.terms - first, length), found_by(len(r.folds), team))

    for number in range(len(r.folds)):
        out.launch(_team_kernel(f"{r.name}_segments", grid, shape, partial(write_fold, number)))
    out.launch(_team_kernel(r.name, grid if r.stores_each_term else (1, *r.results), shape, write_results))


class _Team:
    """One thread's view of its team. `at` holds the coordinates of their result."""

    def __init__(self, k: DeviceWriter, results: Shape, shape: TeamShape, group: Dim, thread: Dim) -> None:
        self.k, self._size, self._thread, self._count = k, shape.size, thread, product(results)
        teams = THREADS // shape.size
        if shape.along_terms:
            (team, self._member), self._distance = k.unravel(thread, (teams, shape.size), ("team", "member")), 1
        else:
            (self._member, team), self._distance = k.unravel(thread, (shape.size, teams), ("member", "team")), teams
        self._result = group * teams + team
        self.at = tuple(k.unravel(self._result, results))

    @contextmanager
    def share(self, terms: Dim) -> Iterator[Dim]:
        """Loops over the numbers of this thread's terms. A team past the last result has none."""
        k = self.k
        with k.within([self._result], [self._count]), k.loops([ceil_div(terms, self._size)]) as (step,):
            term = k.named_index("term", step * self._size + self._member)
            with k.within([] if terms % self._size == 0 else [term], [terms]):
                yield term

    @contextmanager
    def leader(self) -> Iterator[None]:
        """Only for the one thread that stores the result."""
        with self.k.within([self._member, self._result], [1, self._count]):
            yield

    def fold(self, fold: Fold, terms: Dim, term: Callable[[Dim, Values], Values], found: Values) -> Values:
        """Every member gets the result. All threads of the workgroup must call it."""
        variables = [self.k.variable(self.k.constant(*neutral), "total") for neutral in fold.neutral]
        with self.share(terms) as number:
            fold.merge(self.k, variables, term(number, found))
        if self._size > 1:
            self._combine(variables, partial(fold.merge, self.k))
        return variables

    def _combine(self, variables: Values, merge: Callable[[Values, Values], None]) -> None:
        k, arrays = self.k, [self.k.shared_array("partials", variable.dtype, THREADS) for variable in variables]

        def publish() -> None:
            for array, variable in zip(arrays, variables):
                k.put(array, self._thread, variable)

        def values_of(member: Dim) -> list[Value]:
            return [k.get(array, self._thread + (member - self._member) * self._distance) for array in arrays]

        publish()
        k.barrier()
        if self._size > _FAN_IN:
            with k.within([self._member], [_FAN_IN]):
                with k.loops([self._size // _FAN_IN - 1]) as (step,):
                    merge(variables, values_of(self._member + (step + 1) * _FAN_IN))
                publish()
            k.barrier()
        for variable, value in zip(variables, values_of(0)):
            k.assign(variable, value)
        with k.loops([min(self._size, _FAN_IN) - 1]) as (other,):
            merge(variables, values_of(other + 1))


def _store(team: _Team, r: Reduction, at: Shape, first: Dim, terms: Dim, found: Values) -> None:
    if r.stores_each_term:
        with team.share(terms) as number:
            r.store(team.k, at, first + number, found)
    else:
        with team.leader():
            r.store(team.k, at, 0, found)


def _team_kernel(name: str, results: Shape, shape: TeamShape, write: Callable[[_Team], None]) -> DeviceKernel:
    groups = ceil_div(product(results), THREADS // shape.size)
    return DeviceKernel(name, (groups,), THREADS, lambda k, at, thread: write(_Team(k, results, shape, at[0], thread)))
