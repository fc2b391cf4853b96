"""Turns each stage of a stream into the steps that handle one row."""

from dataclasses import replace

from converter.codegen import Compute, Copy, Operand
from converter.ir import Dim, Symbol, Tensor, layers, with_dim
from converter.ir.broadcasting import align_right
from converter.ir.layer import inverse
from converter.memory import Stage, Stream, contiguous_strides
from converter_to_c.firmware.kernels import LibraryKernel, RowKernel

ROW = Symbol("row of the stream")


class StreamOperands:
    """Finds the tensors of a stream in memory. A ring is an operand with fewer rows than its tensor."""

    def __init__(self, step: Compute, stream: Stream) -> None:
        start = step.scratch.offset if step.scratch else 0
        self._step, self._stream = step, stream
        outside = zip((*stream.inputs, *stream.outputs), (*step.inputs, *step.outputs))
        self._operands = {x: replace(operand, name="") for x, operand in outside}
        self._rings: set[Tensor] = set(stream.rings)
        for x, ring in stream.rings.items():
            shape = with_dim(x.shape, 1, ring.rows)
            self._operands[x] = Operand(None, start + ring.offset, x.dtype, shape, contiguous_strides(shape))

    def steps(self, stage: Stage) -> list[Compute]:
        """A row kernel gets its input as the whole ring, and is to take the step ROW."""
        node, rank = stage.node, stage.output.rank
        layer, x = node.layer, node.inputs[0]

        def compute(inputs: list[Operand], output: Operand) -> Compute:
            return Compute(
                layer, tuple(inputs), (output,), node.origins, self._scratch(stage), layer.title(*node.inputs)
            )

        def copy(source: Operand, destination: Operand) -> Compute:
            return Compute(Copy(), (source,), (destination,), node.origins)

        output = self._row(stage.output, rank) if stage.gives_rows else self._operands[stage.output]
        if isinstance(layer, RowKernel):
            return [compute([self._operands[x] for x in node.inputs], output)]
        if isinstance(layer, layers.Transpose) and stage.gives_rows:
            return [copy(_row_of(_transposed(self._operands[x], layer.order), ROW), output)]
        if isinstance(layer, layers.Transpose):
            return [copy(self._row(x, rank), _row_of(_transposed(output, inverse(layer.order)), ROW))]
        rows = [self._row(x, rank) for x in node.inputs]
        if isinstance(layer, layers.Concat):
            copies, start = [], output.offset
            for part in rows:
                copies.append(copy(part, replace(output, offset=start, shape=part.shape)))
                start += part.shape[layer.axis] * output.strides[layer.axis] * output.dtype.itemsize
            return copies
        if isinstance(layer, LibraryKernel) and layer.has_constants:
            rows[-1] = self._operands[node.inputs[-1]]
        return [compute(rows, output)]

    def _row(self, x: Tensor, rank: int) -> Operand:
        """An input that is the same for all rows stays as it is."""
        operand = self._operands[x]
        shape = align_right(operand.shape, rank)
        if shape[1] == 1:
            return operand
        aligned = replace(operand, shape=shape, strides=operand.strides_within(rank))
        return _row_of(aligned, ROW % shape[1] if x in self._rings else ROW)

    def _scratch(self, stage: Stage) -> Operand | None:
        whole = self._step.scratch
        return whole and replace(whole, offset=whole.offset + self._stream.scratch[stage])


def _row_of(operand: Operand, row: Dim) -> Operand:
    offset = operand.offset + row * operand.strides[1] * operand.dtype.itemsize
    return replace(operand, offset=offset, shape=with_dim(operand.shape, 1, 1))


def _transposed(operand: Operand, order: tuple[int, ...]) -> Operand:
    shape, strides = (tuple(values[axis] for axis in order) for values in (operand.shape, operand.strides))
    return replace(operand, shape=shape, strides=strides)
