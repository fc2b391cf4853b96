"""Changes of element type, and complex numbers."""

import numpy as np

from converter.ir import Builder, DType, Tensor, layers
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import dequantize, fixed, pad_end, with_imaginary_zero


@register("DENSIFY", "QUANTIZE")
def identity(b: Builder, op: Op, x: Tensor) -> Tensor:
    """The reader has made weights dense already, and quantizing keeps the real value."""
    return x


@register("DEQUANTIZE")
def to_float(b: Builder, op: Op, x: Tensor) -> Tensor:
    b.check.that(x.dtype.kind == "f" or x.quantization is not None, "its input has no scale")
    return dequantize(b, x)


@register("CAST")
def cast(b: Builder, op: Op, x: Tensor) -> Tensor:
    op.options.ignore("in_data_type", "out_data_type")
    dtype = op.output_dtype()
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c":
        x = complex_parts(b, x)[0]
    if dtype.kind == "c":
        return b.apply(layers.Bitcast(dtype), with_imaginary_zero(b, b.cast(x, np.finfo(dtype).dtype)))
    return _saturate(b, x, dtype) if x.dtype.kind == "f" and dtype.kind in "iu" else b.cast(x, dtype)


def _saturate(b: Builder, x: Tensor, dtype: DType) -> Tensor:
    """Floats past the range become its ends, and NaN becomes zero."""
    limits, x = np.iinfo(dtype), b.cast(x, np.promote_types(x.dtype, np.float32))
    below_top = b.where(b.elementwise("less", x, float(limits.max)), b.maximum(x, float(limits.min)), 0)
    return b.where(b.elementwise("greater_equal", x, float(limits.max)), limits.max, b.cast(below_top, dtype))


@register("BITCAST")
def bitcast(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.apply(layers.Bitcast(op.output_dtype()), x)


@register("RFFT2D")
def rfft2d(b: Builder, op: Op, x: Tensor, lengths: Tensor) -> Tensor:
    b.check.equal(lengths.size, 2, "needs two lengths")
    height, width = fixed(b, lengths, "length")
    signal = with_imaginary_zero(b, pad_end(b, pad_end(b, x, -2, height), -1, width))
    spectrum = b.narrow(b.apply(layers.FFT(x.rank - 1), signal), -2, 0, width // 2 + 1)
    if height > 1:
        spectrum = b.apply(layers.FFT(x.rank - 2), spectrum)
    return b.apply(layers.Bitcast(op.output_dtype()), spectrum)


@register("REAL", "IMAG")
def part(b: Builder, op: Op, z: Tensor) -> Tensor:
    real, imaginary = complex_parts(b, z)
    return real if op.type == "REAL" else imaginary


@register("COMPLEX_ABS")
def magnitude(b: Builder, op: Op, z: Tensor) -> Tensor:
    real, imaginary = complex_parts(b, z)
    return b.elementwise("sqrt", b.add(b.mul(real, real), b.mul(imaginary, imaginary)))


def complex_parts(b: Builder, z: Tensor) -> list[Tensor]:
    return b.unstack(as_pairs(b, z), -1)


def as_pairs(b: Builder, z: Tensor) -> Tensor:
    """(real, imaginary) in a last axis. It goes back to the floats that made z, as few targets have complex tensors."""
    b.check.same_dtype(z.type, kinds="c")
    if node := b.producer(z):
        match node.layer:
            case layers.Bitcast() if node.inputs[0].dtype == np.finfo(z.dtype).dtype:
                return node.inputs[0]
            case layers.Reshape(shape):
                return b.reshape(as_pairs(b, node.inputs[0]), (*shape, 2))
            case layers.Transpose(order):
                return b.transpose(as_pairs(b, node.inputs[0]), (*order, -1))
            case layers.Slice(starts, shape, steps):
                return b.apply(layers.Slice((*starts, 0), (*shape, 2), (*steps, 1)), as_pairs(b, node.inputs[0]))
    return b.apply(layers.Bitcast(np.finfo(z.dtype).dtype), z)
