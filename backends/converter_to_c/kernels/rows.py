"""Kernels that work row by row on dense tensors."""

from dataclasses import dataclass

import numpy as np

from converter.codegen import Operand
from converter.ir import Checks, DType, Tensor, TensorType, layers
from converter.ir.dims import ceil_div, minimum, product
from converter.ir.windows import Pads
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.kernels.writer import KernelWriter, Packing, value_of

_SHORT_ROW, _SHORT_ROWS_PER_TASK = range(9), 128


@dataclass(frozen=True, eq=False, repr=False)
class RowSoftmax(TunedKernel):
    @property
    def works_in_place(self) -> bool:
        return True

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return x

    def title(self, *inputs: Tensor) -> str:
        return "Softmax"

    def write(self, k: KernelWriter, x: Operand) -> None:
        k.headers.add("normalization.h")
        rows, size = product(x.shape[:-1]), x.shape[-1]
        group = _SHORT_ROWS_PER_TASK if size in _SHORT_ROW else 1
        with k.tasks([ceil_div(rows, group)], product(x.shape)) as (part,):
            source = k.advanced(k.pointer(x), part * group * size)
            result = k.advanced(k.pointer(k.output, written=True), part * group * size)
            if group == 1:
                k.line(f"softmax_row({source}, {result}, {k.index(size)});")
            else:
                k.line(
                    f"softmax_short_rows({source}, {result}, {k.index(minimum(rows - part * group, group))}, {size});"
                )


@dataclass(frozen=True, eq=False, repr=False)
class RowReduce(TunedKernel):
    """A sum, mean, minimum or maximum of floats over the last axes."""

    layer: layers.Reduce

    @property
    def uses_vectors(self) -> bool:
        return False

    @property
    def takes_epilogue(self) -> bool:
        return True

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return self.layer.infer(check, x)

    def title(self, *inputs: Tensor) -> str:
        return self.layer.title(*inputs)

    def write(self, k: KernelWriter, x: Operand) -> None:
        k.headers.add("reduction.h")
        function, first = self.layer.function, min(self.layer.axes)
        kind, size = "SUM" if function == "mean" else function.upper(), product(x.shape[first:])
        with k.tasks(k.output.shape, product(x.shape) // 8) as at:
            value = k.let(f"reduce_row(ROW_{kind}, {k.pointer(x, at)}, {k.index(size)})", x.dtype)
            k.finish(at, k.apply("div", value, k.from_index(size, x.dtype)) if function == "mean" else value)


@dataclass(frozen=True, eq=False, repr=False)
class ByteSoftmax(TunedKernel):
    """Its second input is a table of the exponential of each gap to a row's largest value."""

    dtype: DType

    def infer(self, check: Checks, x: TensorType, table: TensorType) -> TensorType:
        return TensorType(self.dtype, x.shape)

    def title(self, *inputs: Tensor) -> str:
        return f"Softmax, {self.dtype}"

    def write(self, k: KernelWriter, x: Operand, table: Operand) -> None:
        k.headers.add("integer_softmax.h")
        with k.tasks(x.shape[:-1], 4 * product(x.shape)) as at:
            rows = f"{k.pointer(x, at)}, {k.pointer(k.output, at, written=True)}, {k.index(x.shape[-1])}"
            exponentials = k.packed("exponentials", Packing(value_of(table)))
            flip = "0x80" if x.dtype == np.int8 else "0"
            k.line(f"integer_softmax_row({rows}, {exponentials}, {flip}, {np.iinfo(self.dtype).min});")


@dataclass(frozen=True, eq=False, repr=False)
class RowLocalResponse(TunedKernel):
    layer: layers.LocalResponseNorm

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return x

    def title(self, *inputs: Tensor) -> str:
        return self.layer.title(*inputs)

    def write(self, k: KernelWriter, x: Operand) -> None:
        k.headers.add("normalization.h")
        layer = self.layer
        size, width = int(x.shape[-1]), layer.before + layer.after + 1
        alpha, bias = (DIALECT.literal(np.array(number, np.float32)) for number in (layer.alpha, layer.bias))
        with k.tasks(x.shape[:-2], product(x.shape)) as outer:
            k.line(f"float squares[{size + width}] = {{0}};")
            with k.loops(x.shape[-2:-1]) as inner:
                source, result = k.pointer(x, [*outer, *inner]), k.pointer(k.output, [*outer, *inner], written=True)
                k.line(f"square_row({source}, squares + {layer.before}, {size});")
                k.line(f"local_response_row({source}, squares, {result}, {size}, {width}, {alpha}, {bias});")


@dataclass(frozen=True, eq=False, repr=False)
class RowPad(TunedKernel):
    """Pads with a value whose bytes all equal `byte`."""

    pads: Pads
    byte: int = 0

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return layers.Pad(self.pads).infer(check, x, TensorType(x.dtype, ()))

    def title(self, *inputs: Tensor) -> str:
        return "Pad"

    def write(self, k: KernelWriter, x: Operand) -> None:
        write_padded_copy(k, x, k.output, self.pads, self.byte)


def write_padded_copy(k: KernelWriter, x: Operand, y: Operand, pads: Pads, byte: int) -> None:
    """From int8 to uint8, it adds 128 on the way. A row reaches from the last padded axis to the end."""
    k.headers.add("padding.h")
    axis = max((axis for axis, pair in enumerate(pads) if pair != (0, 0)), default=0)
    cell = product(x.shape[axis + 1 :]) * x.dtype.itemsize
    lengths = ", ".join(k.index(cells * cell) for cells in (pads[axis][0], x.shape[axis], pads[axis][1]))
    function = "pad_row" if x.dtype == y.dtype else "pad_row_as_unsigned"
    shared = max(axis - 1, min(axis, 2))
    with (
        k.tasks(y.shape[:shared], product(y.shape) * y.dtype.itemsize // 8) as outer,
        k.loops(y.shape[shared:axis]) as inner,
    ):
        at = [*outer, *inner]
        source = [index - before for index, (before, _) in zip(at, pads)]
        padded = [i for i in range(axis) if pads[i] != (0, 0)]
        row = k.pointer(y, at, written=True)
        with k.within([source[i] for i in padded], [x.shape[i] for i in padded]):
            k.line(f"{function}({row}, {k.pointer(x, source)}, {byte}, {lengths});")
        if padded:
            k.line(f"else memset({row}, {byte}, {k.index(y.shape[axis] * cell)});")
