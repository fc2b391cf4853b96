"""Pooling, and the plain forms of convolutions and matrix products. They are slow, but take any type and rank."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from converter.codegen.bodies.table import element
from converter.codegen.dialect import Value
from converter.codegen.program import Operand
from converter.codegen.writer import Writer
from converter.ir import Dim, Shape, layers
from converter.ir.dims import product
from converter.ir.layers.reduction import value_range
from converter.ir.windows import join_channels
from converter.memory import contiguous_strides

SumOfProducts: TypeAlias = layers.Conv | layers.ConvTranspose | layers.FullyConnected | layers.MatMul
Windowed: TypeAlias = layers.Conv | layers.MaxPool | layers.ArgMaxPool | layers.AveragePool


@element(layers.MaxPool)
def max_pool(k: Writer, layer: layers.MaxPool, at: Shape, x: Operand) -> Value:
    best = k.variable(k.constant(value_range(x.dtype)[0], x.dtype))
    with _taps(k, layer, layer.kernel, at) as (_, cell), k.within(cell, _spatial(x.shape, layer)):
        k.accumulate("max", best, k.load(x, _at_cell(layer, at, cell)))
    return best


@element(layers.ArgMaxPool)
def arg_max_pool(k: Writer, layer: layers.ArgMaxPool, at: Shape, x: Operand) -> Value:
    sizes = _spatial(x.shape, layer)
    nowhere = k.from_index(product(sizes), np.int64)
    best, where = k.variable(k.constant(0, x.dtype)), k.variable(nowhere)
    with _taps(k, layer, layer.kernel, at) as (_, cell), k.within(cell, sizes):
        value = k.load(x, _at_cell(layer, at, cell))
        with k.when(k.apply("or", k.apply("equal", where, nowhere), k.apply("greater", value, best))):
            k.assign(best, value)
            k.assign(where, k.from_index(sum(i * n for i, n in zip(cell, contiguous_strides(sizes))), np.int64))
    return where


@element(layers.AveragePool)
def average_pool(k: Writer, layer: layers.AveragePool, at: Shape, x: Operand) -> Value:
    sizes = _spatial(x.shape, layer)
    counted = layer.counted_pads or ((0, 0),) * len(sizes)
    total, count = k.variable(k.constant(0, x.dtype)), k.variable(k.constant(0, x.dtype))
    with _taps(k, layer, layer.kernel, at) as (_, cell):
        with k.within(cell, sizes):
            k.accumulate("add", total, k.load(x, _at_cell(layer, at, cell)))
        with k.within(
            [i + pads[0] for i, pads in zip(cell, counted)], [n + sum(pads) for n, pads in zip(sizes, counted)]
        ):
            k.accumulate("add", count, k.constant(1, x.dtype))
    return k.apply("div", total, count)


@element(layers.Conv, layers.ConvTranspose, layers.FullyConnected, layers.MatMul)
def sum_of_products(k: Writer, layer: SumOfProducts, at: Shape, x: Operand, weights: Operand, *bias: Operand) -> Value:
    return integer_product(k, layers.IntegerProduct(layer, (0, 0), x.dtype), at, x, weights, *bias)


@element(layers.IntegerProduct)
def integer_product(
    k: Writer, layer: layers.IntegerProduct, at: Shape, x: Operand, weights: Operand, *bias: Operand
) -> Value:
    channel = at[getattr(layer.product, "channel_axis", -1)]
    total = k.variable(k.load(bias[0], [channel]) if bias else k.constant(0, layer.dtype))
    with _terms(k, layer.product, at, x, weights) as places:
        factors = [k.cast(k.load(operand, place), layer.dtype) for operand, place in zip((x, weights), places)]
        centred = [
            k.apply("sub", v, k.constant(zero, v.dtype)) if zero else v for v, zero in zip(factors, layer.zero_points)
        ]
        k.accumulate("add", total, k.apply("mul", *centred))
    return total


@contextmanager
def _terms(k: Writer, layer: SumOfProducts, at: Shape, x: Operand, weights: Operand) -> Iterator[tuple[Shape, Shape]]:
    """Runs the block for each term of the sum, with its places in the input and in the weights."""
    if isinstance(layer, layers.FullyConnected | layers.MatMul):
        with k.loops(x.shape[-1:]) as (i,):
            yield (*at[:-1], i), (*at[:-2], i, at[-1]) if isinstance(layer, layers.MatMul) else (at[-1], i)
        return
    channel, sizes, kernel = at[layer.channel_axis], _spatial(x.shape, layer), weights.shape[2:]
    if isinstance(layer, layers.Conv):
        first = channel // (weights.shape[0] // layer.groups) * weights.shape[1] if layer.groups > 1 else 0
        with _taps(k, layer, kernel, at) as (tap, cell), k.within(cell, sizes), k.loops(weights.shape[1:2]) as (i,):
            yield join_channels(at[0], first + i, cell, layer.channel_axis), (channel, i, *tap)
        return
    depth = weights.shape[0] // layer.groups
    group = channel // weights.shape[1] if layer.groups > 1 else 0
    with k.loops(kernel) as tap:
        # A tap reaches this output only from a cell whose window starts exactly here.
        starts = [p + crop[0] - t * d for p, crop, t, d in zip(_spatial(at, layer), layer.crops, tap, layer.dilations)]
        cell, rests = [p // s for p, s in zip(starts, layer.strides)], sum(p % s for p, s in zip(starts, layer.strides))
        with k.within([*cell, rests], [*sizes, 1]), k.loops([depth]) as (i,):
            source = group * depth + i
            yield (
                join_channels(at[0], source, cell, layer.channel_axis),
                (source, channel - group * weights.shape[1], *tap),
            )


@contextmanager
def _taps(k: Writer, layer: Windowed, kernel: Shape, at: Shape) -> Iterator[tuple[list[Dim], list[Dim]]]:
    """Loops over a window, giving each tap and the cell that it lies on, which may be padding."""
    with k.loops(kernel) as tap:
        axes = zip(_spatial(at, layer), layer.strides, tap, layer.dilations, layer.pads)
        yield tap, [position * stride + t * dilation - before for position, stride, t, dilation, (before, _) in axes]


def _spatial(shape: Shape, layer: Windowed | layers.ConvTranspose) -> Shape:
    return shape[2:] if layer.channel_axis == 1 else shape[1:-1]


def _at_cell(layer: Windowed, at: Shape, cell: Sequence[Dim]) -> Shape:
    return join_channels(at[0], at[layer.channel_axis], cell, layer.channel_axis)
