"""Layers that merge several tensors. Keras 2 and 3 treat their masks differently."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from converter.ir import Builder, Tensor, einsum, layers, normalize_axis
from converter_from_keras.calls import Call, Masked, leaves
from converter_from_keras.table import layer

_FUNCTIONS = {"Add": "add", "Average": "add", "Subtract": "sub", "Multiply": "mul", "Maximum": "max", "Minimum": "min"}


def _alike(b: Builder, call: Call, tensors: Tensor | list[Tensor]) -> list[Tensor]:
    parts = list(leaves(tensors))
    b.check.that(bool(parts), "it has nothing to merge")
    dtype = call.dtype if any(x.dtype.kind == "f" for x in parts) else np.result_type(*(x.dtype for x in parts))
    return [b.cast(x, dtype) for x in parts]


@layer(*_FUNCTIONS, takes_integers=True)
def _merge(b: Builder, call: Call, tensors: Tensor | list[Tensor]) -> Masked:
    parts = _alike(b, call, tensors)
    rank, function = max(x.rank for x in parts), _FUNCTIONS[call.type]
    parts = [b.unsqueeze(x, range(1, 1 + rank - x.rank)) if x.rank else x for x in parts]  # after the batch
    masks = list(call.masks[: len(parts)])
    present = [mask for mask in masks if mask]
    if call.layer.version == 2:
        mask = reduce(partial(b.elementwise, "and"), present) if present else None
    else:
        mask = reduce(partial(b.elementwise, "or"), present) if len(present) == len(parts) else None
    if call.layer.version == 3 and present and function in ("mul", "max", "min"):
        return Masked(_merge_unmasked(b, function, parts, masks), mask)
    y = reduce(partial(b.elementwise, function), parts)
    return Masked(b.div(b.cast(y, call.dtype), len(parts)) if call.type == "Average" else y, mask)


def _merge_unmasked(b: Builder, function: str, parts: Sequence[Tensor], masks: Sequence[Tensor | None]) -> Tensor:
    """Keras 3 leaves masked steps out of a product, a maximum or a minimum."""
    columns = [mask and b.unsqueeze(mask, [-1]) for mask in masks]
    if function == "mul":
        y = reduce(b.mul, [b.where(mask, x, 1) if mask else x for x, mask in zip(parts, columns)])
        present = [mask for mask in columns if mask]
        return b.where(reduce(partial(b.elementwise, "or"), present), y, 0) if len(present) == len(parts) else y
    y, so_far = parts[0], columns[0]
    for x, mask in zip(parts[1:], columns[1:]):
        other = b.where(mask, x, y) if mask else x
        y = b.elementwise(function, b.where(so_far, y, other) if so_far else y, other)
        so_far = b.elementwise("or", so_far, mask) if so_far and mask else None
    return y


@layer("Concatenate", takes_integers=True)
def _concatenate(b: Builder, call: Call, tensors: Tensor | list[Tensor]) -> Masked:
    parts, axis = _alike(b, call, tensors), call.options.integer("axis", -1)
    y = b.concat(parts, axis)
    if not any(call.masks[: len(parts)]):
        return Masked(y, None)
    columns = []
    for x, mask in zip(parts, call.masks):
        column = b.tensor(True, bool) if mask is None else mask if mask.rank == x.rank else b.unsqueeze(mask, [-1])
        columns.append(b.broadcast(column, x.shape))
    return Masked(y, b.reduce("min" if call.layer.version == 2 else "max", b.concat(columns, axis), [-1]))


@layer("Dot")
def _dot(b: Builder, call: Call, tensors: list[Tensor]) -> Tensor:
    parts = _alike(b, call, tensors)
    b.check.that(len(parts) == 2 and all(2 <= x.rank <= 10 for x in parts), "it takes two tensors, each with a batch")
    axes = [normalize_axis(axis, x.rank) for axis, x in zip(call.options.integers("axes", 2), parts)]
    b.check.that(0 not in axes, "it cannot sum over the batch")
    if call.options.flag("normalize"):
        smallest = 1e-6 if call.layer.version == 2 else 1e-7
        parts = [b.apply(layers.L2Normalize((axis,), min_norm=smallest), x) for x, axis in zip(parts, axes)]
    kept = ["abcdefgh"[: parts[0].rank - 2], "ijklmnop"[: parts[1].rank - 2]]
    left, right = (f"y{labels[: axis - 1]}z{labels[axis - 1 :]}" for labels, axis in zip(kept, axes))
    y = einsum(b, f"{left},{right}->y{''.join(kept)}", *parts)
    return b.unsqueeze(y, [1]) if y.rank == 1 else y
