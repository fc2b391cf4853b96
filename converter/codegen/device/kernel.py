"""Kernels that run as workgroups of threads, in any dialect."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from converter.codegen.dialect import Dialect, Value
from converter.codegen.generic import Kernel
from converter.codegen.program import Operand
from converter.codegen.writer import Writer
from converter.errors import UnsupportedError
from converter.ir import Dim, DType, Expr, Layer, Shape, Symbol, Tensor, TensorType, layers
from converter.ir.dims import Call, bounds, ceil_div, product, terms_of
from converter.memory import contiguous_strides

STATUS = Operand(Tensor(TensorType(np.int32, ())), 0, np.dtype(np.int32), (), ())
"""The word that a kernel sets when it meets an index out of range."""

QUAD = 4
"""Neighbouring elements that one instruction moves."""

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
    def declare_shared(self, name: str, dtype: DType, size: int, *, quads: bool) -> str:
        """An array of the workgroup, of `size` scalars or quads."""

    @abstractmethod
    def declare_quad(self, name: str, text: str) -> str:
        """The statement that names a quad, whose elements are then `name[0]` to `name[3]`."""

    @abstractmethod
    def quad(self, values: Sequence[Value]) -> str: ...

    @abstractmethod
    def load_quad(self, argument: int, dtype: DType, index: str) -> str:
        """As `load`, but `index` counts quads."""

    @abstractmethod
    def store_quad(self, argument: int, index: str, values: Sequence[Value]) -> str: ...

    def moves_quads(self, dtype: DType) -> bool:
        """Whether `load_quad` and `store_quad` take that type."""
        return True

    @abstractmethod
    def kernel(self, name: str, k: DeviceWriter) -> str:
        """The whole function around what `k` has gathered."""

    def multiply_add(self, a: Value, b: Value, c: Value) -> str:
        """a * b + c on floats, which may round once or twice."""
        return f"{a.text} * {b.text} + {c.text}"

    def scale_as_float64(self, x: Value, multiplier: Value, shift: Value) -> str | None:
        """For a dialect without float64: the rounded product of such a `Requantize`, from and to int64."""
        return None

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
    """An array that a workgroup shares."""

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
        self._stand_ins: dict[Dim, Symbol] = {}
        group, thread = self.new_index(dialect.group_id), self.new_index(dialect.thread_id)
        kernel.write(self, self.unravel(group, kernel.groups), thread)

    @property
    def size_values(self) -> list[Dim]:
        """What the host passes for each of `sizes`."""
        values = {symbol: dim for dim, symbol in self._stand_ins.items()}
        return [values[symbol] for symbol in self.sizes]

    def shared_array(self, dtype: DTypeLike, size: int, *, quads: bool = False) -> Slots:
        """It starts with any contents."""
        slots = Slots(f"s{next(self._numbers)}", np.dtype(dtype))
        self.shared.append(self.dialect.declare_shared(*slots, size, quads=quads))
        return slots

    def get(self, slots: Slots, index: Dim) -> Value:
        return self.let(f"{slots.name}[{self.index(index)}]", slots.dtype)

    def put(self, slots: Slots, index: Dim, value: Value) -> None:
        self.line(f"{slots.name}[{self.index(index)}] = {value.text};")

    def get_quad(self, slots: Slots, index: Dim) -> list[Value]:
        return self._let_quad(f"{slots.name}[{self.index(index)}]", slots.dtype)

    def put_quad(self, slots: Slots, index: Dim, values: Sequence[Value]) -> None:
        self.line(f"{slots.name}[{self.index(index)}] = {self.dialect.quad(values)};")

    def load_many(self, operand: Operand, places: Sequence[Sequence[Dim]]) -> list[Value]:
        """The elements at these coordinates: in one instruction, if they are an aligned quad."""
        if (index := self._quad_index(operand, places)) is not None:
            text = self.dialect.load_quad(self.argument(operand), operand.dtype, self.index(index))
            return self._let_quad(text, operand.dtype)
        distinct = {operand.position(at): at for at in places}
        values = {position: self.load(operand, at) for position, at in distinct.items()}
        return [values[operand.position(at)] for at in places]

    def store_many(self, operand: Operand, places: Sequence[Sequence[Dim]], values: Sequence[Value]) -> None:
        if (index := self._quad_index(operand, places)) is None:
            for at, value in zip(places, values):
                self.store(operand, at, value)
        else:
            self.written.add(self.argument(operand))
            self.line(self.dialect.store_quad(self.argument(operand), self.index(index), values))

    def barrier(self) -> None:
        """Every thread of the workgroup must reach it."""
        self.line(self.dialect.barrier)

    def fail(self) -> None:
        self.store(STATUS, (), self.constant(1, STATUS.dtype))

    def index(self, dim: Dim) -> str:
        return super().index(self._hoisted(dim))

    def let(self, text: str, dtype: DTypeLike, *, mutable: bool = False) -> Value:
        if not self.dialect.supports(np.dtype(dtype)):
            raise UnsupportedError(f"a layer needs {np.dtype(dtype)}, which the target lacks", hint="try --to numpy")
        return super().let(text, dtype, mutable=mutable)

    def pointwise(self, layer: Layer, operands: Sequence[Value]) -> Value:
        if isinstance(layer, layers.Requantize) and layer.rounding == "float64" and layer.dtype.itemsize < 8:
            wide = [self.cast(operand, np.int64) for operand in operands]
            if (text := self.dialect.scale_as_float64(*wide)) is not None:
                identity = self.constant(1, np.int64), self.constant(0, np.int64)
                return super().pointwise(replace(layer, rounding="half_up"), [self.let(text, np.int64), *identity])
        return super().pointwise(layer, operands)

    def _let_quad(self, text: str, dtype: DType) -> list[Value]:
        name = f"q{next(self._numbers)}"
        self.line(self.dialect.declare_quad(name, text))
        return [Value(f"{name}[{lane}]", dtype) for lane in range(QUAD)]

    def _quad_index(self, operand: Operand, places: Sequence[Sequence[Dim]]) -> Dim | None:
        """Which quad of the operand the places are, or None if that is not known to be one at every size."""
        first = operand.position(places[0])
        are_neighbours = [operand.position(at) - first for at in places] == list(range(QUAD))
        if not are_neighbours or first % QUAD != 0 or not self.dialect.moves_quads(operand.dtype):
            return None
        quad_bytes = QUAD * self.dialect.element_bytes(operand.dtype)
        odd_terms = [factor for factor in terms_of(operand.offset).values() if factor % quad_bytes]
        # In the arena one term of the offset is the symbol of a block, and every block is aligned.
        is_aligned = odd_terms == ([1] if operand.storage is None else [])
        return first // QUAD if is_aligned and operand.literal is None else None

    def _hoisted(self, dim: Dim) -> Dim:
        """With one symbol for each part that all threads have in common, which the host works out without overflow."""
        if isinstance(dim, int):
            if abs(dim) >= 2**31:
                raise UnsupportedError(f"a layer needs an index of {dim:,}, and GPU kernels count in 32 bits")
            return dim
        if not self._varies(dim):
            return self._stand_ins.setdefault(dim, Symbol(f"\0d{len(self._stand_ins)}", signed=bounds(dim)[0] < 0))
        if isinstance(dim, Call):
            return Call(dim.function, self._hoisted(dim.left), self._hoisted(dim.right))
        if isinstance(dim, Symbol):
            return dim
        factors: dict[tuple[Expr, ...], Dim] = defaultdict(int)
        for atoms, number in terms_of(dim).items():
            common = product(atom for atom in atoms if not self._varies(atom))
            factors[tuple(filter(self._varies, atoms))] += number * common
        return sum(product(map(self._hoisted, (factor, *atoms))) for atoms, factor in factors.items())

    def _varies(self, expression: Expr) -> bool:
        return not self._locals.keys().isdisjoint(expression.symbols)


def kernel_name(layer: Layer) -> str:
    if isinstance(layer, layers.Elementwise):
        return layer.function
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", type(layer).__name__).lower()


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
