"""Reductions, sorting and products."""

from typing import Literal

from converter.ir import Builder, Tensor, normalize_axis
from converter_from_mxnet.operator import TABLE, Operator
from converter_from_mxnet.ops.shapes import no_scalar

_FUNCTIONS: dict[str, Literal["sum", "mean", "prod", "min", "max"]] = {
    **dict.fromkeys(["sum", "sum_axis", "nansum", "_np_sum", "_npi_sum"], "sum"),
    **dict.fromkeys(["mean", "_npi_mean"], "mean"),
    **dict.fromkeys(["prod", "nanprod", "_np_prod", "_npi_prod"], "prod"),
    **dict.fromkeys(["min", "min_axis", "_np_min", "_npi_min"], "min"),
    **dict.fromkeys(["max", "max_axis", "_np_max", "_npi_max"], "max"),
}


@TABLE.register(*_FUNCTIONS)
def reduction(b: Builder, op: Operator, x: Tensor) -> Tensor:
    function = _FUNCTIONS[op.type]
    if op.type.startswith("nan"):
        x = b.where(b.elementwise("is_nan", x), int(function == "prod"), x)
    b.check.that(not op.has("initial"), "initial is not supported")
    default_type = "float32" if op.type == "_npi_mean" and x.dtype.kind != "f" else x.dtype.name
    x = b.cast(x, op.text("dtype", default_type))
    return no_scalar(b, op, b.reduce(function, x, _axes(op, x), op.flag("keepdims")))


@TABLE.register("norm")
def norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x, is_euclidean = b.cast(x, op.text("out_dtype", x.dtype.name)), op.choice("ord", ["1", "2"], "2") == "2"
    total = b.reduce("sum", b.mul(x, x) if is_euclidean else b.elementwise("abs", x), _axes(op, x), op.flag("keepdims"))
    return no_scalar(b, op, b.elementwise("sqrt", total) if is_euclidean else total)


def _axes(op: Operator, x: Tensor) -> list[int]:
    """No axes mean all of them, except in NumPy's operators."""
    axes, excludes = [normalize_axis(axis, x.rank) for axis in op.integers("axis")], op.flag("exclude")
    if not axes:
        return [] if op.type.startswith("_np") and op.has("axis") else list(range(x.rank))
    return [axis for axis in range(x.rank) if (axis in axes) != excludes]


@TABLE.register("argmax", "argmin", "argmax_channel")
def position_of_extreme(b: Builder, op: Operator, x: Tensor) -> Tensor:
    function: Literal["min", "max"] = "min" if op.type == "argmin" else "max"
    keep = op.flag("keepdims")
    if op.has("axis") or op.type == "argmax_channel":
        positions = b.arg_reduce(function, x, op.integer("axis", 1), keep)
    else:
        positions = b.reshape(b.arg_reduce(function, b.reshape(x, [-1]), 0), [1] * x.rank if keep else [])
    return no_scalar(b, op, b.cast(positions, x.dtype))


@TABLE.register("topk", "sort", "argsort")
def top_k(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    if "axis" in op.options and not op.has("axis"):
        x = b.reshape(x, [-1])
    axis, k = op.integer("axis", -1), op.integer("k", 1) if op.type == "topk" else 0
    values, positions = b.top_k(x, k if k > 0 else x.shape[axis], axis, not op.flag("is_ascend", op.type != "topk"))
    indices = b.cast(positions, op.text("dtype", "float32"))
    wanted = op.choice("ret_typ", ["value", "indices", "both", "mask"], "value" if op.type == "sort" else "indices")
    if wanted == "mask":
        chosen = b.one_hot(b.move_axis(positions, axis, 0), x.shape[axis], normalize_axis(axis, x.rank) + 1)
        return [b.reduce("max", b.cast(chosen, x.dtype), [0])]
    return {"value": [values], "indices": [indices], "both": [values, indices]}[wanted]


@TABLE.register("dot")
def dot(b: Builder, op: Operator, left: Tensor, right: Tensor) -> Tensor:
    """Transposing a side sums over the axis at its other end."""
    axes = [0 if op.flag("transpose_a") else -1], [-1 if op.flag("transpose_b") else 0]
    return no_scalar(b, op, b.tensordot(left, right, axes))


@TABLE.register("batch_dot", "_linalg_gemm2", "_npi_matmul")
def batch_dot(b: Builder, op: Operator, left: Tensor, right: Tensor) -> Tensor:
    b.check.that(op.integer("axis", -2) in (-2, left.rank - 2), "the matrices must lie in the last two axes")
    left = b.move_axis(left, -1, -2) if op.flag("transpose_a") else left
    right = b.move_axis(right, -1, -2) if op.flag("transpose_b") else right
    product, factor = b.matmul(left, right), op.number("alpha", 1)
    return product if factor == 1 else b.mul(product, factor)


@TABLE.register("_np_dot", "_npi_dot")
def numpy_dot(b: Builder, op: Operator, left: Tensor, right: Tensor) -> Tensor:
    if not (left.rank and right.rank):
        return b.mul(left, right)
    return b.tensordot(left, right, ([-1], [max(right.rank - 2, 0)]))


@TABLE.register("_npi_tensordot")
def tensordot(b: Builder, op: Operator, left: Tensor, right: Tensor) -> Tensor:
    return b.tensordot(left, right, (op.integers("a_axes_summed"), op.integers("b_axes_summed")))


@TABLE.register("_npi_tensordot_int_axes")
def tensordot_last_axes(b: Builder, op: Operator, left: Tensor, right: Tensor) -> Tensor:
    return b.tensordot(left, right, op.integer("axes"))
