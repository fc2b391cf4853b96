"""Kernels in which a team of threads works on each result, and shares its terms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from converter.codegen.device.kernel import DeviceKernel
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.dialect import Value
from converter.ir import Dim, Shape
from converter.ir.dims import ceil_div, product

THREADS = 256
_FAN_IN = 16  # a larger team combines its values in two steps

Merge: TypeAlias = Callable[[Sequence[Value], Sequence[Value]], None]
"""Merges the values of another thread into this one's variables."""


class Split(NamedTuple):
    """Each result is combined from `slices` threads, which take the terms in turns."""

    slices: int
    along_terms: bool
    """Whether neighbouring threads take neighbouring terms, or else neighbouring results."""


class Team:
    """One thread's view of its team. `at` holds the coordinates of their result."""

    def __init__(self, k: DeviceWriter, results: Shape, split: Split, group: Dim, thread: Dim) -> None:
        self.k, self._size, self._thread, self._count = k, split.slices, thread, product(results)
        teams = THREADS // split.slices
        if split.along_terms:
            (team, self._member), self._distance = k.unravel(thread, (teams, split.slices), ("team", "member")), 1
        else:
            (self._member, team), self._distance = k.unravel(thread, (split.slices, teams), ("member", "team")), teams
        self._result = group * teams + team
        self.at = k.unravel(self._result, results)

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

    def combine(self, variables: Sequence[Value], merge: Merge) -> None:
        """Gives the variables of every member the merged values of all. All threads of the workgroup must call it."""
        k, arrays = self.k, [self.k.shared_array("partials", variable.dtype, THREADS) for variable in variables]

        def publish() -> None:
            for array, variable in zip(arrays, variables):
                k.put(array, self._thread, variable)

        def values_of(member: Dim) -> list[Value]:
            return [k.get(array, self._thread + (member - self._member) * self._distance) for array in arrays]

        if self._size == 1:
            return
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

    def reduce(self, function: str, neutral: Value, terms: Dim, term: Callable[[Dim], Value]) -> Value:
        """The function of the table, over `term(number)` for all terms. Every member gets the result."""
        total = self.k.variable(neutral, "total")
        with self.share(terms) as number:
            self.k.accumulate(function, total, term(number))
        self.combine([total], lambda ours, theirs: self.k.accumulate(function, *ours, *theirs))
        return total


def team_kernel(name: str, results: Shape, split: Split, write: Callable[[Team], None]) -> DeviceKernel:
    groups = ceil_div(product(results), THREADS // split.slices)
    return DeviceKernel(
        name, (groups,), THREADS, lambda k, group, thread: write(Team(k, results, split, group[0], thread))
    )
