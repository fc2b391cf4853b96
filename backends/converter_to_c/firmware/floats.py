"""The rules for float32 convolutions, fully connected layers and pooling."""

import math
from dataclasses import replace

import numpy as np

from converter.ir import Array, Builder, Tensor, TensorType, layers
from converter_to_c.firmware import packing
from converter_to_c.firmware.kernels import POINTER_BYTES, RowKernel
from converter_to_c.firmware.structures import ConvF32, PoolF32
from converter_to_c.firmware.windows import Placement, has_cells_in_every_window, has_fixed_sizes, on_image, on_vectors
from converter_to_c.processor import Site
from converter_to_c.selection.operands import are_constant, value_of


def weighted_sums(
    site: Site, layer: layers.Conv | layers.FullyConnected, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    if x.dtype != np.float32 or not are_constant(weights, *bias) or not has_fixed_sizes(x):
        return None
    result = layer.infer(site.b.check, *(operand.type for operand in (x, weights, *bias)))
    matrix = packing.as_patches(value_of(weights))
    offsets = value_of(bias[0]) if bias else np.zeros(len(matrix), np.float32)
    if isinstance(layer, layers.Conv):
        placement, groups = on_image(layer, weights.shape[2:], x.type, result), layer.groups
    else:
        placement, groups = on_vectors(x.type), 1
    # The kernels skip the padding, whose zeros would turn an infinite weight into NaN.
    if placement is None or not np.isfinite(matrix).all():
        return None
    title = layer.title(x, weights)
    if groups == 1:
        return _add_sums(site.b, "conv_f32", title, x, packing.float_weights(matrix, offsets), placement, result)
    if groups == x.shape[-1] == len(matrix):
        return _add_sums(site.b, "depthwise_f32", title, x, np.append(offsets, matrix.T), placement, result)
    return None


def clamp(site: Site, layer: layers.Elementwise, x: Tensor, *limits: Tensor) -> Tensor | None:
    """A ReLU or a clip joins the kernel before it."""
    kernel = site.producer.layer if site.producer else None
    if not site.producer or not isinstance(kernel, RowKernel) or not isinstance(kernel.params, ConvF32):
        return None
    if (kernel.params.low, kernel.params.high) != (-math.inf, math.inf):
        return None
    if layer.function == "relu":
        low, high = 0.0, math.inf
    elif layer.function == "clip" and are_constant(*limits) and all(limit.rank == 0 for limit in limits):
        low, high = (float(value_of(limit)) for limit in limits)
    else:
        return None
    if not low <= high:
        return None
    caption = f"{kernel.caption} + {layer.title(x, *limits)}"
    clamping = replace(kernel, params=kernel.params._replace(low=low, high=high), caption=caption)
    return site.replace_producer(clamping, site.producer.inputs)


def pool(site: Site, layer: layers.MaxPool | layers.AveragePool, x: Tensor) -> Tensor | None:
    is_average = isinstance(layer, layers.AveragePool)
    counts_padding = isinstance(layer, layers.AveragePool) and layer.counted_pads is not None
    if x.dtype != np.float32 or not has_fixed_sizes(x) or counts_padding:
        return None
    result = layer.infer(site.b.check, x.type)
    placement = on_image(layer, layer.kernel, x.type, result)
    if placement is None or not has_cells_in_every_window(placement):
        return None
    kernel = RowKernel(
        function="pool_f32",
        header="images_f32.h",
        params=PoolF32(placement.window, is_average),
        results=(result,),
        caption=layer.title(x),
        scratch=POINTER_BYTES * placement.window.kernel_height,
        has_constants=False,
        **placement._asdict(),
    )
    return site.b.apply(kernel, x)


def _add_sums(
    b: Builder, function: str, title: str, x: Tensor, constants: Array, placement: Placement, result: TensorType
) -> Tensor:
    w = placement.window
    terms = w.kernel_height * w.kernel_width * (w.channels if function == "conv_f32" else 1)
    kernel = RowKernel(
        function=function,
        header="images_f32.h",
        params=ConvF32(w, int(result.shape[-1]), -math.inf, math.inf),
        results=(result,),
        caption=title,
        operations=2 * int(result.size) * terms,
        scratch=POINTER_BYTES * w.kernel_height,
        **placement._asdict(),
    )
    return b.apply(kernel, x, b.constant(constants))
