"""The rules and the exporters, by family. Importing this fills the tables."""

from . import (  # noqa: F401
    convolution,
    elementwise,
    formulas,
    general,
    indexing,
    integer_arithmetic,
    linear,
    movement,
    normalization,
    pooling,
    quantization,
    reduction,
    resize,
    suppression,
)
