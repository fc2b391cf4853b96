"""Fourier transforms, complex numbers, and features of sound."""

from converter.ir import Builder, Tensor, layers
from converter_from_tflite.flex.attributes import flex
from converter_from_tflite.operation import Op
from converter_from_tflite.ops import audio
from converter_from_tflite.ops.common import fixed, pad_end, with_imaginary_zero
from converter_from_tflite.ops.types import as_pairs, complex_parts

RANKS = {"": 1, "2D": 2, "3D": 3}
"""How many axes a transform covers, by the end of its name."""


@flex("Complex")
def make_complex(b: Builder, op: Op, real: Tensor, imaginary: Tensor) -> Tensor:
    real = b.expand(real, imaginary.shape)
    return _from_pairs(b, op, b.stack([real, b.expand(imaginary, real.shape)], -1))


@flex("Conj")
def conjugate(b: Builder, op: Op, z: Tensor) -> Tensor:
    return _from_pairs(b, op, b.mul(as_pairs(b, z), [1, -1]))


@flex("Angle")
def angle(b: Builder, op: Op, z: Tensor) -> Tensor:
    real, imaginary = complex_parts(b, z)
    return b.elementwise("atan2", imaginary, real)


@flex(*(stem + ending for stem in ("FFT", "IFFT") for ending in RANKS))
def complex_transform(b: Builder, op: Op, z: Tensor) -> Tensor:
    pairs = as_pairs(b, z)
    for axis in _axes(b, op, z):
        pairs = b.apply(layers.FFT(axis, inverse=op.type.startswith("I")), pairs)
    return _from_pairs(b, op, pairs)


@flex(*("RFFT" + ending for ending in RANKS))
def real_transform(b: Builder, op: Op, x: Tensor, lengths: Tensor) -> Tensor:
    """Only the first half of the last axis is kept, since the rest mirrors it."""
    *others, last = _axes(b, op, x)
    for axis, length in zip([*others, last], _lengths(b, op, lengths)):
        x = pad_end(b, x, axis, length)
    pairs = b.narrow(b.apply(layers.FFT(last), with_imaginary_zero(b, x)), last, 0, x.shape[last] // 2 + 1)
    for axis in others:
        pairs = b.apply(layers.FFT(axis), pairs)
    return _from_pairs(b, op, pairs)


@flex(*("IRFFT" + ending for ending in RANKS))
def inverse_real_transform(b: Builder, op: Op, z: Tensor, lengths: Tensor) -> Tensor:
    *others, last = _axes(b, op, z)
    *other_lengths, length = _lengths(b, op, lengths)
    pairs = pad_end(b, as_pairs(b, z), last, length // 2 + 1)
    for axis, size in zip(others, other_lengths):
        pairs = b.apply(layers.FFT(axis, inverse=True), pad_end(b, pairs, axis, size))
    mirrored = b.mul(b.slice(pairs, last, (length - 1) // 2, 0, -1), [1, -1])
    return b.gather(b.apply(layers.FFT(last, inverse=True), b.concat([pairs, mirrored], last)), 0, -1)


@flex("AudioSpectrogram", magnitude_squared=False)
def spectrogram(b: Builder, op: Op, sound: Tensor) -> Tensor:
    return audio.spectrogram(b, op.options, sound)


@flex(
    "Mfcc", lower_frequency_limit=20, upper_frequency_limit=4000, filterbank_channel_count=40, dct_coefficient_count=13
)
def mfcc(b: Builder, op: Op, powers: Tensor, sample_rate: Tensor) -> Tensor:
    limits = op.options.number("lower_frequency_limit"), op.options.number("upper_frequency_limit")
    return audio.mfcc(b, op.options, powers, sample_rate, limits)


def _rank(op: Op) -> int:
    return RANKS[op.type.partition("FFT")[2]]


def _axes(b: Builder, op: Op, x: Tensor) -> range:
    b.check.at_least(x.rank, _rank(op), "the input has too few axes")
    return range(x.rank - _rank(op), x.rank)


def _lengths(b: Builder, op: Op, lengths: Tensor) -> list[int]:
    b.check.equal(lengths.size, _rank(op), "needs a length for each axis")
    return fixed(b, lengths, "length")


def _from_pairs(b: Builder, op: Op, pairs: Tensor) -> Tensor:
    return b.apply(layers.Bitcast(op.output_dtype()), pairs)
