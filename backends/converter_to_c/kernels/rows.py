"""Kernels that work row by row on dense tensors."""

import numpy as np

from converter.codegen import Compute, Operand
from converter.ir import layers
from converter.ir.dims import product
from converter_to_c.kernels.sums import value_of
from converter_to_c.kernels.writer import DIALECT, VectorWriter


def write_softmax(k: VectorWriter, step: Compute, layer: layers.Softmax, x: Operand) -> None:
    k.headers.add("normalization.h")
    with k.tasks(x.shape[:-1], product(x.shape)) as at:
        k.line(
            f"softmax_row({k.pointer(x, at)}, {k.pointer(step.outputs[0], at, written=True)}, {k.index(x.shape[-1])});"
        )


def write_local_response(k: VectorWriter, step: Compute, layer: layers.LocalResponseNorm, x: Operand) -> None:
    k.headers.add("normalization.h")
    size, width = int(x.shape[-1]), layer.before + layer.after + 1
    alpha, bias = (DIALECT.literal(np.array(number, np.float32)) for number in (layer.alpha, layer.bias))
    k.line(f"float squares[{size + width}] = {{0}};")
    with k.tasks(x.shape[:-1], product(x.shape)) as at:
        source, result = k.pointer(x, at), k.pointer(step.outputs[0], at, written=True)
        k.line(f"square_row({source}, squares + {layer.before}, {size});")
        k.line(f"local_response_row({source}, squares, {result}, {size}, {width}, {alpha}, {bias});")


def write_pad(k: VectorWriter, step: Compute, layer: layers.Pad, x: Operand, fill: Operand) -> None:
    """A row reaches from the last padded axis to the end."""
    k.headers.add("padding.h")
    (y,), axis = step.outputs, max((axis for axis, pads in enumerate(layer.pads) if pads != (0, 0)), default=0)
    byte = value_of(fill).tobytes()[0]
    cell = product(x.shape[axis + 1 :]) * x.dtype.itemsize
    lengths = ", ".join(k.index(cells * cell) for cells in (layer.pads[axis][0], x.shape[axis], layer.pads[axis][1]))
    shared = max(axis - 1, min(axis, 2))
    with (
        k.tasks(y.shape[:shared], product(y.shape) * y.dtype.itemsize // 32) as outer,
        k.loops(y.shape[shared:axis]) as inner,
    ):
        at = [*outer, *inner]
        source = [index - before for index, (before, _) in zip(at, layer.pads)]
        padded = [i for i in range(axis) if layer.pads[i] != (0, 0)]
        row = k.pointer(y, at, written=True)
        with k.within([source[i] for i in padded], [x.shape[i] for i in padded]):
            k.line(f"pad_row({row}, {k.pointer(x, source)}, {byte}, {lengths});")
        if padded:
            k.line(f"else memset({row}, {byte}, {k.index(y.shape[axis] * cell)});")
