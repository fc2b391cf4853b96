"""A float convolution as one matrix product, after a padded copy of its input where that pays."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Dim, Shape, Tensor, layers
from converter.ir.windows import Pads, extent
from converter_to_c.kernels.gemm import FEW_CHANNELS, PackedGemm
from converter_to_c.kernels.rows import RowPad
from converter_to_c.selection.operands import value_of
from converter_to_c.selection.zeros import skips_zeros

_MIN_UNCOPIED_WIDTH, _MAX_UNCOPIED_WEIGHTS = 48, 1024


def direct_convolution(b: Builder, layer: layers.Conv, x: Tensor, weights: Tensor) -> Tensor:
    if _reads_padding_itself(layer, x, weights):
        return b.apply(PackedGemm(layer), x, weights)
    unpadded = replace(layer, pads=((0, 0),) * len(layer.pads))
    kernel = PackedGemm(unpadded, is_sparse=skips_zeros(b, x, weights, layer.groups))
    return b.apply(kernel, padded(b, x, ((0, 0), *layer.pads, (0, 0))), weights)


def _reads_padding_itself(layer: layers.Conv, x: Tensor, weights: Tensor) -> bool:
    """A padded copy pays where each pixel takes much work, or where many pixels lie at the border.

    Skipped padding would also hide the NaN that an infinite weight gives there.
    """
    if x.rank != 4 or x.shape[-1] not in range(FEW_CHANNELS + 1) or not np.isfinite(value_of(weights)).all():
        return False
    is_narrow = output_size(layer, x, weights.shape, -1) in range(_MIN_UNCOPIED_WIDTH)
    return not is_narrow and value_of(weights).size <= _MAX_UNCOPIED_WEIGHTS


def output_size(layer: layers.Conv, x: Tensor, filters: Shape, axis: int) -> Dim:
    """Along a spatial axis, which counts from the last as -1."""
    room = x.shape[axis - 1] + sum(layer.pads[axis]) - extent(filters[axis], layer.dilations[axis])
    return room // layer.strides[axis] + 1


def padded(b: Builder, x: Tensor, pads: Pads) -> Tensor:
    """Pads before a Transpose, which the convolution can then read through."""
    if all(pair == (0, 0) for pair in pads):
        return x
    if (node := b.producer(x)) and isinstance(node.layer, layers.Transpose):
        order = node.layer.order
        return b.transpose(padded(b, node.inputs[0], tuple(pads[order.index(i)] for i in range(x.rank))), order)
    return b.apply(RowPad(pads), x)
