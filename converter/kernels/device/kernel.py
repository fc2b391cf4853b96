"""Kernels that run as workgroups of threads, in any dialect."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from converter.ir import Dim, DType, Shape, Tensor, TensorType
from converter.ir.dims import ceil_div, product
from converter.kernels.dialect import Dialect, Value
from converter.kernels.generic import Kernel
from converter.kernels.program import Operand
from converter.kernels.writer import Writer
from converter.memory import contiguous_strides

STATUS = Operand(Tensor(TensorType(np.int32, ())), 0, np.dtype(np.int32), (), ())
"""The word that a kernel sets when it meets an index out of range."""

_THREADS = 128


class DeviceDialect(Dialect):
    group_id: str
    """The number of the workgroup in its launch, of the index type."""
    thread_id: str
    """The number of the thread in its workgroup."""
    barrier: str
    """The statement after which each thread sees what the others of its workgroup put into shared arrays."""

    @abstractmethod
    def supports(self, dtype: DType) -> bool:
        """Layers on other types run on the host."""

    @abstractmethod
    def declare_array(self, name: str, dtype: DType, size: int, *, shared: bool) -> str: ...

    @abstractmethod
    def kernel(self, name: str, k: DeviceWriter) -> str:
        """The whole function around what `k` has gathered."""

    def multiply_add(self, a: Value, b: Value, c: Value) -> str:
        """a * b + c on floats, which may round once or twice."""
        return f"{a.text} * {b.text} + {c.text}"

    def element_bytes(self, dtype: DType) -> int:
        return dtype.itemsize


@dataclass(frozen=True)
class DeviceKernel:
    name: str
    groups: Shape
    """The grid of workgroups. It is launched flat, so it may have any rank."""
    threads: int
    """In each workgroup."""
    write: Callable[[DeviceWriter, Sequence[Dim], Dim], None]
    """Writes the statements of one thread, given its workgroup's coordinates and its own number."""


class Slots(NamedTuple):
    """An array inside a kernel."""

    name: str
    dtype: DType


class DeviceWriter(Writer):
    dialect: DeviceDialect

    def __init__(self, dialect: DeviceDialect, kernel: DeviceKernel) -> None:
        """Writes the kernel's statements."""
        super().__init__(dialect)
        self.threads = kernel.threads
        self.shared: list[str] = []
        """The declarations of the arrays that a workgroup shares."""
        group, thread = self.new_index(dialect.group_id), self.new_index(dialect.thread_id)
        kernel.write(self, self.unravel(group, kernel.groups), thread)

    def array(self, dtype: DTypeLike, size: int, *, shared: bool) -> Slots:
        """With any contents. One that is not `shared` by the workgroup is the thread's own."""
        slots = Slots(f"s{next(self._numbers)}", np.dtype(dtype))
        declare = self.shared.append if shared else self.line
        declare(self.dialect.declare_array(*slots, size, shared=shared))
        return slots

    def get(self, slots: Slots, index: Dim) -> Value:
        return self.let(f"{slots.name}[{self.index(index)}]", slots.dtype)

    def put(self, slots: Slots, index: Dim, value: Value) -> None:
        self.line(f"{slots.name}[{self.index(index)}] = {value.text};")

    def barrier(self) -> None:
        """Every thread of the workgroup must reach it."""
        self.line(self.dialect.barrier)

    def fail(self) -> None:
        self.store(STATUS, (), self.constant(1, STATUS.dtype))


def spread(name: str, kernel: Kernel) -> DeviceKernel:
    """One thread for each point of the kernel's grid."""
    count = product(kernel.grid)

    def write(k: DeviceWriter, group: Sequence[Dim], thread: Dim) -> None:
        point = k.new_index(k.index(group[0] * _THREADS + thread))
        with k.within([point], [count]):
            kernel.write(k, tuple(k.unravel(point, kernel.grid)))

    return DeviceKernel(name, (ceil_div(count, _THREADS),), _THREADS, write)


def stored_as(operand: Operand, order: Sequence[int]) -> Operand:
    """A whole constant, stored with its axes in `order`. It is indexed as before. Any other operand stays as it is."""
    value = None if operand.storage is None else operand.storage.value
    if value is None or value.shape != operand.shape or not operand.is_contiguous:
        return operand
    stored = value.transpose(order)
    strides = dict(zip(order, contiguous_strides(stored.shape)))
    storage = Tensor(TensorType(stored.dtype, stored.shape), value=stored)
    return replace(operand, storage=storage, strides=tuple(strides[axis] for axis in range(value.ndim)))
