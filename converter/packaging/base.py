"""The interface of a model, and what it needs on any target. Every emitted package holds a copy of this file."""

import json
import mmap
import os
import shlex
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Timings: TypeAlias = dict[tuple[str, str], float]
"""Seconds by (source name, kernel)."""

FOLDER = Path(__file__).parent.parent
"""Of the package. It may lie inside a zip file."""
FINGERPRINT_BYTES = 64


class RunError(ValueError):
    """The model refuses to run. The message gives the cause."""


class BaseModel:
    """Checks inputs, and runs one call at a time. A backend adds the last three methods, and model.py the rest."""

    inputs: ClassVar[Mapping[str, tuple[str, tuple[int | str, ...]]]]
    """{name: (element type, shape)}, where a string is a dynamic size."""
    outputs: ClassVar[Sequence[str]]
    aliases: ClassVar[Mapping[str, str]] = {}
    """Other names that are accepted for inputs."""
    metadata: ClassVar[Mapping[str, str]] = {}
    """What came with the source model, such as labels."""
    _initial_states: ClassVar[Sequence[int]] = ()
    """Positions among the weights."""
    _fingerprint: ClassVar[str]
    """Of the code and the weights together. The files of the weights hold it too."""
    _maps_weights: ClassVar[bool] = True
    """Off for a package that will be deleted while it is loaded, which Windows forbids for a mapped file."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
            raise RunError(f"threads must be a whole number of at least 1, or None, but is {threads!r}")
        self.threads = None if threads is None else int(threads)
        self._weights_file, self._weights = load_weights(self._fingerprint, mapped=self._maps_weights)
        self._lock = threading.Lock()
        self._last_checked: tuple[object, tuple[int, ...]] = None, ()
        """The types and shapes of the last inputs that were accepted, and their dynamic sizes."""
        _FORKS.watch(self)

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The outputs, as new arrays. Calls from several threads take turns."""
        return self._checked_run(inputs, None)

    def profile(self, inputs: Mapping[str, ArrayLike]) -> list[tuple[str, str, float]]:
        """Runs the model, and gives (source name, kernel, seconds) for each layer, in order."""
        timings: Timings = {}
        self._checked_run(inputs, timings)
        return [(name, kernel, seconds) for (name, kernel), seconds in timings.items()]

    def reset(self) -> None:
        """Puts the state back to what it was before the first run."""
        with self._lock:
            self._write_states([self._weights[index] for index in self._initial_states])

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"threads": self.threads, "states": self._read_states()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        type(self).__init__(self, saved["threads"])
        self._write_states(saved["states"])

    def _checked_run(self, inputs: Mapping[str, ArrayLike], timings: Timings | None) -> dict[str, Array]:
        arrays = self._in_order(inputs)
        signature = [(array.dtype, array.shape) for array in arrays]
        checked, sizes = self._last_checked
        if signature != checked:  # the checks cost more than a small model does
            sizes = tuple(self._sizes(arrays).values())
            self._last_checked = signature, sizes
        with self._lock:
            try:
                return dict(zip(self.outputs, self._compute(arrays, sizes, timings)))
            except ZeroDivisionError as error:
                named = self._sizes(arrays)
                raise RunError(f"the model divides by a size that is 0, with the dynamic sizes {named}") from error

    def _in_order(self, inputs: Mapping[str, ArrayLike]) -> list[Array]:
        if not isinstance(inputs, dict) or inputs.keys() != self.inputs.keys():
            inputs = self._without_aliases(inputs)
        try:
            return [np.asarray(inputs[name]) for name in self.inputs]
        except ValueError as error:
            raise RunError(f"the model takes {self._describe(*self.inputs)}, but one is no array: {error}") from error

    def _without_aliases(self, inputs: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
        if not isinstance(inputs, Mapping):
            raise RunError(
                f"the inputs must be a dict of arrays by name; the model takes {self._describe(*self.inputs)}"
            )
        named = {self.aliases.get(name, name): value for name, value in inputs.items()}
        if named.keys() != self.inputs.keys() or len(named) != len(inputs):
            raise RunError(f"the model takes {self._describe(*self.inputs)}, but was given {list(inputs)}")
        return named

    def _sizes(self, arrays: Sequence[Array]) -> dict[str, int]:
        """The dynamic sizes, in order of first appearance."""
        sizes: dict[str, int] = {}
        for (name, (dtype, shape)), array in zip(self.inputs.items(), arrays):
            known = "".join(f", with {dim} = {sizes[dim]}" for dim in shape if isinstance(dim, str) and dim in sizes)
            wanted = [sizes.setdefault(dim, n) if isinstance(dim, str) else dim for dim, n in zip(shape, array.shape)]
            has_type = array.dtype == dtype or array.dtype.name == dtype  # the name is slow, but ignores byte order
            if not has_type or array.ndim != len(shape) or list(array.shape) != wanted:
                got = f"{array.dtype.name}{list(array.shape)}"
                advice = shape_advice(name, shape, array.shape)
                raise RunError(f"expected input {self._describe(name)}{known}, but got {got}{advice}")
        return sizes

    def _describe(self, *names: str) -> str:
        texts = [f"{name!r} as {self.inputs[name][0]}[{', '.join(map(str, self.inputs[name][1]))}]" for name in names]
        return ", ".join(texts) or "no inputs"

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        """New arrays for the outputs. The inputs may have any layout and byte order; `sizes` are the dynamic ones."""
        raise NotImplementedError

    def _read_states(self) -> list[Array]:
        """Copies of the states."""
        raise NotImplementedError

    def _write_states(self, values: Sequence[Array]) -> None:
        raise NotImplementedError


class ForkGuard:
    """Makes a fork wait for the runs of other threads. A child would inherit a held lock and a half-written state."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._models: weakref.WeakSet[BaseModel] = weakref.WeakSet()
        self._held: list[threading.Lock] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._hold, after_in_parent=self._release, after_in_child=self._release)

    def watch(self, model: BaseModel) -> None:
        with self._lock:
            self._models.add(model)

    def _hold(self) -> None:
        self._lock.acquire()
        self._held = [model._lock for model in self._models]
        for lock in self._held:
            lock.acquire()

    def _release(self) -> None:
        for lock in [*self._held, self._lock]:
            lock.release()


_FORKS = ForkGuard()


def shape_advice(name: str, declared: Sequence[int | str], given: Sequence[int]) -> str:
    """For an input that has other sizes than the fixed ones of the model: the flag that makes it fit."""
    sizes = [dim if isinstance(dim, str) and dim.isidentifier() else size for dim, size in zip(declared, given)]
    differs = any(isinstance(dim, int) and dim != size for dim, size in zip(declared, given))
    is_other_layout = sorted(map(str, declared)) == sorted(map(str, given))
    if len(declared) != len(given) or not differs or is_other_layout:
        return ""
    return f"; for those sizes, convert with --input-shape {shlex.quote(name + '=' + ','.join(map(str, sizes)))}"


def require(holds: bool, reason: str, sizes: Mapping[str, int]) -> None:
    if not holds:
        raise RunError(f"{reason}, but " + ", ".join(f"{name} is {size}" for name, size in sizes.items()))


def place_buffers(buffers: Sequence[tuple[int, int, int]], alignment: int) -> list[slice]:
    """The span of each (bytes, first step, last step) in the arena: above the earlier ones that are alive with it."""
    skyline = np.zeros(max((last for _, _, last in buffers), default=0) + 1, np.int64)
    spans = []
    for nbytes, first, last in buffers:
        start = int(skyline[first : last + 1].max())
        skyline[first : last + 1] = end = start + -(-max(nbytes, 0) // alignment) * alignment
        spans.append(slice(start, end))
    return spans


def read_file(name: str) -> bytes:
    """A file of the package, through the loader that imported it, which can also read a zip file."""
    try:
        return bytes(__spec__.loader.get_data(str(FOLDER / name)))  # type: ignore[union-attr]
    except OSError as error:
        raise RunError(f"{FOLDER / name} cannot be read ({error}); copy the whole package again") from error


def foreign_file(name: str) -> RunError:
    return RunError(
        f"{FOLDER / name} is not from the conversion that this code is from. If the model was converted again since "
        "it was imported, restart Python; otherwise copy the whole package again"
    )


def read_index(fingerprint: str) -> dict[str, Any]:
    """The contents of weights.json: where each weight lies, and perhaps what it is called."""
    if fingerprint.encode() not in (text := read_file("weights.json")):
        raise foreign_file("weights.json")
    return dict(json.loads(text))


def load_weights(fingerprint: str, *, mapped: bool) -> tuple[Array, list[Array]]:
    """The bytes of weights.bin, and read-only views of them. The system loads a mapped file on demand, and shares it.

    A weight that is stored in a narrower type is widened into memory of its own.
    """
    index, path = read_index(fingerprint), FOLDER / "weights.bin"
    if mapped and path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    else:
        content = np.frombuffer(read_file("weights.bin"), np.uint8)
        data = aligned_bytes(content.size)
        data[...] = content
        data.flags.writeable = False
    if data.size != index["bytes"]:
        raise RunError(f"{path} has {data.size:,} bytes, and should have {index['bytes']:,}; copy the package again")
    if data.size and data[:FINGERPRINT_BYTES].tobytes() != fingerprint.encode():
        raise foreign_file("weights.bin")

    def load(offset: int, stored: str, shape: list[int], dtype: str | None = None, scales: Any = None) -> Array:
        array: Array = np.ndarray(shape, stored, data, offset)
        if dtype:
            array = np.multiply(array, load(*scales) if scales else 1, dtype=dtype)
            array.flags.writeable = False
        return array

    return data, [load(*row) for row in index["weights"]]


def aligned_bytes(nbytes: int) -> Array:
    """New memory that starts at a multiple of 64 bytes, even if it is empty."""
    block = np.empty(nbytes + 64, np.uint8)
    return np.ndarray(nbytes, np.uint8, block, -block.ctypes.data % 64)
