"""Kernels that work row by row on dense tensors."""

from dataclasses import dataclass

import numpy as np

from converter.codegen import Operand
from converter.ir import Checks, DType, Tensor, TensorType, layers
from converter.ir.dims import product
from converter.ir.windows import Pads
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.kernels.writer import KernelWriter, Packing, value_of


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
        with k.tasks(x.shape[:-1], product(x.shape)) as at:
            k.line(f"softmax_row({k.pointer(x, at)}, {k.pointer(k.output, at, written=True)}, {k.index(x.shape[-1])});")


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
        k.tasks(y.shape[:shared], product(y.shape) * y.dtype.itemsize // 32) as outer,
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
