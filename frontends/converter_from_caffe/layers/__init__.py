"""The lowerings, by family. Importing a module registers its layers."""

from . import (  # noqa: F401
    arithmetic,
    convolution,
    detection,
    movement,
    normalization,
    pooling,
    proposals,
    recurrent,
    resampling,
    selection,
    video,
    yolo,
)
