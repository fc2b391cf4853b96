"""Takes the program's steps once for each input shape, and from then on replays its launches."""

import functools
import math
import os
from collections.abc import Sequence
from typing import ClassVar

from converter.packaging.base import Array, BaseModel, RunError, Timings

from .driver import Driver, View
from .memory import Memory, Replay, Results, keep
from .program import evaluate, read_program
from .run import HostFunctions, Run


class DeviceModel(BaseModel):
    _driver_class: ClassVar[type[Driver]]
    _host_functions: ClassVar[HostFunctions] = {}

    def __init__(self, threads: int | None = None) -> None:
        """`threads` has no effect on a GPU."""
        super().__init__(threads)
        self._program, sources = read_program(self._fingerprint)
        dims = (dim for _, shape in self.inputs.values() for dim in shape)
        self._size_names = list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))
        check_process()
        self._driver = self._driver_class(self._program, sources)
        self._memory = Memory(self._driver, self._program, self._weights)

    @property
    def device(self) -> str:
        """The name of the device that the model runs on."""
        return self._driver.name

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        check_process()
        if timings is not None or (replay := self._memory.replays.get(sizes)) is None:
            return self._outputs(self._play(inputs, sizes, timings))
        for place, array in zip(replay.inputs, inputs):
            self._driver.write(place, array)
        replay.start()
        return self._outputs(replay.results)

    def _play(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Results:
        program, memory = self._program, self._memory
        run = Run(memory, dict(zip(self._size_names, sizes)), self._host_functions, timings)
        run.play(program, inputs)
        outputs = [View(run.place(y["place"]), y["dtype"], (run.value(y["capacity"]),)) for y in program["outputs"]]
        results = Results(outputs, [run.view(count) for count in program["counts"]], run.variables)
        if timings is None and not run.depends_on_data:
            places = [run.place(x["place"]) for x in program["inputs"]]
            keep(memory.replays, sizes, Replay(places, memory.prepare(tuple(run.launches)), results))
        return results

    def _outputs(self, results: Results) -> list[Array]:
        arrays = self._memory.read([*results.counts, *results.outputs])
        counts, flat_outputs = arrays[: len(results.counts)], arrays[len(results.counts) :]
        return [_shaped(*pair) for pair in zip(flat_outputs, self._output_shapes(results, counts))]

    def _output_shapes(self, results: Results, counts: Sequence[Array]) -> list[tuple[int, ...]]:
        found = {count["variable"]: int(value) for count, value in zip(self._program["counts"], counts)}
        variables = {**results.variables, **found}
        return [tuple(evaluate(size, variables) for size in y["shape"]) for y in self._program["outputs"]]

    def _read_states(self) -> list[Array]:
        return self._memory.read(self._memory.states)

    def _write_states(self, values: Sequence[Array]) -> None:
        for state, value in zip(self._memory.states, values, strict=True):
            self._driver.write(state.place, value)


def _shaped(flat: Array, shape: tuple[int, ...]) -> Array:
    """A short result does not keep the room for the longest one alive."""
    size = math.prod(shape)
    return (flat if size == flat.size else flat[:size].copy()).reshape(shape)


@functools.cache
def _first_process() -> int:
    return os.getpid()


def check_process() -> None:
    if os.getpid() != _first_process():
        raise RunError("a GPU's driver does not survive a fork; start the process with multiprocessing's \"spawn\"")
