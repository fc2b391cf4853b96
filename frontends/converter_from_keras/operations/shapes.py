"""Operations that move elements, or make tensors from sizes."""

from typing import Any, Literal

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, Tensor, layers, with_dim
from converter.ir.dims import ceil_div, maximum
from converter_from_keras.architecture import element_type
from converter_from_keras.operations.calling import (
    as_axes,
    as_axis,
    as_dims,
    as_integers,
    as_tensor,
    as_tensors,
    operation,
)

_PAD_MODES: dict[str, Literal["constant", "reflect", "symmetric"]] = {
    "constant": "constant",
    "reflect": "reflect",
    "symmetric": "symmetric",
}


@operation(tf="shape compat.v1.shape", raw="Shape")
def _shape(b: Builder, x: Any, out_type: Any = None) -> Tensor:
    return b.shape_of(as_tensor(b, x), element_type(out_type or "int32"))


@operation("Reshape", "reshape", "Reshape", newshape="shape")
def _reshape(b: Builder, x: Any, shape: Any) -> Tensor:
    return b.reshape(as_tensor(b, x), as_dims(b, shape))


@operation("Ravel")
def _ravel(b: Builder, x: Any) -> Tensor:
    return _reshape(b, x, -1)


@operation("Transpose", "transpose compat.v1.transpose", "Transpose", perm="axes")
def _transpose(b: Builder, x: Any, axes: Any = None, conjugate: bool = False) -> Tensor:
    x = as_tensor(b, x)
    return b.transpose(x, range(x.rank)[::-1] if axes is None else as_axes(axes, x))


@operation("Swapaxes")
def _swap_axes(b: Builder, x: Any, axis1: Any, axis2: Any) -> Tensor:
    x = as_tensor(b, x)
    one, other = as_axis(axis1, x.rank), as_axis(axis2, x.rank)
    return b.transpose(x, [{one: other, other: one}.get(axis, axis) for axis in range(x.rank)])


@operation(tf="linalg.matrix_transpose")
def _matrix_transpose(b: Builder, x: Any, conjugate: bool = False) -> Tensor:
    return _swap_axes(b, x, -1, -2)


@operation("Moveaxis")
def _move_axes(b: Builder, x: Any, source: Any, destination: Any) -> Tensor:
    x = as_tensor(b, x)
    order = [axis for axis in range(x.rank) if axis not in as_axes(source, x)]
    for place, axis in sorted(zip(as_axes(destination, x), as_axes(source, x))):
        order.insert(place, axis)
    return b.transpose(x, order)


@operation("ExpandDims", "expand_dims", "ExpandDims")
def _expand_dims(b: Builder, x: Any, axis: Any) -> Tensor:
    return b.unsqueeze(as_tensor(b, x), as_integers(axis))


@operation("Squeeze", "squeeze compat.v1.squeeze", "Squeeze", squeeze_dims="axis")
def _squeeze(b: Builder, x: Any, axis: Any = None) -> Tensor:
    x = as_tensor(b, x)
    if axis not in (None, []):
        return b.squeeze(x, as_axes(axis, x))
    if not x.type.is_static:
        raise UnsupportedError("its rank would depend on the sizes of the inputs", hint="fix them with --input-shape")
    return b.squeeze(x, [axis for axis, size in enumerate(x.shape) if size == 1])


def _parts(b: Builder, parts: Any) -> list[Tensor]:
    tensors = as_tensors(b, *parts) if isinstance(parts, list) else [as_tensor(b, parts)]
    b.check.that(bool(tensors), "there is nothing to join")
    return tensors


@operation("Concatenate", "concat", xs="parts", values="parts")
def _concatenate(b: Builder, parts: Any, axis: Any = 0) -> Tensor:
    tensors = _parts(b, parts)
    return b.concat(tensors, as_axis(axis, tensors[0].rank))


@operation(raw="ConcatV2")
def _raw_concatenate(b: Builder, first: Any, *others_and_axis: Any) -> Tensor:
    return _concatenate(b, [first, *others_and_axis[:-1]], list(others_and_axis[-1:]))


@operation("Append")
def _append(b: Builder, x: Any, y: Any, axis: Any = None) -> Tensor:
    return _concatenate(b, [_ravel(b, x), _ravel(b, y)]) if axis is None else _concatenate(b, [x, y], axis)


@operation("Hstack")
def _hstack(b: Builder, parts: Any) -> Tensor:
    return _concatenate(b, parts, 1 if _parts(b, parts)[0].rank > 1 else 0)


@operation("Stack", "stack", x="parts", values="parts")
def _stack(b: Builder, parts: Any, axis: Any = 0) -> Tensor:
    tensors = _parts(b, parts)
    return b.stack(tensors, as_axis(axis, tensors[0].rank + 1))


@operation(raw="Pack")
def _raw_stack(b: Builder, *parts: Any, axis: Any = 0) -> Tensor:
    return _stack(b, list(parts), axis)


@operation("Unstack", "unstack", "Unpack", value="x")
def _unstack(b: Builder, x: Any, num: Any = None, axis: Any = 0) -> list[Tensor]:
    x = as_tensor(b, x)
    return b.unstack(x, as_axis(axis, x.rank))


@operation("Split")
def _split_at(b: Builder, x: Any, indices_or_sections: Any, axis: Any = 0) -> list[Tensor]:
    if isinstance(indices_or_sections, int):
        return _split(b, x, indices_or_sections, axis)
    x, cuts = as_tensor(b, x), as_dims(b, indices_or_sections)
    return [b.slice(x, as_axis(axis, x.rank), start, stop) for start, stop in zip([None, *cuts], [*cuts, None])]


@operation(tf="split", value="x")
def _split(b: Builder, x: Any, num_or_size_splits: Any, axis: Any = 0, num: Any = None) -> list[Tensor]:
    x = as_tensor(b, x)
    axis = as_axis(axis, x.rank)
    if isinstance(num_or_size_splits, int):
        b.check.that(0 < num_or_size_splits <= 1 << 16, "its number of parts is out of range")
        return b.split(x, num_or_size_splits, axis)
    sizes = as_dims(b, num_or_size_splits)
    return b.split(x, [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes], axis)


@operation("GetItem", "__operators__.getitem", slice_spec="key")
def _get_item(b: Builder, x: Any, key: Any) -> Tensor:
    """Python's indexing by numbers, slices, None, the ellipsis and at most one array."""
    y, items = as_tensor(b, x), key if isinstance(key, list) else [key]
    indexed = sum(1 for item in items if item is not None and item is not ...)
    b.check.that(indexed <= y.rank, f"it has {indexed} indices for {y.type}")
    axis = 0
    for item in items:
        if item is ...:
            axis += y.rank - axis - indexed
        elif item is None:
            y, axis = b.unsqueeze(y, [axis]), axis + 1
        elif isinstance(item, slice):
            start, stop = (None if bound is None else as_dims(b, bound)[0] for bound in (item.start, item.stop))
            y, axis = b.slice(y, axis, start, stop, 1 if item.step is None else as_integers(item.step)[0]), axis + 1
            indexed -= 1
        elif isinstance(item, int):
            y = b.squeeze(b.narrow(y, axis, item + y.shape[axis] if item < 0 else item, 1), [axis])
            indexed -= 1
        else:
            indices = as_tensor(b, item)
            if indices.dtype.kind not in "iu" or any(other is not item and not _is_range(other) for other in items):
                raise UnsupportedError("indexing by booleans, or by an array and further indices, is not supported")
            y, axis, indexed = b.gather(y, indices, axis), axis + indices.rank, indexed - 1
    return y


def _is_range(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


@operation(tf="strided_slice", raw="StridedSlice", input_="x")
def _strided_slice(
    b: Builder,
    x: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: Any = 0,
    end_mask: Any = 0,
    ellipsis_mask: Any = 0,
    new_axis_mask: Any = 0,
    shrink_axis_mask: Any = 0,
) -> Tensor:
    starts, stops, items = as_integers(begin), as_integers(end), list[Any]()
    for position, (start, stop, step) in enumerate(zip(starts, stops, as_integers(strides or [1] * len(starts)))):
        bit = 1 << position
        if ellipsis_mask & bit:
            items.append(...)
        elif new_axis_mask & bit:
            items.append(None)
        elif shrink_axis_mask & bit:
            items.append(start)
        else:
            items.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step))
    return _get_item(b, x, items)


@operation("Slice", "slice", "Slice", input_="x", start_indices="begin", shape="size")
def _slice(b: Builder, x: Any, begin: Any, size: Any) -> Tensor:
    y, starts, counts = as_tensor(b, x), as_dims(b, begin), as_dims(b, size)
    b.check.that(len(starts) == len(counts) == y.rank, "it needs a start and a size for each axis")
    for axis, (start, count) in enumerate(zip(starts, counts)):
        y = b.narrow(y, axis, start, y.shape[axis] - start if count == -1 else count)
    return y


@operation("Take")
def _take(b: Builder, x: Any, indices: Any, axis: Any = None) -> Tensor:
    return _gather(b, _ravel(b, x), indices) if axis is None else _gather(b, x, indices, axis=axis)


@operation(tf="gather compat.v1.gather", params="x")
def _gather(b: Builder, x: Any, indices: Any, axis: Any = None, batch_dims: int = 0) -> Tensor:
    x, indices = as_tensor(b, x), as_tensor(b, indices)
    axis = as_axis(batch_dims if axis is None else axis, x.rank)
    if not batch_dims:
        return b.gather(x, indices, axis)
    if axis != batch_dims:
        raise UnsupportedError("its axis must come right after its batch axes")
    return _gather_nd(b, x, b.unsqueeze(indices, [-1]), batch_dims)


@operation(tf="gather_nd compat.v1.gather_nd", params="x")
def _gather_nd(b: Builder, x: Any, indices: Any, batch_dims: int = 0, bad_indices_policy: str = "") -> Tensor:
    return b.apply(layers.GatherND(batch_dims), as_tensor(b, x), as_tensor(b, indices))


@operation("TakeAlongAxis")
def _take_along_axis(b: Builder, x: Any, indices: Any, axis: Any = None) -> Tensor:
    x, indices = _ravel(b, x) if axis is None else as_tensor(b, x), as_tensor(b, indices)
    axis = as_axis(axis or 0, x.rank)
    b.check.that(x.rank == indices.rank, "its indices must have the rank of its values")
    shape = tuple(own if size == 1 else size for size, own in zip(x.shape, indices.shape))
    operands = (b.broadcast(v, with_dim(shape, axis, v.shape[axis])) for v in (x, indices))
    return b.apply(layers.GatherElements(axis), *operands)


@operation("Pad", "pad compat.v1.pad", "Pad", pad_width="paddings")
def _pad(b: Builder, x: Any, paddings: Any = None, mode: str = "constant", constant_values: Any = None) -> Tensor:
    x, sides = as_tensor(b, x), as_dims(b, paddings)
    if len(sides) in (1, 2):  # the same for every axis
        sides = [sides[0], sides[-1]] * x.rank
    if str(mode).lower() not in _PAD_MODES:
        raise InvalidModelError(f"there is no mode {mode!r:.40}")
    fill = b.cast(as_tensor(b, 0 if constant_values is None else constant_values), x.dtype)
    return b.pad(x, list(zip(sides[::2], sides[1::2])), _PAD_MODES[mode.lower()], fill)


@operation("Tile", "tile", "Tile", multiples="repeats")
def _tile(b: Builder, x: Any, repeats: Any) -> Tensor:
    return b.tile(as_tensor(b, x), as_dims(b, repeats))


@operation("Repeat", "repeat")
def _repeat(b: Builder, x: Any, repeats: Any, axis: Any = None) -> Tensor:
    x, counts = _ravel(b, x) if axis is None else as_tensor(b, x), as_dims(b, repeats)
    axis = as_axis(axis or 0, x.rank)
    if len(counts) == 1:
        return b.repeat(x, counts[0], axis)
    b.check.equal(len(counts), x.shape[axis], "it needs a count for each element")
    return b.concat([b.repeat(b.narrow(x, axis, index, 1), count, axis) for index, count in enumerate(counts)], axis)


@operation("BroadcastTo", "broadcast_to", "BroadcastTo")
def _broadcast_to(b: Builder, x: Any, shape: Any) -> Tensor:
    return b.broadcast(as_tensor(b, x), as_dims(b, shape))


@operation("Flip", "reverse", "ReverseV2")
def _flip(b: Builder, x: Any, axis: Any = None) -> Tensor:
    y = as_tensor(b, x)
    for flipped in as_axes(axis, y):
        y = b.slice(y, flipped, step=-1)
    return y


@operation("Roll", "roll")
def _roll(b: Builder, x: Any, shift: Any, axis: Any = None) -> Tensor:
    y = as_tensor(b, x)
    if axis is None:
        return b.reshape(_roll(b, _ravel(b, y), shift, 0), y.shape)
    axes, shifts = as_axes(axis, y), as_dims(b, shift)
    for rolled, amount in zip(axes, shifts * len(axes) if len(shifts) == 1 else shifts):
        size = y.shape[rolled]
        moved = amount % maximum(size, 1)
        y = b.concat(b.split(y, [size - moved, moved], rolled)[::-1], rolled)
    return y


@operation("Diff")
def _differences(b: Builder, x: Any, n: int = 1, axis: Any = -1) -> Tensor:
    y = as_tensor(b, x)
    b.check.that(n in range(256), "its order is out of range")
    for _ in range(n):
        y = b.sub(b.slice(y, as_axis(axis, y.rank), 1), b.slice(y, as_axis(axis, y.rank), 0, -1))
    return y


def _diagonals(b: Builder, x: Tensor) -> Tensor:
    """The column less the row, for the last two axes."""
    b.check.that(x.rank >= 2, "it takes matrices")
    return b.sub(b.arange(x.shape[-1]), b.unsqueeze(b.arange(x.shape[-2]), [1]))


@operation("Tril")
def _lower_triangle(b: Builder, x: Any, k: Any = 0) -> Tensor:
    return b.where(b.elementwise("less_equal", _diagonals(b, x := as_tensor(b, x)), as_integers(k)), x, 0)


@operation("Triu")
def _upper_triangle(b: Builder, x: Any, k: Any = 0) -> Tensor:
    return b.where(b.elementwise("greater_equal", _diagonals(b, x := as_tensor(b, x)), as_integers(k)), x, 0)


@operation("FullLike")
def _full_like(b: Builder, x: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    x = as_tensor(b, x)
    return b.broadcast(b.cast(as_tensor(b, fill_value), element_type(dtype) if dtype else x.dtype), x.shape)


@operation("ZerosLike", "zeros_like", "ZerosLike")
def _zeros_like(b: Builder, x: Any, dtype: Any = None, optimize: bool = True) -> Tensor:
    return _full_like(b, x, 0, dtype)


@operation("OnesLike", "ones_like", "OnesLike")
def _ones_like(b: Builder, x: Any, dtype: Any = None, optimize: bool = True) -> Tensor:
    return _full_like(b, x, 1, dtype)


@operation(tf="fill", raw="Fill", dims="shape")
def _fill(b: Builder, shape: Any, value: Any) -> Tensor:
    return _broadcast_to(b, value, shape)


@operation(tf="zeros")
def _zeros(b: Builder, shape: Any, dtype: Any = "float32") -> Tensor:
    return b.full(as_dims(b, shape), 0, element_type(dtype))


@operation(tf="ones")
def _ones(b: Builder, shape: Any, dtype: Any = "float32") -> Tensor:
    return b.full(as_dims(b, shape), 1, element_type(dtype))


@operation("Arange", "range", "Range", limit="stop", delta="step")
def _range(b: Builder, start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Tensor:
    first: Dim
    first, end = as_dims(b, [0, start] if stop is None else [start, stop])
    stride = 1 if step is None else as_integers(step)[0]
    b.check.that(stride != 0, "its step is zero")
    count = maximum(ceil_div(end - first if stride > 0 else first - end, abs(stride)), 0)
    return b.cast(b.add(b.mul(b.arange(count), stride), first), element_type(dtype or "int32"))


@operation("OneHot", "one_hot", indices="x", num_classes="depth")
def _one_hot(
    b: Builder,
    x: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: Any = None,
    dtype: Any = None,
    sparse: bool = False,
) -> Tensor:
    on, off = as_tensors(
        b, 1 if on_value is None else on_value, off_value or 0, floats=on_value is None and off_value is None
    )
    hits = b.one_hot(as_tensor(b, x), as_dims(b, depth)[0], -1 if axis is None else as_integers(axis)[0])
    return b.cast(b.where(hits, on, off), element_type(dtype) if dtype else on.dtype)
