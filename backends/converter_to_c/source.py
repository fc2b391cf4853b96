"""Prints a program as the functions of model.c."""

from collections.abc import Iterable, Iterator, Sequence

from converter.codegen import (
    Allocate,
    Assign,
    Branch,
    Compute,
    Loop,
    Operand,
    Program,
    Read,
    Release,
    Step,
    head_of,
    walk,
)
from converter.ir import Dim, Guard, Symbol, typical_sizes
from converter.ir.dims import Call, is_at_least, product
from converter.packaging.named_sizes import NamedSizes
from converter.packaging.weights import Weights
from converter.plugins import EmitRequest
from converter_to_c.arena import aligned, products_in
from converter_to_c.functions import Functions, kind_of
from converter_to_c.interface import Interface
from converter_to_c.kernels import write_kernel
from converter_to_c.kernels.writer import DIALECT, Packing
from converter_to_c.spelling import string

_WORTH_SHARING = 6000  # cycles; a shorter kernel ends before another thread could help


class Source:
    def __init__(self, program: Program, interface: Interface, weights: Weights, request: EmitRequest) -> None:
        self.program, self.weights, self.functions = program, weights, Functions()
        self.shares_work = False
        self._interface, self._request, self._typical = interface, request, typical_sizes(program.graph)
        self.layers: list[tuple[str, str]] = []
        """(source name, kernel) of each call."""
        self._variables = {symbol: f"inputs->{field}" for symbol, field in interface.sizes.items()}
        self._variables |= {at: f"at[{i}]" for i, (at, _) in enumerate(program.buffers) if isinstance(at, Symbol)}
        self._locals: list[str] = []
        self.named_sizes = NamedSizes(program.graph.symbols)
        self.state_offsets, self.state_bytes = {}, 0
        for state in program.graph.states:
            self.state_offsets[state.read] = self.state_bytes
            self.state_bytes += aligned(state.initial.nbytes)

    def in_range(self) -> str:
        """The condition under which no size in the planned buffers overflows."""
        return " &&\n           ".join(self._bounds(buffer.nbytes for _, buffer in self.program.buffers)) or "1"

    def derive_sizes(self) -> Iterator[str]:
        """The statements that set the sizes which have been named so far, or give 0 where one would overflow."""
        yield from (f"if ((size_t)inputs->{field} > INT32_MAX) return 0;" for field in self._interface.sizes.values())
        for name, formula in self.named_sizes.formulas.items():
            assert isinstance(formula, Call)
            yield from (f"if (!({test})) return 0;" for test in self._short_bounds([formula.left, formula.right]))
            yield f"{self._spell(name)} = {DIALECT.index(formula, self._spell)};"

    def place(self) -> Iterator[str]:
        """The body of a function that sets the buffers' offsets, and returns where they end."""
        buffers = self.program.buffers
        if not self.program.graph.symbols:
            yield f"return {self.fixed_bytes()};"
            return
        yield "const buffer buffers[] = {"
        yield from (f"    {{{self.index(buffer.nbytes)}, {buffer.first}, {buffer.last}}}," for _, buffer in buffers)
        yield "};"
        yield f"index_t skyline[{max(buffer.last for _, buffer in buffers) + 1}] = {{0}};"
        yield f"return place_buffers(buffers, {len(buffers)}, skyline, at);"

    def fixed_bytes(self) -> int:
        """Where the buffers end, in a model of fixed sizes."""
        return aligned(max((int(at + buffer.nbytes) for at, buffer in self.program.buffers), default=0))

    def guards(self) -> Iterator[str]:
        return self._steps(self.program.guards)

    def run(self) -> list[str]:
        lines = [
            f"memcpy({self._pointer(x)}, inputs->{field}, (size_t)({self.index(product(x.shape) * x.dtype.itemsize)}));"
            for field, x in zip(self._interface.inputs, self.program.inputs)
        ]
        lines += self._steps(self.program.steps)
        for field, y in zip(self._interface.outputs, self.program.outputs):
            lines.append(f"outputs->{field}.data = {self._pointer(y)};")
            lines += [f"outputs->{field}.shape[{axis}] = {self.index(size)};" for axis, size in enumerate(y.shape)]
        declarations = [f"index_t {name} = 0; (void){name};" for name in self._locals]
        return declarations + lines

    def reset(self) -> Iterator[str]:
        for state in self.program.graph.states:
            source = f"WEIGHT({self.weights.add(state.initial)})"
            yield f"memcpy(STATE({self.state_offsets[state.read]}), {source}, {state.initial.nbytes});"

    def block_count(self) -> int:
        return sum(isinstance(step, Allocate) for step in walk(self.program.steps))

    def _steps(self, steps: Sequence[Step]) -> Iterator[str]:
        for step in steps:
            match step:
                case Compute():
                    yield from self._call(step)
                case Guard(left, relation, right):
                    yield f"REQUIRE({self.index(left)} {relation} {self.index(right)}, {string(step.demand)});"
                case Assign(symbol, value):
                    yield f"{self.index(symbol)} = {self.index(value)};"
                case Read(symbols, source):
                    values = f"((const {DIALECT.type(source.dtype)} *){self._pointer(source)})"
                    yield from (f"{self.index(symbol)} = (index_t){values}[{i}];" for i, symbol in enumerate(symbols))
                case Allocate(symbol, nbytes):
                    yield from (f'REQUIRE({test}, "a tensor is too large");' for test in self._bounds([nbytes]))
                    yield f"ALLOCATE({self.index(symbol)}, {self.index(nbytes)});"
                case Release(symbol):
                    yield f"release(&blocks, {self.index(symbol)});"
                case Branch(condition, then, otherwise):
                    yield from (f"if (({self.index(condition)}) != 0) {{", *self._indented(then))
                    yield from (*(["} else {", *self._indented(otherwise)] if otherwise else []), "}")
                case Loop(condition, body):
                    yield from (f"while ({self.index(condition)}) {{", *self._indented(body), "}")

    def _bounds(self, sizes: Iterable[Dim]) -> Iterator[str]:
        return self._short_bounds([self.named_sizes.shorten(size) for size in sizes])

    def _short_bounds(self, sizes: Iterable[Dim]) -> Iterator[str]:
        for factors, coefficient in products_in(sizes).items():
            doubles = [f"(double){DIALECT.index(factor, self._spell)}" for factor in factors]
            yield f"fabs({coefficient}.0 * {' * '.join(doubles)}) < MAX_BYTES"

    def _indented(self, steps: Sequence[Step]) -> list[str]:
        return [f"    {line}" for line in self._steps(steps)]

    def _call(self, step: Compute) -> Iterator[str]:
        k = write_kernel(step, self._typical, self._request.optimize)
        function, name = self.functions.add(step, k), " + ".join(dict.fromkeys(origin.name for origin in step.origins))
        pointers = [
            self._packed(k.packings[i]) if i in k.packings else self._pointer(x) for i, x in enumerate(k.arguments)
        ]
        sizes = list(map(self.index, k.sizes))
        if k.work:
            arguments = [*(f"{{{pointer}}}" for pointer in pointers), *(f"{{.size = {size}}}" for size in sizes)]
            tasks, cycles = k.work
            is_long = f"{self.index(cycles)} > {_WORTH_SHARING}"
            self.shares_work |= not is_at_least(_WORTH_SHARING, cycles)
            call = f"SHARE({', '.join([function, self.index(tasks), is_long, *arguments])})"
        else:
            result = "".join(f"{self.index(symbol)} = " for symbol in step.layer.defines)
            call = f"{result}{function}({', '.join([*pointers, *sizes, *['&status'] * k.can_fail])})"
        yield from [f"/* {string(name)} */"] if name else []
        yield f"LAYER({len(self.layers)}, {call});"
        self.layers.append((name, kind_of(head_of(step)[0])))
        if k.can_fail:
            yield f"REQUIRE(status == 0, {string(f'{name!r}: an index is out of range')});"

    def _packed(self, packing: Packing) -> str:
        axes = packing.channel_axes if self._request.weights_dtype else None
        return f"WEIGHT({self.weights.add(packing.array, packing.transform, channel_axis=axes)})"

    def _pointer(self, operand: Operand) -> str:
        if operand.storage is None:
            return f"ARENA({self.index(operand.offset)})"
        if operand.storage.value is None:
            return f"STATE({self.index(self.state_offsets[operand.storage] + operand.offset)})"
        index = self.weights.add(operand.storage.value)
        return f"WEIGHT({index})" if operand.offset == 0 else f"WEIGHT_AT({index}, {self.index(operand.offset)})"

    def index(self, dim: Dim) -> str:
        return DIALECT.index(self.named_sizes.shorten(dim), self._spell)

    def _spell(self, symbol: Symbol) -> str:
        if symbol in self.named_sizes.numbers:
            return f"sizes[{self.named_sizes.numbers[symbol]}]"
        if symbol not in self._variables:
            self._locals.append(f"v{len(self._locals)}")
            self._variables[symbol] = self._locals[-1]
        return self._variables[symbol]
