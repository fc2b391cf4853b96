"""What model.py calls. Launches are gathered, and reach the device together when a result is needed."""

import bisect
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from converter.packaging.base import Array, RunError, Timings, place_buffers

from .driver import ALIGNMENT, Launch, Place, View
from .memory import Memory, aligned


class Network:
    """One run."""

    def __init__(self, memory: Memory, inputs: Sequence[Array], timings: Timings | None) -> None:
        self.memory, self.inputs, self.timings = memory, inputs, timings
        self.status = memory.status.place
        self.input_places: Sequence[Place] = ()
        self.launches: list[Launch] = []
        """Those that have not been started."""
        self.depends_on_data = False
        self._planned_end = self._height = memory.floor
        self._allocated: list[Place] = []

    def place(self, buffers: Sequence[tuple[int, int, int]]) -> list[Place]:
        floor = self.memory.floor
        places = [_block(floor + span.start, floor + span.stop) for span in place_buffers(buffers, ALIGNMENT)]
        self._planned_end = self._height = max((place.end for place in places), default=floor)
        return places

    def feed(self, *places: Place) -> None:
        self.input_places = places
        self.memory.reserve(self._height)
        for place, array in zip(places, self.inputs):
            self.memory.driver.write(place, array)

    def launch(self, label: str, kernel: str, grid: tuple[int, ...], arguments: Sequence[Place]) -> None:
        groups, threads, *sizes = grid
        if groups > 0:
            self.launches.append(Launch(label, kernel, groups, threads, tuple(arguments), tuple(sizes)))

    def allocate(self, nbytes: int) -> Place:
        """The lowest gap above the planned buffers that is large enough."""
        start, nbytes = self._planned_end, aligned(max(nbytes, 1))
        for other in self._allocated:
            if other.start - start >= nbytes:
                break
            start = other.end
        bisect.insort(self._allocated, block := _block(start, start + nbytes))
        self._height = max(self._height, block.end)
        return block

    def release(self, block: Place) -> None:
        self._allocated.remove(block)

    def integers(self, view: View) -> list[int]:
        self.depends_on_data = True
        return [int(number) for number in self.read([view])[0].flat]

    def evaluate(
        self,
        label: str,
        function: Callable[..., Array | tuple[Array, ...]],
        *inputs: View,
        out: list[tuple[Place, str]],
    ) -> Sequence[Array]:
        """Runs a layer on the host."""
        self.depends_on_data = True
        arrays = self.read(inputs)
        with self._timed(label, "on the host"):
            try:
                results = function(*arrays)
            except IndexError as error:
                raise RunError(f"{label!r}: {error}") from error
            results = results if isinstance(results, tuple) else (results,)
            for (place, dtype), result in zip(out, results):
                self.memory.driver.write(place, np.asarray(result, dtype))
        return results

    def read(self, views: Sequence[View]) -> list[Array]:
        self.start()
        return self.memory.read(views)

    def start(self) -> None:
        self.memory.reserve(self._height)
        launches, self.launches = tuple(self.launches), []
        if self.timings is not None:
            self._time_each(launches)
        elif launches:
            self.memory.prepare(launches)()

    def _time_each(self, launches: Sequence[Launch]) -> None:
        self.memory.read([])
        for launch in launches:
            start = self.memory.driver.prepare([launch])
            with self._timed(launch.label, launch.kernel):
                start()
                self.memory.read([])

    @contextmanager
    def _timed(self, label: str, kernel: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        if self.timings is not None:
            self.timings[label, kernel] = self.timings.get((label, kernel), 0) + time.perf_counter() - began


def _block(start: int, end: int) -> Place:
    return Place("arena", start, start, end)
