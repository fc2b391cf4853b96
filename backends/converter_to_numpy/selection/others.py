"""Kernels for the layers that take no chain after them."""

from collections.abc import Callable, Sequence

import numpy as np

from converter.ir import Array, Layer, Tensor, TensorType, layers, with_dim
from converter.ir.dims import is_at_least, maximum, minimum, product
from converter_to_numpy.kernels import elementwise, movement, reduction, resize
from converter_to_numpy.kernels.chain import Link
from converter_to_numpy.kernels.steps import BLOCK, Steps
from converter_to_numpy.selection.call import Call, Packed
from converter_to_numpy.selection.functions import spare_bytes


def choose_other(layer: Layer, inputs: Sequence[Tensor], out: Tensor) -> Call | None:
    def strided(kernel: Callable[..., Steps], **options: object) -> Call:
        return Call(kernel, inputs, options, reads_strided=True, writes_strided=True)

    match layer:
        case layers.Cast():
            return strided(elementwise.cast)
        case layers.Elementwise("where"):
            return strided(elementwise.where)
        case layers.Concat(axis):
            return strided(movement.concat, axis=axis)
        case layers.Transpose(order):
            return strided(movement.transpose, order=order)
        case layers.Broadcast():
            return strided(movement.broadcast)
        case layers.Slice(starts, _, steps):
            return strided(movement.strided_slice, starts=starts, steps=steps)
        case layers.Pad(pads, "constant"):
            return strided(movement.pad, before=tuple(before for before, _ in pads))
        case layers.Pad(pads, mode) if len(axes := [axis for axis, pad in enumerate(pads) if pad != (0, 0)]) == 1:
            return Call(movement.extend, inputs[:1], {"axis": axes[0], "pad": pads[axes[0]], "mode": mode})
        case layers.Reshape():
            return Call(movement.reshape, inputs, reads_strided=True)
        case layers.Gather(axis) if inputs[1].rank:
            is_embedding = (inputs[0].rank, axis) == (2, 0) and not is_at_least(15, inputs[0].shape[1])
            table = Packed(inputs[0], (0, 1), 0) if is_embedding else inputs[0]
            return Call(movement.gather, [table, inputs[1]], {"axis": axis}, inputs[1].size * 8)
        case layers.Reduce("sum" | "mean" as function, summed) if out.dtype in (np.float32, np.float64):
            return Call(reduction.total, inputs, {"axes": tuple(sorted(summed)), "mean": function == "mean"})
        case layers.Softmax(axis, log=False):
            summary = product(with_dim(out.shape, axis)) * out.dtype.itemsize
            return Call(reduction.softmax, inputs, {"axis": axis}, summary, overwrites=inputs)
        case layers.Resize(axes=[axis]):
            return _resize(layer, axis, inputs[0], out)
        case layers.Requantize():
            return _requantize(layer, inputs, out)
    return None


def _resize(layer: layers.Resize, axis: int, x: Tensor, out: Tensor) -> Call:
    options: dict[str, object] = {"axis": axis, "mode": layer.mode, "coordinates": layer.coordinates}
    if layer.ratios:
        options["ratio"] = layer.ratios[0]
    if layer.mode == "nearest":
        return Call(resize.resize, [x], options | {"rounding": layer.rounding})
    if layer.mode == "cubic":
        options["cubic_coefficient"] = layer.cubic_coefficient
    block = minimum(out.size, maximum(product(out.shape[axis + 1 :]), BLOCK))
    return Call(resize.resize, [x], options, block * out.dtype.itemsize)


def _requantize(layer: layers.Requantize, inputs: Sequence[Tensor], out: Tensor) -> Call | None:
    """Either rounding is one addition and one shift, after a negative product has been lowered."""
    x, multiplier, shift = inputs
    if multiplier.value is None or shift.value is None or layer.rounding == "float64" or x.shape != out.shape:
        return None
    bits = shift.value.astype(np.int64)
    up = np.minimum(bits, {"half_up": 63, "twice": 31, "half_away": 0}[layer.rounding])
    away = (bits > up).astype(np.int64)
    half = ((up > 0) << np.maximum(up - 1, 0)) + (away << np.maximum(bits - 1, 0))
    links: list[Link] = [(np.multiply, ..., _constant(multiplier.value))]
    if layer.low < layer.zero_point and away.any():  # otherwise all that is negative is clipped
        links.append((elementwise.lower_negatives, ..., _constant(away << up)))
    links += [(np.add, ..., _constant(half)), (np.right_shift, ..., _constant(bits))]
    links += [(np.add, ..., layer.zero_point)] * (layer.zero_point != 0)
    links += [(np.maximum, ..., layer.low), (np.minimum, ..., layer.high)]
    scratch = minimum(out.size, BLOCK) * 8 + spare_bytes(links, TensorType(np.int64, out.shape))
    return Call(elementwise.widened, [x], {"chain": links}, scratch, reads_strided=True, writes_strided=True)


def _constant(value: Array) -> Tensor | int:
    if value.size == 1:
        return int(value.flat[0])
    return Tensor(TensorType(np.int64, value.shape), value=value.astype(np.int64))
