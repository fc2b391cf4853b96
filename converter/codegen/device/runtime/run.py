"""Takes the steps of a program. Launches are gathered, and reach the device together when a result is needed."""

import bisect
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from converter.packaging.base import Array, RunError, Timings, place_buffers, require

from .driver import ALIGNMENT, Launch, Place, View
from .memory import Memory, aligned
from .program import Formula, Json, evaluate

HostFunctions: TypeAlias = Mapping[str, Callable[..., Callable[..., Any]]]


class Run:
    """One pass through the program, at given sizes of the inputs. Each kind of step has a method of its name."""

    def __init__(
        self,
        memory: Memory,
        sizes: Mapping[str, int],
        host: HostFunctions,
        choices: Mapping[str, int],
        timings: Timings | None = None,
    ) -> None:
        self.memory, self.timings, self._host_functions, self._choices = memory, timings, host, choices
        self.variables = dict(sizes)
        self.launches: list[Launch] = []
        self.depends_on_data = False
        """Whether another run at these sizes might have other launches."""
        self._started = 0
        self._blocks = dict(memory.blocks)
        self._planned_end = self._height = memory.floor
        self._allocated: list[Place] = []

    def play(self, program: Json, inputs: Sequence[Array]) -> None:
        """Starts all launches, and does not wait for the last ones."""
        self.take(program["setup"])
        self._place_buffers(program["buffers"])
        self.memory.reserve(self._height)
        for tensor, array in zip(program["inputs"], inputs):
            self.memory.driver.write(self.place(tensor["place"]), array)
        self.take(program["steps"])
        self._start()

    def take(self, steps: Sequence[Json]) -> None:
        for step in steps:
            getattr(self, f"_{step['step']}")(step)

    def value(self, formula: Formula) -> int:
        return evaluate(formula, self.variables)

    def place(self, place: Sequence[Any]) -> Place:
        block, offset = place
        return self._blocks[block].at(self.value(offset))

    def view(self, tensor: Json) -> View:
        return View(self.place(tensor["place"]), tensor["dtype"], tuple(map(self.value, tensor["shape"])))

    def _place_buffers(self, buffers: Sequence[Json]) -> None:
        spans = place_buffers([(self.value(x["bytes"]), x["first"], x["last"]) for x in buffers], ALIGNMENT)
        for buffer, span in zip(buffers, spans):
            self._blocks[buffer["block"]] = _block(self.memory.floor + span.start, self.memory.floor + span.stop)
        self._planned_end = self._height = self.memory.floor + max((span.stop for span in spans), default=0)

    def _launch(self, step: Json) -> None:
        if (workgroups := self.value(step["workgroups"])) > 0:
            tensors, sizes = tuple(map(self.place, step["tensors"])), tuple(map(self.value, step["sizes"]))
            self.launches.append(Launch(step["layer"], step["kernel"], workgroups, tensors, sizes))

    def _set(self, step: Json) -> None:
        self.variables[step["variable"]] = self.value(step["value"])

    def _require(self, step: Json) -> None:
        left, right = self.value(step["left"]), self.value(step["right"])
        holds = left == right if step["relation"] == "==" else left >= right
        require(holds, step["message"], {name: self.variables[name] for name in step["variables"]})

    def _read(self, step: Json) -> None:
        self.depends_on_data |= step["from_data"]
        (array,) = self._fetch([self.view(step)])
        self.variables.update(zip(step["variables"], map(int, array.flat), strict=True))

    def _allocate(self, step: Json) -> None:
        """Takes the lowest gap above the planned buffers that is large enough."""
        start, nbytes = self._planned_end, aligned(max(self.value(step["bytes"]), 1))
        for other in self._allocated:
            if other.start - start >= nbytes:
                break
            start = other.end
        self._blocks[step["block"]] = block = _block(start, start + nbytes)
        bisect.insort(self._allocated, block)
        self._height = max(self._height, block.end)

    def _release(self, step: Json) -> None:
        self._allocated.remove(self._blocks[step["block"]])

    def _move(self, step: Json) -> None:
        self._blocks[step["block"]] = self._blocks[step["from"]]

    def _if(self, step: Json) -> None:
        self.take(step["then"] if self.value(step["condition"]) else step["else"])

    def _while(self, step: Json) -> None:
        while self.value(step["condition"]):
            self.take(step["body"])

    def _choose(self, step: Json) -> None:
        options = step["options"]
        self.take(options[self._choices.get(step["name"], 0) % len(options)])

    def _host(self, step: Json) -> None:
        self.depends_on_data = True
        function = self._host_functions[step["function"]](*map(self.value, step["sizes"]))
        arrays = self._fetch([self.view(tensor) for tensor in step["inputs"]])
        with self._timed(step["layer"], "on the host"):
            try:
                results = function(*arrays)
            except IndexError as error:
                raise RunError(f"{step['layer']!r}: {error}") from error
            for output, result in zip(step["outputs"], results if isinstance(results, tuple) else [results]):
                self.memory.driver.write(self.place(output["place"]), np.asarray(result, output["dtype"]))
                sizes = zip(output["shape"], np.shape(result))
                self.variables.update((name, size) for name, size in sizes if name in step["defines"])

    def _fetch(self, views: Sequence[View]) -> list[Array]:
        self._start()
        return self.memory.read(views)

    def _start(self) -> None:
        self.memory.reserve(self._height)
        launches, self._started = tuple(self.launches[self._started :]), len(self.launches)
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


class TuningRun(Run):
    """Also notes the launches that each option of each choice would have."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.options: dict[str, list[list[Launch]]] = {}

    def _choose(self, step: Json) -> None:
        first = len(self.launches)
        self.options[step["name"]] = []
        for option in step["options"]:
            self.take(option)
            self.options[step["name"]].append(self.launches[first:])
            del self.launches[first:]
        super()._choose(step)


def _block(start: int, end: int) -> Place:
    return Place("arena", start, start, end)
