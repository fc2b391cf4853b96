"""Non-maximum suppression. Each class of each image sorts its boxes by score, and then takes them in spans.

One workgroup decides which boxes of a span stay. A second kernel then strikes out all later boxes that those overlap,
so that no thread ever meets more than one span of kept boxes.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from converter.codegen.device.kernel import DeviceKernel, flattened, thread_per_point
from converter.codegen.device.prefix_sums import add_prefix_sums
from converter.codegen.device.sorting import Sort, add_sort
from converter.codegen.device.steps import LayerSteps, is_above
from converter.codegen.device.writer import DeviceWriter, SharedArray
from converter.codegen.dialect import Value
from converter.ir import Dim, Shape, layers
from converter.ir.dims import ceil_div, maximum, minimum

_SPAN = 2048
_THREADS = 128  # and so the boxes that a workgroup compares with each other at once
_BITS = 32
_WORDS = _THREADS // _BITS
_NO_BOX = -1


class _Box(NamedTuple):
    low: Sequence[Value]
    high: Sequence[Value]
    area: Value


class _Shared(NamedTuple):
    candidates: SharedArray
    """The box of each thread, if it is still in the running."""
    rivals: SharedArray
    """For each thread, a bit for each earlier candidate that overlaps its own."""
    kept: SharedArray
    """The boxes that the span has kept."""
    counts: SharedArray
    """How many earlier spans have kept, and how many this one has."""


def add_suppression(out: LayerSteps, layer: layers.NonMaxSuppression) -> None:
    _Suppression(out, layer).add()


class _Suppression:
    def __init__(self, out: LayerSteps, layer: layers.NonMaxSuppression) -> None:
        self.out = out
        self.boxes, self.scores, self.max_overlap, self.min_score = out.compute.inputs
        images, classes, self.length = self.scores.shape
        self.lines = (images, classes)
        self.most = minimum(self.length, maximum(minimum(layer.max_per_class, 2**30), 0))
        self.count = out.count(layer.count, images * classes * self.most)
        self.order = out.scratch("order", np.int32, self.scores.shape)
        self.kept = out.scratch("kept", np.int32, (*self.lines, self.most))
        self.kept_counts = out.scratch("kept_counts", np.int32, (*self.lines, 2))
        """Before the latest span, and after it."""

    def add(self) -> None:
        out, longest = self.out, self.out.at_most(self.length)
        self._add_sort()
        if is_above(longest, _SPAN) == 0:
            self._add_span(0)
        else:
            out.assign(first := out.new_symbol("span_start"), 0)
            with out.repeat(is_above(maximum(longest, 1), first)):
                self._add_span(first)
                self._add_strike(first + _SPAN)
                out.assign(first, first + _SPAN)
        self._add_rows()

    def _add_sort(self) -> None:
        def load(k: DeviceWriter, line: Shape, box: Dim) -> Value:
            score = k.load(self.scores, (*line, box))
            return k.apply("where", k.apply("greater", score, k.load(self.min_score, ())), score, lowest(k))

        def store(k: DeviceWriter, line: Shape, rank: Dim, score: Value, box: Value) -> None:
            chosen = k.apply("where", k.apply("greater", score, lowest(k)), box, _int(k, _NO_BOX))
            k.store(self.order, (*line, rank), chosen)

        def lowest(k: DeviceWriter) -> Value:
            return k.constant(-np.inf, self.scores.dtype)

        length, dtype = self.length, self.scores.dtype
        add_sort(
            self.out,
            Sort(lines=self.lines, length=length, wanted=length, dtype=dtype, descending=True, load=load, store=store),
        )

    def _add_span(self, first: Dim) -> None:
        def write(k: DeviceWriter, line: Sequence[Dim], thread: Dim) -> None:
            shared = _Shared(
                k.shared_array("candidates", np.int32, _THREADS),
                k.shared_array("rivals", np.uint32, _THREADS * _WORDS),
                k.shared_array("kept", np.int32, _SPAN),
                k.shared_array("counts", np.int32, 2),
            )
            with k.within([thread], [1]):
                k.put(shared.counts, 0, _int(k, 0))
                k.put(shared.counts, 1, _int(k, 0))
                if first != 0:
                    with k.block(f"if ({k.index(first)} > 0)"):
                        k.put(shared.counts, 0, k.load(self.kept_counts, (*line, 1)))
            k.barrier()
            with k.loops([ceil_div(minimum(self.length - first, _SPAN), _THREADS)], "chunk") as (chunk,):
                self._find_candidate(k, shared, line, first + chunk * _THREADS + thread, thread)
                k.barrier()
                self._find_rivals(k, shared, line, thread)
                k.barrier()
                with k.within([thread], [1]):
                    self._keep_winners(k, shared, line)
                k.barrier()
            with k.within([thread], [1]):
                before, here = (k.get(shared.counts, slot, "count") for slot in (0, 1))
                k.store(self.kept_counts, (*line, 0), before)
                k.store(self.kept_counts, (*line, 1), k.apply("add", before, here))

        self.out.launch(DeviceKernel("suppress_span", self.lines, _THREADS, write))

    def _find_candidate(self, k: DeviceWriter, shared: _Shared, line: Sequence[Dim], rank: Dim, thread: Dim) -> None:
        """The box of that rank, unless the class is full or a box that the span has kept overlaps it."""
        before, here = (k.as_index("count", k.get(shared.counts, slot), _SPAN) for slot in (0, 1))
        candidate = k.variable(_int(k, _NO_BOX), "candidate")
        with k.within([rank, before + here], [self.length, self.most]):
            k.assign(candidate, k.load(self.order, (*line, rank)))
        with k.when(_is_box(k, candidate)):
            ours = self._box(k, line, candidate)
            with k.loops([here]) as (other,), k.when(self._overlap(k, line, k.get(shared.kept, other), ours)):
                k.assign(candidate, _int(k, _NO_BOX))
        k.put(shared.candidates, thread, candidate)

    def _find_rivals(self, k: DeviceWriter, shared: _Shared, line: Sequence[Dim], thread: Dim) -> None:
        candidate = k.get(shared.candidates, thread, "candidate")
        with k.when(_is_box(k, candidate)):
            ours = self._box(k, line, candidate)
            with k.loops([_WORDS], "word") as (word,):
                rivals = k.variable(k.constant(0, np.uint32), "rivals")
                bit = k.variable(k.constant(1, np.uint32), "bit")
                with k.loops([minimum(thread - word * _BITS, _BITS)]) as (step,):
                    other = k.get(shared.candidates, word * _BITS + step)
                    with k.when(_is_box(k, other)), k.when(self._overlap(k, line, other, ours)):
                        k.accumulate("or", rivals, bit)
                    k.accumulate("add", bit, bit)
                k.put(shared.rivals, thread * _WORDS + word, rivals)

    def _keep_winners(self, k: DeviceWriter, shared: _Shared, line: Sequence[Dim]) -> None:
        """One thread walks through the candidates, and keeps each that has no rival among the kept ones."""
        before, here = k.as_index("count", k.get(shared.counts, 0)), k.variable(k.get(shared.counts, 1), "kept_here")
        winners: list[Value] = []
        for word in range(_WORDS):
            winners.append(k.variable(k.constant(0, np.uint32), "winners"))
            bit = k.variable(k.constant(1, np.uint32), "bit")
            with k.loops([_BITS]) as (step,):
                thread, slot = word * _BITS + step, k.as_index("slot", here)
                candidate = k.get(shared.candidates, thread, "candidate")
                with k.when(_is_box(k, candidate)), k.within([before + slot], [self.most]):
                    rivals = (k.get(shared.rivals, thread * _WORDS + other, "rivals") for other in range(word + 1))
                    beaten = reduce(partial(k.apply, "or"), map(partial(k.apply, "and"), rivals, winners))
                    with k.when(k.apply("equal", beaten, k.constant(0, np.uint32))):
                        k.accumulate("or", winners[word], bit)
                        k.put(shared.kept, slot, candidate)
                        k.store(self.kept, (*line, before + slot), candidate)
                        k.accumulate("add", here, _int(k, 1))
                k.accumulate("add", bit, bit)
        k.put(shared.counts, 1, here)

    def _add_strike(self, first: Dim) -> None:
        def write(k: DeviceWriter, at: Shape) -> None:
            line, place = at[:-1], (*at[:-1], first + at[-1])
            before, after = (k.load(self.kept_counts, (*line, slot)) for slot in (0, 1))
            start, newly_kept = k.as_index("start", before), k.as_index("count", k.apply("sub", after, before), _SPAN)
            candidate = k.load(self.order, place)
            with k.when(_is_box(k, candidate)), k.within([start + newly_kept], [self.most]):
                ours = self._box(k, line, candidate)
                with k.loops([newly_kept]) as (step,):
                    other = k.load(self.kept, (*line, start + step))
                    with k.when(self._overlap(k, line, other, ours)):
                        k.store(self.order, place, _int(k, _NO_BOX))

        self.out.launch(thread_per_point("suppress_later", (*self.lines, maximum(self.length - first, 0)), write))

    def _add_rows(self) -> None:
        """A class's first row is the sum of the counts before it. One more position, at the end, gets the total."""
        (rows,), (images, classes) = self.out.compute.outputs, self.lines
        first_rows = self.out.scratch("first_rows", np.int32, (images * classes,))

        def load(k: DeviceWriter, _: Shape, line: Dim) -> Value:
            count = k.variable(_int(k, 0), "count")
            with k.within([line], [images * classes]):
                k.assign(count, k.load(flattened(self.kept_counts), [2 * line + 1]))
            return count

        def store(k: DeviceWriter, _: Shape, line: Dim, before: Value, including: Value) -> None:
            with k.within([line], [images * classes]):
                k.store(first_rows, [line], before)
            with k.block("else"):
                k.store(self.count, (), before)

        def write_row(k: DeviceWriter, at: Shape) -> None:
            image, label, number = at
            with k.within([number], [k.as_index("count", k.load(self.kept_counts, (image, label, 1)))]):
                row = k.as_index("first_row", k.load(first_rows, [image * classes + label])) + number
                k.store(rows, (row, 0), k.from_index(image, np.int64))
                k.store(rows, (row, 1), k.from_index(label, np.int64))
                k.store(rows, (row, 2), k.cast(k.load(self.kept, at), np.int64))

        add_prefix_sums(self.out, (), images * classes + 1, np.dtype(np.int32), load, store)
        self.out.launch(thread_per_point("store_kept", self.kept.shape, write_row))

    def _box(self, k: DeviceWriter, line: Sequence[Dim], number: Value) -> _Box:
        box = k.as_index("box", number)
        corners = k.load_many(self.boxes, [(line[0], box, coordinate) for coordinate in range(4)])
        low, high = ([k.apply(function, *corners[axis::2]) for axis in (0, 1)] for function in ("min", "max"))
        sides = [k.apply("sub", *ends) for ends in zip(high, low)]
        return _Box(low, high, k.apply("mul", *sides))

    def _overlap(self, k: DeviceWriter, line: Sequence[Dim], other: Value, ours: _Box) -> Value:
        """Whether the intersection over the union is above the threshold."""
        theirs, sides = self._box(k, line, other), []
        for axis in (0, 1):
            end = k.apply("min", theirs.high[axis], ours.high[axis])
            side = k.apply("sub", end, k.apply("max", theirs.low[axis], ours.low[axis]))
            sides.append(k.apply("max", side, k.constant(0, side.dtype)))
        intersection = k.apply("mul", *sides)
        union = k.apply("sub", k.apply("add", theirs.area, ours.area), intersection)
        return k.apply("greater", k.apply("div", intersection, union), k.load(self.max_overlap, ()))


def _int(k: DeviceWriter, number: int) -> Value:
    return k.constant(number, np.int32)


def _is_box(k: DeviceWriter, number: Value) -> Value:
    return k.apply("greater", number, _int(k, _NO_BOX))
