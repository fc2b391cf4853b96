"""Values that operators overwrite: variable tensors, and resource variables."""

import math
from collections.abc import Iterable

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Quantization, Tensor
from converter_from_tflite import records
from converter_from_tflite.options import Options

MAX_ELEMENTS = 2**28

Key = records.Tensor | str
"""A variable tensor, or a resource variable's name."""


class Variables:
    """Follows each variable's value through a run. Those that start with one are the graph's states."""

    def __init__(self, b: Builder, used: Iterable[Key]) -> None:
        self.b, self.used = b, dict.fromkeys(used)
        self.values: dict[Key, Tensor] = {}
        self._states: dict[str, Key] = {}
        for tensor in (key for key in self.used if isinstance(key, records.Tensor)):
            check_size(tensor.name, tensor.shape)
            fill = tensor.quantization.zero_points[0] if tensor.quantization and tensor.type == "INT8" else 0
            self.start(tensor, np.full(tensor.shape, fill, tensor.dtype), tensor.quantization)

    def start(self, key: Key, initial: Array, quantization: Quantization | None = None) -> None:
        name = key if isinstance(key, str) else key.name
        while name in self._states:
            name += "_"
        self._states[name] = key
        self.values[key] = self.b.read_state(name, initial, quantization)

    def read(self, name: str) -> Tensor:
        if name not in self.values:
            raise InvalidModelError(f"variable {name!r} is read before it has a value")
        return self.values[name]

    def keep_for_next_run(self) -> None:
        for name, key in self._states.items():
            self.b.write_state(name, self.values[key])


def resource_name(handle_options: Options) -> str:
    return "/".join(filter(None, map(handle_options.text, ["container", "shared_name"]))) or "variable"


def check_size(name: str, shape: Iterable[int]) -> None:
    if math.prod(shape) > MAX_ELEMENTS:
        raise UnsupportedError(f"variable {name!r} is past the limit of {MAX_ELEMENTS:,} elements")
