"""From Caffe's files to a layer graph."""

import inspect
from functools import cache

import numpy as np

from converter.errors import InvalidModelError
from converter.ir import Builder, Graph
from converter.lowering import look_up, needed_operators
from converter.plugins import ReadRequest

from . import layers  # noqa: F401 (fills the table)
from .caffemodel import read_definition
from .files import find_files
from .net import DATA_SOURCES, build_net
from .prototxt import read_prototxt
from .table import LAYERS
from .wiring import SHARED_MEMORY


def read(request: ReadRequest) -> Graph:
    files = find_files(request.path, request.weights)
    net = build_net(read_prototxt(files.prototxt) if files.prototxt else read_definition(files.caffemodels[0]), files)
    operators = needed_operators(net.operators, net.outputs)
    LAYERS.refuse_unsupported(operators)
    for op in operators:
        if not _takes(op.type, len(op.inputs)):
            raise InvalidModelError(f"{op.type} {op.name!r} cannot take {len(op.inputs)} bottoms")

    b = Builder(request.input_shapes)
    used = {name for op in operators for name in op.inputs}
    values = {}
    for name, shape in net.inputs + [(name, shape) for name, shape in net.fed if name in used]:
        dims = None if shape is None else [size if size > 0 else None for size in shape]
        values[name] = b.input(name, np.float32, dims)
    LAYERS.lower(b, operators, values)
    return b.finish({name: look_up(values, name) for name in net.outputs})


def layer_types() -> list[str]:
    return sorted({*LAYERS.lowerings, *DATA_SOURCES, "Input", "Silence"} - {SHARED_MEMORY})


@cache
def _takes(layer_type: str, bottoms: int) -> bool:
    try:
        inspect.signature(LAYERS.lowerings[layer_type]).bind("b", "op", *range(bottoms))
    except TypeError:
        return False
    return True
