"""The elementwise functions that are operators, and changes of type."""

from collections.abc import Collection
from typing import Any

import numpy as np

from converter.ir import Builder, DType, Tensor, broadcasting, layers
from converter.ir.dims import product

from ..activations import CLAMPS
from ..builtin import Builtin
from ..table import Op, exporter, rule
from .common import MAX_RANK, MOVABLE, NUMBERS, scalar_of

Function = Op[layers.Elementwise]

_FLOAT, _BOOL = ("float32",), ("bool",)
OPERATORS: dict[str, tuple[str, Collection[str]]] = {
    **{name: (name.upper(), _FLOAT) for name in ("abs", "atan2", "ceil", "cos", "exp", "floor", "log", "pow")},
    **{name: (name.upper(), _FLOAT) for name in ("round", "rsqrt", "sign", "sin", "sqrt", "squared_difference")},
    **{name: (name.upper(), _FLOAT) for name in ("gelu", "hard_swish", "relu", "tanh")},
    **{name: (name.upper(), NUMBERS) for name in ("add", "floor_mod", "mul", "neg", "sub")},
    **{name: (name.upper(), NUMBERS) for name in ("greater", "greater_equal", "less", "less_equal")},
    **{name: (name.upper(), (*NUMBERS, *_BOOL)) for name in ("equal", "not_equal")},
    **{name: (f"LOGICAL_{name.upper()}", _BOOL) for name in ("and", "not", "or")},
    "div": ("DIV", ("float32", "int32")),
    "floor_div": ("FLOOR_DIV", ("int32",)),
    "gelu_tanh": ("GELU", _FLOAT),
    "max": ("MAXIMUM", MOVABLE),
    "min": ("MINIMUM", MOVABLE),
    "sigmoid": ("LOGISTIC", _FLOAT),
    "where": ("SELECT_V2", (*MOVABLE, *_BOOL)),
    "xor": ("BITWISE_XOR", ("int32",)),
}
"""Each function's operator, and the element types that it takes as plain numbers."""


def options_of(function: str, activation: str | None = "NONE") -> dict[str, Any]:
    if function in ("add", "sub", "mul", "div"):
        return {"fused_activation_function": activation}
    return {"approximate": function == "gelu_tanh"} if function.startswith("gelu") else {}


def wider_type(dtype: DType, supported: Collection[str]) -> DType | None:
    """For integers that are not `supported`, a type that is, and that holds them all."""
    if dtype.name in supported or dtype.kind not in "iu":
        return None
    return next((np.dtype(name) for name in ("int32", "int64") if name in supported and np.can_cast(dtype, name)), None)


@rule(layers.Elementwise, integer=True)
def compute_in_fewer_axes(b: Builder, op: Function, *operands: Tensor) -> Tensor | None:
    """Merges neighbouring axes along which the same operands broadcast. If too many remain, nothing broadcasts."""
    shape = op.result.shape
    if len(shape) <= MAX_RANK:
        return None
    shapes = [broadcasting.align_right(x.shape, len(shape)) for x in operands]
    runs: list[list[int]] = []
    for axis in (axis for axis, size in enumerate(shape) if size != 1):
        if runs and all((own[axis] == 1) == (own[runs[-1][0]] == 1) for own in shapes):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    if len(runs) > MAX_RANK:
        merged = [b.reshape(b.broadcast(x, shape), [product(shape)]) if x.rank else x for x in operands]
    else:
        merged = [
            b.reshape(x, [product(own[axis] for axis in run) for run in runs]) if x.rank else x
            for x, own in zip(operands, shapes)
        ]
    return b.reshape(op.apply(b, op.layer, *merged), shape)


@rule(layers.Elementwise)
def compute_in_a_wider_type(b: Builder, op: Function, *operands: Tensor) -> Tensor | None:
    """Kernels take narrow integers for quantized numbers. Plain ones are widened, and wrap on their way back."""
    function, dtype = op.layer.function, operands[-1].dtype
    only_chooses = function in ("min", "max", "where", "clip", "relu")
    wider = wider_type(dtype, MOVABLE if only_chooses else NUMBERS)
    if wider is None:
        return None
    y = b.apply(op.layer, *(b.cast(x, wider) if x.dtype == dtype else x for x in operands))
    return b.cast(y, op.result.dtype)


@exporter(layers.Elementwise)
def one_operator(b: Builder, op: Function, *operands: Tensor) -> Tensor | None:
    code, dtypes = OPERATORS.get(op.layer.function, ("", ()))
    if operands[-1].dtype.name not in dtypes:
        return None
    return op.builtin(b, code, *operands, **options_of(op.layer.function))


@rule("max")
def rectify(b: Builder, op: Function, x: Tensor, floor: Tensor) -> Tensor | None:
    is_relu = x.dtype == np.float32 and scalar_of(floor) == 0 and x.shape == op.result.shape
    return b.elementwise("relu", x) if is_relu else None


@rule("clip")
def clip_on_one_side(b: Builder, op: Function, x: Tensor, low: Tensor, high: Tensor) -> Tensor | None:
    if x.shape != op.result.shape:
        return None
    lowest, highest = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind in "iu" else (-np.inf, np.inf)
    if scalar_of(high) == highest:
        return b.maximum(x, low)
    return b.minimum(x, high) if scalar_of(low) == lowest else None


@exporter("clip")
def clip(b: Builder, op: Function, x: Tensor, low: Tensor, high: Tensor) -> Tensor | None:
    code = next((code for code, limits in CLAMPS.items() if limits == (scalar_of(low), scalar_of(high))), None)
    return op.builtin(b, code, x) if code and x.dtype == np.float32 and x.shape == op.result.shape else None


@exporter("leaky_relu")
def leaky_relu(b: Builder, op: Function, x: Tensor, slope: Tensor) -> Tensor | None:
    if x.dtype != np.float32 or x.shape != op.result.shape:
        return None
    if (alpha := scalar_of(slope)) is not None:
        return op.builtin(b, "LEAKY_RELU", x, alpha=alpha)
    return op.builtin(b, "PRELU", x, without_batch_axis(b, slope))


def without_batch_axis(b: Builder, slopes: Tensor) -> Tensor:
    """Delegates expect the slopes of a PRELU on images to have three axes."""
    return b.squeeze(slopes, [0]) if slopes.rank == 4 and slopes.shape[0] == 1 else slopes


@exporter("elu")
def elu(b: Builder, op: Function, x: Tensor, alpha: Tensor) -> Tensor | None:
    is_plain = x.dtype == np.float32 and scalar_of(alpha) == 1 and x.shape == op.result.shape
    return op.builtin(b, "ELU", x) if is_plain else None


@exporter(layers.Cast)
def cast(b: Builder, op: Op[layers.Cast], x: Tensor) -> Tensor | None:
    before = b.producer(x)
    if before and isinstance(before.layer, Builtin) and before.layer.code == "CAST" and x.dtype == np.int64:
        (narrow,) = before.inputs
        x = narrow if narrow.dtype == np.int32 else x  # positions need no detour through 64 bits
    if x.dtype == op.layer.dtype:
        return x
    return None if np.uint64 in (x.dtype, op.layer.dtype) else op.builtin(b, "CAST", x)


@exporter(layers.Bitcast)
def bitcast(b: Builder, op: Op[layers.Bitcast], x: Tensor) -> Tensor:
    return x if x.dtype == op.layer.dtype else op.builtin(b, "BITCAST", x)
