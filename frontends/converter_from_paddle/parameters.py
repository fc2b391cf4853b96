"""Reads weights: one file for each, or one for all, which holds no names."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from converter.errors import InvalidModelError, explained
from converter.ir import Array
from converter.plugins import check_download
from converter_from_paddle.schema import element_type, parse

_FOREIGN = "these are another network's weights, or the file is cut short; use the one exported with the model"


class _Stream:
    def __init__(self, file: Path) -> None:
        check_download(file)
        self.rest = memoryview(file.read_bytes())

    def take(self, count: int) -> memoryview:
        if not 0 <= count <= len(self.rest):
            raise InvalidModelError(f"the file ends too soon: {_FOREIGN}")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def tensor(self) -> Array:
        if self.number(4) != 0:
            raise InvalidModelError(
                "the file is damaged, a training checkpoint, or not Paddle's", hint="export an inference model"
            )
        if self.number(8) != 0:
            raise InvalidModelError(
                "the file is damaged, or holds sequences instead of weights", hint="export it again"
            )
        self.take(4)  # a second version number
        declared = parse("TensorType", bytes(self.take(self.number(4))))
        dtype = element_type(declared.dtype)
        data = np.frombuffer(self.take(math.prod(declared.shape) * dtype.itemsize), dtype)
        return data.reshape(declared.shape).copy()  # the copy is aligned


def read_parameters(weights: Path, shapes: Mapping[str, list[int]]) -> dict[str, Array]:
    """`weights` is a file or a folder; `shapes` are those that the program declares."""
    if not weights.is_dir():
        return _read_file(weights, shapes)
    arrays: dict[str, Array] = {}
    for name, shape in shapes.items():
        file = weights / name
        if ".." in Path(name).parts or Path(name).is_absolute() or not file.is_file():
            raise InvalidModelError(f"weight {name!r} has no file in {weights}", hint="copy the model's whole folder")
        arrays |= _read_file(file, {name: shape})
    return arrays


def _read_file(file: Path, shapes: Mapping[str, list[int]]) -> dict[str, Array]:
    stream, arrays = _Stream(file), {}
    for name in sorted(shapes):
        with explained(f"weight {name!r} in {file.name}"):
            arrays[name] = stream.tensor()
            if not _fits(list(arrays[name].shape), shapes[name]):
                raise InvalidModelError(f"has shape {list(arrays[name].shape)}, not {shapes[name]}: {_FOREIGN}")
    if stream.rest:
        raise InvalidModelError(f"{file.name} holds more than the model's {len(shapes)} weights: {_FOREIGN}")
    return arrays


def _fits(stored: list[int], declared: list[int]) -> bool:
    stored, declared = stored or [1], declared or [1]
    return len(stored) == len(declared) and all(wanted in (size, -1) for size, wanted in zip(stored, declared))
