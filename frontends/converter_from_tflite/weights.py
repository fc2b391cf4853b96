"""Turns a constant's bytes into an array: plain, packed into fewer than 8 bits, or sparse."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from converter.errors import UnsupportedError
from converter.ir import Array, DType

ELEMENT_TYPES = {
    "BOOL": "bool",
    "COMPLEX64": "complex64",
    "COMPLEX128": "complex128",
    "FLOAT16": "float16",
    "FLOAT32": "float32",
    "FLOAT64": "float64",
    "INT2": "int8",
    "INT4": "int8",
    "INT8": "int8",
    "INT16": "int16",
    "INT32": "int32",
    "INT64": "int64",
    "UINT4": "uint8",
    "UINT8": "uint8",
    "UINT16": "uint16",
    "UINT32": "uint32",
    "UINT64": "uint64",
}
PACKED_BITS = {"INT2": 2, "INT4": 4, "UINT4": 4}
MAX_SPARSE_ELEMENTS = 2**26


@dataclass(frozen=True, eq=False)
class Level:
    """One axis of a sparse tensor: whole, or compressed into each parent's run of `indices`."""

    size: int
    segments: NDArray[np.int64] | None = None
    indices: NDArray[np.int64] | None = None


@dataclass(frozen=True)
class Sparsity:
    traversal_order: tuple[int, ...]  # the tensor's axes, then its blocks' axes
    block_map: tuple[int, ...]  # the tensor's axis that each block axis divides
    levels: tuple[Level, ...]


def decode(stored: Array, dtype: DType, bits: int | None, shape: tuple[int, ...], sparsity: Sparsity | None) -> Array:
    """Raises ValueError or IndexError where the bytes do not fit the shape."""
    elements = _unpack(stored, bits, dtype) if bits else stored.view(dtype)
    if sparsity:
        return _densify(elements, shape, sparsity)
    if elements.size < math.prod(shape):
        raise ValueError(f"{elements.size} elements cannot fill the shape {list(shape)}")
    return elements[: math.prod(shape)].reshape(shape)


def _unpack(stored: NDArray[np.uint8], bits: int, dtype: DType) -> Array:
    """The low bits come first. Each field goes to the top of a byte and back, which extends its sign."""
    at_top = stored[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return np.asarray(at_top.view(dtype).ravel() >> (8 - bits))


def _densify(elements: Array, shape: tuple[int, ...], sparsity: Sparsity) -> Array:
    if math.prod(shape) > MAX_SPARSE_ELEMENTS:
        raise UnsupportedError(f"a sparse tensor of shape {list(shape)} is past the limit of 2**26 elements")
    rank = len(shape)
    if sorted(sparsity.traversal_order) != list(range(rank + len(sparsity.block_map))):
        raise ValueError("its sparse axes do not match its shape")
    steps = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    levels = dict(zip(sparsity.traversal_order, sparsity.levels, strict=True))
    for block_axis, axis in enumerate(sparsity.block_map, start=rank):
        steps.append(steps[axis])
        steps[axis] *= levels[block_axis].size

    positions = np.zeros(1, np.int64)
    for axis, level in levels.items():
        if level.segments is None or level.indices is None:
            if positions.size * level.size > math.prod(shape):
                raise ValueError("its sparse axes exceed its shape")
            positions = (positions[:, None] + np.arange(level.size) * steps[axis]).ravel()
        else:
            counts = np.diff(level.segments)
            if counts.sum() != level.indices.size:
                raise ValueError("its sparse segments do not cover their indices")
            positions = np.repeat(positions, counts) + level.indices * steps[axis]
    dense = np.zeros(math.prod(shape), elements.dtype)
    dense[positions] = elements[: positions.size]
    return dense.reshape(shape)
