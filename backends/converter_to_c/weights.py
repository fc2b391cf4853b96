"""The constants of a model, each with a name and a type, as weights.h declares them."""

import math
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from converter.ir import DType
from converter.packaging.narrowing import WeightsType
from converter.packaging.weights import Weights
from converter_to_c.arena import aligned
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.kernels.writer import Packing
from converter_to_c.spelling import Names

_ALIGNMENT = 64


class _Stored(NamedTuple):
    """A row of weights.json."""

    offset: int
    dtype: str
    shape: tuple[int, ...]
    widened_dtype: str | None = None
    scales: Any = None
    """The row of the scales that it is multiplied by when it is widened."""


class NamedWeights(Weights):
    def __init__(self, dtype: WeightsType) -> None:
        super().__init__(dtype)
        self._narrows = dtype is not None
        self._macro_names = Names()
        self._macros: dict[int, tuple[str, DType]] = {}
        self._stored: list[_Stored] = []

    def macro(self, packing: Packing, dtype: DType, owner: str, role: str) -> str:
        """The name of a pointer to the constant."""
        position = self.add(
            packing.array, packing.transform, channel_axis=packing.channel_axes if self._narrows else None
        )
        if position not in self._macros:
            self._macros[position] = self._macro_names.new(owner, role).upper(), dtype
        return self._macros[position][0]

    def _write_entry(self, entry: Any, file: BinaryIO) -> list[object]:
        row: list[Any] = super()._write_entry(entry, file)
        self._stored.append(_Stored(*row))
        return row

    @property
    def are_widened(self) -> bool:
        """Like the two methods below, it is known once the weights have been written."""
        return any(stored.widened_dtype for stored in self._stored)

    def widened_bytes(self) -> int:
        return sum(_widened_bytes(stored) for stored in self._stored if stored.widened_dtype)

    def header(self, state_offset: int) -> Iterator[str]:
        """The lines of weights.h. Widened weights lie in the state, from `state_offset` on."""
        yield "/* Where each constant lies, and its shape. */"
        narrow = []
        for position, (name, dtype) in self._macros.items():
            stored = self._stored[position]
            place = f"WEIGHTS({stored.offset})"
            if stored.widened_dtype:
                place, kind = f"STATE({state_offset})", f"STORED_{np.dtype(stored.dtype).name.upper()}"
                sizes = f"{math.prod(stored.shape)}, {stored.shape[1]}, {stored.scales[0] if stored.scales else 0}"
                narrow.append(f"    {{{kind}, {stored.offset}, {state_offset}, {sizes}}},")
                state_offset += _widened_bytes(stored)
            yield f"#define {name} ((const {DIALECT.stored_type(dtype)} *){place}) /* {list(stored.shape)} */"
        if narrow:
            yield from ('\n#include "widening.h"\n', "static const narrow_weight narrow_weights[] = {", *narrow, "};")


def _widened_bytes(stored: _Stored) -> int:
    return aligned(4 * math.prod(stored.shape), _ALIGNMENT)
