"""MediaPipe's custom operators. Their options are C structures of int32."""

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Shape, Tensor, dims, layers, windows
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import activation, check_rank
from converter_from_tflite.ops.linear import conv_transpose_layer

SAME, VALID = 1, 2
ACTIVATIONS = {0: "NONE", 1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6"}
UNDILATED = (1, 1)


@register("Convolution2DTransposeBias")
def conv_transpose_bias(b: Builder, op: Op, x: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
    padding, stride_w, stride_h, *later_fields = _fields(op, 3)
    if any(later_fields[:1]):
        raise UnsupportedError("it has a fused activation, on which MediaPipe's kernels disagree")
    check_rank(x, 4)
    weights, strides = b.transpose(filters, [3, 0, 1, 2]), (stride_h, stride_w)
    declared_input, declared_output = op.record.inputs[0], op.record.outputs[0]
    if declared_input and declared_input.shape[1:] == x.shape[1:] and len(declared_output.shape) == 4:
        sizes: Shape = declared_output.shape[1:3]
    else:
        pads = _pads(padding, x.shape[1:3], weights.shape[2:], strides)
        geometry = zip(x.shape[1:3], strides, weights.shape[2:], pads)
        sizes = tuple((size - 1) * stride + width - sum(pad) for size, stride, width, pad in geometry)
    pads = _pads(padding, sizes, weights.shape[2:], strides)
    return b.apply(conv_transpose_layer(x, weights, strides, UNDILATED, pads, sizes), x, weights, bias)


@register("MaxPoolingWithArgmax2D")
def max_pool_with_argmax(b: Builder, op: Op, x: Tensor) -> tuple[Tensor, Tensor]:
    """The second output is each maximum's place in its window, plus 0.1, as a float."""
    padding, stride_w, stride_h, width, height, fused, *_ = _fields(op, 6)
    check_rank(x, 4)
    kernel, strides = (height, width), (stride_h, stride_w)
    pads = _pads(padding, x.shape[1:3], kernel, strides)
    maxima = b.apply(layers.MaxPool(kernel, strides, UNDILATED, pads, channel_axis=-1), x)
    cells = b.apply(layers.ArgMaxPool(kernel, strides, UNDILATED, pads, channel_axis=-1), x)
    top, left = _window_corners(b, cells, strides, pads)
    rows, columns = b.sub(b.div(cells, x.shape[2]), top), b.sub(b.elementwise("floor_mod", cells, x.shape[2]), left)
    places = b.cast(b.add(b.mul(rows, width), columns), np.float32)
    return activation(b, ACTIVATIONS.get(fused, f"number {fused}"), maxima), b.add(places, 0.1)


@register("MaxUnpooling2D")
def max_unpooling(b: Builder, op: Op, x: Tensor, places: Tensor) -> Tensor:
    """Puts each value at its place in its window. The image grows by the window's size, whatever the strides."""
    if places.dtype != np.float32:
        raise UnsupportedError("only MediaPipe's operator of this name, which has float indices, is supported")
    _, stride_w, stride_h, width, height, *_ = _fields(op, 5)
    check_rank(x, 4)
    batch, rows, columns, channels = x.shape
    sizes, strides = (rows * height, columns * width), (stride_h, stride_w)
    overhangs = ((rows - 1) * (stride_h - height), (columns - 1) * (stride_w - width))
    top, left = _window_corners(b, x, strides, tuple((dims.maximum(cells, 0) // 2, 0) for cells in overhangs))
    places = b.cast(places, np.int64)
    targets = [b.add(top, b.div(places, width)), b.add(left, b.elementwise("trunc_mod", places, width))]
    # What falls outside lands in a spare last row or column.
    inside = [b.clip(target, -1, size) for target, size in zip(targets, sizes)]
    coordinates = [b.align(b.arange(batch), 4, 0), *inside, b.arange(channels)]
    indices = b.stack([b.broadcast(coordinate, x.shape) for coordinate in coordinates], -1)
    y = b.apply(layers.ScatterND(), b.full([batch, sizes[0] + 1, sizes[1] + 1, channels], 0, x.dtype), indices, x)
    return b.narrow(b.narrow(y, 1, 0, sizes[0]), 2, 0, sizes[1])


def _fields(op: Op, least: int) -> list[int]:
    data = op.record.custom_options
    fields: list[int] = np.frombuffer(data, "<i4", len(data) // 4).tolist()
    if len(fields) < least or fields[0] not in (SAME, VALID) or min(fields[1 : min(least, 5)]) < 1:
        raise InvalidModelError("its custom options are not those of MediaPipe's operator")
    return fields


def _pads(padding: int, sizes: Shape, kernel: Shape, strides: tuple[int, int]) -> windows.Pads:
    return windows.same_pads(sizes, kernel, strides, UNDILATED) if padding == SAME else ((0, 0), (0, 0))


def _window_corners(b: Builder, pooled: Tensor, strides: tuple[int, int], pads: windows.Pads) -> list[Tensor]:
    """The first row and column of each cell's window, ready to broadcast against `pooled`."""
    return [
        b.align(b.sub(b.mul(b.arange(pooled.shape[axis]), stride), before), 4, axis)
        for axis, stride, (before, _) in zip((1, 2), strides, pads)
    ]
