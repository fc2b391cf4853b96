"""Kernels for the layers that take no chain after them."""

from collections.abc import Callable, Sequence

import numpy as np

from converter.ir import Layer, Tensor, layers, with_dim
from converter.ir.dims import ceil_div, is_at_least, maximum, minimum, product
from converter_to_numpy.kernels import elementwise, movement, reduction, resize
from converter_to_numpy.kernels.common import BLOCK, BoundCalls
from converter_to_numpy.selection.call import KernelCall, Packed
from converter_to_numpy.selection.integers import choose_requantize

_MIN_SUMMED_BY_BLAS = 4096


def choose_other(layer: Layer, inputs: Sequence[Tensor], out: Tensor) -> KernelCall | None:
    def strided(kernel: Callable[..., BoundCalls], **options: object) -> KernelCall:
        return KernelCall(kernel, inputs, options, reads_strided=True, writes_strided=True)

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
            return KernelCall(movement.pad_axis, inputs[:1], {"axis": axes[0], "pad": pads[axes[0]], "mode": mode})
        case layers.Reshape():
            return KernelCall(movement.reshape, inputs, reads_strided=True)
        case layers.Gather(axis) if inputs[1].rank:
            is_embedding = (inputs[0].rank, axis) == (2, 0) and not is_at_least(15, inputs[0].shape[1])
            table = Packed(inputs[0], (0, 1), 0) if is_embedding else inputs[0]
            return KernelCall(movement.gather, [table, inputs[1]], {"axis": axis}, inputs[1].size * 8)
        case layers.Reduce("sum" | "mean" as function, summed) if out.dtype in (np.float32, np.float64):
            return _sum_or_mean(inputs[0], tuple(sorted(summed)), mean=function == "mean")
        case layers.Softmax(axis, log=False):
            summary = product(with_dim(out.shape, axis)) * out.dtype.itemsize
            return KernelCall(reduction.softmax, inputs, {"axis": axis}, summary, overwrites=inputs)
        case layers.Resize(axes=[axis]):
            return _resize(layer, axis, inputs[0], out)
        case layers.Requantize():
            return choose_requantize(layer, inputs, out)
    return None


def _sum_or_mean(x: Tensor, axes: tuple[int, ...], *, mean: bool) -> KernelCall:
    options = {"axes": axes, "mean": mean}
    if axes and axes == tuple(range(axes[0], x.rank - 1)) and x.size not in range(_MIN_SUMMED_BY_BLAS):
        scratch = ceil_div(x.size, reduction.MIN_RUN) * x.dtype.itemsize
        return KernelCall(reduction.sum_or_mean_of_rows, [x], options, scratch)
    return KernelCall(reduction.sum_or_mean, [x], options)


def _resize(layer: layers.Resize, axis: int, x: Tensor, out: Tensor) -> KernelCall:
    options: dict[str, object] = {"axis": axis, "mode": layer.mode, "coordinates": layer.coordinates}
    if layer.ratios:
        options["ratio"] = layer.ratios[0]
    if layer.mode == "nearest":
        return KernelCall(resize.resize, [x], options | {"rounding": layer.rounding})
    if layer.mode == "cubic":
        options["cubic_coefficient"] = layer.cubic_coefficient
    block = minimum(out.size, maximum(product(out.shape[axis + 1 :]), BLOCK))
    return KernelCall(resize.resize, [x], options, block * out.dtype.itemsize)
