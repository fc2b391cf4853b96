"""Spectrograms and their mel coefficients."""

from flatbuffers import flexbuffers

from .draw import generator


@generator
def speech_features(d):
    window = d.choice([64, 100, 127, 256])
    sound = d.input(d.values([window + d.randint(0, 300), d.randint(1, 2)]), [0] if d.is_dynamic else [])
    framing = {"window_size": window, "stride": d.randint(20, 300), "magnitude_squared": d.chance()}
    powers = d.op("AudioSpectrogram", sound, custom=bytes(flexbuffers.Dumps(framing)))
    bands = {
        "lower_frequency_limit": d.choice([0.0, 20.0, 125.5]),
        "upper_frequency_limit": d.choice([3000.0, 4000.0, 7600.7]),
        "filterbank_channel_count": d.randint(10, 40),
        "dct_coefficient_count": d.randint(1, 10),
    }
    rate = d.either(d.choice([8000, 16000, 44100]))
    return [powers, d.op("Mfcc", powers, rate, custom=bytes(flexbuffers.Dumps(bands)))]
