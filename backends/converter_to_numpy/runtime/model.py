"""Binds the network once for each input shape, and runs it in one arena."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from converter.packaging.base import Array, BaseModel, RunError, Timings, aligned_bytes, place_buffers, read_index

from .network import Arrays, Block, Layer, Network, run_layers
from .threads import BlasThreads

_ALIGNMENT = 64
_KEPT_SHAPES = 8
_UFUNC_BUFFER = 256
"""NumPy copies rows that are shorter than this through a buffer, which costs time and memory."""


class Arena:
    """One block of memory for all input shapes. Nothing in it outlives a run."""

    def __init__(self) -> None:
        self.memory: Array = np.empty(0, np.uint8)

    def place(self, buffers: Sequence[tuple[int, int, int]]) -> list[Array]:
        spans = place_buffers(buffers, _ALIGNMENT)
        if (height := max((span.stop for span in spans), default=0)) > len(self.memory):
            self.memory = aligned_bytes(height)
        return [self.memory[span] for span in spans]


class Program(NamedTuple):
    """The network at one input shape."""

    layers: list[Layer]
    inputs: Arrays
    results: Arrays | Block
    """The outputs and then the next states; or, where sizes depend on data, the block that computes them."""


class NumpyModel(BaseModel):
    _network: Callable[..., tuple[Arrays, Arrays | Block]]

    def __init__(self, threads: int | None = None) -> None:
        """`threads` limits those of matrix multiplications; None leaves them as NumPy has them."""
        if int(np.__version__.partition(".")[0]) < 2:  # NumPy 1 promotes types by other rules
            raise RunError(f"the model needs NumPy 2, and this is {np.__version__}; run `pip install --upgrade numpy`")
        super().__init__(threads)
        self._states = [self._weights[index].copy() for index in self._initial_states]
        names = read_index(self._fingerprint).get("names", {})
        self._named_weights = {name: self._weights[position] for name, position in names.items()}
        self._arena = Arena()
        self._programs: dict[tuple[int, ...], Program] = {}

    @np.errstate(all="ignore")
    def _compute(self, inputs: Arrays, sizes: tuple[int, ...], timings: Timings | None) -> Arrays:
        program = self._program(sizes)
        for place, array in zip(program.inputs, inputs):
            place[...] = array
        np.setbufsize(_UFUNC_BUFFER)  # `np.errstate` restores it
        with BlasThreads(self.threads):
            run_layers(program.layers, timings)
            views = program.results
            if callable(views):
                views = views(Network(eager=True, timings=timings))
        results = [np.array(x, order="C") for x in views]
        if self._states:
            self._write_states(results[len(self.outputs) :])
        return results[: len(self.outputs)]

    def _program(self, sizes: tuple[int, ...]) -> Program:
        if (program := self._programs.pop(sizes, None)) is None:
            net, memory = Network(eager=False), self._arena.memory
            program = Program(net.layers, *self._network(net, self._arena, self._named_weights, self._states, *sizes))
            if self._arena.memory is not memory:  # the others would keep the outgrown arena alive
                self._programs.clear()
            if len(self._programs) == _KEPT_SHAPES:
                del self._programs[next(iter(self._programs))]
        self._programs[sizes] = program
        return program

    def _read_states(self) -> list[Array]:
        return [state.copy() for state in self._states]

    def _write_states(self, values: Arrays) -> None:
        for state, value in zip(self._states, values, strict=True):
            state[...] = value
