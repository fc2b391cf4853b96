"""Sums that fill no tile: few long ones, which threads share, and many short ones, of which a thread takes several."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from converter.ir import Dim, DType, Shape, layers
from converter.ir.dims import ceil_div, product
from converter.ir.layers.reduction import value_range
from converter.kernels.device.kernel import DeviceKernel, DeviceWriter, spread
from converter.kernels.device.tiled_matrices import THREADS
from converter.kernels.device.tiled_products import At, Product, add_product, coordinates, overhang
from converter.kernels.dialect import Value
from converter.kernels.generic import Kernel, finish
from converter.kernels.program import Compute
from converter.kernels.writer import Writer

_LONGEST_UNROLLED = 7


class Split(NamedTuple):
    """Each result is combined from `slices` threads, which take the terms in turns."""

    slices: int
    along_terms: bool
    """Whether neighbouring threads take neighbouring terms, or else neighbouring results."""


class _Sums(NamedTuple):
    results: Shape
    terms: Dim
    dtype: DType
    add_term: Callable[[DeviceWriter, Value, At, Dim], None]
    """Takes a running total, the result's coordinates and the term's number."""
    store: Callable[[DeviceWriter, At, Value], None]
    function: str = "add"
    neutral: float = 0


def split_product(name: str, p: Product, split: Split) -> DeviceKernel:
    """The form for a matrix times a vector."""
    rank = len(p.rows)

    def add_term(k: DeviceWriter, total: Value, at: At, term: Dim) -> None:
        row, batch, term_at = at[:rank], at[rank:-1], coordinates(term, p.terms)
        left, right = p.left(batch, row, term_at), p.right(batch, term_at, at[-1])
        add_product(k, total, p.load_left(k, left), p.load_right(k, right))

    def store(k: DeviceWriter, at: At, total: Value) -> None:
        p.finish(k, p.result(at[rank:-1], at[:rank], at[-1]), total)

    results = (*p.rows, *p.batches, p.columns)
    return _split_kernel(name, _Sums(results, product(p.terms), p.dtype, add_term, store), split)


def split_reduction(name: str, step: Compute, layer: layers.Reduce, split: Split) -> DeviceKernel:
    x, y = step.inputs[0], step.outputs[0]
    terms, (lowest, highest) = tuple(x.shape[axis] for axis in layer.axes), value_range(x.dtype)
    others = {"min": ("min", highest), "max": ("max", lowest), "prod": ("mul", 1)}
    function, neutral = others.get(layer.function, ("add", 0))

    def add_term(k: DeviceWriter, total: Value, at: At, term: Dim) -> None:
        reduced = dict(zip(layer.axes, coordinates(term, terms)))
        k.accumulate(function, total, k.load(x, [reduced.get(axis, kept) for axis, kept in enumerate(at)]))

    def store(k: DeviceWriter, at: At, total: Value) -> None:
        if layer.function == "mean":
            total = k.apply("div", total, k.from_index(product(terms), x.dtype))
        finish(k, step, at, total)

    return _split_kernel(name, _Sums(y.shape, product(terms), x.dtype, add_term, store, function, neutral), split)


def _split_kernel(name: str, sums: _Sums, split: Split) -> DeviceKernel:
    lanes, count = THREADS // split.slices, product(sums.results)

    def write(k: DeviceWriter, group: At, thread: Dim) -> None:
        if split.along_terms:
            (lane, part), distance = k.unravel(thread, (lanes, split.slices)), 1
        else:
            (part, lane), distance = k.unravel(thread, (split.slices, lanes)), lanes
        result, total = group[0] * lanes + lane, k.variable(k.constant(sums.neutral, sums.dtype))
        at, shared = k.unravel(result, sums.results), k.array(sums.dtype, THREADS, shared=True)
        with k.within([result], [count]), k.loops([ceil_div(sums.terms, split.slices)]) as (step,):
            term = k.new_index(k.index(step * split.slices + part))
            with k.within([term], [sums.terms]):
                sums.add_term(k, total, at, term)
        k.put(shared, thread, total)
        k.barrier()
        with k.within([part, result], [1, count]):
            with k.loops([split.slices - 1]) as (other,):
                k.accumulate(sums.function, total, k.get(shared, thread + (other + 1) * distance))
            sums.store(k, at, total)

    return DeviceKernel(name, (ceil_div(count, lanes),), THREADS, write)


def strip_kernel(name: str, p: Product, length: int) -> DeviceKernel:
    """The form for depthwise and other narrow convolutions: a thread takes `length` cells in a line, of one channel."""
    grid = (*p.rows[:-1], ceil_div(p.rows[-1], length), *p.batches, p.columns)
    return spread(name, Kernel(grid, partial(_write_strip, p, length)))


def _write_strip(p: Product, length: int, k: Writer, at: Shape) -> None:
    """The last axis of the window is unrolled, so that the strip loads each input once."""
    assert isinstance(k, DeviceWriter)
    (*line, strip), batch, column = at[: len(p.rows)], at[len(p.rows) : -1], at[-1]
    rows = [(*line, strip * length + cell) for cell in range(length)]
    sums = [k.variable(k.constant(0, p.dtype)) for _ in rows]
    *outer, width, depth = p.terms
    unrolled = width if isinstance(width, int) and width <= _LONGEST_UNROLLED else 1
    load_left = cache(partial(p.load_left, k))
    with k.loops([*outer, width // unrolled, depth]) as (*taps, first, channel):
        for tap in range(unrolled):
            term = (*taps, first + tap, channel)
            weight = p.load_right(k, p.right(batch, term, column))
            for row, total in zip(rows, sums):
                element = p.left(batch, row, term)
                cell, size = element.at[-2], p.x.shape[-2]  # the last strip of a line may reach past the input
                stays_inside = p.rows[-1] % length == 0 or (cell, size) in element.limits
                add_product(k, total, load_left(element, () if stays_inside else ((cell, size),)), weight)
    for row, total in zip(rows, sums):
        p.finish(k, p.result(batch, row, column), total, overhang(row[-1], p.rows[-1], length))
