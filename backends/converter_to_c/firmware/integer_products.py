"""The rules for convolutions and fully connected layers on 8-bit integers, with or without their requantization."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from converter.ir import Array, Builder, Tensor, TensorType, layers
from converter_to_c.firmware import packing
from converter_to_c.firmware.cpus import Cpu
from converter_to_c.firmware.kernels import POINTER_BYTES, ElementKernel, RowKernel
from converter_to_c.firmware.structures import ConvS8, DepthwiseS8, Encoding, RequantizeWide
from converter_to_c.firmware.windows import Placement, has_fixed_sizes, on_image, on_vectors
from converter_to_c.kernels.integer_sums import is_byte
from converter_to_c.processor import Site
from converter_to_c.selection.operands import are_constant, value_of

_MAX_TILE_BYTES = 1 << 14
_FLOAT64_SHIFTS = range(22, 128)


class _Sums(NamedTuple):
    """An IntegerProduct that a kernel can take."""

    x: Tensor
    zero_point: int
    weights: Array
    """[outputs, terms], less their zero point."""
    signed_weights_zero_point: int
    """Where the weights' zero point lies when they are stored as int8."""
    bias: Array
    placement: Placement
    is_depthwise: bool
    result: TensorType
    title: str


def requantize(cpu: Cpu, site: Site, layer: layers.Requantize, x: Tensor, *scaling: Tensor) -> Tensor | None:
    if not has_fixed_sizes(x) or not are_constant(*scaling) or x.rank == 0:
        return None
    if any(part.rank > x.rank or part.type.size not in (1, x.shape[-1]) for part in scaling):
        return None
    if any(part.type.size != 1 and part.shape[-1] != x.shape[-1] for part in scaling):
        return None
    multipliers, shifts = np.broadcast_arrays(*(value_of(part).astype(np.int64).reshape(-1) for part in scaling))
    producer = site.producer
    if producer and isinstance(producer.layer, layers.IntegerProduct) and is_byte(layer.dtype):
        sums = _find_sums(site.b, producer.layer, *producer.inputs)
        if sums and _can_requantize(layer, multipliers, shifts, sums):
            with site.b.source(*producer.origins):
                return _add_kernel(site.b, cpu, sums, layer, multipliers, shifts)
    return _without_doubles(site.b, layer, x, multipliers, shifts)


def integer_product(cpu: Cpu, site: Site, layer: layers.IntegerProduct, *inputs: Tensor) -> Tensor | None:
    """For the sums that no Requantize has taken along."""
    sums = _find_sums(site.b, layer, *inputs)
    if sums is None or sums.is_depthwise:
        return None
    return _add_kernel(site.b, cpu, sums, None, np.zeros(1), np.zeros(1))


def _find_sums(b: Builder, layer: layers.IntegerProduct, x: Tensor, weights: Tensor, *bias: Tensor) -> _Sums | None:
    has_types = is_byte(x.dtype) and is_byte(weights.dtype) and layer.dtype == np.int32
    if not has_types or not are_constant(weights, *bias) or not has_fixed_sizes(x):
        return None
    product, (zero_point, weights_zero_point) = layer.product, layer.zero_points
    result = layer.infer(b.check, *(operand.type for operand in (x, weights, *bias)))
    centered, is_depthwise = value_of(weights).astype(np.int64) - weights_zero_point, False
    placement: Placement | None = None
    if isinstance(product, layers.FullyConnected):
        placement = on_vectors(x.type)
    elif isinstance(product, layers.MatMul) and weights.rank == 2:
        placement, centered = on_vectors(x.type), centered.T
    elif isinstance(product, layers.Conv) and product.groups in (1, x.shape[-1]):
        product, x = _without_pad(b, product, x, zero_point)
        placement, is_depthwise = on_image(product, weights.shape[2:], x.type, result), product.groups > 1
    if placement is None:
        return None
    matrix = packing.as_patches(centered)
    offsets = value_of(bias[0]).astype(np.int64) if bias else np.zeros(len(matrix), np.int64)
    if np.max(np.abs(offsets) + 255 * np.abs(matrix).sum(1)) + 255 * 255 * matrix.shape[1] >= 2**31:
        return None  # A sum might overflow, which only the generic kernel does in a defined way.
    signed_zero_point = weights_zero_point - 128 if weights.dtype == np.uint8 else weights_zero_point
    title = layer.product.title(x, weights)
    return _Sums(x, zero_point, matrix, signed_zero_point, offsets, placement, is_depthwise, result, title)


def _without_pad(b: Builder, conv: layers.Conv, x: Tensor, zero_point: int) -> tuple[layers.Conv, Tensor]:
    """A Pad that fills with the zero point becomes the convolution's own padding."""
    pad = b.producer(x)
    if not pad or not isinstance(pad.layer, layers.Pad) or pad.layer.mode != "constant" or conv.channel_axis == 1:
        return conv, x
    first, *spatial, last = pad.layer.pads
    if first != (0, 0) or last != (0, 0) or pad.inputs[1].value != zero_point:
        return conv, x
    pads = tuple((own[0] + more[0], own[1] + more[1]) for own, more in zip(conv.pads, spatial))
    return replace(conv, pads=pads), pad.inputs[0]


def _can_requantize(layer: layers.Requantize, multipliers: Array, shifts: Array, sums: _Sums) -> bool:
    if layer.rounding == "float64":
        return not sums.is_depthwise and _fit_float64(multipliers, shifts)
    is_normal = (multipliers >= 2**30) & (multipliers < 2**31) & (shifts >= 2) & (shifts <= 62)
    return layer.rounding == "twice" and bool(np.all(is_normal | (multipliers == 0)))


def _fit_float64(mantissas: Array, shifts: Array) -> bool:
    return bool(np.all((mantissas >= 0) & (mantissas < 2**53) & np.isin(shifts, _FLOAT64_SHIFTS)))


def _add_kernel(
    b: Builder, cpu: Cpu, sums: _Sums, layer: layers.Requantize | None, multipliers: Array, shifts: Array
) -> Tensor:
    outputs = len(sums.weights)
    multipliers, shifts = np.broadcast_to(multipliers, outputs), np.broadcast_to(shifts, outputs)
    out = Encoding(layer.zero_point, layer.low, layer.high) if layer else Encoding()
    if layer and layer.rounding == "twice":
        # A channel whose factor is 0 gets sums of 0 and an ordinary factor.
        vanishes = multipliers == 0
        sums = sums._replace(
            weights=np.where(vanishes[:, None], 0, sums.weights), bias=np.where(vanishes, 0, sums.bias)
        )
        multipliers, shifts = np.where(vanishes, 2**30, multipliers), np.where(vanishes, 1, shifts - 31)
        out = out._replace(has_large_factor=bool(np.any(shifts < 1)))
    x, params, constants, scratch = (
        _depthwise(b, cpu, sums, out, multipliers, shifts)
        if sums.is_depthwise
        else _dense(cpu, sums, layer, out, multipliers, shifts)
    )
    function, dtype = "depthwise_s8" if sums.is_depthwise else "conv_s8", layer.dtype if layer else sums.result.dtype
    kernel = RowKernel(
        function=function,
        header=f"{function}.h",
        params=params,
        results=(TensorType(dtype, sums.result.shape),),
        caption=f"{sums.title}, {x.dtype}",
        operations=2 * int(sums.result.size) * sums.weights.shape[1],
        scratch=scratch,
        window=params.w,
        steps=sums.placement.steps,
        images=sums.placement.images,
    )
    return b.apply(kernel, x, b.constant(constants))


def _dense(
    cpu: Cpu, sums: _Sums, layer: layers.Requantize | None, out: Encoding, multipliers: Array, shifts: Array
) -> tuple[Tensor, ConvS8, Array, int]:
    """The kernel's input, parameters, constants and scratch bytes."""
    w, (outputs, terms), is_unsigned = sums.placement.window, sums.weights.shape, sums.x.dtype == np.uint8
    signed_zero_point = sums.zero_point - 128 if is_unsigned else sums.zero_point
    bias = sums.bias - signed_zero_point * sums.weights.sum(1)
    weights = packing.in_chunks(sums.weights + sums.signed_weights_zero_point, cpu.chunk)
    depth, pads = weights[0, :, 0].size, w.pad_left > 0 or w.pad_top > 0

    params = ConvS8(w, outputs, is_unsigned, sums.zero_point, sums.signed_weights_zero_point, "KEEPS_SUMS", False, out)
    if layer and layer.rounding == "float64":
        low_bits = (multipliers % 2**21).astype(np.uint32)
        constants = packing.joined(packing.channel_data(bias, multipliers >> 21, shifts), weights, low_bits)
        params = params._replace(result="ROUNDS_AS_FLOAT64")
    else:
        constants = packing.joined(packing.channel_data(bias, multipliers, shifts), weights)
    if layer and layer.rounding == "twice":
        has_tile = cpu.has_pixel_tiles and sums.placement.pixels >= 4 and 8 * depth <= _MAX_TILE_BYTES
        params = params._replace(result="ROUNDS_TWICE", has_tile=has_tile)

    last_row, last_column = (sums.placement.steps - 1) * w.stride_y, (w.out_width - 1) * w.stride_x + w.kernel_width - 1
    stays_inside = not pads and last_row < w.height and last_column < w.width
    reads_in_place = stays_inside and w.kernel_height == w.dilation_x == 1 and terms == depth and not is_unsigned
    patches = 9 if params.has_tile else 0 if reads_in_place else 1
    return sums.x, params, constants, POINTER_BYTES * w.kernel_height + patches * depth


def _depthwise(
    b: Builder, cpu: Cpu, sums: _Sums, out: Encoding, multipliers: Array, shifts: Array
) -> tuple[Tensor, DepthwiseS8, Array, int]:
    x, (channels, taps) = sums.x, sums.weights.shape
    if repeats := channels // sums.placement.window.channels - 1:
        x = b.gather(x, b.constant(np.arange(channels, dtype=np.int32) // (repeats + 1)), x.rank - 1)
    w = sums.placement.window._replace(channels=channels)
    data = packing.channel_data(sums.bias - sums.zero_point * sums.weights.sum(1), multipliers, shifts)
    constants = packing.joined(data, packing.depthwise_weights(sums.weights, cpu.chunk))
    scratch = POINTER_BYTES * (w.kernel_height + taps) + channels
    return x, DepthwiseS8(w, x.dtype == np.uint8, sums.zero_point, out), constants, scratch


def _without_doubles(b: Builder, layer: layers.Requantize, x: Tensor, mantissas: Array, shifts: Array) -> Tensor | None:
    has_types = x.dtype in (np.int32, np.int64) and layer.dtype.itemsize <= 2
    if layer.rounding != "float64" or not has_types or not _fit_float64(mantissas, shifts):
        return None
    out = Encoding(layer.zero_point, layer.low, layer.high)
    kernel = ElementKernel(
        function="requantize_wide",
        header="requantize_wide.h",
        params=RequantizeWide(len(shifts), x.dtype.itemsize, layer.dtype.itemsize, out),
        results=(TensorType(layer.dtype, x.shape),),
        caption="Requantize",
    )
    words = np.column_stack([mantissas & 0xFFFFFFFF, mantissas >> 32, shifts]).astype(np.uint32)
    return b.apply(kernel, x, b.constant(packing.joined(words)))
