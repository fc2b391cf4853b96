"""Sums that fill no tile: few long ones, which threads share, and many short ones, of which a thread takes several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from converter.ir import Dim, Shape, layers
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


@dataclass(frozen=True)
class Split:
    """Each result is combined from `slices` threads, which take the terms in turns."""

    slices: int
    along_terms: bool = False
    """Whether neighbouring threads take neighbouring terms, or else neighbouring results."""

    def groups(self, results: Shape) -> Shape:
        return (ceil_div(product(results), THREADS // self.slices),)

    def write(
        self,
        k: DeviceWriter,
        thread: tuple[At, Dim],
        sizes: tuple[Shape, Dim],
        combine: tuple[str, Value],
        add_term: Callable[[Value, At, Dim], None],
        store: Callable[[At, Value], None],
    ) -> None:
        """Takes (workgroup, thread), (the results' shape, the count of terms) and (function, its neutral value)."""
        ((group,), number), (results, terms), (function, neutral) = thread, sizes, combine
        lanes = THREADS // self.slices
        if self.along_terms:
            (lane, part), distance = k.unravel(number, (lanes, self.slices)), 1
        else:
            (part, lane), distance = k.unravel(number, (self.slices, lanes)), lanes
        result, total = group * lanes + lane, k.variable(neutral)
        at, shared = k.unravel(result, results), k.array(neutral.dtype, THREADS, shared=True)
        with k.within([result], [product(results)]), k.loops([ceil_div(terms, self.slices)]) as (step,):
            term = k.new_index(k.index(step * self.slices + part))
            with k.within([term], [terms]):
                add_term(total, at, term)
        k.put(shared, number, total)
        k.barrier()
        with k.within([part, result], [1, product(results)]):
            with k.loops([self.slices - 1]) as (other,):
                k.accumulate(function, total, k.get(shared, number + (other + 1) * distance))
            store(at, total)


def split_product(name: str, p: Product, split: Split) -> DeviceKernel:
    """The form for a matrix times a vector."""
    results, rank = (*p.rows, *p.batches, p.columns), len(p.rows)

    def write(k: DeviceWriter, group: At, thread: Dim) -> None:
        def add_term(total: Value, at: At, term: Dim) -> None:
            row, batch, term_at = at[:rank], at[rank:-1], coordinates(term, p.terms)
            left, right = p.left(batch, row, term_at), p.right(batch, term_at, at[-1])
            add_product(k, total, p.load_left(k, left), p.load_right(k, right))

        def store(at: At, total: Value) -> None:
            p.finish(k, p.result(at[rank:-1], at[:rank], at[-1]), total)

        split.write(k, (group, thread), (results, product(p.terms)), ("add", k.constant(0, p.dtype)), add_term, store)

    return DeviceKernel(name, split.groups(results), THREADS, write)


def split_reduction(name: str, step: Compute, layer: layers.Reduce, split: Split) -> DeviceKernel:
    x, y = step.inputs[0], step.outputs[0]
    terms, (lowest, highest) = tuple(x.shape[axis] for axis in layer.axes), value_range(x.dtype)
    function, neutral = {"min": ("min", highest), "max": ("max", lowest), "prod": ("mul", 1)}.get(
        layer.function, ("add", 0)
    )

    def write(k: DeviceWriter, group: At, thread: Dim) -> None:
        def add_term(total: Value, at: At, term: Dim) -> None:
            reduced = dict(zip(layer.axes, coordinates(term, terms)))
            k.accumulate(function, total, k.load(x, [reduced.get(axis, kept) for axis, kept in enumerate(at)]))

        def store(at: At, total: Value) -> None:
            if layer.function == "mean":
                total = k.apply("div", total, k.from_index(product(terms), x.dtype))
            finish(k, step, at, total)

        combine = function, k.constant(neutral, x.dtype)
        split.write(k, (group, thread), (y.shape, product(terms)), combine, add_term, store)

    return DeviceKernel(name, split.groups(y.shape), THREADS, write)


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
            term: Sequence[Dim] = (*taps, first + tap, channel)
            weight = p.load_right(k, p.right(batch, term, column))
            for row, total in zip(rows, sums):
                element = p.left(batch, row, term)
                cell, size = element.at[-2], p.x.shape[-2]
                stays_inside = p.rows[-1] % length == 0 or (cell, size) in element.limits
                add_product(k, total, load_left(element, () if stays_inside else ((cell, size),)), weight)
    for row, total in zip(rows, sums):
        p.finish(k, p.result(batch, row, column), total, overhang(row[-1], p.rows[-1], length))
