"""ScatterND with a thread for each update. Updates that meet in one place give the same result in every run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from converter.codegen.device.kernel import thread_per_point
from converter.codegen.device.sorting import Sort, add_sort, count_leading
from converter.codegen.device.steps import LayerSteps, is_above
from converter.codegen.device.writer import DeviceWriter, computing_type
from converter.codegen.dialect import Value
from converter.codegen.generic import generic_kernel
from converter.codegen.program import Operand
from converter.ir import Dim, Shape, layers
from converter.ir.dims import minimum, product

_FEW = 16  # rows of indices, which one thread may take in order
_COMBINED = 256  # values by one thread, in one pass
_NOWHERE = -1


class _Groups(NamedTuple):
    """The rows in the order of their destinations, and how many others of the same one lie on either side of each."""

    sorted_destinations: Operand
    sorted_rows: Operand
    before_in_group: Operand
    after_in_group: Operand


def add_scatter(out: LayerSteps, layer: layers.ScatterND) -> None:
    scatter, in_order = _Scatter(out, layer), generic_kernel(out.compute)
    out.either(
        is_above(out.at_most(scatter.rows), _FEW),
        scatter.add,
        lambda: out.launch(thread_per_point("scatter", in_order.grid, in_order.write)),
    )


class _Scatter:
    """A row of the indices addresses a slice of the output. Its destination is the number of that slice."""

    def __init__(self, out: LayerSteps, layer: layers.ScatterND) -> None:
        self.out, self.reduction = out, layer.reduction
        (self.indices, self.updates), (self.y,) = out.compute.inputs, out.compute.outputs
        self.row_shape, depth = self.indices.shape[:-1], int(self.indices.shape[-1])
        self.rows, self.slices, self.slice_shape = product(self.row_shape), self.y.shape[:depth], self.y.shape[depth:]

    def add(self) -> None:
        destinations = self.out.scratch("destinations", np.int32, (self.rows,))
        if self.reduction == "replace":
            self._add_replacing(destinations)
        else:
            self._add_combining(destinations)

    def _add_replacing(self, destinations: Operand) -> None:
        """The last row for each slice wins."""
        out, winners = self.out, self.out.scratch("winners", np.int32, (product(self.slices),))

        def clear(k: DeviceWriter, at: Shape) -> None:
            with self._destination(k, self._find_destination(k, destinations, at)) as slice:
                k.store(winners, [slice], k.constant(0, np.int32))

        def claim(k: DeviceWriter, at: Shape) -> None:
            with self._destination(k, k.load(destinations, at)) as slice:
                k.atomic_max(winners, [slice], k.from_index(at[0], np.int32))

        def replace(k: DeviceWriter, at: Shape) -> None:
            row, within = at[0], at[1:]
            with (
                self._destination(k, k.load(destinations, [row])) as slice,
                k.when(k.apply("equal", k.load(winners, [slice]), k.from_index(row, np.int32))),
            ):
                k.store(self.y, (*k.unravel(slice, self.slices), *within), self._update(k, row, within))

        out.launch(thread_per_point("scatter_destinations", (self.rows,), clear))
        out.launch(thread_per_point("scatter_claim", (self.rows,), claim))
        out.launch(thread_per_point("scatter_replace", (self.rows, *self.slice_shape), replace))

    def _add_combining(self, destinations: Operand) -> None:
        """Sorts the rows into groups of one destination, and combines each group in a tree."""
        out, most = self.out, self.out.at_most(self.rows)
        groups = _Groups(*(out.scratch(name, np.int32, (self.rows,)) for name in _Groups._fields))

        def find(k: DeviceWriter, at: Shape) -> None:
            self._find_destination(k, destinations, at)

        def store(k: DeviceWriter, _: Shape, rank: Dim, destination: Value, row: Value) -> None:
            k.store(groups.sorted_destinations, [rank], destination)
            k.store(groups.sorted_rows, [rank], row)

        out.launch(thread_per_point("scatter_destinations", (self.rows,), find))
        sort = Sort(
            lines=(),
            length=self.rows,
            wanted=self.rows,
            dtype=destinations.dtype,
            descending=False,
            load=lambda k, _, row: k.load(destinations, [row]),
            store=store,
        )
        add_sort(out, sort)
        halvings = most.bit_length() if isinstance(most, int) else 30
        out.launch(thread_per_point("scatter_groups", (self.rows,), partial(self._measure_group, groups, halvings)))
        partials = out.scratch("partial_results", computing_type(self.y.dtype), (self.rows, *self.slice_shape))
        for distance in (_COMBINED**level for level in range(4)):
            write = partial(self._combine, groups, partials, distance)
            launch = partial(out.launch, thread_per_point("scatter_combine", partials.shape, write))
            out.either(1 if distance == 1 else is_above(most, distance), launch, lambda: None)

    def _measure_group(self, groups: _Groups, halvings: int, k: DeviceWriter, at: Shape) -> None:
        ours = k.load(groups.sorted_destinations, at)

        def count(relation: str) -> Dim:
            def holds(place: Dim) -> Value:
                return k.apply(relation, k.load(groups.sorted_destinations, [place]), ours)

            return count_leading(k, self.rows, 2 ** (halvings - 1), halvings, holds)

        k.store(groups.before_in_group, at, k.from_index(at[0] - count("less"), np.int32))
        k.store(groups.after_in_group, at, k.from_index(count("less_equal") - at[0] - 1, np.int32))

    def _combine(self, groups: _Groups, partials: Operand, distance: int, k: DeviceWriter, at: Shape) -> None:
        """Combines values that lie `distance` apart in a group. The first of a group keeps its result in the output."""
        place, within = at[0], at[1:]

        def value(place: Dim) -> Value:
            if distance > 1:
                return k.load(partials, (place, *within))
            return self._update(k, k.as_index("row", k.load(groups.sorted_rows, [place])), within)

        before = k.as_index("before", k.load(groups.before_in_group, [place]))
        with (
            k.within([before % min(distance * _COMBINED, 2**30)], [1]),
            self._destination(k, k.load(groups.sorted_destinations, [place])) as slice,
        ):
            target, total = (*k.unravel(slice, self.slices), *within), k.variable(value(place), "total")
            with k.within([before], [1]):
                so_far = k.load(self.y, target)
                k.assign(total, k.apply(self.reduction, so_far, total) if distance == 1 else so_far)
            after = k.as_index("after", k.load(groups.after_in_group, [place]))
            with k.loops([minimum(after // distance, _COMBINED - 1)]) as (step,):
                k.accumulate(self.reduction, total, value(place + (step + 1) * distance))
            with k.within([before], [1]):
                k.store(self.y, target, total)
            with k.block("else"):
                k.store(partials, at, total)

    def _find_destination(self, k: DeviceWriter, destinations: Operand, at: Shape) -> Value:
        """Stores it too. An index out of range fails the run."""
        row, zero = k.unravel(at[0], self.row_shape), k.constant(0, np.int64)
        valid, number = k.constant(True, bool), k.constant(0, np.int32)
        for column, size in enumerate(self.slices):
            index, limit = k.cast(k.load(self.indices, (*row, column)), np.int64), k.from_index(size, np.int64)
            index = k.apply("where", k.apply("less", index, zero), k.apply("add", index, limit), index)
            inside = k.apply("and", k.apply("greater_equal", index, zero), k.apply("less", index, limit))
            valid = k.apply("and", valid, inside)
            number = k.apply("add", k.apply("mul", number, k.from_index(size, np.int32)), k.cast(index, np.int32))
        with k.when(k.apply("not", valid)):
            k.fail()
        destination = k.apply("where", valid, number, k.constant(_NOWHERE, np.int32))
        k.store(destinations, at, destination)
        return destination

    def _update(self, k: DeviceWriter, row: Dim, within: Shape) -> Value:
        return k.load(self.updates, (*k.unravel(row, self.row_shape), *within))

    @contextmanager
    def _destination(self, k: DeviceWriter, destination: Value) -> Iterator[Dim]:
        """Only for a row whose indices are in range."""
        with k.when(k.apply("greater", destination, k.constant(_NOWHERE, np.int32))):
            yield k.as_index("slice", destination)
