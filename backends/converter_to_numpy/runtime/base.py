"""The interface of a model."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .memory import Arena, map_weights
from .network import Array, Arrays, Block, Layer, Network, RunError, Timings, run_layers
from .threads import blas_threads

_KEPT_SHAPES = 8


class Program(NamedTuple):
    """The network at one input shape."""

    layers: list[Layer]
    inputs: Arrays
    finish: Block
    """Runs what depends on data for its sizes or its path, and gives the outputs and then the next states."""


class BaseModel:
    inputs: ClassVar[dict[str, tuple[str, tuple[int | str, ...]]]]
    """{name: (element type, shape)}, where a string is a dynamic size."""
    outputs: ClassVar[Sequence[str]]
    aliases: ClassVar[dict[str, str]] = {}
    """Other names that are accepted for inputs."""
    _initial_states: ClassVar[Sequence[int]] = ()
    """Positions among the weights."""
    _network: Callable[..., tuple[Arrays, Block]]

    def __init__(self, threads: int | None = None) -> None:
        """`threads` limits those of the matrix products; None leaves them as NumPy has them."""
        if threads is not None and threads < 1:
            raise RunError(f"threads must be at least 1, or None, but is {threads}")
        self.threads = threads
        self._weights = map_weights(Path(__file__).parent.parent)
        self._states = [self._weights[index].copy() for index in self._initial_states]
        self._arena = Arena()
        self._programs: dict[tuple[int, ...], Program] = {}
        self._lock = threading.Lock()

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The outputs, as new arrays. Calls from several threads take turns."""
        return self._run(inputs, None)

    def profile(self, inputs: Mapping[str, ArrayLike]) -> list[tuple[str, str, float]]:
        """Runs the model, and gives (source name, kernel, seconds) for each layer, in order."""
        timings: Timings = {}
        self._run(inputs, timings)
        return [(name, kernel, seconds) for (name, kernel), seconds in timings.items()]

    def reset(self) -> None:
        """Puts the state back to what it was before the first run."""
        with self._lock:
            self._set_states([self._weights[index] for index in self._initial_states])

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"threads": self.threads, "states": [state.copy() for state in self._states]}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        BaseModel.__init__(self, saved["threads"])
        self._set_states(saved["states"])

    def _run(self, inputs: Mapping[str, ArrayLike], timings: Timings | None) -> dict[str, Array]:
        arrays = self._in_order(inputs)
        sizes = self._sizes(arrays)
        with self._lock, blas_threads(self.threads), np.errstate(all="ignore"):
            try:
                program = self._program(tuple(sizes.values()))
                for place, array in zip(program.inputs, arrays):
                    place[...] = array
                run_layers(program.layers, timings)
                results = [np.array(x, order="C") for x in program.finish(Network(eager=True, timings=timings))]
            except ZeroDivisionError as error:
                raise RunError(f"the model divides by a size that is 0 for these inputs: {sizes}") from error
            self._set_states(results[len(self.outputs) :])
        return dict(zip(self.outputs, results))

    def _program(self, sizes: tuple[int, ...]) -> Program:
        if (program := self._programs.pop(sizes, None)) is None:
            net, memory = Network(eager=False), self._arena.memory
            program = Program(net.layers, *self._network(net, self._arena, self._weights, self._states, *sizes))
            if self._arena.memory is not memory:  # the others would keep the outgrown arena alive
                self._programs.clear()
            if len(self._programs) == _KEPT_SHAPES:
                del self._programs[next(iter(self._programs))]
        self._programs[sizes] = program
        return program

    def _set_states(self, values: Arrays) -> None:
        for state, value in zip(self._states, values, strict=True):
            state[...] = value

    def _in_order(self, inputs: Mapping[str, ArrayLike]) -> list[Array]:
        expected = ", ".join(map(self._describe, self.inputs)) or "nothing"
        if not isinstance(inputs, Mapping):
            raise RunError(f"the inputs must be a dict of arrays by name; the model takes {expected}")
        named = {self.aliases.get(name, name): value for name, value in inputs.items()}
        if named.keys() != self.inputs.keys() or len(named) != len(inputs):
            raise RunError(f"the model takes {expected}, but was given {list(inputs)}")
        return [np.asarray(named[name]) for name in self.inputs]

    def _sizes(self, arrays: Arrays) -> dict[str, int]:
        """The dynamic sizes, in order of first appearance."""
        sizes: dict[str, int] = {}
        for (name, (dtype, shape)), array in zip(self.inputs.items(), arrays):
            known = "".join(f", with {dim} = {sizes[dim]}" for dim in shape if isinstance(dim, str) and dim in sizes)
            wanted = [sizes.setdefault(dim, n) if isinstance(dim, str) else dim for dim, n in zip(shape, array.shape)]
            if array.dtype.newbyteorder("=") != dtype or array.ndim != len(shape) or list(array.shape) != wanted:
                raise RunError(
                    f"expected input {self._describe(name)}{known}, but got {array.dtype.name}{list(array.shape)}"
                )
        return sizes

    def _describe(self, name: str) -> str:
        dtype, shape = self.inputs[name]
        return f"{name!r} as {dtype}[{', '.join(map(str, shape))}]"
