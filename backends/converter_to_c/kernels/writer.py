"""What the kernels of C need of a writer besides the generic ones' needs: names, headers, threads and vectors."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from converter.codegen import Compute, Operand, Value, Writer, finish
from converter.ir import Array, Dim, DType, Symbol
from converter.ir.dims import is_at_least, product, substitute, symbols_of
from converter_to_c.kernels.dialects import ScalarDialect, VectorDialect
from converter_to_c.processor import Processor

LANES = 16
"""Of the widest vectors, for which costs are estimated."""
MIN_SHARED_CYCLES = 1200
"""A shorter kernel ends before another thread could help. Sharing a short one keeps data in each core's own cache."""

_UNKNOWN_SIZE = 64
_FIELDS_WIDTH = 96


class Packing(NamedTuple):
    """What weights.bin holds in place of a constant."""

    array: Array
    transform: Callable[[Array], Array] | None = None
    channel_axes: tuple[int, ...] | None = None


class TaskLoop(NamedTuple):
    """A loop that threads can share. It becomes a function of its own."""

    position: int
    """Among the lines of the kernel."""
    lines: list[str]
    tasks: str
    is_long: str | None
    """The condition under which sharing pays, or None if it always does."""


class KernelWriter(Writer):
    """Writes the function for one step."""

    dialect_class = ScalarDialect

    def __init__(self, step: Compute, processor: Processor, typical_sizes: Mapping[Symbol, int]) -> None:
        super().__init__(dialect := self.dialect_class())
        self.step, self.processor, self._typical_sizes = step, processor, typical_sizes
        self.argument_names = dialect.argument_names
        self.headers: set[str] = set()
        self.packings: dict[int, Packing] = {}
        """By the number of the argument."""
        self.task_loops: list[TaskLoop] = []
        self._name_counts: Counter[str] = Counter()

    @property
    def output(self) -> Operand:
        return self.step.outputs[0]

    def typical(self, dim: Dim) -> int:
        """The value to tune for."""
        sizes = {symbol: self._typical_sizes.get(symbol, _UNKNOWN_SIZE) for symbol in symbols_of([dim])}
        return max(1, int(substitute(dim, sizes)))

    def argument(self, operand: Operand) -> int:
        number = super().argument(operand)
        if number == len(self.argument_names):
            self.argument_names.append(self._unique(self._role(operand)))
        return number

    def pointer(self, operand: Operand, at: Sequence[Dim] = (), *, written: bool = False) -> str:
        """The address of an element; missing coordinates at the end are 0."""
        if written:
            self.written.add(self.argument(operand))
        strides = operand.strides_within(max(len(at), len(operand.shape)))
        offset = sum(index * stride for index, stride in zip(at, strides))
        return self.advanced(self.argument_names[self.argument(operand)], offset)

    def advanced(self, pointer: str, offset: Dim) -> str:
        return pointer if offset == 0 else f"{pointer} + {self.grouped(offset)}"

    def packed(self, name: str, packing: Packing, dtype: DType | None = None) -> str:
        """The name of a new argument, for a constant that the kernel has arranged itself."""
        self.packings[len(self.arguments)] = packing
        self.arguments.append(Operand(None, -1, dtype or packing.array.dtype, (), ()))  # It equals no other.
        self.argument_names.append(self._unique(name))
        return self.argument_names[-1]

    def named_index(self, name: str) -> Symbol:
        """An index variable that the caller or a macro declares."""
        symbol = self.new_index()
        self._locals[symbol] = name
        return symbol

    def size_name(self, number: int) -> str:
        return f"size_{number}"

    @contextmanager
    def tasks(self, counts: Sequence[Dim], cycles: Dim) -> Iterator[list[Dim]]:
        """Nested loops whose rounds are independent. `cycles` is a guess of the time that they take together.

        The block must not use variables from outside, since it may become a function that threads share.
        """
        if not self.processor.has_threads or product(counts) == 1 or is_at_least(MIN_SHARED_CYCLES, cycles):
            with self.loops(counts) as at:
                yield at
            return
        self.headers.add("tasks.h")
        outer_lines, self.lines = self.lines, []
        with self.block("for (index_t task = first; task < last; task++)"):
            yield self.unravel(self.named_index("task"), counts)
        is_long = None if isinstance(cycles, int) else f"{self.index(cycles)} > {MIN_SHARED_CYCLES}"
        self.task_loops.append(TaskLoop(len(outer_lines), self.lines, self.index(product(counts)), is_long))
        self.lines = outer_lines

    def fields(self, head: str, **values: Dim | str) -> None:
        """Declares a constant structure. Zeros are left out."""
        texts = {name: value if isinstance(value, str) else self.index(value) for name, value in values.items()}
        rows: list[str] = []
        for entry in (f".{name} = {text}," for name, text in texts.items() if text != "0"):
            if rows and len(rows[-1]) + len(entry) < _FIELDS_WIDTH:
                rows[-1] += f" {entry}"
            else:
                rows.append(entry)
        with self.block(f"const {head} ="):
            for row in rows:
                self.line(row)
        self.lines[-1] += ";"

    @contextmanager
    def macro(self, head: str) -> Iterator[None]:
        """A call whose last argument is a block."""
        with self.block(f"{head},"):
            yield
        self.lines[-1] += ")"

    def finish(self, at: Sequence[Dim], value: Value) -> None:
        """Applies the step's epilogue to the result at these coordinates, and stores it."""
        finish(self, self.step, at, value)

    def _role(self, operand: Operand) -> str:
        def lies_at(other: Operand) -> bool:
            return (other.storage, other.offset, other.dtype) == (operand.storage, operand.offset, operand.dtype)

        if operand.storage is not None and operand.storage.value is not None:
            return "constant"
        if self.step.scratch and lies_at(self.step.scratch):
            return "scratch"
        if any(map(lies_at, self.step.outputs)):
            return "in_place" if any(map(lies_at, self.step.inputs)) else "output"
        return "input"

    def _unique(self, name: str) -> str:
        self._name_counts[name] += 1
        return name if self._name_counts[name] == 1 else f"{name}_{self._name_counts[name]}"


class VectorWriter(KernelWriter):
    """A load or a store covers `count` elements along the last axis, where that is a variable of the kernel."""

    dialect_class = VectorDialect

    def apply(self, function: str, *operands: Value) -> Value:
        self.headers.add("activations.h")
        return super().apply(function, *operands)

    def load(self, operand: Operand, at: Sequence[Dim]) -> Value:
        if operand.literal is not None:
            return self.constant(operand.literal, operand.dtype)
        address, stride = self.pointer(operand, at), operand.strides_within(len(at))[-1]
        if stride == 0:
            return self.let(f"splat(*({address}))", operand.dtype)
        text = f"load({address}, count)" if stride == 1 else f"load_strided({address}, {self.index(stride)}, count)"
        return self.let(text, operand.dtype)

    def load_integers(self, operand: Operand, at: Sequence[Dim]) -> str:
        """An `int_vec` from bytes or int32, which are dense or broadcast along the last axis."""
        address = self.pointer(operand, at)
        if operand.strides_within(len(at))[-1] == 0:
            return f"splat_integer(*({address}))"
        if operand.dtype.itemsize == 1:
            return f"load_bytes({address}, count, {int(operand.dtype.kind == 'i')})"
        return f"load_integers({address}, count)"

    def store(self, operand: Operand, at: Sequence[Dim], value: Value) -> None:
        address, stride = self.pointer(operand, at, written=True), operand.strides_within(len(at))[-1]
        start = f"store({address}" if stride in (0, 1) else f"store_strided({address}, {self.index(stride)}"
        self.line(f"{start}, count, {value.text});")

    @contextmanager
    def lanes(self, size: Dim, start: Dim = 0, stop: Dim | None = None) -> Iterator[Symbol]:
        """A loop over an axis, or over a part that starts at a multiple of LANES."""
        self.headers.add("vector.h")
        end = self.index(size if stop is None else stop)
        with self.block(f"for (index_t lane = {self.index(start)}; lane < {end}; lane += LANES)"):
            self.line(f"const int count = lanes_within(lane, {self.index(size)});")
            yield self.named_index("lane")


def value_of(constant: Operand) -> Array:
    assert constant.storage is not None and constant.storage.value is not None
    return constant.storage.value
