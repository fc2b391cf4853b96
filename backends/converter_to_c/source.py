"""Prints the steps of a program as the statements of model.c."""

import itertools
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from converter.codegen import Allocate, Assign, Branch, Compute, Loop, Operand, Program, Read, Release, Step, head_of
from converter.ir import Dim, DType, Guard, Origin, Symbol, Tensor, typical_sizes
from converter.ir.dims import product, symbols_of
from converter.packaging.package import label
from converter_to_c.arena import aligned
from converter_to_c.functions import Functions
from converter_to_c.interface import Interface
from converter_to_c.kernels import KernelWriter, write_kernel
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.kernels.writer import Packing, value_of
from converter_to_c.processor import Processor
from converter_to_c.sizes import Sizes
from converter_to_c.spelling import Names, comment, indented, long_string, short_name, string, words_in
from converter_to_c.weights import NamedWeights

OperatorTitles: TypeAlias = Mapping[tuple[Origin, ...], str]
"""The operators that are one call in model.c, however many steps they take."""

_MIN_BORROWED_BYTES = 1 << 14
_RUN_VARIABLES = {
    "context": "const run_context *",
    "inputs": "const run_inputs *",
    "sizes": "const index_t *",
    "at": "const index_t *",
    "status": "int *",
}


class Source:
    def __init__(
        self, program: Program, processor: Processor, weights: NamedWeights, whole_operators: OperatorTitles
    ) -> None:
        self.program, self.processor, self.weights = program, processor, weights
        self.interface, self.functions = Interface(program.graph), Functions()
        self.sizes = Sizes(program, self.interface)
        self.layers: list[tuple[str, str]] = []
        """The source's name and the title of each call."""
        self.operator_functions: list[str] = []
        """The lines of the functions for those whole operators that take several steps."""
        self.state_offsets: dict[Tensor, int] = {}
        self.state_bytes = 0
        for state in program.graph.states:
            self.state_offsets[state.read] = self.state_bytes
            self.state_bytes += aligned(state.initial.nbytes, 64)
        self._whole_operators, self._typical_sizes, self._names = whole_operators, typical_sizes(program.graph), Names()
        self._tensors: ChainMap[tuple[Dim, DType, str], str] = ChainMap()
        """The pointers that have been declared, with a map for each open block."""
        self._borrowed_inputs = _borrowed_inputs(program)
        self._declarations: list[str] = []
        """Those that the next statement needs."""

    def guards(self) -> list[str]:
        return list(self._steps(self.program.guards))

    def run(self) -> list[str]:
        lines = [*self._copy_inputs(), *self._steps(self.program.steps), ""]
        for field, y in zip(self.interface.outputs, self.program.outputs):
            lines += self._declared(f"outputs->{field}.data = {self._pointer(y)};")
            lines += [
                f"outputs->{field}.shape[{axis}] = {self.sizes.index(size)};" for axis, size in enumerate(y.shape)
            ]
        return lines

    def reset(self) -> Iterator[str]:
        for state in self.program.graph.states:
            initial = self.weights.macro(Packing(state.initial), state.initial.dtype, state.name, "initial")
            yield f"memcpy(STATE({self.state_offsets[state.read]}), {initial}, {state.initial.nbytes});"

    def _copy_inputs(self) -> list[str]:
        lines = []
        for field, x in zip(self.interface.inputs, self.program.inputs):
            nbytes = self.sizes.index(product(x.shape) * x.dtype.itemsize)
            if x.input in self._borrowed_inputs:
                copy = f"memmove(ARENA({self.sizes.index(x.offset)}), inputs->{field}, {nbytes});"
                lines.append(f"if (!CAN_BORROW(inputs->{field})) {copy}")
            else:
                lines += self._declared(f"memcpy({self._pointer(x, 'in')}, inputs->{field}, {nbytes});")
        return lines

    def _steps(self, steps: Sequence[Step]) -> Iterator[str]:
        for origins, group in itertools.groupby(steps, self._whole_operator_of):
            if origins:
                yield from self._layer([step for step in group if isinstance(step, Compute)])
            else:
                yield from (line for step in group for line in self._step(step))

    def _whole_operator_of(self, step: Step) -> tuple[Origin, ...]:
        if not isinstance(step, Compute) or step.origins not in self._whole_operators or step.layer.defines:
            return ()
        operands = (*step.inputs, *step.outputs, *filter(None, [step.scratch]))
        symbols = symbols_of(dim for x in operands for dim in (x.offset, *x.shape, *x.strides)) | step.layer.symbols
        return step.origins if self.sizes.are_known_early(symbols) else ()

    def _step(self, step: Step) -> Iterator[str]:
        index = self.sizes.index
        match step:
            case Compute():
                yield from self._layer([step])
            case Guard(left, relation, right):
                yield f"REQUIRE({index(left)} {relation} {index(right)}, {long_string(step.demand)});"
            case Assign(symbol, value):
                yield f"{index(symbol)} = {index(value)};"
            case Read(symbols, source):
                values = f"((const {DIALECT.type(source.dtype)} *){self._address(source)})"
                for i, symbol in enumerate(symbols):
                    yield f"{index(symbol)} = (index_t){values}[{i}];"
                    if source.dtype == np.int64:
                        yield f'REQUIRE({index(symbol)} == {values}[{i}], "a size does not fit in 32 bits");'
            case Allocate(symbol, nbytes):
                yield from (f'REQUIRE({test}, "a tensor is too large");' for test in self.sizes.bounds([nbytes]))
                yield f"ALLOCATE({index(symbol)}, {index(nbytes)});"
            case Release(symbol):
                yield f"release(&blocks, {index(symbol)});"
            case Branch(condition, then, otherwise):
                yield from (f"if (({index(condition)}) != 0) {{", *self._block(then))
                yield from (*(["} else {", *self._block(otherwise)] if otherwise else []), "}")
            case Loop(condition, body):
                yield from (f"while ({index(condition)}) {{", *self._block(body), "}")

    def _block(self, steps: Sequence[Step]) -> list[str]:
        with self._scope(self._tensors.new_child()):
            return indented(self._steps(steps))

    @contextmanager
    def _scope(self, tensors: ChainMap[tuple[Dim, DType, str], str]) -> Iterator[None]:
        outer, self._tensors = self._tensors, tensors
        yield
        self._tensors = outer

    def _layer(self, steps: Sequence[Compute]) -> Iterator[str]:
        """One call, which takes one step or all those of a whole operator."""
        name, title = label(steps[0].origins), steps[0].title
        if self._whole_operator_of(steps[0]):
            title = self._whole_operators[steps[0].origins]
        description = _described(title, steps[0], steps[-1])
        yield ""
        yield from comment(f"{string(short_name(name))}: {description}" if name else description)
        call = self._call(steps[0]) if len(steps) == 1 else self._call_of_several(steps, name)
        yield from self._declared(f"LAYER({len(self.layers)}, {call});" if self.processor.has_clock else f"{call};")
        self.layers.append((name, title))
        if "status" in words_in([call]):
            yield f"REQUIRE(*status == 0, {long_string(f'{short_name(name)!r}: an index is out of range')});"

    def _call_of_several(self, steps: Sequence[Compute], name: str) -> str:
        body: list[str] = []
        with self._scope(ChainMap()):
            for step in steps:
                body += self._declared(f"{self._call(step)};")
        used = words_in(body) | {"context"}
        parameters = [(type, variable) for variable, type in _RUN_VARIABLES.items() if variable in used]
        function = self._names.new(name, "steps")
        head = f"static void {function}({', '.join(type + variable for type, variable in parameters)}) {{"
        self.operator_functions += [head, *indented(body), "}", ""]
        return f"{function}({', '.join(variable for _, variable in parameters)})"

    def _call(self, step: Compute) -> str:
        k = write_kernel(step, self.processor, self._typical_sizes)
        function = self.functions.add(k)
        arguments = [self._argument(k, parameter.source) for parameter in function.parameters]
        result = "".join(f"{self.sizes.index(symbol)} = " for symbol in step.layer.defines)
        return f"{result}{function.name}({', '.join(arguments)})"

    def _argument(self, k: KernelWriter, source: int | Symbol | str) -> str:
        if not isinstance(source, int):
            return source if isinstance(source, str) else self.sizes.index(source)
        operand, owner = k.arguments[source], label(k.step.origins[:1])
        if source in k.packings:
            return self.weights.macro(k.packings[source], operand.dtype, owner, k.argument_names[source])
        return self._pointer(operand, owner=owner)

    def _pointer(self, operand: Operand, ending: str = "out", owner: str = "") -> str:
        """A variable for a named tensor that stays in one place of the arena, and otherwise the address."""
        stays = operand.storage is None and self.sizes.are_known_early(symbols_of([operand.offset]))
        if not stays or not operand.name or operand.input in self._borrowed_inputs:
            return self._address(operand, owner)
        key = operand.offset, operand.dtype, operand.name
        if key not in self._tensors:
            self._tensors[key] = variable = self._names.new(operand.name, ending)
            self._declarations.append(f"{DIALECT.stored_type(operand.dtype)} *{variable} = {self._address(operand)};")
        return self._tensors[key]

    def _address(self, operand: Operand, owner: str = "") -> str:
        if operand.input is not None and operand.input in self._borrowed_inputs:
            field, start = list(self.interface.inputs)[operand.input], self.program.inputs[operand.input].offset
            return self._after(f"BORROWED(inputs->{field}, {self.sizes.index(start)})", operand.offset - start)
        if operand.storage is None:
            return f"ARENA({self.sizes.index(operand.offset)})"
        if operand.storage.value is None:
            return f"STATE({self.sizes.index(self.state_offsets[operand.storage] + operand.offset)})"
        name = self.weights.macro(Packing(value_of(operand)), operand.dtype, operand.storage.name or owner, "constant")
        return self._after(name, operand.offset)

    def _after(self, address: str, offset: Dim) -> str:
        return address if offset == 0 else f"BYTES_AFTER({address}, {self.sizes.index(offset)})"

    def _declared(self, statement: str) -> list[str]:
        lines, self._declarations = [*self._declarations, statement], []
        return lines


def _borrowed_inputs(program: Program) -> set[int]:
    """The positions of the large inputs that can be read where the caller has them. An output must lie in the arena."""
    in_arena = (x for x in program.inputs if x.storage is None)
    large = {x.input for x in in_arena if product(x.shape) * x.dtype.itemsize not in range(_MIN_BORROWED_BYTES)}
    return {position for position in large - {y.input for y in program.outputs} if position is not None}


def _described(title: str, first: Compute, last: Compute) -> str:
    """As in "Conv 3x3 + ReLU, [1, 8, 8, 3] -> [1, 8, 8, 16]"."""

    def shapes(operands: Sequence[Operand]) -> str:
        computed = [x for x in operands if x.storage is None or x.storage.value is None] or operands[:1]
        return ", ".join(f"[{', '.join(str(n) if isinstance(n, int) else '?' for n in x.shape)}]" for x in computed)

    return f"{string(title)[1:-1]}, {shapes(head_of(first)[1])} -> {shapes(last.outputs)}"
