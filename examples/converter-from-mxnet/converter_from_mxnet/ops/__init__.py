"""The lowerings, by family. Importing a family registers it."""

from converter_from_mxnet.operator import TABLE
from converter_from_mxnet.ops import elementwise, images, indexing, network, recurrent, reductions, shapes, windows

__all__ = ["TABLE", "elementwise", "images", "indexing", "network", "recurrent", "reductions", "shapes", "windows"]
