"""Prints a program as the functions of model.c."""

from collections.abc import Iterator, Sequence

from converter.emitting import Weights
from converter.ir import Dim, Guard, Symbol
from converter.ir.dims import product
from converter.kernels import Allocate, Assign, Branch, Compute, Loop, Operand, Program, Read, Release, Step, walk
from converter_to_c.functions import DIALECT, Functions
from converter_to_c.spelling import string

ALIGNMENT = 64


class Source:
    def __init__(self, program: Program, weights: Weights) -> None:
        self.program, self.weights, self.functions = program, weights, Functions()
        self.layers: list[tuple[str, str]] = []
        """(source name, kernel) of each call."""
        self._variables = {symbol: f"sizes[{index}]" for index, symbol in enumerate(program.graph.symbols)}
        self._variables |= {at: f"at[{i}]" for i, (at, _) in enumerate(program.buffers) if isinstance(at, Symbol)}
        self._locals: list[str] = []
        self.state_offsets, self.state_bytes = {}, 0
        for state in program.graph.states:
            self.state_offsets[state.read] = self.state_bytes
            self.state_bytes += -(-state.initial.nbytes // ALIGNMENT) * ALIGNMENT

    def place(self) -> Iterator[str]:
        """The body of a function that sets the buffers' offsets, and returns where they end."""
        buffers = self.program.buffers
        if not self.program.graph.symbols:
            yield f"return {max((int(at + buffer.nbytes) for at, buffer in buffers), default=0)};"
            return
        yield "const buffer buffers[] = {"
        yield from (f"    {{{self._index(buffer.nbytes)}, {buffer.first}, {buffer.last}}}," for _, buffer in buffers)
        yield "};"
        yield f"index_t skyline[{max(buffer.last for _, buffer in buffers) + 1}] = {{0}};"
        yield f"return place_buffers(buffers, {len(buffers)}, skyline, at);"

    def guards(self) -> Iterator[str]:
        return self._steps(self.program.guards)

    def run(self) -> list[str]:
        lines = [
            f"memcpy({self._pointer(x)}, inputs[{i}], {self._index(product(x.shape) * x.dtype.itemsize)});"
            for i, x in enumerate(self.program.inputs)
        ]
        lines += self._steps(self.program.steps)
        for i, y in enumerate(self.program.outputs):
            lines.append(f"outputs[{i}].data = {self._pointer(y)};")
            lines += [f"outputs[{i}].shape[{axis}] = {self._index(size)};" for axis, size in enumerate(y.shape)]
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
                case Guard(left, relation, right, reason):
                    yield f"REQUIRE({self._index(left)} {relation} {self._index(right)}, {string(f'{reason} (needs {step})')});"
                case Assign(symbol, value):
                    yield f"{self._index(symbol)} = {self._index(value)};"
                case Read(symbols, source):
                    values = f"((const {DIALECT.type(source.dtype)} *){self._pointer(source)})"
                    yield from (f"{self._index(symbol)} = (index_t){values}[{i}];" for i, symbol in enumerate(symbols))
                case Allocate(symbol, nbytes):
                    yield f"ALLOCATE({self._index(symbol)}, {self._index(nbytes)});"
                case Release(symbol):
                    yield f"release(&blocks, {self._index(symbol)});"
                case Branch(condition, then, otherwise):
                    yield from (f"if (({self._index(condition)}) != 0) {{", *self._indented(then))
                    yield from (*(["} else {", *self._indented(otherwise)] if otherwise else []), "}")
                case Loop(condition, body):
                    yield from (f"while ({self._index(condition)}) {{", *self._indented(body), "}")

    def _indented(self, steps: Sequence[Step]) -> list[str]:
        return [f"    {line}" for line in self._steps(steps)]

    def _call(self, step: Compute) -> Iterator[str]:
        call, name = self.functions.add(step), " + ".join(dict.fromkeys(origin.name for origin in step.origins))
        arguments = [*map(self._pointer, call.operands), *map(self._index, call.sizes), *["&status"] * call.can_fail]
        result = "".join(f"{self._index(symbol)} = " for symbol in step.layer.defines)
        yield f"LAYER({len(self.layers)}, {string(name)}, {result}{call.function}({', '.join(arguments)}));"
        self.layers.append((name, call.kind))
        if call.can_fail:
            yield f"REQUIRE(status == 0, {string(f'{name!r}: an index is out of range')});"

    def _pointer(self, operand: Operand) -> str:
        if operand.storage is None:
            return f"ARENA({self._index(operand.offset)})"
        if operand.storage.value is None:
            return f"STATE({self._index(self.state_offsets[operand.storage] + operand.offset)})"
        index = self.weights.add(operand.storage.value)
        return f"WEIGHT({index})" if operand.offset == 0 else f"WEIGHT_AT({index}, {self._index(operand.offset)})"

    def _index(self, dim: Dim) -> str:
        return DIALECT.index(dim, self._spell)

    def _spell(self, symbol: Symbol) -> str:
        if symbol not in self._variables:
            self._locals.append(f"v{len(self._locals)}")
            self._variables[symbol] = self._locals[-1]
        return self._variables[symbol]
