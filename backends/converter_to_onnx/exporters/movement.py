"""Layers that rearrange elements."""

import numpy as np

from converter.ir import Builder, Dim, Expr, Shape, Tensor, TensorType, layers
from converter.ir.dims import is_at_least, maximum, product
from converter.ir.windows import Pads

from ..program import Value
from ..table import EXPORTERS, LOWERINGS
from ..writer import NodeInput, Writer

_END = np.iinfo(np.int64).max


@EXPORTERS.register(layers.Reshape)
def reshape(w: Writer, layer: layers.Reshape, x: Tensor) -> Value:
    """Prefers the forms that need no size to be computed."""
    old, new = x.shape, layer.shape
    if len(new) == 2 and x.rank > 2 and new[0] == old[0]:
        return w.op("Flatten", x)
    dynamic = [axis for axis, size in enumerate(new) if isinstance(size, Expr)]
    if all(old[axis : axis + 1] == (new[axis],) for axis in dynamic):
        return w.op("Reshape", x, [0 if axis in dynamic else size for axis, size in enumerate(new)])
    if len(dynamic) == 1:  # beside a size that may be zero, -1 would be ambiguous
        return w.op("Reshape", x, [-1 if axis in dynamic else size for axis, size in enumerate(new)])
    if axes := _added_ones(old, new):
        return w.op("Unsqueeze", x, axes=axes)
    if axes := _added_ones(new, old):
        return w.op("Squeeze", x, axes=axes)
    if len(new) == 2 and (cuts := [axis for axis in range(1, x.rank) if product(old[:axis]) == new[0]]):
        return w.op("Flatten", x, axis=cuts[0])
    return reshape_to(w, x, new)


def reshape_to(w: Writer, x: NodeInput, computed_shape: NodeInput) -> Value:
    return w.op("Reshape", x, computed_shape, allowzero=1 if w.opset >= 14 else None)


def _added_ones(short: Shape, long: Shape) -> list[int]:
    """The axes of size 1 without which `long` is `short`, or none if there is more to the difference."""
    added: list[int] = []
    for axis, size in enumerate(long):
        if short[axis - len(added) :][:1] != (size,):
            added.append(axis)
    return added if len(short) + len(added) == len(long) and all(long[axis] == 1 for axis in added) else []


@EXPORTERS.register(layers.Transpose)
def transpose(w: Writer, layer: layers.Transpose, x: Tensor) -> Value:
    return w.op("Transpose", x, perm=layer.order or None)


@EXPORTERS.register(layers.Broadcast)
def broadcast(w: Writer, layer: layers.Broadcast, x: Tensor) -> Value:
    return w.op("Expand", x, [1 if old == new else new for old, new in zip(x.shape, layer.shape)])


@EXPORTERS.register(layers.Tile)
def tile(w: Writer, layer: layers.Tile, x: Tensor) -> Value:
    return w.op("Tile", x, layer.counts)


@EXPORTERS.register(layers.Concat)
def concat(w: Writer, layer: layers.Concat, *parts: Tensor) -> Value:
    return w.op("Concat", *parts, axis=layer.axis)


@EXPORTERS.register(layers.Slice)
def slice_(w: Writer, layer: layers.Slice, x: Tensor) -> Value:
    ranges = enumerate(zip(x.shape, layer.starts, layer.shape, layer.steps))
    cuts = [(*_bounds(size, *cut), axis, cut[2]) for axis, (size, *cut) in ranges if cut != [0, size, 1]]
    return w.op("Slice", x, *zip(*cuts)) if cuts else w.value(x)


def _bounds(size: Dim, start: Dim, count: Dim, step: Dim) -> tuple[Dim, Dim]:
    """ONNX's start and end. Where a place is a fixed distance from the axis's end, it is counted from there."""

    def place(index: Dim) -> Dim:
        back = index - size
        return back if isinstance(index, Expr) and isinstance(back, int) and back < 0 else index

    if is_at_least(step, 0):
        reaches_end = count == maximum((size - start + step - 1) // step, 0) or start + count * step == size
        return place(start), _END if reaches_end else place(start + count * step)
    if (start, count, step) == (size - 1, size, -1):
        return -1, -_END
    start = maximum(start, 0)  # an empty slice may start at -1
    return place(start), start + count * step - size  # an end of -1 would mean the last element


def _is_onnx_pad(layer: layers.Pad, opset: int, x: TensorType, fill: TensorType) -> bool:
    if layer.mode == "reflect":  # runtimes reflect only once
        return all(is_at_least(size - 1, side) for size, pair in zip(x.shape, layer.pads) for side in pair if side != 0)
    return layer.mode in ("constant", "edge")


@EXPORTERS.register(layers.Pad, when=_is_onnx_pad)
def pad(w: Writer, layer: layers.Pad, x: Tensor, fill: Tensor) -> Value:
    if layer.mode != "constant":
        return w.op("Pad", x, flat_pads(layer.pads), mode=layer.mode)
    is_zero = fill.value is not None and not fill.value.any()
    return w.op("Pad", x, flat_pads(layer.pads), *([] if is_zero else [fill]))


@LOWERINGS.register(layers.Pad)
def pad_by_gathering(b: Builder, layer: layers.Pad, x: Tensor, fill: Tensor) -> Tensor:
    for axis, (size, (before, after)) in enumerate(zip(x.shape, layer.pads)):
        if (before, after) != (0, 0):
            period = {"wrap": size, "symmetric": 2 * size, "reflect": maximum(2 * size - 2, 1)}[layer.mode]
            cells = b.elementwise("floor_mod", b.sub(b.arange(before + size + after), before), period)
            if layer.mode != "wrap":
                cells = b.minimum(cells, b.sub(period - (layer.mode == "symmetric"), cells))
            x = b.gather(x, cells, axis)
    return x


def flat_pads(pads: Pads) -> list[Dim]:
    """ONNX's order: all the starts, then all the ends."""
    return [side for sides in zip(*pads) for side in sides]
