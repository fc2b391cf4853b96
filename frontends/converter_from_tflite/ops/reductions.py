"""Operators that combine, normalize or order the elements along axes."""

from typing import Literal

import numpy as np

from converter.ir import Builder, Tensor, layers, normalize_axis
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import check_rank, fixed, fixed_axis, one_size

REDUCTIONS: dict[str, Literal["sum", "mean", "prod", "min", "max"]] = {
    "MEAN": "mean",
    "REDUCE_ALL": "min",
    "REDUCE_ANY": "max",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_PROD": "prod",
    "SUM": "sum",
}


def reduced_axes(b: Builder, x: Tensor, axes: Tensor) -> list[int]:
    """Counted from 0, in order, and each once. A scalar takes any axis."""
    return sorted({normalize_axis(axis, x.rank) for axis in fixed(b, axes, "list of axes") if x.rank})


@register(*REDUCTIONS)
def reduce(b: Builder, op: Op, x: Tensor, axes: Tensor) -> Tensor:
    reduced, keep = reduced_axes(b, x, axes), op.options.flag("keep_dims")
    if (op.type, x.dtype.kind, x.rank, reduced) == ("MEAN", "f", 4, [1, 2]):
        means = b.apply(layers.GlobalAveragePool(channel_axis=-1), x)
        return means if keep else b.squeeze(means, reduced)
    return b.reduce(REDUCTIONS[op.type], x, reduced, keep)


@register("ARG_MAX", "ARG_MIN")
def arg_extreme(b: Builder, op: Op, x: Tensor, axis: Tensor) -> Tensor:
    op.options.ignore("output_type")
    return b.cast(b.arg_reduce("max" if op.type == "ARG_MAX" else "min", x, fixed_axis(b, axis)), op.output_dtype())


@register("CUMSUM")
def cumsum(b: Builder, op: Op, x: Tensor, axis: Tensor) -> Tensor:
    along = normalize_axis(fixed_axis(b, axis), x.rank)
    return b.apply(layers.CumSum(along, op.options.flag("exclusive"), op.options.flag("reverse")), x)


@register("SOFTMAX")
def softmax(b: Builder, op: Op, x: Tensor) -> Tensor:
    beta = op.options.number("beta")
    return b.apply(layers.Softmax(x.rank - 1), x if beta == 1 else b.mul(x, beta))


@register("LOG_SOFTMAX")
def log_softmax(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.apply(layers.Softmax(x.rank - 1, log=True), x)


@register("L2_NORMALIZATION")
def l2_normalization(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.apply(layers.L2Normalize((x.rank - 1,), min_norm=1e-6), x)


@register("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(b: Builder, op: Op, x: Tensor) -> Tensor:
    radius = op.options.integer("radius")
    alpha, beta, bias = map(op.options.number, ["alpha", "beta", "bias"])
    return b.apply(layers.LocalResponseNorm(x.rank - 1, radius, radius, alpha, beta, bias), x)


@register("TOPK_V2")
def top_k(b: Builder, op: Op, x: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    values, positions = b.top_k(x, one_size(b, k), -1)
    return values, b.cast(positions, op.output_dtype(1))


@register("UNIQUE")
def unique(b: Builder, op: Op, x: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct values in order of appearance, and each element's place among them."""
    op.options.ignore("idx_out_type")
    check_rank(x, 1)

    def argsort(vector: Tensor) -> Tensor:
        """It is stable, and it inverts a permutation."""
        return b.top_k(vector, vector.shape[0], 0, largest=False)[1]

    order, positions = argsort(x), b.arange(x.size)
    values = b.gather(x, order, 0)
    differs = b.elementwise("not_equal", values, b.gather(values, b.maximum(b.sub(positions, 1), 0), 0))
    starts_run = b.elementwise("or", differs, b.elementwise("equal", positions, 0))
    run_numbers = b.sub(b.apply(layers.CumSum(0), b.cast(starts_run, np.int64)), 1)
    first_seen = b.gather(order, b.squeeze(b.nonzero(starts_run), [1]), 0)
    by_appearance = argsort(first_seen)
    places = b.gather(argsort(by_appearance), b.gather(run_numbers, argsort(order), 0), 0)
    return b.gather(x, b.gather(first_seen, by_appearance, 0), 0), b.cast(places, op.output_dtype(1))
