"""Decides which products try to skip the zeros of their input. The kernel still looks at the data first."""

import numpy as np

from converter.ir import Builder, Tensor, layers
from converter_to_c.kernels.gemm import FEW_CHANNELS
from converter_to_c.kernels.packing import PANEL
from converter_to_c.kernels.rows import RowPad
from converter_to_c.kernels.tiling import MIN_SPARSE_PANELS
from converter_to_c.kernels.windows import FloatPool
from converter_to_c.selection.operands import value_of

_MIN_TERMS = 32
_MAX_LAYERS_BACK = 8
_KEEP_ZEROS = (layers.Concat, layers.Reshape, layers.Slice, layers.Transpose, FloatPool, RowPad)


def skips_zeros(b: Builder, x: Tensor, weights: Tensor, groups: int = 1) -> bool:
    """The weights are [output, input, *kernel]. Zero times an infinite one is NaN, and cannot be skipped."""
    filters = value_of(weights)
    if len(filters) // groups < MIN_SPARSE_PANELS * PANEL or filters[0].size < _MIN_TERMS:
        return False
    return filters.shape[1] > FEW_CHANNELS and _has_many_zeros(b, x) and bool(np.isfinite(filters).all())


def _has_many_zeros(b: Builder, x: Tensor) -> bool:
    """Whether it comes from a ReLU, or from booleans as a one-hot code does."""
    for _ in range(_MAX_LAYERS_BACK):
        if (node := b.producer(x)) is None:
            return False
        match node.layer:
            case layers.Elementwise("relu"):
                return True
            case layers.Elementwise("clip"):
                return (low := node.inputs[1].value) is not None and not low.any()
            case layers.Cast():
                return node.inputs[0].dtype == np.bool_
        if not isinstance(node.layer, _KEEP_ZEROS):
            return False
        x = node.inputs[0]
    return False
