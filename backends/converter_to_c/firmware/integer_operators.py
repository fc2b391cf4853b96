"""The rules for the integer layers that multiply by no weights."""

import math

import numpy as np

from converter.ir import Array, Builder, Tensor, TensorType, layers
from converter.quantization import encodings
from converter.quantization.arithmetic import BYTE_ADDITION_BITS
from converter.quantization.fixed_point import logistic, tanh
from converter.quantization.recurrent import curve_table
from converter.quantization.scaling import every_value, fixed_multiplier
from converter_to_c.firmware import packing
from converter_to_c.firmware.kernels import POINTER_BYTES, ElementKernel, RowKernel
from converter_to_c.firmware.structures import BinaryS8, CurveS16, Encoding, Factor, PoolS8, SumPixelsS8
from converter_to_c.firmware.windows import has_cells_in_every_window, has_fixed_sizes, on_image, on_vectors
from converter_to_c.kernels.integer_sums import is_byte
from converter_to_c.processor import Site
from converter_to_c.selection import integer_operators as on_desktops
from converter_to_c.selection.operands import are_constant, value_of

_MAX_SUMMED_CELLS = 2**22
_ARITHMETIC = [layers.Elementwise(function) for function in ("add", "sub", "mul")]
_CURVE_BITS = range(7)


def integer_operator(site: Site, operator: layers.IntegerOperator, *inputs: Tensor) -> Tensor | None:
    has_one_scale = all(encoding and encoding.axis is None for encoding in operator.encodings)
    has_bytes = all(is_byte(dtype) for dtype in (operator.dtype, *(x.dtype for x in inputs)))
    if has_one_scale and has_bytes and has_fixed_sizes(*inputs):
        if isinstance(operator.layer, layers.AveragePool):
            return _average_pool(site.b, operator, operator.layer, *inputs)
        if operator.layer.is_pointwise and (
            y := _tabulated(site.b, operator, *inputs) or _binary(site.b, operator, *inputs)
        ):
            return y
    is_arithmetic = has_bytes and operator.layer in _ARITHMETIC
    if is_arithmetic or isinstance(operator.layer, layers.MaxPool | layers.AveragePool):
        return None  # The desktop's kernels for these need its vectors.
    return on_desktops.integer_operator(site, operator, *inputs)


def max_pool(site: Site, pool: layers.MaxPool, x: Tensor) -> Tensor | None:
    limits = np.iinfo(x.dtype)
    return _pool(site.b, pool, x, limits.min, limits.max)


def sum_over_pixels(site: Site, layer: layers.Reduce, x: Tensor) -> Tensor | None:
    """For the sums with which a mean starts: of the bytes as int32, perhaps less their zero point."""
    b, zero_point = site.b, 0
    if layer.function != "sum" or x.dtype != np.int32 or x.rank < 3 or not has_fixed_sizes(x):
        return None
    if x.shape[0] != 1 or set(layer.axes) - {0} != set(range(1, x.rank - 1)):
        return None
    node = b.producer(x)
    if (
        node
        and node.layer == layers.Elementwise("sub")
        and are_constant(node.inputs[1])
        and node.inputs[1].type.size == 1
    ):
        zero_point, node = int(value_of(node.inputs[1]).item()), b.producer(node.inputs[0])
    if not node or not isinstance(node.layer, layers.Cast) or not is_byte(node.inputs[0].dtype):
        return None
    (image,), placement = node.inputs, on_vectors(x.type)
    if image.shape != x.shape or placement.pixels > _MAX_SUMMED_CELLS or abs(zero_point) > 255:
        return None
    w = placement.window
    kernel = RowKernel(
        function="sum_pixels_s8",
        header="pool_s8.h",
        params=SumPixelsS8(w.width, w.channels, image.dtype == np.uint8, -zero_point * placement.pixels),
        results=(layer.infer(b.check, x.type),),
        caption="Sum over the image",
        has_constants=False,
        window=w,
        steps=placement.steps,
        gives_rows=False,
    )
    return b.apply(kernel, image)


def computed_curve(site: Site, layer: layers.Gather, table: Tensor, x: Tensor) -> Tensor | None:
    """A recurrent layer's table of 128 kB gives way to the arithmetic that filled it."""
    if table.value is None or table.shape != (2**16,) or not table.dtype == x.dtype == np.int16:
        return None
    for function in (logistic, tanh) if has_fixed_sizes(x) else ():
        for bits in _CURVE_BITS:
            if np.array_equal(table.value, value_of(curve_table(function, bits))):
                kernel = ElementKernel(
                    function="curve_s16",
                    header="fixed_point.h",
                    params=CurveS16(function is tanh, bits),
                    results=(TensorType(x.dtype, x.shape),),
                    caption=f"{function.__name__}, int16",
                    has_constants=False,
                )
                return site.b.apply(kernel, x)
    return None


def as_factor(real: float) -> Factor | None:
    multiplier, shift = map(int, fixed_multiplier(real))
    return Factor(multiplier, shift - 31) if multiplier >= 2**30 and shift >= 2 else None


def _average_pool(b: Builder, operator: layers.IntegerOperator, pool: layers.AveragePool, x: Tensor) -> Tensor | None:
    keeps_encoding = operator.encodings[0] == operator.output and x.dtype == operator.dtype
    if not keeps_encoding or pool.counted_pads is not None or math.prod(map(int, pool.kernel)) > _MAX_SUMMED_CELLS:
        return None
    out = on_desktops.output_encoding(operator)
    return _pool(b, pool, x, out.low, out.high)


def _pool(b: Builder, pool: layers.MaxPool | layers.AveragePool, x: Tensor, low: int, high: int) -> Tensor | None:
    result = TensorType(x.dtype, pool.infer(b.check, TensorType(np.float32, x.shape)).shape)
    placement = on_image(pool, pool.kernel, x.type, result)
    if placement is None or not has_cells_in_every_window(placement):
        return None
    kernel = RowKernel(
        function="pool_s8",
        header="pool_s8.h",
        params=PoolS8(placement.window, x.dtype == np.uint8, isinstance(pool, layers.AveragePool), low, high),
        results=(result,),
        caption=f"{pool.title(x)}, {x.dtype}",
        scratch=POINTER_BYTES * placement.window.kernel_height,
        has_constants=False,
        **placement._asdict(),
    )
    return b.apply(kernel, x)


def _tabulated(b: Builder, operator: layers.IntegerOperator, *inputs: Tensor) -> Tensor | None:
    """A function of one tensor, and perhaps of single numbers, is a table of its 256 answers."""
    varying = [x for x in inputs if x.value is None or x.type.size != 1]
    if len(varying) != 1 or any(x.rank > varying[0].rank for x in inputs):
        return None
    (x,) = varying
    arguments = [every_value(x.dtype) if other is x else value_of(other).reshape(()) for other in inputs]
    with np.errstate(all="ignore"):
        table = np.asarray(operator.evaluate(*arguments))
    kernel = ElementKernel(
        function="look_up_s8",
        header="elementwise_s8.h",
        params=None,
        results=(TensorType(operator.dtype, x.shape),),
        caption=operator.title(*inputs),
    )
    return b.apply(kernel, x, b.constant(table))


def _binary(b: Builder, operator: layers.IntegerOperator, *inputs: Tensor) -> Tensor | None:
    """The same steps as in `converter.quantization.arithmetic`."""
    layer, out = operator.layer, on_desktops.output_encoding(operator)
    if not isinstance(layer, layers.Elementwise) or layer not in _ARITHMETIC:
        return None
    if operator.rounding != "twice" or len(inputs) != 2 or inputs[0].dtype != operator.dtype:
        return None
    sources = [encodings.Encoding.of(Tensor(TensorType(x.dtype, (), q))) for x, q in zip(inputs, operator.encodings)]
    tables = [every_value(source.dtype).astype(np.int32) - source.zero_point for source in sources]
    scales = [float(source.scale) for source in sources]
    if layer.function == "mul":
        factor = as_factor(scales[0] * scales[1] / float(out.scale))
    else:
        common = 2 * max(scales)
        tables = [_rescaled(steps << BYTE_ADDITION_BITS, scale / common) for steps, scale in zip(tables, scales)]
        tables[1] = -tables[1] if layer.function == "sub" else tables[1]
        factor = as_factor(common / 2**BYTE_ADDITION_BITS / float(out.scale))

    result = operator.infer(b.check, *(x.type for x in inputs))
    first, second = (0, 1) if inputs[0].type.size == result.size else (1, 0)
    period = int(inputs[second].type.size)
    repeats_whole = math.prod(map(int, result.shape[result.rank - _rank_after_ones(inputs[second]) :])) == period
    if factor is None or inputs[first].type.size != result.size or not repeats_whole:
        return None
    encoding = Encoding(out.zero_point, out.low, out.high, factor.shift < 1)
    kernel = ElementKernel(
        function="binary_s8",
        header="elementwise_s8.h",
        params=BinaryS8(layer.function == "mul", period, factor, encoding),
        results=(TensorType(result.dtype, result.shape),),
        caption=operator.title(*inputs),
    )
    return b.apply(kernel, inputs[first], inputs[second], b.constant(packing.joined(tables[first], tables[second])))


def _rank_after_ones(x: Tensor) -> int:
    return next((x.rank - axis for axis, size in enumerate(x.shape) if size != 1), 0)


def _rescaled(steps: Array, real: float) -> Array:
    wide = encodings.INT32
    return layers.Requantize("twice", 0, wide.low, wide.high, wide.dtype).evaluate(steps, *fixed_multiplier(real))
