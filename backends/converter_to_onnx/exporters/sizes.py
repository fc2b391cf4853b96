"""Between dimensions and data."""

import numpy as np

from converter.ir import Tensor, layers

from ..program import Value
from ..table import EXPORTERS
from ..writer import Writer


@EXPORTERS.register(layers.Sizes)
def sizes(w: Writer, layer: layers.Sizes) -> Value:
    vector = w.cast(layer.values, layer.dtype)
    return vector if len(layer.shape) == 1 else w.op("Reshape", vector, layer.shape)


@EXPORTERS.register(layers.ReadSizes)
def read_sizes(w: Writer, layer: layers.ReadSizes, x: Tensor) -> tuple[()]:
    vector = w.cast(x if x.rank == 1 else w.op("Reshape", x, [-1]), np.int64)
    for index, symbol in enumerate(layer.names):
        w.bind(symbol, vector if len(layer.names) == 1 else w.op("Gather", vector, [index]))
    return ()


@EXPORTERS.register(layers.Iota)
def iota(w: Writer, layer: layers.Iota) -> Value:
    return w.op("Range", 0, w.scalar(layer.count), 1)
