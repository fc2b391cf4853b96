"""The lowerings, by family. Importing a family enters its operators in the table."""

from converter_from_paddle.ops import (  # noqa: F401
    activations,
    arithmetic,
    arrays,
    boxes,
    control,
    convolution,
    creation,
    decoding,
    indexing,
    interpolation,
    linear,
    normalization,
    pooling,
    quantization,
    recurrent,
    reduction,
    sampling,
    sequence_cells,
    sequences,
    shapes,
    slicing,
    suppression,
    two_stage,
)
from converter_from_paddle.table import SIGNATURES, TABLE

__all__ = ["SIGNATURES", "TABLE"]
