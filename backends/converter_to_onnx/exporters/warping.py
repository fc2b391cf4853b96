"""Layers that read an image between its cells."""

import numpy as np

from converter.ir import Tensor, TensorType, layers

from ..program import Value
from ..table import EXPORTERS, is_single
from ..writer import Writer


def _is_onnx_grid_sample(layer: layers.GridSample, opset: int, x: TensorType, grid: TensorType) -> bool:
    return opset >= 16 and is_single(x) and x.rank == 4


@EXPORTERS.register(layers.GridSample, when=_is_onnx_grid_sample)
def grid_sample(w: Writer, layer: layers.GridSample, x: Tensor, grid: Tensor) -> Value:
    mode = layer.mode if w.opset >= 20 or layer.mode == "nearest" else f"bi{layer.mode}"
    return w.op("GridSample", x, grid, mode=mode, padding_mode=layer.outside, align_corners=int(layer.align_corners))


def _is_onnx_roi_align(layer: layers.RoiAlign, opset: int, x: TensorType, *_: TensorType) -> bool:
    return 16 <= opset < 22 and is_single(x)  # ONNX Runtime has no kernel for the later version


@EXPORTERS.register(layers.RoiAlign, when=_is_onnx_roi_align)
def roi_align(w: Writer, layer: layers.RoiAlign, x: Tensor, boxes: Tensor, images: Tensor) -> Value:
    return w.op(
        "RoiAlign",
        x,
        boxes,
        w.cast(images, np.int64),
        output_height=layer.bins[0],
        output_width=layer.bins[1],
        spatial_scale=float(layer.scale),
        sampling_ratio=layer.samples,
        coordinate_transformation_mode="half_pixel" if layer.aligned else "output_half_pixel",
    )
