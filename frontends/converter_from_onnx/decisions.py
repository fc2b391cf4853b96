"""Ranks that depend on a condition, as after PyTorch's `squeeze` of a dynamic axis.

The layer graph has fixed ranks. So an operator whose rank is open raises a `Fork`. If its two outcomes do not soon lead
to equal ranks again, one is chosen and a guard holds the model to it. `search` looks for the choices that work.
"""

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from converter.errors import ConverterError, InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, Tensor, layers

T = TypeVar("T")
_MAX_ATTEMPTS = 24


@dataclass(frozen=True)
class Condition:
    """A boolean scalar."""

    tensor: Tensor
    sizes: Dim | None
    """Its value, 0 or 1, if sizes alone decide it."""
    key: Hashable
    """Equal for conditions that are sure to have one value."""

    @classmethod
    def of(cls, b: Builder, flag: Tensor) -> "Condition":
        b.check.that(flag.dtype == bool, f"the condition must be boolean, but is {flag.type}")
        tensor = b.reshape(flag, ())
        node = b.producer(tensor)
        sizes = node.layer.values[0] if node and isinstance(node.layer, layers.Sizes) else None
        return cls(tensor, sizes, flag if sizes is None else sizes)

    def demand(self, b: Builder, value: bool, reason: str) -> None:
        (number,) = b.sizes(b.cast(self.tensor, np.int64))
        b.check.equal(number, int(value), reason)


@dataclass
class Fork(Exception):  # noqa: N818 - it steers the lowering, and is no error
    """An operator's rank depends on `condition`."""

    name: str
    """Stays the same when the model is lowered again."""
    condition: Condition
    guess: bool
    reasons: dict[bool, str]
    """For each choice, what its guard tells the user who breaks it."""


@dataclass
class Decisions:
    """Those of one attempt to lower a model."""

    reversed_guesses: frozenset[str] = frozenset()
    chosen: dict[str, Fork] = field(default_factory=dict)
    dropped_branches: set[str] = field(default_factory=set)
    known: dict[Hashable, bool] = field(default_factory=dict)
    """The conditions whose value is certain at the place that is being lowered."""
    is_trial: bool = False
    batch_sizes: set[Dim] = field(default_factory=set)
    """The first sizes of the inputs, which are likelier than others to be 1."""

    def value_of(self, condition: Condition) -> bool | None:
        if condition.tensor.value is not None:
            return bool(condition.tensor.value)
        return self.known.get(condition.key)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What becomes known inside holds only there."""
        outer, self.known = (self.known, self.is_trial), dict(self.known)
        try:
            yield
        finally:
            self.known, self.is_trial = outer

    @contextmanager
    def assuming(self, condition: Condition, value: bool) -> Iterator[None]:
        with self.scope():
            self.known[condition.key] = value
            yield

    def choose(self, b: Builder, fork: Fork) -> None:
        value = fork.guess != (fork.name in self.reversed_guesses)
        self.chosen[fork.name] = fork
        self.known[fork.condition.key] = value
        fork.condition.demand(b, value, fork.reasons[value])


def search(attempt: Callable[[Decisions], tuple[T, int]]) -> T:
    """The result with the fewest flaws. `attempt` lowers the model, and counts the outputs of an undeclared rank."""
    results: list[tuple[int, T, Decisions]] = []
    errors: list[ConverterError] = []
    order = itertools.count()
    waiting: list[tuple[int, int, int, frozenset[str]]] = [(0, 0, 0, frozenset())]
    seen: set[frozenset[str]] = set()
    while waiting and len(results) + len(errors) < _MAX_ATTEMPTS and all(flaws for flaws, *_ in results):
        decisions = Decisions(heapq.heappop(waiting)[-1])
        try:
            result, flaws = attempt(decisions)
            results.append((flaws + len(decisions.dropped_branches), result, decisions))
        except (InvalidModelError, UnsupportedError) as error:
            errors.append(error)
        # An attempt that got further is followed up first, starting with its last choice.
        for name in reversed(decisions.chosen):
            if name not in decisions.reversed_guesses and (names := decisions.reversed_guesses | {name}) not in seen:
                seen.add(names)
                heapq.heappush(waiting, (-len(decisions.chosen), len(names), next(order), names))
    if not results:
        raise next((error for error in errors if isinstance(error, UnsupportedError)), errors[0])
    flaws, result, decisions = min(results, key=lambda item: item[0])
    _refuse_arbitrary_choices(attempt, decisions, flaws)
    return result


def _refuse_arbitrary_choices(attempt: Callable[[Decisions], tuple[T, int]], best: Decisions, flaws: int) -> None:
    """A user can keep to the sizes that a guard names, but not to what data decides."""
    for name in [name for name, fork in best.chosen.items() if fork.condition.sizes is None][:_MAX_ATTEMPTS]:
        other = Decisions(best.reversed_guesses ^ {name})
        try:
            other_flaws = attempt(other)[1] + len(other.dropped_branches)
        except (InvalidModelError, UnsupportedError):
            continue
        if other_flaws <= flaws:
            raise UnsupportedError(
                f"{name}: its branches differ in rank, and data decides between them",
                hint="export the model with one rank in both branches",
            )
