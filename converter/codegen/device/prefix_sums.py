"""Running sums in parallel. A thread sums a short run; the runs' totals get running sums in the same way."""

from collections.abc import Callable
from typing import TypeAlias

from converter.codegen.device.kernel import thread_per_point
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.writer import DeviceWriter, computing_type
from converter.codegen.dialect import Value
from converter.ir import Dim, DType, Shape, layers, with_dim
from converter.ir.dims import ceil_div, maximum, minimum

_RUN = 256
_MOST_LEVELS = 4  # which cover 2^32 elements

Load: TypeAlias = Callable[[DeviceWriter, Shape, Dim], Value]
"""Gives the element of a line at a position."""
Store: TypeAlias = Callable[[DeviceWriter, Shape, Dim, Value, Value], None]
"""Takes a line, a position, the sum before that element, and the sum with it."""


def add_prefix_sums(
    out: LayerSteps, lines: Shape, length: Dim, dtype: DType, load: Load, store: Store, level: int = 1
) -> None:
    runs = ceil_div(length, _RUN)
    followed_runs = maximum(runs - 1, 0)  # the total of the last run is not needed
    totals = None
    if out.at_most(followed_runs) != 0 and level < _MOST_LEVELS:
        totals = run_totals = out.scratch("run_totals", computing_type(dtype), (followed_runs, *lines))

        def sum_run(k: DeviceWriter, at: Shape) -> None:
            total = k.variable(k.constant(0, dtype), "total")
            with k.loops([_RUN]) as (step,):
                k.accumulate("add", total, load(k, at[1:], at[0] * _RUN + step))
            k.store(run_totals, at, total)

        def load_total(k: DeviceWriter, line: Shape, run: Dim) -> Value:
            return k.load(run_totals, (run, *line))

        def store_total(k: DeviceWriter, line: Shape, run: Dim, before: Value, including: Value) -> None:
            k.store(run_totals, (run, *line), including)

        out.launch(thread_per_point("sum_runs", totals.shape, sum_run))
        add_prefix_sums(out, lines, followed_runs, dtype, load_total, store_total, level + 1)

    def scan_run(k: DeviceWriter, at: Shape) -> None:
        run, line, total = at[0], at[1:], k.variable(k.constant(0, dtype), "total")
        if totals is not None:
            with k.block(f"if ({k.index(run)} > 0)"):
                k.assign(total, k.load(totals, (run - 1, *line)))
        with k.loops([minimum(length - run * _RUN, _RUN)]) as (step,):
            including = k.apply("add", total, load(k, line, run * _RUN + step))
            store(k, line, run * _RUN + step, total, including)
            k.assign(total, including)

    out.launch(thread_per_point("prefix_sums", (runs, *lines), scan_run))


def add_cumulative_sum(out: LayerSteps, layer: layers.CumSum) -> None:
    (x,), (y,) = out.compute.inputs, out.compute.outputs
    length = x.shape[layer.axis]

    def place(line: Shape, position: Dim) -> Shape:
        return with_dim(line, layer.axis, length - 1 - position if layer.reverse else position)

    def load(k: DeviceWriter, line: Shape, position: Dim) -> Value:
        return k.load(x, place(line, position))

    def store(k: DeviceWriter, line: Shape, position: Dim, before: Value, including: Value) -> None:
        k.store(y, place(line, position), before if layer.exclusive else including)

    add_prefix_sums(out, with_dim(x.shape, layer.axis, 1), length, x.dtype, load, store)
