"""Layers that combine the elements along axes."""

import numpy as np

from converter.ir import Builder, Dim, Tensor, TensorType, layers
from converter.ir.dims import is_at_least, product

from ..program import Value
from ..table import EXPORTERS, LOWERINGS, value_range
from ..writer import Writer


def _count(layer: layers.Reduce, x: TensorType) -> Dim:
    return product(x.shape[axis] for axis in layer.axes)


def _is_onnx_reduce(layer: layers.Reduce, opset: int, x: TensorType) -> bool:
    """ONNX leaves open the mean of nothing, how a mean of integers rounds, and what happens when a sum overflows."""
    has_elements = is_at_least(_count(layer, x), 1)
    if layer.function == "mean":
        return x.dtype.kind == "f" and has_elements
    return x.dtype.kind == "f" or x.dtype == np.int64 or (layer.function in ("min", "max") and has_elements)


@EXPORTERS.register(layers.Reduce, when=_is_onnx_reduce)
def reduce(w: Writer, layer: layers.Reduce, x: Tensor) -> Value:
    return w.op(f"Reduce{layer.function.title()}", x, axes=layer.axes) if layer.axes else w.value(x)


@LOWERINGS.register(layers.Reduce, when=lambda layer, opset, x: x.dtype != np.uint64)
def reduce_widely(b: Builder, layer: layers.Reduce, x: Tensor) -> Tensor:
    wide = b.cast(x, np.promote_types(x.dtype, np.float32 if x.dtype.kind == "f" else np.int64))
    y = b.reduce("sum" if layer.function == "mean" else layer.function, wide, layer.axes, keep=True)
    if layer.function == "mean":
        y = b.div(y, _count(layer, x.type))
    elif layer.function in ("min", "max"):  # the extreme of nothing is the end of the narrow type's range
        y = b.clip(y, *value_range(x.dtype))
    return b.cast(y, x.dtype)


@EXPORTERS.register(layers.ArgReduce)
def arg_reduce(w: Writer, layer: layers.ArgReduce, x: Tensor) -> Value:
    last = 1 if layer.last else None
    return w.op(f"Arg{layer.function.title()}", x, gives=np.int64, axis=layer.axis, select_last_index=last)


@EXPORTERS.register(layers.CumSum)
def cumulative_sum(w: Writer, layer: layers.CumSum, x: Tensor) -> Value:
    return w.op("CumSum", x, np.int64(layer.axis), exclusive=int(layer.exclusive), reverse=int(layer.reverse))
