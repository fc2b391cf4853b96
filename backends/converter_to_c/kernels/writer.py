"""What the kernels of C need of a writer besides the generic ones' needs: headers, threads and vectors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from converter.codegen import CDialect, Operand, Value, Writer
from converter.errors import UnsupportedError
from converter.ir import Array, Dim, DType, Symbol
from converter.ir.dims import product, substitute, symbols_of

LANES = 16
"""Of the widest vectors, for which tiles are chosen and costs estimated."""

_UNKNOWN_SIZE = 64
_FIELDS_PER_LINE = 5
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_CALLED = {"min", "max", "abs", "sqrt", "exp", "tanh", "sigmoid", "elu", "leaky_relu", "hard_swish", "gelu"}
_DECOMPOSED = {"relu", "clip", "rsqrt", "silu", "hard_sigmoid", "gelu_tanh"}
VECTOR_FUNCTIONS = frozenset({*_OPERATORS, *_CALLED, *_DECOMPOSED, "neg"})


class _ScalarDialect(CDialect):
    """Adds float16, through half.h."""

    def type(self, dtype: DType) -> str:
        return "float" if dtype == np.float16 else super().type(dtype)

    def stored_type(self, dtype: DType) -> str:
        """A complex number is named by the type of its parts."""
        return "uint16_t" if dtype == np.float16 else self.type(np.empty(0, dtype).real.dtype)

    def literal(self, value: Array) -> str:
        return super().literal(value.astype(np.float32) if value.dtype == np.float16 else value)

    def cast(self, value: Value, dtype: DType) -> str:
        return f"from_half(to_half({value.text}))" if dtype == np.float16 else super().cast(value, dtype)

    def load(self, argument: int, dtype: DType, index: str) -> str:
        if dtype.kind == "c":
            raise UnsupportedError("the C runtime does not move complex numbers", hint="try --to numpy")
        text = super().load(argument, dtype, index)
        return f"from_half({text})" if dtype == np.float16 else text

    def store(self, argument: int, index: str, value: Value) -> str:
        stored = value._replace(text=f"to_half({value.text})") if value.dtype == np.float16 else value
        return super().store(argument, index, stored)


DIALECT = _ScalarDialect()


class Packing(NamedTuple):
    """What weights.bin holds in place of a constant."""

    array: Array
    transform: Callable[[Array], Array] | None = None
    channel_axes: tuple[int, ...] | None = None


class KernelWriter(Writer):
    def __init__(self, dialect: CDialect | None = None) -> None:
        super().__init__(dialect or DIALECT)
        self.headers: set[str] = set()
        self.packings: dict[int, Packing] = {}
        """By the number of the argument."""
        self.work: tuple[Dim, Dim] | None = None
        """The number of tasks and a guess of the cycles for all, if threads can share the kernel."""

    def pointer(self, operand: Operand, at: Sequence[Dim] = (), *, written: bool = False) -> str:
        """The address of an element; missing coordinates at the end are 0."""
        if written:
            self.written.add(self.argument(operand))
        strides = operand.strides_within(max(len(at), len(operand.shape)))
        offset = sum(index * stride for index, stride in zip(at, strides))
        return f"a{self.argument(operand)}" + (f" + ({self.index(offset)})" if offset != 0 else "")

    def known_index(self, name: str) -> Symbol:
        """A variable that a macro has declared."""
        symbol = self.new_index()
        self._locals[symbol] = name
        return symbol

    def packed(self, packing: Packing, dtype: DType) -> str:
        self.packings[len(self.arguments)] = packing
        self.arguments.append(Operand(None, -1, dtype, (), ()))  # equal to no other
        return f"a{len(self.arguments) - 1}"

    @contextmanager
    def tasks(self, counts: Sequence[Dim], cycles: Dim) -> Iterator[list[Dim]]:
        """Nested loops, as one that threads share."""
        self.work, task = (product(counts), cycles), self.new_index()
        with self.block("for (index_t {0} = first; {0} < last; {0}++)".format(self.index(task))):
            yield self.unravel(task, counts)

    def fields(self, head: str, **values: Dim | str) -> None:
        """Declares a constant structure. Zeros are left out."""
        texts = {name: value if isinstance(value, str) else self.index(value) for name, value in values.items()}
        entries = [f".{name} = {text}," for name, text in texts.items() if text != "0"]
        with self.block(f"const {head} ="):
            for start in range(0, len(entries), _FIELDS_PER_LINE):
                self.line(" ".join(entries[start : start + _FIELDS_PER_LINE]))
        self.lines[-1] += ";"

    @contextmanager
    def macro(self, head: str) -> Iterator[None]:
        """A call whose last argument is a block."""
        with self.block(f"{head},"):
            yield
        self.lines[-1] += ")"


class _VectorDialect(CDialect):
    """Every value is a vector of floats."""

    def literal(self, value: Array) -> str:
        return f"splat({super().literal(value)})"

    def declare(self, name: str, dtype: DType | None, text: str, *, mutable: bool) -> str:
        return f"{'' if mutable else 'const '}{'index_t' if dtype is None else 'vec'} {name} = {text};"

    def from_index(self, text: str, dtype: DType) -> str:
        return f"splat({super().from_index(text, dtype)})"

    def function(self, name: str, operands: Sequence[Value]) -> str | None:
        texts, last = [operand.text for operand in operands], operands[-1].constant
        if name in _OPERATORS:
            return f" {_OPERATORS[name]} ".join(texts)
        if name in ("min", "max") and last is not None and not np.isnan(last):
            return f"{'at_most' if name == 'min' else 'at_least'}({', '.join(texts)})"
        if name in _CALLED:
            return f"vec_{name}({', '.join(texts)})"
        return f"-{texts[0]}" if name == "neg" else None


class VectorWriter(KernelWriter):
    """A load or a store covers `count` elements along the last axis, where that is a variable of the kernel."""

    def __init__(self, typical: Mapping[Symbol, int]) -> None:
        super().__init__(_VectorDialect())
        self.headers.add("activations.h")
        self._typical = typical

    def typical(self, dim: Dim) -> int:
        return max(1, int(substitute(dim, {s: self._typical.get(s, _UNKNOWN_SIZE) for s in symbols_of([dim])})))

    def load(self, operand: Operand, at: Sequence[Dim]) -> Value:
        if operand.literal is not None:
            return self.constant(operand.literal, operand.dtype)
        address, stride = self.pointer(operand, at), operand.strides_within(len(at))[-1]
        if stride == 0:
            return self.let(f"splat(*({address}))", operand.dtype)
        text = f"load({address}, count)" if stride == 1 else f"load_strided({address}, {self.index(stride)}, count)"
        return self.let(text, operand.dtype)

    def store(self, operand: Operand, at: Sequence[Dim], value: Value) -> None:
        address, stride = self.pointer(operand, at, written=True), operand.strides_within(len(at))[-1]
        start = f"store({address}" if stride in (0, 1) else f"store_strided({address}, {self.index(stride)}"
        self.line(f"{start}, count, {value.text});")

    @contextmanager
    def lanes(self, size: Dim, start: Dim = 0, stop: Dim | None = None) -> Iterator[Symbol]:
        """A loop over an axis, or over a part that starts at a multiple of LANES."""
        lane = self.new_index()
        name, end = self.index(lane), self.index(size if stop is None else stop)
        with self.block(f"for (index_t {name} = {self.index(start)}; {name} < {end}; {name} += LANES)"):
            self.line(f"const int count = lanes_within({name}, {self.index(size)});")
            yield lane
