"""One function for each layer, in files by family. Importing them fills the tables."""

from . import (
    control,
    convolution,
    elementwise,
    formulas,
    indexing,
    linear,
    movement,
    normalization,
    pooling,
    quantization,
    recurrent,
    reduction,
    resize,
    sizes,
    warping,
)

__all__ = [
    "control",
    "convolution",
    "elementwise",
    "formulas",
    "indexing",
    "linear",
    "movement",
    "normalization",
    "pooling",
    "quantization",
    "recurrent",
    "reduction",
    "resize",
    "sizes",
    "warping",
]
