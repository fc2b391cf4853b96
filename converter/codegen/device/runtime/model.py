"""Takes the program's steps once for each input shape, and from then on replays its launches."""

import functools
import math
import os
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from converter.packaging.base import Array, BaseModel, RunError, Timings

from .driver import Driver, View
from .memory import Memory, Replay, Results, keep
from .program import evaluate, read_program
from .run import HostFunctions, Run, TuningRun
from .tuning import cache_file, load_choices, quickest, save_choices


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
        self._choices = load_choices(cache_file(self._fingerprint, self.device)) if self._program["tunable"] else {}

    @property
    def device(self) -> str:
        """The name of the device that the model runs on."""
        return self._driver.name

    def tune(self, inputs: Mapping[str, ArrayLike]) -> None:
        """Times the tilings of each product at the shapes of these inputs. The state stays as it is.

        From now on this model takes the quickest ones, and so does every later one on this kind of device.
        """
        if not self._program["tunable"]:
            raise RunError("the package has one tiling for each layer; convert the model with --tunable")
        arrays = self._in_order(inputs)
        sizes = self._sizes(arrays)
        with self._lock:
            self._choices |= self._quickest_choices(arrays, sizes)
            self._memory.replays.clear()
            save_choices(cache_file(self._fingerprint, self.device), self._choices)

    def _quickest_choices(self, inputs: Sequence[Array], sizes: Mapping[str, int]) -> dict[str, int]:
        check_process()
        states = self._read_states()
        run = TuningRun(self._memory, sizes, self._host_functions, self._choices)
        try:
            run.play(self._program, inputs)
            self._memory.read([])
            return {name: quickest(self._memory, options) for name, options in run.options.items()}
        finally:
            self._write_states(states)

    @np.errstate(all="ignore")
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
        run = Run(memory, dict(zip(self._size_names, sizes)), self._host_functions, self._choices, timings)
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
