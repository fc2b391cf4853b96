"""Convolution and pooling."""

import math
from collections.abc import Callable

import numpy as np

from converter.ir import Builder, Dim, Tensor, layers
from converter.ir.dims import ceil_div, maximum
from converter.ir.windows import ceil_pads, extent
from converter_from_mxnet.operator import TABLE, Operator
from converter_from_mxnet.ops.elementwise import cube_root
from converter_from_mxnet.ops.network import check_learned

_CHANNEL_AXES = {"NCW": 1, "NCHW": 1, "NCDHW": 1, "NWC": -1, "NHWC": -1, "NDHWC": -1}


@TABLE.register("Convolution", "Convolution_v1")
def convolution(b: Builder, op: Operator, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    axis = _channel_axis(op)
    weights = b.move_axis(weights, axis, 1)
    check_learned(b, op, (weights.shape[0], *weights.shape[2:]) == (op.integer("num_filter"), *_kernel(op)), bias)
    pads = tuple((pad, pad) for pad in _per_axis(op, "pad", 0))
    layer = layers.Conv(_per_axis(op, "stride", 1), _per_axis(op, "dilate", 1), pads, op.integer("num_group", 1), axis)
    return b.apply(layer, x, weights, *bias)


@TABLE.register("Deconvolution")
def deconvolution(b: Builder, op: Operator, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    axis, groups = _channel_axis(op), op.integer("num_group", 1)
    weights, strides, dilations = b.move_axis(weights, axis, 1), _per_axis(op, "stride", 1), _per_axis(op, "dilate", 1)
    fits = (weights.shape[1] * groups, *weights.shape[2:]) == (op.integer("num_filter"), *_kernel(op))
    check_learned(b, op, fits, bias, no_bias=True)
    crops: list[tuple[Dim, Dim]]
    crops = [(pad, pad - added) for pad, added in zip(_per_axis(op, "pad", 0), _per_axis(op, "adj", 0))]
    if any(targets := op.integers("target_shape")):
        sizes, extents = x.shape[2:] if axis == 1 else x.shape[1:-1], map(extent, _kernel(op), dilations)
        spare = [
            (n - 1) * stride + width - target for n, stride, width, target in zip(sizes, strides, extents, targets)
        ]
        for cells in spare:
            b.check.at_least(cells, 0, "target_shape is too large")
        crops = [(cells - cells // 2, cells // 2) for cells in spare]
    return b.apply(layers.ConvTranspose(strides, dilations, tuple(crops), groups, axis), x, weights, *bias)


@TABLE.register("Pooling")
def pooling(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axis, kind = _channel_axis(op), op.choice("pool_type", ["max", "avg", "sum", "lp"], "max")
    pool: Callable[[Builder, Operator, Tensor, str], Tensor] = _pool_all if op.flag("global_pool") else _pool_windows
    x = b.move_axis(x, axis, 1)
    op.ignore("p_value", "count_include_pad")
    if kind != "lp":
        return b.move_axis(pool(b, op, x, kind), 1, axis)
    power = int(op.choice("p_value", ["1", "2", "3"]))
    total = pool(b, op, b.elementwise("pow", x, power), "sum")
    return b.move_axis(cube_root(b, total) if power == 3 else b.elementwise("pow", total, 1 / power), 1, axis)


def _pool_all(b: Builder, op: Operator, x: Tensor, kind: str) -> Tensor:
    op.ignore("kernel", "stride", "pad", "pooling_convention")
    if kind == "avg":
        return b.apply(layers.GlobalAveragePool(), x)
    return b.reduce("max" if kind == "max" else "sum", x, range(2, x.rank), keep=True)


def _pool_windows(b: Builder, op: Operator, x: Tensor, kind: str) -> Tensor:
    """An average counts the padding unless told not to, but never what the "full" convention adds to it."""
    sizes, kernel, strides, sides = x.shape[2:], _kernel(op), _per_axis(op, "stride", 1), _per_axis(op, "pad", 0)
    b.check.that(all(side < width for side, width in zip(sides, kernel)), "the pad must be smaller than the kernel")
    convention = op.choice("pooling_convention", ["valid", "full", "same"], "valid")
    pads: tuple[tuple[Dim, Dim], ...]
    pads = given = tuple((side, side) for side in sides[: len(kernel)])
    if convention == "same":
        b.check.that(len(kernel) == 1 and not any(sides), 'the convention "same" is for one axis without padding')
        pads = ((0, maximum((ceil_div(sizes[0], strides[0]) - 1) * strides[0] + kernel[0] - sizes[0], 0)),)
    elif convention == "full":
        pads = tuple((side, maximum(side, end)) for side, end in ceil_pads(sizes, kernel, strides, given, clip=True))
    window = kernel, strides, (1,) * len(kernel), pads
    if kind == "max":
        y = b.apply(layers.MaxPool(*window), x)
    elif kind == "sum":
        y = b.mul(b.apply(layers.AveragePool(*window, counted_pads=pads), x), math.prod(kernel))
    else:
        y = b.apply(layers.AveragePool(*window, counted_pads=given if op.flag("count_include_pad", True) else None), x)
    if convention != "full":
        return y
    # MXNet keeps a last window that starts past the image, and gives it the value that its loop starts from.
    empty = [
        (0, ceil_div(size + 2 * side - width, stride) + 1 - count if side + stride > width else 0)
        for size, side, width, stride, count in zip(sizes, sides, kernel, strides, y.shape[2:])
    ]
    lowest = (np.finfo if x.dtype.kind == "f" else np.iinfo)(x.dtype).min
    return b.pad(y, [(0, 0), (0, 0), *empty], fill=lowest if kind == "max" else 0)


def _kernel(op: Operator) -> tuple[int, ...]:
    return op.integers("kernel")


def _per_axis(op: Operator, name: str, default: int) -> tuple[int, ...]:
    return op.integers(name, [default] * len(_kernel(op)))


def _channel_axis(op: Operator) -> int:
    return _CHANNEL_AXES[op.choice("layout", _CHANNEL_AXES, "NCHW")]
