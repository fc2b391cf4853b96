"""The device's memory, and the prepared launches that point into it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from converter.packaging.base import Array, RunError

from .driver import ALIGNMENT, STATUS, Driver, Launch, Place, View
from .program import Json

_KEPT = 32

Key = TypeVar("Key")
Item = TypeVar("Item")


class Results(NamedTuple):
    """Where a run leaves its outputs. Their shapes follow from the variables, once the counts are among those."""

    outputs: Sequence[View]
    """Flat, and with as many elements as they can have."""
    counts: Sequence[View]
    variables: Mapping[str, int]


class Replay(NamedTuple):
    """A whole run, whose launches do not depend on the data."""

    inputs: Sequence[Place]
    start: Callable[[], None]
    results: Results


def keep(cache: dict[Key, Item], key: Key, item: Item) -> None:
    """Adds an item, in place of the oldest if the cache is full."""
    if len(cache) == _KEPT:
        del cache[next(iter(cache))]
    cache[key] = item


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


class Memory:
    """The arena holds the status word, then the states, and from `floor` on the tensors of one run."""

    def __init__(self, driver: Driver, program: Json, weights: Sequence[Array]) -> None:
        """`weights` are the rows of weights.json."""
        self.driver = driver
        self.blocks = {"status": STATUS}
        """Those that outlast a run, by name."""
        self.floor = STATUS.end
        uploads = [(STATUS, np.zeros((), np.int32))]
        for x in program["states"]:
            start, self.floor = self.floor, self.floor + aligned(weights[x["row"]].nbytes)
            self.blocks[x["block"]] = Place("arena", start, start, self.floor)
        for x in program["weights"]:
            start = x["offset"]
            self.blocks[x["block"]] = Place("weights", start, start, start + aligned(weights[x["row"]].nbytes))
        uploads += [(self.blocks[x["block"]], weights[x["row"]]) for x in program["states"] + program["weights"]]
        driver.reserve("weights", max([ALIGNMENT, *(x.end for x in self.blocks.values() if x.space == "weights")]))
        driver.reserve("arena", self.floor)
        for place, array in uploads:
            driver.write(place, array)
        self.states = [View(self.blocks[x["block"]], x["dtype"], tuple(x["shape"])) for x in program["states"]]
        self._height = self.floor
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
        failed, *arrays = self.driver.read([View(STATUS, "int32", ()), *views])
        if failed:
            self.driver.write(STATUS, np.zeros_like(failed))
            raise RunError(self.driver.failures[int(failed)])
        return arrays
