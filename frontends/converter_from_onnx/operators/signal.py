"""Fourier transforms. Real signals have a last axis of size 1, and complex ones of size 2."""

import numpy as np

from converter.ir import Builder, Dim, Tensor, dims, layers
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import along_axis, check_rank, scalar, size
from converter_from_onnx.tensors import plain_dtype


@OPERATORS.register("DFT")
def dft(b: Builder, op: Operator, x: Tensor, length: Tensor | None = None, axis: Tensor | None = None) -> Tensor:
    check_rank(b, x, 2)
    inverse, one_sided = op.flag("inverse"), op.flag("onesided")
    chosen = size(b, axis) if axis else op.option("axis", 1 if op.opset < 20 else -2)

    def transform(axis: int) -> Tensor:
        if inverse and one_sided:
            return _real_inverse(b, x, axis, size(b, length) if length else 2 * (x.shape[axis] - 1))
        return _transform(b, x, axis, size(b, length) if length else x.shape[axis], inverse, one_sided)

    b.check.equal(dims.is_zero(chosen + 1), 0, "the last axis holds no signal")
    return along_axis(b, chosen + dims.is_negative(chosen), x.rank - 1, transform)


@OPERATORS.register("STFT")
def stft(
    b: Builder, op: Operator, x: Tensor, step: Tensor, window: Tensor | None = None, length: Tensor | None = None
) -> Tensor:
    check_rank(b, x, 2, 3)
    x = b.unsqueeze(x, [2]) if x.rank == 2 else x
    width, stride = b.as_sizes([size(b, length) if length else window.size if window else x.shape[1], size(b, step)])
    b.check.at_least(dims.minimum(stride - 1, x.shape[1] - width), 0, "the frames do not fit the signal")
    starts = b.mul(b.arange((x.shape[1] - width) // stride + 1), stride)
    frames = b.gather(x, b.add(b.unsqueeze(starts, [1]), b.arange(width)), 1)
    frames = b.mul(frames, b.reshape(window, (width, 1))) if window else frames
    return _transform(b, frames, 2, width, inverse=False, one_sided=op.flag("onesided", True))


@OPERATORS.register("MelWeightMatrix")
def mel_weight_matrix(
    b: Builder, op: Operator, bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor
) -> Tensor:
    """Triangles whose corners lie on whole frequency bins, evenly spaced in mels."""
    count, width = size(b, bands), size(b, length)
    rate, low, high = (b.cast(scalar(b, operand), np.float64) for operand in (rate, low, high))
    low, high = (b.elementwise("log1p", b.div(hertz, 700)) for hertz in (low, high))
    mels = b.add(low, b.mul(b.cast(b.arange(count + 2), np.float64), b.div(b.sub(high, low), count + 2)))
    corners = b.elementwise("floor", b.div(b.mul(b.mul(b.elementwise("expm1", mels), 700), width + 1), rate))
    left, centre, right = (b.narrow(corners, 0, start, count) for start in range(3))
    offsets = b.sub(b.unsqueeze(b.cast(b.arange(width // 2 + 1), np.float64), [1]), centre)
    reach = b.where(b.elementwise("less", offsets, 0), b.sub(centre, left), b.sub(right, centre))
    weights = b.maximum(b.sub(1, b.div(b.elementwise("abs", offsets), b.maximum(reach, 1))), 0)
    return b.cast(weights, plain_dtype(op.option("output_datatype", 1)))


def _transform(b: Builder, x: Tensor, axis: int, length: Dim, inverse: bool, one_sided: bool) -> Tensor:
    b.check.that(int(x.shape[-1]) in (1, 2), "the last axis must have size 1 or 2")
    y = b.apply(layers.FFT(axis, inverse), _with_size(b, _with_size(b, x, axis, length), x.rank - 1, 2))
    return b.narrow(y, axis, 0, y.shape[axis] // 2 + 1) if one_sided else y


def _real_inverse(b: Builder, x: Tensor, axis: int, length: Dim) -> Tensor:
    """The real signal with the half spectrum x, whose other half is its mirrored conjugate."""
    (length,) = b.as_sizes([length])
    half = _with_size(b, _with_size(b, x, axis, length // 2 + 1), x.rank - 1, 2)
    mirrored = b.slice(b.narrow(half, axis, 1, (length - 1) // 2), axis, step=-1)
    spectrum = b.concat([half, b.mul(mirrored, [1, -1])], axis)
    return b.narrow(b.apply(layers.FFT(axis, inverse=True), spectrum), -1, 0, 1)


def _with_size(b: Builder, x: Tensor, axis: int, length: Dim) -> Tensor:
    """x cut, or padded with zeros, at the end of `axis`."""
    return b.pad(x, [(0, length - old if index == axis else 0) for index, old in enumerate(x.shape)])
