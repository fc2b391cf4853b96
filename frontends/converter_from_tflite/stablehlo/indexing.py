"""Gather and scatter. Both move a window for each start in a tensor of indices."""

from collections.abc import Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor, layers
from converter_from_tflite.operation import Op, register
from converter_from_tflite.stablehlo.reductions import combination_of
from converter_from_tflite.stablehlo.shapes import per_axis


@register("STABLEHLO_GATHER")
def gather(b: Builder, op: Op, x: Tensor, indices: Tensor) -> Tensor:
    """A start moves so that its window fits."""
    op.options.ignore("indices_are_sorted")
    indexed, collapsed, offsets = map(op.options.integers, ["start_index_map", "collapsed_slice_dims", "offset_dims"])
    window, starts = per_axis(op, "slice_sizes", x.rank), _starts(b, op, indices, indexed, x)
    order, batch = _indexed_first(indexed, x.rank), starts.rank - 1
    _check_window_axes(b, collapsed, offsets, x.rank, batch)
    for axis in range(x.rank):
        b.check.at_least(x.shape[axis], window[axis], "the window is larger than the input")
        if axis not in indexed:
            x = b.narrow(x, axis, 0, window[axis])
    starts = b.clip(starts, 0, [x.shape[axis] - window[axis] for axis in indexed])
    y = b.apply(layers.GatherND(), b.transpose(x, order), _cells(b, starts, [window[axis] for axis in indexed]))
    y = b.transpose(y, [*range(batch), *(batch + order.index(axis) for axis in range(x.rank))])
    y = b.squeeze(y, [batch + axis for axis in collapsed])
    return b.transpose(y, map(_batch_first(offsets, y.rank).index, range(y.rank)))


@register("STABLEHLO_SCATTER")
def scatter(b: Builder, op: Op, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """An update that falls outside goes to a spare last cell of its axis, which is dropped."""
    op.options.ignore("indices_are_sorted", "unique_indices")
    names = "scatter_dims_to_operand_dims", "inserted_window_dims", "update_window_dims"
    indexed, inserted, offsets = map(op.options.integers, names)
    (body,) = op.program.callees(op)
    combination = combination_of(body)
    if body.operators and combination is None:
        raise UnsupportedError("its subgraph must replace, add, multiply, or take a minimum or a maximum")
    starts = _starts(b, op, indices, indexed, x)
    batch = starts.rank - 1
    _check_window_axes(b, inserted, offsets, x.rank, batch)
    updates = b.transpose(updates, _batch_first(offsets, batch + len(offsets)))
    updates = b.unsqueeze(updates, [batch + axis for axis in inserted])
    # An axis that the window covers only in part needs coordinates too, which start from zero.
    partial = [axis for axis in range(x.rank) if axis not in indexed and updates.shape[batch + axis] != x.shape[axis]]
    starts, indexed = b.pad(starts, [(0, 0)] * batch + [(0, len(partial))]), (*indexed, *partial)
    order = _indexed_first(indexed, x.rank)

    cells = _cells(b, starts, tuple(updates.shape[batch + axis] for axis in indexed))
    cells = b.clip(cells, -1, [x.shape[axis] for axis in indexed])
    spare = [(0, 1 if axis in indexed else 0) for axis in order]
    updates = b.transpose(updates, [*range(batch), *(batch + axis for axis in order)])
    y = b.apply(layers.ScatterND(combination or "replace"), b.pad(b.transpose(x, order), spare), cells, updates)
    return b.transpose(b.pad(y, [(0, -after) for _, after in spare]), map(order.index, range(x.rank)))


def _starts(b: Builder, op: Op, indices: Tensor, indexed: Sequence[int], x: Tensor) -> Tensor:
    """[*batch, len(indexed)], as int64."""
    b.check.axes(indexed, x.rank)
    b.check.that(bool(indexed), "it indexes no axis")
    axis = op.options.integer("index_vector_dim")
    starts = b.unsqueeze(indices, [-1]) if axis == indices.rank else b.move_axis(indices, axis, -1)
    b.check.equal(starts.shape[-1], len(indexed), "a start has the wrong number of coordinates")
    return b.cast(starts, np.int64)


def _cells(b: Builder, starts: Tensor, window: Sequence[Dim]) -> Tensor:
    """[*batch, *window, len(window)]: the coordinates of every cell of every window."""
    rank = len(window)
    steps = [b.broadcast(b.align(b.arange(size), rank, axis), window) for axis, size in enumerate(window)]
    return b.add(b.unsqueeze(starts, range(starts.rank - 1, starts.rank - 1 + rank)), b.stack(steps, -1))


def _check_window_axes(b: Builder, dropped: Sequence[int], offsets: Sequence[int], rank: int, batch: int) -> None:
    b.check.axes(dropped, rank)
    b.check.equal(len(dropped) + len(offsets), rank, "its options do not give each axis of the window a place")
    b.check.axes(offsets, batch + len(offsets))


def _indexed_first(indexed: Sequence[int], rank: int) -> list[int]:
    return [*indexed, *(axis for axis in range(rank) if axis not in indexed)]


def _batch_first(offsets: Sequence[int], rank: int) -> list[int]:
    return [*(axis for axis in range(rank) if axis not in offsets), *offsets]
