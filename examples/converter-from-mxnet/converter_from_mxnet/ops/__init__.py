"""The lowerings, by family. Importing a family registers it."""

from converter_from_mxnet.operator import TABLE
from converter_from_mxnet.ops import (
    detection,
    elementwise,
    images,
    indexing,
    network,
    recurrent,
    reductions,
    shapes,
    windows,
)

__all__ = [
    "TABLE",
    "detection",
    "elementwise",
    "images",
    "indexing",
    "network",
    "recurrent",
    "reductions",
    "shapes",
    "windows",
]
