"""The lowerings, by family. Importing a module registers its layers."""

from . import arithmetic, convolution, detection, movement, normalization, pooling, recurrent, resampling, selection

__all__ = [
    "arithmetic",
    "convolution",
    "detection",
    "movement",
    "normalization",
    "pooling",
    "recurrent",
    "resampling",
    "selection",
]
