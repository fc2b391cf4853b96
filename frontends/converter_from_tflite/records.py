"""A TFLite file as plain records, with its indices resolved."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, DType, Quantization
from converter_from_tflite.options import Options
from converter_from_tflite.weights import ELEMENT_TYPES, PACKED_BITS, Sparsity, decode


@dataclass(frozen=True)
class Blocks:
    """Of a matrix of integers in which each run of `size` elements along a row has a scale of its own."""

    size: int
    scales: Tensor
    zero_points: Tensor | None


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str  # unique in its subgraph
    type: str  # as the schema spells it: FLOAT32, INT4, RESOURCE, ...
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]  # the shape, with -1 where a dimension is dynamic
    quantization: Quantization | None
    is_variable: bool
    stored: NDArray[np.uint8] | None  # a constant's bytes, as a view of the file
    sparsity: Sparsity | None
    blocks: Blocks | None
    obstacle: str | None  # what the tensor has that cannot be read; a refusal only where it is used

    @property
    def dtype(self) -> DType:
        """The type that holds its elements: int8 for INT4, for example."""
        is_known = self.type in ELEMENT_TYPES and (self.type not in PACKED_BITS or self.stored is not None)
        if self.obstacle or not is_known:
            raise UnsupportedError(f"tensor {self.name!r} has {self.obstacle or f'the element type {self.type}'}")
        return np.dtype(ELEMENT_TYPES[self.type])

    @cached_property
    def data(self) -> Array | None:
        """A constant's dense elements, or None if the file has none."""
        if self.stored is None:  # which is also how an empty constant is stored
            return np.empty(self.shape, self.dtype) if 0 in self.shape else None
        try:
            return decode(self.stored, self.dtype, PACKED_BITS.get(self.type), self.shape, self.sparsity)
        except (ValueError, IndexError) as error:
            raise InvalidModelError(
                f"the data of tensor {self.name!r} is damaged: {error}", hint="get the file again"
            ) from error

    @cached_property
    def block_scales(self) -> Array:
        """[rows, blocks in a row], as float32."""
        assert self.blocks
        size, scales, zero_points = self.blocks.size, self.blocks.scales.data, self.blocks.zero_points
        if len(self.shape) != 2 or size < 1 or self.shape[1] % size:
            raise UnsupportedError(f"tensor {self.name!r} of shape {list(self.shape)} is no matrix in blocks of {size}")
        shape = self.shape[0], self.shape[1] // size
        if scales is None or scales.dtype.kind != "f" or scales.size != shape[0] * shape[1]:
            raise InvalidModelError(f"tensor {self.name!r} does not have a scale for each block")
        if zero_points and np.any(zero_points.data):
            raise UnsupportedError(f"the blocks of {self.name!r} have zero points, which LiteRT disregards")
        return scales.astype(np.float32).reshape(shape)


@dataclass(frozen=True, eq=False)
class Operator:
    type: str  # a builtin's name, or a custom operator's
    inputs: tuple[Tensor | None, ...]  # None where an optional input is left out
    outputs: tuple[Tensor, ...]
    intermediates: tuple[Tensor, ...]
    options: Options
    custom_options: bytes
    version: int


@dataclass(frozen=True, eq=False)
class Subgraph:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


@dataclass(frozen=True)
class Signature:
    """An entry point, with its own names for a subgraph's inputs."""

    subgraph: Subgraph
    input_names: dict[Tensor, str]


@dataclass(frozen=True)
class Model:
    subgraphs: tuple[Subgraph, ...]
    signatures: dict[str, Signature]
    labels: str | None
