"""Binds the network once for each input shape, and from then on replays its launches."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import ClassVar

from converter.packaging.base import Array, BaseModel, RunError, Timings, foreign_file, read_file

from .driver import Driver, View
from .memory import Memory, Replay, keep
from .network import Network


class DeviceModel(BaseModel):
    _network: Callable[..., list[View]]
    _driver_class: ClassVar[type[Driver]]
    _source_name: ClassVar[str]

    def __init__(self, threads: int | None = None) -> None:
        """`threads` has no effect on a GPU."""
        super().__init__(threads)
        source = read_file(self._source_name).decode()
        if self._fingerprint not in source:
            raise foreign_file(self._source_name)
        check_process()
        self._driver = self._driver_class(source)
        self._memory = Memory(self._driver, self._weights, [self._weights[index] for index in self._initial_states])

    @property
    def device(self) -> str:
        """The name of the device that the model runs on."""
        return self._driver.name

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        check_process()
        if timings is not None or (replay := self._memory.replays.get(sizes)) is None:
            return self._outputs(self._bind_and_start(inputs, sizes, timings))
        for place, array in zip(replay.inputs, inputs):
            self._driver.write(place, array)
        replay.start()
        return self._outputs(replay.outputs)

    def _bind_and_start(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> list[View]:
        memory, net = self._memory, Network(self._memory, inputs, timings)
        outputs = self._network(net, memory.weights, [state.place for state in memory.states], *sizes)
        launches = tuple(net.launches)
        net.start()
        if timings is None and not net.depends_on_data:
            keep(memory.replays, sizes, Replay(net.input_places, memory.prepare(launches), outputs))
        return outputs

    def _outputs(self, views: Sequence[View]) -> list[Array]:
        return self._memory.read(views)

    def _read_states(self) -> list[Array]:
        return self._memory.read(self._memory.states)

    def _write_states(self, values: Sequence[Array]) -> None:
        for state, value in zip(self._memory.states, values, strict=True):
            self._driver.write(state.place, value)


@functools.cache
def _first_process() -> int:
    return os.getpid()


def check_process() -> None:
    if os.getpid() != _first_process():
        raise RunError("a GPU's driver does not survive a fork; start the process with multiprocessing's \"spawn\"")
