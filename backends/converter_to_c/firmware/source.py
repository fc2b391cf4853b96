"""Prints the statements of model.c for firmware, which calls the library's kernels and streams rows through them."""

import math
from collections.abc import Iterator
from dataclasses import replace

from converter.codegen import Compute, Copy, Operand, Program, Step
from converter.ir import Dim, Symbol
from converter.memory import Stream, Streamed
from converter.packaging.package import label
from converter_to_c.firmware.cpus import Cpu
from converter_to_c.firmware.functions import LibraryFunctions
from converter_to_c.firmware.kernels import ElementKernel, LibraryKernel, RowKernel
from converter_to_c.firmware.planning import describe
from converter_to_c.firmware.streams import ROW, StreamOperands
from converter_to_c.source import OperatorTitles, Source
from converter_to_c.spelling import comment, indented, short_name, string
from converter_to_c.weights import NamedWeights

_ITEM = Symbol("item of the batch")
_LEAST_RUN_BYTES = 16
_TURNS_PER_LINE = 24


class FirmwareSource(Source):
    def __init__(self, program: Program, cpu: Cpu, whole_operators: OperatorTitles) -> None:
        super().__init__(program, describe(cpu), NamedWeights(None), whole_operators)
        self.sizes.declared_by_caller(_ITEM, "item")
        self.sizes.declared_by_caller(ROW, "row")
        self.library = LibraryFunctions(program.graph, cpu)
        self._input_fields = {x: field for field, x in self.interface.inputs.items()}

    def _copy_inputs(self) -> list[str]:
        """They are read where they lie. A model may well ignore one."""
        is_read = any(x in node.inputs for node in self.program.graph.nodes for x in self._input_fields)
        return [] if is_read or not self._input_fields else ["(void)inputs;"]

    def _address(self, operand: Operand, owner: str = "") -> str:
        if operand.storage not in self._input_fields:
            return super()._address(operand, owner)
        start = f"inputs->{self._input_fields[operand.storage]}"
        return start if operand.offset == 0 else f"BYTES_AFTER({start}, {self.sizes.index(operand.offset)})"

    def _step(self, step: Step) -> Iterator[str]:
        if isinstance(step, Compute) and isinstance(step.layer, Streamed):
            return self._stream(step, step.layer.stream)
        return super()._step(step)

    def _call(self, step: Compute) -> str:
        kernel = step.layer
        if isinstance(kernel, RowKernel):
            return self._on_each_image(step, kernel)
        if isinstance(kernel, LibraryKernel):
            operands = [*(step.inputs[:-1] if kernel.has_constants else step.inputs), *step.outputs]
            count = [str(math.prod(map(int, step.outputs[0].shape)))] if isinstance(kernel, ElementKernel) else []
            return self._library_call(step, kernel, [*(self._operand(step, x) for x in operands), *count])
        return (isinstance(kernel, Copy) and self._copy_in_runs(step)) or super()._call(step)

    def _operand(self, step: Compute, operand: Operand) -> str:
        return self._pointer(operand, owner=label(step.origins[:1]))

    def _library_call(self, step: Compute, kernel: LibraryKernel, middle: list[str]) -> str:
        constants = [self._operand(step, step.inputs[-1])] if kernel.has_constants else []
        scratch = [self._address(step.scratch)] if kernel.scratch and step.scratch else []
        return self.library.call(kernel, [*constants, *middle, *scratch])

    def _rows_call(self, step: Compute, kernel: RowKernel, rows: Dim, first: str, last: str) -> str:
        """The input holds so many rows."""
        image = f"(image){{{self._operand(step, step.inputs[0])}, {rows}}}"
        return self._library_call(step, kernel, [image, self._operand(step, step.outputs[0]), first, last])

    def _on_each_image(self, step: Compute, kernel: RowKernel) -> str:
        if kernel.images == 1:
            return self._rows_call(step, kernel, kernel.window.height, "0", str(kernel.steps))

        def one_image(x: Operand) -> Operand:
            return replace(x, offset=x.offset + _ITEM * x.strides[0] * x.dtype.itemsize)

        step = replace(
            step, inputs=(one_image(step.inputs[0]), *step.inputs[1:]), outputs=(one_image(step.outputs[0]),)
        )
        call = self._rows_call(step, kernel, kernel.window.height, "0", str(kernel.steps))
        return f"for (index_t item = 0; item < {kernel.images}; item++) {call}"

    def _copy_in_runs(self, step: Compute) -> str | None:
        """None unless both sides are equally spaced runs of neighbouring bytes."""
        (source,), (destination,) = step.inputs, step.outputs
        all_axes = list(zip(destination.shape, source.strides_within(len(destination.shape)), destination.strides))
        if source.literal is not None or not all(isinstance(number, int) for axis in all_axes for number in axis):
            return None
        axes, run, width = [axis for axis in all_axes if axis[0] != 1], 1, source.dtype.itemsize
        while axes and axes[-1][1] == axes[-1][2] == run:
            run *= int(axes.pop()[0])
        if len(axes) > 1 or run * width < _LEAST_RUN_BYTES:
            return None
        runs, from_step, to_step = axes[0] if axes else (1, 0, 0)
        self.library.headers.add("copy.h")
        pointers = f"{self._operand(step, source)}, {self._operand(step, destination)}"
        return f"copy_runs({pointers}, {run * width}, {runs}, {from_step * width}, {to_step * width})"

    def _stream(self, step: Compute, stream: Stream) -> Iterator[str]:
        self.layers.append((label(step.origins), "Stream"))
        turns = [f"{number}," for number in stream.order]
        table = (" ".join(turns[at : at + _TURNS_PER_LINE]) for at in range(0, len(turns), _TURNS_PER_LINE))
        cases = list(self._stage_cases(StreamOperands(step, stream), stream))
        loop = ["const int32_t row = next_row[turns[turn]]++;", "switch (turns[turn]) {", *cases, "}"]
        yield ""
        yield "/* These layers take turns, a row each, so that only a few rows lie between them. */"
        yield "{"
        yield from indented(["static const uint8_t turns[] = {", *indented(table), "};"])
        yield f"    int32_t next_row[{len(stream.stages)}] = {{0}};"
        yield from indented(["for (size_t turn = 0; turn < sizeof turns; turn++) {", *indented(loop), "}"])
        yield "}"

    def _stage_cases(self, operands: StreamOperands, stream: Stream) -> Iterator[str]:
        for number, stage in enumerate(stream.stages):
            node = stage.node
            lines = comment(f"{string(short_name(node.name))}: {string(node.layer.title(*node.inputs))[1:-1]}")
            for step in operands.steps(stage):
                if isinstance(step.layer, RowKernel):
                    lines.append(f"{self._rows_call(step, step.layer, step.inputs[0].shape[1], 'row', 'row + 1')};")
                else:
                    lines.append(f"{self._call(step)};")
            yield from (f"case {number}:", *indented([*lines, "break;"]))
