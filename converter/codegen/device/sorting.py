"""A stable merge sort, with one thread for each element.

Each element first counts those of its short run that come before it. In each later pass it finds its rank among eight
sorted runs by binary search. So no thread waits for another.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from converter.codegen.device.kernel import thread_per_point
from converter.codegen.device.steps import LayerSteps, is_above
from converter.codegen.device.writer import DeviceWriter, computing_type
from converter.codegen.dialect import Value
from converter.codegen.program import Operand
from converter.ir import Dim, DType, Shape
from converter.ir.dims import ceil_div, minimum

_FIRST_RUN = 128
_MERGED = 8  # runs in each pass


@dataclass(frozen=True, kw_only=True)
class Sort:
    """NaN counts as the largest key. Of equal keys the one at the lower position comes first."""

    lines: Shape
    length: Dim
    wanted: Dim
    """How many of the first elements of each line are stored."""
    dtype: DType
    descending: bool
    load: Callable[[DeviceWriter, Shape, Dim], Value]
    """Gives the key of a line at a position."""
    store: Callable[[DeviceWriter, Shape, Dim, Value, Value], None]
    """Takes a line, a rank, and the key and int32 position of the element with that rank."""


def add_sort(out: LayerSteps, sort: Sort) -> None:
    longest = out.at_most(sort.length)
    if is_above(longest, _FIRST_RUN) == 0:
        _add_first_pass(out, sort, sort.store)
        return
    shape = (2, *sort.lines, sort.length)  # each pass reads one half and writes the other
    keys = out.scratch("keys", computing_type(sort.dtype), shape)
    positions = out.scratch("key_positions", np.int32, shape)

    def store_run(k: DeviceWriter, line: Shape, place: Dim, key: Value, position: Value) -> None:
        k.store(keys, (0, *line, place), key)
        k.store(positions, (0, *line, place), position)

    _add_first_pass(out, sort, store_run)
    last, halvings, half = map(out.new_symbol, ("last_of_run", "halvings", "half"))
    out.assign(last, _FIRST_RUN - 1)
    out.assign(halvings, _FIRST_RUN.bit_length())
    out.assign(half, 0)
    with out.repeat(is_above(longest, last + 1)):
        _add_merge(out, sort, keys, positions, last + 1, halvings, half)
        out.assign(last, (last + 1) * _MERGED - 1)
        out.assign(halvings, halvings + _MERGED.bit_length() - 1)
        out.assign(half, 1 - half)

    def store_result(k: DeviceWriter, at: Shape) -> None:
        sort.store(k, at[:-1], at[-1], k.load(keys, (half, *at)), k.load(positions, (half, *at)))

    out.launch(thread_per_point("store_sorted", (*sort.lines, sort.wanted), store_result))


def count_leading(k: DeviceWriter, length: Dim, first_step: Dim, halvings: Dim, holds: Callable[[Dim], Value]) -> Dim:
    """A binary search: for how many places at the start of a list `holds` is true, if it is false for all later ones.

    `first_step` is 2^(halvings - 1), and more than half of `length`.
    """
    count = k.variable(k.constant(0, np.int32), "count")
    step = k.variable(k.from_index(first_step, np.int32), "stride")
    with k.loops([halvings], "halving"):
        probe = k.as_index("probe", k.apply("add", count, step))
        with k.block(f"if ({k.index(probe)} <= {k.index(length)})"), k.when(holds(probe - 1)):
            k.accumulate("add", count, step)
        k.assign(step, Value(f"{step.text} / 2", step.dtype))
    return k.as_index("found", count)


def _add_first_pass(
    out: LayerSteps, sort: Sort, store: Callable[[DeviceWriter, Shape, Dim, Value, Value], None]
) -> None:
    def write(k: DeviceWriter, at: Shape) -> None:
        line, place = at[:-1], at[-1]
        start = 0 if is_above(out.at_most(sort.length), _FIRST_RUN) == 0 else place // _FIRST_RUN * _FIRST_RUN
        ours = sort.load(k, line, place), k.from_index(place, np.int32)
        earlier = k.variable(k.constant(0, np.int32), "earlier")
        with k.loops([minimum(sort.length - start, _FIRST_RUN)]) as (step,):
            theirs = sort.load(k, line, start + step), k.from_index(start + step, np.int32)
            with k.when(_comes_before(k, sort, theirs, ours)):
                k.accumulate("add", earlier, k.constant(1, np.int32))
        rank = k.as_index("rank", earlier)
        with k.within([rank], [sort.wanted]):
            store(k, line, start + rank, *ours)

    out.launch(thread_per_point("sort_runs", (*sort.lines, sort.length), write))


def _add_merge(
    out: LayerSteps, sort: Sort, keys: Operand, positions: Operand, width: Dim, halvings: Dim, half: Dim
) -> None:
    """Runs start `width` apart, and each holds only its first `wanted` elements."""
    held = minimum(width, sort.wanted)

    def write(k: DeviceWriter, at: Shape) -> None:
        *line, run, place = at

        def element(at: Dim) -> tuple[Value, Value]:
            return k.load(keys, (half, *line, at)), k.load(positions, (half, *line, at))

        with k.within([run * width + place], [sort.length]):
            ours, first_run = element(run * width + place), k.named_index("first_run", run // _MERGED * _MERGED)
            earlier = k.variable(k.constant(0, np.int32), "earlier")
            with k.loops([minimum(ceil_div(sort.length, width) - first_run, _MERGED)], "run") as (other,):
                start = k.named_index("start", (first_run + other) * width)
                length = k.named_index("length", minimum(sort.length - start, held))
                found = count_leading(
                    k, length, width, halvings, lambda i: _comes_before(k, sort, element(start + i), ours)
                )
                k.accumulate("add", earlier, k.from_index(found, np.int32))
            rank = k.as_index("rank", earlier)
            with k.within([rank], [sort.wanted]):
                for operand, value in zip((keys, positions), ours):
                    k.store(operand, (1 - half, *line, first_run * width + rank), value)

    out.launch(thread_per_point("merge_runs", (*sort.lines, ceil_div(sort.length, width), held), write))


def _comes_before(k: DeviceWriter, sort: Sort, first: tuple[Value, Value], second: tuple[Value, Value]) -> Value:
    low, high = (second[0], first[0]) if sort.descending else (first[0], second[0])
    in_order, ties = k.apply("less", low, high), k.apply("equal", low, high)
    if low.dtype.kind == "f":
        low_is_nan, high_is_nan = k.apply("is_nan", low), k.apply("is_nan", high)
        in_order = k.apply("or", in_order, k.apply("and", high_is_nan, k.apply("not", low_is_nan)))
        ties = k.apply("or", ties, k.apply("and", low_is_nan, high_is_nan))
    return k.apply("or", in_order, k.apply("and", ties, k.apply("less", first[1], second[1])))
