"""The device's memory, and the prepared launches that point into it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from converter.packaging.base import Array, RunError

from .driver import ALIGNMENT, Driver, Launch, Place, Space, View

_KEPT = 32

Key = TypeVar("Key")
Item = TypeVar("Item")


class Replay(NamedTuple):
    """A whole run in which nothing depends on the data."""

    inputs: Sequence[Place]
    start: Callable[[], None]
    outputs: Sequence[View]


def keep(cache: dict[Key, Item], key: Key, item: Item) -> None:
    """Adds an item, in place of the oldest if the cache is full."""
    if len(cache) == _KEPT:
        del cache[next(iter(cache))]
    cache[key] = item


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


class Memory:
    """The arena holds the status word, then the states, and from `floor` on the tensors of one run."""

    def __init__(self, driver: Driver, weights: Sequence[Array], states: Sequence[Array]) -> None:
        self.driver = driver
        self.weights = [view.place for view in self._upload("weights", weights)]
        self.status, *self.states = views = self._upload("arena", [np.zeros((), np.int32), *states])
        self.floor = self._height = views[-1].place.end
        self._prepared: dict[tuple[Launch, ...], Callable[[], None]] = {}
        self.replays: dict[tuple[int, ...], Replay] = {}
        """By the inputs' dynamic sizes."""

    def reserve(self, height: int) -> None:
        if height > self._height:
            height = max(height, aligned(self._height * 5 // 4))
            self._prepared.clear()
            self.replays.clear()
            self.driver.reserve("arena", height)
            self._height = height

    def prepare(self, launches: tuple[Launch, ...]) -> Callable[[], None]:
        if (start := self._prepared.get(launches)) is None:
            keep(self._prepared, launches, start := self.driver.prepare(launches))
        return start

    def read(self, views: Sequence[View]) -> list[Array]:
        """Waits for the kernels, and raises if one has failed."""
        failed, *arrays = self.driver.read([self.status, *views])
        if failed:
            self.driver.write(self.status.place, np.zeros_like(failed))
            raise RunError(self.driver.failures[int(failed)])
        return arrays

    def _upload(self, space: Space, arrays: Sequence[Array]) -> list[View]:
        views, end = [], 0
        for array in arrays:
            start, end = end, end + aligned(array.size * self.driver.element_bytes(array.dtype))
            views.append(View(Place(space, start, start, end), array.dtype.name, array.shape))
        self.driver.reserve(space, max(end, ALIGNMENT))
        for view, array in zip(views, arrays):
            self.driver.write(view.place, array)
        return views
