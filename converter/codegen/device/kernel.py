"""Kernels that run as workgroups of threads, in any dialect."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from converter.codegen.program import Operand
from converter.ir import Dim, Layer, Shape, Tensor, TensorType, layers
from converter.ir.dims import ceil_div, product
from converter.memory import contiguous_strides

if TYPE_CHECKING:
    from converter.codegen.device.writer import DeviceWriter

QUAD = 4
"""Neighbouring elements that one instruction moves."""

STATUS = Operand(Tensor(TensorType(np.int32, (QUAD,))), 0, np.dtype(np.int32), (QUAD,), (1,))
"""Its first word is set by a kernel that fails, as one does that meets an index out of range."""

_THREADS = 128


@dataclass(frozen=True)
class DeviceKernel:
    name: str
    groups: Shape
    """The grid of workgroups. It is launched flat, so it may have any rank."""
    threads: int
    """In each workgroup."""
    write: Callable[[DeviceWriter, Sequence[Dim], Dim], None]
    """Writes the statements of one thread, given its workgroup's coordinates and its own number."""


def kernel_name(layer: Layer) -> str:
    if isinstance(layer, layers.Elementwise):
        return layer.function
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", type(layer).__name__).lower()


def thread_per_point(name: str, grid: Shape, write_point: Callable[[DeviceWriter, Shape], None]) -> DeviceKernel:
    """A kernel with one thread for each point of the grid."""
    count = product(grid)

    def write(k: DeviceWriter, group: Sequence[Dim], thread: Dim) -> None:
        point = k.named_index("point", group[0] * _THREADS + thread)
        with k.within([point], [count]):
            write_point(k, tuple(k.unravel(point, grid)))

    return DeviceKernel(name, (ceil_div(count, _THREADS),), _THREADS, write)


def flattened(operand: Operand) -> Operand:
    """A contiguous operand, with one axis."""
    return replace(operand, shape=(product(operand.shape),), strides=(1,))


def stored_as(operand: Operand, order: Sequence[int]) -> Operand:
    """A whole constant, stored with its axes in `order`. It is indexed as before. Any other operand stays as it is."""
    if operand.storage is None or (value := operand.storage.value) is None:
        return operand
    if value.shape != operand.shape or not operand.is_contiguous:
        return operand
    stored = value.transpose(order)
    strides = dict(zip(order, contiguous_strides(stored.shape)))
    storage = Tensor(TensorType(stored.dtype, stored.shape), operand.storage.name, stored)
    return replace(operand, storage=storage, strides=tuple(strides[axis] for axis in range(value.ndim)))
