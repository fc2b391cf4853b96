"""Layers that fetch each element from a computed place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from converter.codegen.bodies.table import element
from converter.codegen.dialect import Value
from converter.codegen.program import Operand
from converter.codegen.writer import Writer
from converter.ir import Dim, Shape, layers
from converter.ir.dims import maximum, minimum


@element(layers.Iota)
def iota(k: Writer, layer: layers.Iota, at: Shape) -> Value:
    return k.from_index(at[0], np.int64)


@element(layers.Sizes)
def sizes(k: Writer, layer: layers.Sizes, at: Shape) -> Value:
    result = k.variable(k.constant(0, layer.dtype))
    for place, value in zip(np.ndindex(layer.shape), layer.values):
        with k.within([index - wanted for index, wanted in zip(at, place)], [1] * len(at)):
            k.assign(result, k.from_index(value, layer.dtype))
    return result


@element(layers.Pad)
def pad(k: Writer, layer: layers.Pad, at: Shape, x: Operand, fill: Operand) -> Value:
    source = [index - before for index, (before, _) in zip(at, layer.pads)]
    padded = [axis for axis, pads in enumerate(layer.pads) if pads != (0, 0)]
    if layer.mode != "constant":
        return k.load(
            x, [_fold(layer.mode, i, x.shape[axis]) if axis in padded else i for axis, i in enumerate(source)]
        )
    result = k.variable(k.load(fill, ()))
    with k.within([source[axis] for axis in padded], [x.shape[axis] for axis in padded]):
        k.assign(result, k.load(x, source))
    return result


@element(layers.Gather)
def gather(k: Writer, layer: layers.Gather, at: Shape, x: Operand, indices: Operand) -> Value:
    end = layer.axis + len(indices.shape)
    index = k.load(indices, at[layer.axis : end])
    if index.dtype.itemsize <= 2 and x.shape[layer.axis] == 256**index.dtype.itemsize:  # a table of every value
        place = k.new_index(k.dialect.to_index(k.cast(k.cast(index, f"u{index.dtype.itemsize}"), np.int64)))
        return k.load(x, [*at[: layer.axis], place, *at[end:]])
    return _fetch(k, x, at[: layer.axis], [index], at[end:])


@element(layers.GatherElements)
def gather_elements(k: Writer, layer: layers.GatherElements, at: Shape, x: Operand, indices: Operand) -> Value:
    return _fetch(k, x, at[: layer.axis], [k.load(indices, at)], at[layer.axis + 1 :])


@element(layers.GatherND)
def gather_nd(k: Writer, layer: layers.GatherND, at: Shape, x: Operand, indices: Operand) -> Value:
    end = len(indices.shape) - 1
    return _fetch(k, x, at[: layer.batch_dims], _coordinates(k, indices, at[:end]), at[end:])


def scatter(k: Writer, layer: layers.ScatterND, at: Shape, indices: Operand, updates: Operand, y: Operand) -> None:
    """All updates, in order, of the element `at` of each addressed slice."""
    with k.loops(indices.shape[:-1]) as row, _checked(k, _coordinates(k, indices, row), y.shape) as place:
        value = k.load(updates, [*row, *at])
        if layer.reduction != "replace":
            value = k.apply(layer.reduction, k.load(y, [*place, *at]), value)
        k.store(y, [*place, *at], value)


def _fold(mode: str, index: Dim, size: Dim) -> Dim:
    """The cell that padding of this mode shows at `index`."""
    if mode == "edge":
        return minimum(maximum(index, 0), size - 1)
    if mode == "wrap":
        return index % size
    if mode == "reflect":
        period = maximum(2 * size - 2, 1)
        return minimum(index % period, period - index % period)
    return minimum(index % (2 * size), 2 * size - 1 - index % (2 * size))


def _coordinates(k: Writer, indices: Operand, row: Sequence[Dim]) -> list[Value]:
    return [k.load(indices, [*row, column]) for column in range(indices.shape[-1])]


def _fetch(k: Writer, x: Operand, before: Shape, indices: Sequence[Value], after: Shape) -> Value:
    result = k.variable(k.constant(0, x.dtype))
    with _checked(k, indices, x.shape[len(before) :]) as place:
        k.assign(result, k.load(x, [*before, *place, *after]))
    return result


@contextmanager
def _checked(k: Writer, indices: Sequence[Value], shape: Shape) -> Iterator[list[Dim]]:
    """Runs the block with the indices counted from the start, or fails the run if one is out of range."""
    zero, valid, wrapped = k.constant(0, np.int64), k.constant(True, bool), []
    for index, size in zip(indices, shape):
        wide, limit = k.cast(index, np.int64), k.from_index(size, np.int64)
        wrapped.append(k.apply("where", k.apply("less", wide, zero), k.apply("add", wide, limit), wide))
        inside = k.apply("and", k.apply("greater_equal", wrapped[-1], zero), k.apply("less", wrapped[-1], limit))
        valid = k.apply("and", valid, inside)
    with k.when(valid):
        yield [k.new_index(k.dialect.to_index(index)) for index in wrapped]
    with k.block("else"):
        k.fail()
