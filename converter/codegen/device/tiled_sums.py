"""Products that fill no tile. Threads share a long sum, and one thread takes several short ones."""

from functools import cache, partial

from converter.codegen.device.kernel import QUAD, DeviceKernel, thread_per_point
from converter.codegen.device.teams import Reduction, Values, fold_with
from converter.codegen.device.tiled_products import At, Element, MatrixProduct, add_product, coordinates, overhang
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.dialect import Value
from converter.ir import Dim, Shape
from converter.ir.dims import ceil_div, product

_LONGEST_UNROLLED = 7


def product_reduction(name: str, p: MatrixProduct) -> Reduction:
    """The form for few columns and many terms."""

    def term(k: DeviceWriter, at: Shape, number: Dim, _: Values) -> Value:
        row, (*batch, column), taps = at[: len(p.rows)], at[len(p.rows) :], coordinates(number, p.terms)
        (left,), (right,) = p.load_left(k, [p.left(batch, row, taps)]), p.load_right(k, [p.right(batch, taps, column)])
        return k.apply("mul", left, right)

    def store(k: DeviceWriter, at: Shape, _: Dim, found: Values) -> None:
        row, (*batch, column) = at[: len(p.rows)], at[len(p.rows) :]
        p.finish(k, [p.result(batch, row, column)], found)

    results = (*p.rows, *p.batches, p.columns)
    return Reduction(name, results, product(p.terms), [fold_with("add", 0, p.dtype, term)], store)


def strip_kernel(name: str, p: MatrixProduct, length: int, *, quads: bool) -> DeviceKernel:
    """The form for depthwise and other narrow convolutions: a thread takes `length` cells in a line.

    It takes them of one channel, or with `quads` of four neighbouring groups.
    """
    lanes = QUAD if quads else 1
    grid = (*p.rows[:-1], ceil_div(p.rows[-1], length), *p.batches[:-1], p.batches[-1] // lanes, p.columns)
    return thread_per_point(name, grid, partial(_write_strip, p, length, lanes))


def _write_strip(p: MatrixProduct, length: int, lanes: int, k: DeviceWriter, at: Shape) -> None:
    """The last axis of the window is unrolled, so that the strip loads each input once."""
    (*line, strip), (*phase, group, column) = at[: len(p.rows)], at[len(p.rows) :]
    rows = [(*line, strip * length + cell) for cell in range(length)]
    batches = [(*phase, group * lanes + lane) for lane in range(lanes)]
    sums = [[k.variable(k.constant(0, p.dtype), "total") for _ in batches] for _ in rows]
    *outer, width, depth = p.terms
    unrolled = width if isinstance(width, int) and width <= _LONGEST_UNROLLED else 1
    load_left = cache(partial(p.load_left, k))

    def input_element(batch: At, row: At, term: At) -> Element:
        element = p.left(batch, row, term)
        limit = element.at[-2], p.x.shape[-2]  # the last strip of a line may reach past the input
        return element if p.rows[-1] % length == 0 or limit in element.limits else element.within((limit,))

    with k.loops([*outer, width // unrolled, depth], "tap") as (*taps, first, channel):
        for tap in range(unrolled):
            term = (*taps, first + tap, channel)
            weights = p.load_right(k, [p.right(batch, term, column) for batch in batches])
            for row, totals in zip(rows, sums):
                inputs = load_left(tuple(input_element(batch, row, term) for batch in batches))
                for total, value, weight in zip(totals, inputs, weights):
                    add_product(k, total, value, weight)
    for row, totals in zip(rows, sums):
        limits = overhang(row[-1], p.rows[-1], length)
        p.finish(k, [p.result(batch, row, column).within(limits) for batch in batches], totals)
