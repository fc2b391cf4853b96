"""Writes the statements of one kernel, in any dialect."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from converter.codegen.dialect import Dialect, Value, grouped
from converter.codegen.program import Operand
from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Layer, Symbol, Tensor, format_layer, layers
from converter.ir.dims import is_at_least
from converter.ir.layer import as_tuple


class Writer:
    """Indices are dimensions, so they simplify as those do; data are Values.

    The text names no tensor and no offset, so layers of equal shapes share a kernel. What varies between
    launches is in `arguments`, spelled as the dialect says, and `sizes`, spelled d0, d1, ...
    """

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.lines: list[str] = []
        self.arguments: list[Operand] = []
        self.written: set[int] = set()
        """The numbers of the arguments that are stored to."""
        self.sizes: list[Symbol] = []
        self.can_fail = False
        self._locals: dict[Symbol, str] = {}
        self._numbers = itertools.count()
        self._depth = 0

    def line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.line(f"{head} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    def argument(self, operand: Operand) -> int:
        """The number of the argument that starts where `operand` does."""
        for number, known in enumerate(self.arguments):
            if (known.storage, known.offset, known.dtype) == (operand.storage, operand.offset, operand.dtype):
                return number
        self.arguments.append(operand)
        return len(self.arguments) - 1

    def index(self, dim: Dim) -> str:
        return self.dialect.index(dim, self._spell)

    def grouped(self, dim: Dim) -> str:
        """An index, in parentheses if an operator beside it would need them."""
        return grouped(self.index(dim))

    def size_name(self, number: int) -> str:
        return f"d{number}"

    def new_index(self, text: str | None = None, *, signed: bool = False) -> Symbol:
        """An index variable that holds `text`; without that, the caller declares it."""
        name = f"n{next(self._numbers)}"  # not i32, which is a type in WGSL
        symbol = Symbol(f"\0{name}", signed=signed)  # no model has such a name
        self._locals[symbol] = name
        if text is not None:
            self.line(self.dialect.declare(name, None, text, mutable=False))
        return symbol

    def unravel(self, flat: Dim, shape: Sequence[Dim]) -> list[Dim]:
        """The coordinates of a row-major position within `shape`."""
        coordinates: list[Dim] = [0] * len(shape)
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        for axis in axes[:0:-1]:
            position, size = self.grouped(flat), self.grouped(shape[axis])
            coordinates[axis], flat = self.new_index(f"{position} % {size}"), self.new_index(f"{position} / {size}")
        for axis in axes[:1]:
            coordinates[axis] = flat
        return coordinates

    @contextmanager
    def loops(self, counts: Sequence[Dim]) -> Iterator[list[Dim]]:
        """Nested loops, the last innermost."""
        if not counts:
            yield []
        elif counts[0] == 1:
            with self.loops(counts[1:]) as inner:
                yield [0, *inner]
        else:
            index = self.new_index()
            with (
                self.block(self.dialect.loop(self.index(index), self.index(counts[0]))),
                self.loops(counts[1:]) as inner,
            ):
                yield [index, *inner]

    @contextmanager
    def within(self, coordinates: Sequence[Dim], shape: Sequence[Dim]) -> Iterator[None]:
        """Only where each coordinate lies inside its axis."""
        tests = [f"{self.index(at)} >= 0" for at in coordinates if not is_at_least(at, 0)]
        tests += [f"{self.index(at)} < {self.index(size)}" for at, size in zip(coordinates, shape)]
        with self.block(f"if ({self.dialect.all_of(tests)})") if tests else nullcontext():
            yield

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.block(f"if ({condition.text})"):
            yield

    def fail(self) -> None:
        self.can_fail = True
        self.line(self.dialect.fail)

    def constant(self, number: ArrayLike, dtype: DTypeLike) -> Value:
        value = np.asarray(number, dtype)
        return Value(self.dialect.literal(value), value.dtype, value)

    def let(self, text: str, dtype: DTypeLike, *, mutable: bool = False) -> Value:
        value = Value(f"x{next(self._numbers)}", np.dtype(dtype))
        self.line(self.dialect.declare(value.text, value.dtype, text, mutable=mutable))
        return value

    def variable(self, first: Value) -> Value:
        return self.let(first.text, first.dtype, mutable=True)

    def assign(self, variable: Value, value: Value) -> None:
        self.line(f"{variable.text} = {value.text};")

    def from_index(self, dim: Dim, dtype: DTypeLike) -> Value:
        if isinstance(dim, int):
            return self.constant(np.int64(dim).astype(dtype), dtype)
        return self.let(self.dialect.from_index(self.index(dim), np.dtype(dtype)), dtype)

    def load(self, operand: Operand, at: Sequence[Dim]) -> Value:
        """The operand broadcasts from the right against `at`."""
        if (literal := operand.literal) is not None:
            return self.constant(literal, operand.dtype)
        return self.let(
            self.dialect.load(self.argument(operand), operand.dtype, self._place(operand, at)), operand.dtype
        )

    def store(self, operand: Operand, at: Sequence[Dim], value: Value) -> None:
        self.written.add(self.argument(operand))
        self.line(self.dialect.store(self.argument(operand), self._place(operand, at), value))

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return value if value.dtype == dtype else self.let(self.dialect.cast(value, np.dtype(dtype)), dtype)

    def apply(self, function: str, *operands: Value) -> Value:
        """A function of the table."""
        if (text := self.dialect.function(function, operands)) is None:
            return self._decompose(layers.Elementwise(function), operands)
        return self.let(text, bool if layers.FUNCTIONS[function].gives_bool else operands[-1].dtype)

    def accumulate(self, function: str, variable: Value, value: Value) -> None:
        self.assign(variable, self.apply(function, variable, value))

    def pointwise(self, layer: Layer, operands: Sequence[Value]) -> Value:
        """Any layer that decomposes into elementwise functions and casts."""
        match layer:
            case layers.Elementwise(function):
                return self.apply(function, *operands)
            case layers.Cast(dtype):
                return self.cast(operands[0], dtype)
        return self._decompose(layer, operands)

    def _decompose(self, layer: Layer, operands: Sequence[Value]) -> Value:
        b = Builder()
        inputs = [
            b.input(str(i), x.dtype, ()) if x.constant is None else b.constant(x.constant)
            for i, x in enumerate(operands)
        ]
        if (results := layer.decompose(b, *inputs)) is None:
            raise UnsupportedError(f"the target cannot compute {format_layer(layer)} on {operands[-1].dtype}")
        (result,) = as_tuple(results)
        values = dict(zip(inputs, operands))

        def value_of(tensor: Tensor) -> Value:
            return values[tensor] if tensor.value is None else self.constant(tensor.value, tensor.dtype)

        for node in b.finish({"": result}).nodes:
            values[node.outputs[0]] = self.pointwise(node.layer, list(map(value_of, node.inputs)))
        return value_of(result)

    def _place(self, operand: Operand, at: Sequence[Dim]) -> str:
        return self.index(operand.position(at))

    def _spell(self, symbol: Symbol) -> str:
        if symbol in self._locals:
            return self._locals[symbol]
        if symbol not in self.sizes:
            self.sizes.append(symbol)
        return self.size_name(self.sizes.index(symbol))
