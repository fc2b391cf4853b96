"""Rules that apply to layers of many kinds."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, DType, Layer, Tensor, TensorType, layers
from converter.quantization.operators import NO_CLAMP

from ..builtin import builtin
from ..table import Op, Results, rule
from .common import MOVABLE, fused_activation, output_encoding

_MOVERS = (layers.Broadcast, layers.Concat, layers.Pad, layers.Slice, layers.Transpose)
_TAKE_BOOLEANS = (layers.Broadcast, layers.Concat, layers.Gather, layers.Transpose)
_CARRIERS = {"bool": np.int8, "uint16": np.int32, "uint32": np.int64}
_FUSE_ACTIVATIONS = (layers.AveragePool, layers.Conv, layers.ConvTranspose, layers.FullyConnected, layers.MaxPool)


@rule(Layer, integer=True)
def replace_empty_result(b: Builder, op: Op[Layer], *inputs: Tensor) -> Results | None:
    """Many kernels mistake a size of zero."""
    if op.layer.defines or not op.results or not all(0 in result.shape for result in op.results):
        return None
    return tuple(_empty(b, result) for result in op.results)


def _empty(b: Builder, type: TensorType) -> Tensor:
    if type.is_static:
        return b.constant(np.zeros([int(size) for size in type.shape], type.dtype))
    return builtin(b, "RESHAPE", b.constant(np.zeros(0, type.dtype)), type.shape, gives=type)


@rule(Layer)
def compute_halves_in_float32(b: Builder, op: Op[Layer], *inputs: Tensor) -> Results | None:
    changes_nothing_but_the_type = isinstance(op.layer, layers.Bitcast | layers.Cast | layers.Reshape)
    if changes_nothing_but_the_type or not any(x.dtype == np.float16 for x in inputs):
        return None
    results = b.apply_all(op.layer, *(b.cast(x, np.float32) if x.dtype == np.float16 else x for x in inputs))
    return tuple(b.cast(y, type.dtype) for y, type in zip(results, op.results))


@rule(*_MOVERS, layers.Gather)
def move_as_another_type(b: Builder, op: Op[Layer], *inputs: Tensor) -> Tensor | None:
    """Elements that the operator has no kernel for travel as integers."""
    dtype = op.result.dtype
    if dtype.name in MOVABLE or dtype.itemsize > 8 or (dtype.kind == "b" and isinstance(op.layer, _TAKE_BOOLEANS)):
        return None
    count = 1 if isinstance(op.layer, layers.Gather) else len(inputs)
    carrier = np.dtype(_CARRIERS.get(dtype.name, np.int64))
    y = b.apply(op.layer, *(_convert(b, x, carrier) for x in inputs[:count]), *inputs[count:])
    return _convert(b, y, dtype)


def _convert(b: Builder, x: Tensor, dtype: DType) -> Tensor:
    return b.apply(layers.Bitcast(dtype), x) if x.dtype.itemsize == dtype.itemsize == 8 else b.cast(x, dtype)


@rule(Layer, plain=False, integer=True)
def split_off_clamp(b: Builder, op: Op[Layer], *inputs: Tensor) -> Tensor | None:
    """A clamp that the operator cannot fuse becomes a MAXIMUM and a MINIMUM of the stored values."""
    assert op.integer
    activation = fused_activation(op)
    is_arithmetic = isinstance(op.layer, layers.Elementwise) and op.layer.function in ("add", "sub", "mul", "div")
    is_rectifier = isinstance(op.layer, layers.Cast) and inputs[0].dtype == op.result.dtype
    if activation == "NONE" or (
        activation and (is_arithmetic or is_rectifier or isinstance(op.layer, _FUSE_ACTIVATIONS))
    ):
        return None
    limits = output_encoding(op.integer).clamped(*op.integer.clamp)
    return b.clip(b.apply(replace(op.integer, clamp=NO_CLAMP), *inputs), limits.low, limits.high)
