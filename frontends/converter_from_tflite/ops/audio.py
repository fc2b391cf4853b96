"""The two custom operators that turn sound into features for speech models."""

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import pad_end, window_cells, with_imaginary_zero
from converter_from_tflite.options import Options, flexbuffer_options

MAX_WINDOW = 2**16
MAX_BANDS = 2**10
SMALLEST_ENERGY = 1e-12


@register("AudioSpectrogram")
def audio_spectrogram(b: Builder, op: Op, sound: Tensor) -> Tensor:
    return spectrogram(b, flexbuffer_options(op.record.custom_options, {"magnitude_squared": False}), sound)


@register("Mfcc")
def audio_mfcc(b: Builder, op: Op, powers: Tensor, sample_rate: Tensor) -> Tensor:
    options = flexbuffer_options(op.record.custom_options, {"lower_frequency_limit": 0})
    # LiteRT drops the fractions of the two limits, which TensorFlow keeps.
    limits = options.integer("lower_frequency_limit"), options.integer("upper_frequency_limit")
    return mfcc(b, options, powers, sample_rate, limits)


def spectrogram(b: Builder, options: Options, sound: Tensor) -> Tensor:
    """From [samples, channels] to [channels, frames, bins], under a periodic Hann window.

    The transform is in float64, as in the frameworks: a logarithm usually follows, and would magnify the rounding.
    """
    window, stride = options.integer("window_size"), options.integer("stride")
    b.check.equal(sound.rank, 2, "the input has the wrong rank")
    if not (2 <= window <= MAX_WINDOW and 1 <= stride < 2**31):
        raise UnsupportedError(f"its window must have 2 to {MAX_WINDOW:,} samples, and its stride must be positive")
    length = 1 << (window - 1).bit_length()
    frames = b.gather(b.transpose(sound, [1, 0]), window_cells(b, sound.shape[0], window, stride, 1), 1)
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(window) / window)
    signal = with_imaginary_zero(b, pad_end(b, b.mul(b.cast(frames, np.float64), hann), 2, length))
    spectrum = b.narrow(b.apply(layers.FFT(2), signal), 2, 0, length // 2 + 1)
    powers = b.cast(b.reduce("sum", b.mul(spectrum, spectrum), [3]), np.float32)
    return powers if options.flag("magnitude_squared") else b.elementwise("sqrt", powers)


def mfcc(b: Builder, options: Options, powers: Tensor, sample_rate: Tensor, limits: tuple[float, float]) -> Tensor:
    """The cosine transform of the logarithms of a spectrogram's mel bands, which lie between `limits` in hertz."""
    bands, count = options.integer("filterbank_channel_count"), options.integer("dct_coefficient_count")
    b.check.equal(powers.rank, 3, "the input has the wrong rank")
    if not (0 <= limits[0] < limits[1] and 1 <= count <= bands <= MAX_BANDS):
        raise InvalidModelError(f"{count} coefficients of {bands} bands from {limits[0]} to {limits[1]} Hz cannot be")
    bins = powers.shape[2]
    bin_width = b.div(b.mul(b.cast(b.reshape(sample_rate, ()), np.float64), 0.5), bins - 1)
    first = b.elementwise("floor", b.add(b.div(limits[0], bin_width), 1.5))
    last = b.elementwise("floor", b.div(limits[1], bin_width))
    numbers = b.unsqueeze(b.cast(b.arange(bins), np.float64), [1])
    is_used = b.elementwise("equal", b.clip(numbers, first, last), numbers)
    is_used = b.elementwise("and", is_used, b.elementwise("less_equal", first, last))
    filters = b.where(is_used, _triangles(b, b.mul(numbers, bin_width), bands, limits), 0)

    energies = b.matmul(b.elementwise("sqrt", powers), b.cast(filters, np.float32))
    cosines = np.sqrt(2 / bands) * np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(count)))
    y = b.matmul(b.elementwise("log", b.maximum(energies, SMALLEST_ENERGY)), b.tensor(cosines, np.float32))
    return b.where(b.elementwise("less", last, bins), y, 0)  # LiteRT gives zeros if the bands end past the last bin


def _triangles(b: Builder, frequencies: Tensor, bands: int, limits: tuple[float, float]) -> Tensor:
    """[bins, bands]: each band's weight rises from its neighbour's centre to its own, evenly on the mel scale."""
    low, high = np.log1p(np.array(limits) / 700)
    places = b.mul(b.sub(b.elementwise("log1p", b.div(frequencies, 700)), low), (bands + 1) / (high - low))
    return b.elementwise("relu", b.sub(1, b.elementwise("abs", b.sub(places, np.arange(1, bands + 1)))))
