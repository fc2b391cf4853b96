"""Writes the statements of one GPU kernel."""

from __future__ import annotations

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from converter.codegen.device.dialect import Access, DeviceDialect
from converter.codegen.device.kernel import QUAD, STATUS
from converter.codegen.device.naming import RESULT_NAMES, unused_name
from converter.codegen.device.steps import Launch
from converter.codegen.device.unused_code import without_unused_variables
from converter.codegen.device.upper_bounds import UnboundedError, upper_bound
from converter.codegen.dialect import Value
from converter.codegen.program import Operand
from converter.codegen.writer import Writer
from converter.errors import UnsupportedError
from converter.ir import Dim, DType, Expr, Layer, Symbol, layers
from converter.ir.dims import Call, bounds, product, symbols_of, terms_of

_ANY_INDEX = 2**31
_WIDTH = 116  # of a line, before the indent of the function's body


class SharedArray(NamedTuple):
    """An array that the threads of a workgroup share."""

    name: str
    dtype: DType


@dataclass
class Argument:
    """A tensor that a kernel is given."""

    name: str
    operand: Operand
    accesses: set[Access] = field(default_factory=set)

    @property
    def is_constant(self) -> bool:
        return self.operand.storage is not None and self.operand.storage.value is not None

    @property
    def is_written(self) -> bool:
        return not self.accesses <= {"load", "load_quad"}


def computing_type(dtype: DTypeLike) -> DType:
    """Kernels hold a float16 as a float32, and round it when they store it."""
    return np.dtype(np.float32 if dtype == np.float16 else dtype)


class DeviceWriter(Writer):
    """The text names tensors by their roles, and holds no offset, so layers of equal shapes share a kernel."""

    dialect: DeviceDialect

    def __init__(self, dialect: DeviceDialect, launch: Launch) -> None:
        """Writes the kernel's statements."""
        super().__init__(dialect)
        self.threads = launch.kernel.threads
        self.tensors: list[Argument] = []
        self.size_arguments: dict[str, Dim] = {}
        """What the host works out and passes, by name."""
        self.shared: list[str] = []
        """The declarations of the arrays that a workgroup shares."""
        self.rounds: Dim = 0
        """The most rounds that one thread makes, in all of its loops together."""
        self._launch = launch
        self._variables: dict[Symbol, str] = {}
        self._limits: dict[Symbol, Dim] = {}
        self._stand_ins: dict[Dim, Symbol] = {}
        self._size_names: dict[Symbol, str] = {}
        self._name_counts: Counter[str] = Counter()
        self._declared: dict[int, str] = {}
        self._result_name = "value"
        self._repeats: Dim = 1
        self._write_body()
        self.lines = [part for line in without_unused_variables(self.lines, self._declared) for part in _wrapped(line)]

    def _write_body(self) -> None:
        kernel = self._launch.kernel
        group, thread = Symbol("\0group"), Symbol("\0thread")
        self._add_variable(group, self.dialect.group_id, _ANY_INDEX)
        self._add_variable(thread, self.dialect.thread_id, self.threads - 1)
        for symbol, count in self._launch.counts.items():
            value = self.dialect.uniform(self, self.load(count.operand, ()))
            self._add_variable(symbol, value.text, count.limit)
        if not symbols_of(kernel.groups).isdisjoint(self._launch.counts):
            self.line(f"if ({self.index(group)} >= {self.index(product(kernel.groups))}) {{ return; }}")
        kernel.write(self, self.unravel(group, kernel.groups), thread)
        self.dialect.end_kernel(self)

    # Indices

    def index(self, dim: Dim) -> str:
        return self.dialect.index(self._hoisted(dim), self._symbol_text)

    def new_index(self, text: str | None = None, *, signed: bool = False, name: str = "index") -> Symbol:
        """An index variable that holds `text`; without that, the caller declares it."""
        name = self.new_name(name)
        symbol = Symbol(f"\0{name}", signed=signed)  # no model has such a name
        self._add_variable(symbol, name, _ANY_INDEX)
        if text is not None:
            self._declare(name, self.dialect.declare(name, None, text, mutable=False))
        return symbol

    def named_index(self, name: str, dim: Dim) -> Symbol:
        """A variable for an index that is not negative."""
        return self.new_index(self.index(dim), name=name)

    def as_index(self, name: str, value: Value, limit: Dim = _ANY_INDEX) -> Symbol:
        """A variable for an integer between 0 and `limit`, as an index."""
        symbol = self.new_index(self.dialect.to_index(value), name=name)
        self._limits[symbol] = self._at_most(limit)
        return symbol

    def unravel(self, flat: Dim, shape: Sequence[Dim], names: Sequence[str] = ()) -> list[Dim]:
        """The coordinates of a row-major position within `shape`, in variables with those names."""
        coordinates: list[Dim] = [0] * len(shape)
        names = names or [f"axis{axis}" for axis in range(len(shape))]
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        for axis in axes[:0:-1]:
            position, size = self.grouped(flat), self.grouped(shape[axis])
            coordinates[axis] = self.new_index(f"{position} % {size}", name=names[axis])
            flat = self.new_index(f"{position} / {size}", name=names[axes[0]] if axis == axes[1] else "outer")
        for axis in axes[:1]:
            coordinates[axis] = flat
        return coordinates

    @contextmanager
    def loops(self, counts: Sequence[Dim], name: str = "step") -> Iterator[list[Dim]]:
        """Nested loops, the last innermost."""
        if not counts:
            yield []
        elif counts[0] == 1:
            with self.loops(counts[1:], name) as inner:
                yield [0, *inner]
        else:
            index, most, outer_repeats = self.new_index(name=name), self._at_most(counts[0]), self._repeats
            self._limits[index], self._repeats = most, outer_repeats * most
            self.rounds += self._repeats
            head = self.dialect.loop(self.index(index), self.index(counts[0]))
            with self.block(head), self.loops(counts[1:], name) as inner:
                yield [index, *inner]
            self._repeats = outer_repeats

    # Values

    def new_name(self, stem: str) -> str:
        """It ends in a number, so it is no keyword, and hides no function and no argument."""
        self._name_counts[stem] += 1
        return f"{stem}_{self._name_counts[stem]}"

    def constant(self, number: ArrayLike, dtype: DTypeLike) -> Value:
        return super().constant(number, computing_type(dtype))

    def let(self, text: str, dtype: DTypeLike, *, mutable: bool = False, name: str | None = None) -> Value:
        if not self.dialect.supports(np.dtype(dtype)):
            raise UnsupportedError(f"a layer needs {np.dtype(dtype)}, which the target lacks", hint="try --to numpy")
        value = Value(self.new_name(name or self._result_name), computing_type(dtype))
        self._declare(value.text, self.dialect.declare(value.text, value.dtype, text, mutable=mutable))
        return value

    def variable(self, first: Value, name: str = "result") -> Value:
        return self.let(first.text, first.dtype, mutable=True, name=name)

    def from_index(self, dim: Dim, dtype: DTypeLike) -> Value:
        with self._results_named("number"):
            return super().from_index(dim, computing_type(dtype))

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        with self._results_named(f"as_{computing_type(dtype)}"):
            return super().cast(value, computing_type(dtype))

    def apply(self, function: str, *operands: Value) -> Value:
        with self._results_named(RESULT_NAMES.get(function, function)):
            return super().apply(function, *operands)

    def accumulate(self, function: str, variable: Value, value: Value) -> None:
        text = self.dialect.function(function, (variable, value))
        self.assign(variable, self.apply(function, variable, value) if text is None else Value(text, variable.dtype))

    def pointwise(self, layer: Layer, operands: Sequence[Value]) -> Value:
        if isinstance(layer, layers.Requantize) and layer.rounding == "float64" and layer.dtype.itemsize < 8:
            wide = [self.cast(operand, np.int64) for operand in operands]
            if (text := self.dialect.scale_as_float64(*wide)) is not None:
                identity = self.constant(1, np.int64), self.constant(0, np.int64)
                scaled = self.let(text, np.int64, name="scaled")
                return super().pointwise(replace(layer, rounding="half_up"), [scaled, *identity])
        return super().pointwise(layer, operands)

    # Tensors

    def load(self, operand: Operand, at: Sequence[Dim]) -> Value:
        """The operand broadcasts from the right against `at`."""
        if (literal := operand.literal) is not None:
            return self.constant(literal, operand.dtype)
        name, text = self._access("load", operand, self._position(operand, at))
        return self.let(text, operand.dtype, name=name)

    def store(self, operand: Operand, at: Sequence[Dim], value: Value) -> None:
        self.line(self._access("store", operand, self._position(operand, at), value.text)[1])

    def atomic_max(self, operand: Operand, at: Sequence[Dim], value: Value) -> None:
        """Raises an int32 element to `value`, which like the element is not negative. Other threads may do so too."""
        self.line(self._access("atomic_max", operand, self._position(operand, at), value.text)[1])

    def load_many(self, operand: Operand, places: Sequence[Sequence[Dim]]) -> list[Value]:
        """The elements at these coordinates: in one instruction, if they are an aligned quad."""
        if (index := self._quad_index(operand, places)) is not None:
            return self._let_quad(*self._access("load_quad", operand, index), operand.dtype)
        distinct = {operand.position(at): at for at in places}
        values = {position: self.load(operand, at) for position, at in distinct.items()}
        return [values[operand.position(at)] for at in places]

    def store_many(self, operand: Operand, places: Sequence[Sequence[Dim]], values: Sequence[Value]) -> None:
        if (index := self._quad_index(operand, places)) is None:
            for at, value in zip(places, values):
                self.store(operand, at, value)
        else:
            self.line(self._access("store_quad", operand, index, self.dialect.quad(values))[1])

    def fail(self, status: int = 1) -> None:
        self.store_many(STATUS, [[lane] for lane in range(QUAD)], [self.constant(status, STATUS.dtype)] * QUAD)

    # Shared memory

    def shared_array(self, name: str, dtype: DTypeLike, size: int, *, quads: bool = False) -> SharedArray:
        """It starts with any contents."""
        array = SharedArray(self.new_name(f"shared_{name}"), computing_type(dtype))
        self.shared.append(self.dialect.declare_shared(*array, size, quads=quads))
        return array

    def get(self, array: SharedArray, index: Dim, name: str = "other") -> Value:
        return self.let(f"{array.name}[{self.index(index)}]", array.dtype, name=name)

    def put(self, array: SharedArray, index: Dim, value: Value) -> None:
        self.line(f"{array.name}[{self.index(index)}] = {value.text};")

    def get_quad(self, array: SharedArray, index: Dim, name: str) -> list[Value]:
        return self._let_quad(name, f"{array.name}[{self.index(index)}]", array.dtype)

    def put_quad(self, array: SharedArray, index: Dim, values: Sequence[Value]) -> None:
        self.line(f"{array.name}[{self.index(index)}] = {self.dialect.quad(values)};")

    def barrier(self) -> None:
        """Every thread of the workgroup must reach it."""
        self.line(self.dialect.barrier)

    @contextmanager
    def _results_named(self, name: str) -> Iterator[None]:
        outer, self._result_name = self._result_name, name
        yield
        self._result_name = outer

    def _declare(self, name: str, statement: str) -> None:
        self._declared[len(self.lines)] = name
        self.line(statement)

    def _add_variable(self, symbol: Symbol, text: str, limit: Dim) -> None:
        self._variables[symbol], self._limits[symbol] = text, limit

    def _at_most(self, dim: Dim) -> Dim:
        try:
            return upper_bound(dim, self._limits)
        except UnboundedError:
            return _ANY_INDEX

    def _let_quad(self, stem: str, text: str, dtype: DType) -> list[Value]:
        name = self.new_name(stem)
        self._declare(name, self.dialect.declare_quad(name, text))
        return [Value(f"{name}[{lane}]", computing_type(dtype)) for lane in range(QUAD)]

    def _access(self, kind: Access, operand: Operand, index: Dim, value: str = "") -> tuple[str, str]:
        """The name of the operand's argument, and the text of the access."""
        argument = self._argument_for(operand)
        argument.accesses.add(kind)
        return argument.name, self.dialect.access(kind, argument.name, operand.dtype, self.index(index), value)

    def _argument_for(self, operand: Operand) -> Argument:
        start = replace(operand, offset=operand.offset - self._offset_on_device(operand))
        for argument in self.tensors:
            if _start(argument.operand) == _start(start):
                return argument
        roles = [name for known, name in self._launch.names if _start(known) == _start(operand)]
        if operand.storage is STATUS.storage:
            role = "status"
        elif "output" in roles and roles[0] != "output":
            role = "in_place"
        else:
            role = roles[0] if roles else "weights"  # which were rearranged for the kernel
        name = unused_name(role, [argument.name for argument in self.tensors], _letters())
        self.tensors.append(Argument(name, start))
        return self.tensors[-1]

    def _offset_on_device(self, operand: Operand) -> Dim:
        """The part of the offset that depends on counts, which the host does not know."""
        terms = terms_of(operand.offset).items()
        return sum(factor * product(atoms) for atoms, factor in terms if any(map(self._varies, atoms)))

    def _position(self, operand: Operand, at: Sequence[Dim]) -> Dim:
        return operand.position(at) + self._offset_on_device(operand) // operand.dtype.itemsize

    def _quad_index(self, operand: Operand, places: Sequence[Sequence[Dim]]) -> Dim | None:
        """Which quad of the operand the places are, or None if that is not known to be one at every size."""
        first = self._position(operand, places[0])
        are_neighbours = [self._position(operand, at) - first for at in places] == list(range(QUAD))
        if not are_neighbours or first % QUAD != 0 or not self.dialect.moves_quads(operand.dtype):
            return None
        odd_terms = [factor for factor in terms_of(operand.offset).values() if factor % (QUAD * operand.dtype.itemsize)]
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
        return not self._variables.keys().isdisjoint(expression.symbols)

    def _symbol_text(self, symbol: Symbol) -> str:
        if symbol in self._variables:
            return self._variables[symbol]
        if symbol not in self._size_names:
            name = self._size_names[symbol] = self.new_name("size")
            self.size_arguments[name] = next(dim for dim, stand_in in self._stand_ins.items() if stand_in == symbol)
        return self.dialect.size(self._size_names[symbol])


def _wrapped(line: str) -> list[str]:
    """A long condition is broken between its tests, and anything else before a sign or after a comma."""
    if len(line) <= _WIDTH:
        return [line]
    margin = line[: len(line) - len(line.lstrip())]
    lines: list[str] = []
    for test in re.split(" (?=&&? )", line.lstrip()):
        for piece in [test] if len(margin + test) + 8 <= _WIDTH else re.split(" (?=[-+] )|(?<=,) ", test):
            if lines and len(lines[-1]) + len(piece) < _WIDTH:
                lines[-1] += f" {piece}"
            else:
                lines.append(f"{margin}        {piece}" if lines else margin + piece)
    return lines


def _start(operand: Operand) -> tuple[object, ...]:
    return operand.storage, operand.offset, operand.dtype


def _letters() -> Iterator[str]:
    """b, c, ..., z, bb, cc, ...: variables end in numbers, so arguments do not."""
    return (letter * length for length in range(1, _ANY_INDEX) for letter in string.ascii_lowercase[1:])
