"""Reductions, running sums and orderings."""

import math
from typing import Any

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, scatter_elements
from converter_from_paddle.table import Call, lowers

_FUNCTIONS: dict[str, Any] = {"amax": "max", "amin": "min", "any": "max", "all": "min", "mean_all": "mean"}


def _axes(op: Call, x: Tensor) -> tuple[list[int], bool]:
    """The axes to reduce, and whether they stay with size 1."""
    axes = op.numbers("AxisTensor AxisTensorList dim axis", [])
    everything = op.attribute("reduce_all", False) or not axes or x.rank == 0
    return list(range(x.rank)) if everything else axes, op.attribute("keep_dim keepdim", False)


@lowers("sum mean prod max min amax amin mean_all", "X | axis -> Out")
@lowers("reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_amax reduce_amin")
def reduce(b: Builder, op: Call, x: Tensor) -> Tensor:
    function = op.type.removeprefix("reduce_")
    widens = function == "sum" and (x.dtype == bool or (x.dtype == np.int32 and op.type == "sum"))
    x = b.cast(x, op.dtype("out_dtype dtype", "int64" if widens else x.dtype))
    return b.reduce(_FUNCTIONS.get(function, function), x, *_axes(op, x))


@lowers("all any reduce_all reduce_any")
def reduce_truths(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("out_dtype")
    return b.reduce(_FUNCTIONS[op.type.removeprefix("reduce_")], b.cast(x, bool), *_axes(op, x))


@lowers("logsumexp")
def logsumexp(b: Builder, op: Call, x: Tensor) -> Tensor:
    axes, keep = _axes(op, x)
    peak = b.reduce("max", x, axes, keep=True)
    total = b.reduce("sum", b.elementwise("exp", b.sub(x, peak)), axes, keep)
    return b.add(b.elementwise("log", total), b.reshape(peak, total.shape))


@lowers("frobenius_norm", "X | axis -> Out")
def frobenius_norm(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("out_dtype")
    return b.elementwise("sqrt", b.reduce("sum", b.mul(x, x), *_axes(op, x)))


@lowers("p_norm")
def p_norm(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("epsilon")  # it serves the gradient
    order, (axes, keep) = op.number("porder", 2), _axes(op, x)
    if op.attribute("asvector", False):
        axes = list(range(x.rank))
    if order == 0:
        return b.reduce("sum", b.cast(b.cast(x, bool), x.dtype), axes, keep)
    if order == 2:
        return b.elementwise("sqrt", b.reduce("sum", b.mul(x, x), axes, keep))
    if math.isinf(order):
        return b.reduce("max" if order > 0 else "min", b.elementwise("abs", x), axes, keep)
    total = b.reduce("sum", b.elementwise("pow", b.elementwise("abs", x), order), axes, keep)
    return b.elementwise("pow", total, 1 / order)


@lowers("argmax argmin arg_max arg_min", "X | axis -> Out")
def arg_extreme(b: Builder, op: Call, x: Tensor) -> Tensor:
    axis, keep = op.number("axis"), op.attribute("keepdims", False)
    flat = op.attribute("flatten", False) or x.rank == 0
    function: Any = op.type[-3:]
    positions = b.arg_reduce(function, b.reshape(x, [x.size]), 0) if flat else b.arg_reduce(function, x, axis, keep)
    if flat and keep:
        positions = b.reshape(positions, [1] * x.rank)
    return b.cast(positions, op.dtype("dtype", "int64"))


@lowers("cumsum", "X | axis -> Out")
def cumsum(b: Builder, op: Call, x: Tensor) -> Tensor:
    if op.attribute("flatten", False):
        x = b.reshape(x, [x.size])
    return b.apply(
        layers.CumSum(op.axis("axis", x.rank, -1), op.attribute("exclusive", False), op.attribute("reverse", False)), x
    )


@lowers("topk top_k top_k_v2", "X | k -> Out Indices")
def top_k(b: Builder, op: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    op.ignore("sorted")
    (k,) = op.sizes("K k")
    return b.top_k(x, k, op.number("axis", -1), op.attribute("largest", True))


@lowers("argsort", "X -> Out Indices")
def argsort(b: Builder, op: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    op.ignore("stable")
    axis = op.axis("axis", x.rank, -1)
    return b.top_k(x, x.shape[axis], axis, op.attribute("descending", False))


@lowers("kthvalue", "X -> Out Indices")
def kth_value(b: Builder, op: Call, x: Tensor) -> list[Tensor]:
    k, axis, keep = op.number("k"), op.axis("axis", x.rank, -1), op.attribute("keepdim", False)
    return [b.gather(part, [k - 1] if keep else k - 1, axis) for part in b.top_k(x, k, axis, largest=False)]


@lowers("unique", "X -> Out Indices Index Counts")
def unique(b: Builder, op: Call, x: Tensor) -> list[Tensor]:
    """The sorted values, where each first stands, which of them each element is, and how often each occurs."""
    op.ignore("return_index return_inverse return_counts")
    if not op.attribute("is_sorted", False) or (op.numbers("axis", []) and x.rank > 1):
        raise UnsupportedError("only sorted unique elements are supported, not unsorted ones or rows")
    ordered, positions = b.top_k(b.reshape(x, [x.size]), x.size, 0, largest=False)
    is_new = b.elementwise("not_equal", ordered, b.gather(ordered, b.sub(b.arange(x.size), 1), 0))
    is_new = b.elementwise("or", is_new, b.elementwise("equal", b.arange(x.size), 0))
    starts = b.squeeze(b.nonzero(is_new), [1])
    groups = b.sub(b.apply(layers.CumSum(0), b.cast(is_new, np.int64)), 1)
    counts = b.sub(b.slice(b.concat([starts, b.tensor([x.size], np.int64)], 0), 0, 1), starts)
    tables = b.gather(positions, starts, 0), scatter_elements(b, groups, positions, groups, 0), counts
    return [b.gather(ordered, starts, 0), *(b.cast(table, op.dtype("dtype", "int64")) for table in tables)]
