"""From Caffe's files to a layer graph."""

import inspect
from functools import cache

import numpy as np

from converter.errors import InvalidModelError
from converter.ir import Builder, Graph
from converter.lowering import Cut, look_up, needed_operators
from converter.plugins import ReadRequest

from . import CaffeOptions, layers  # noqa: F401 (layers fills the table)
from .alignment import align_crops, warn_of_unaligned_crops
from .caffemodel import read_definition
from .files import find_files
from .given_weights import read_given_blobs
from .net import DATA_SOURCES, Input, Net, build_net
from .prototxt import read_prototxt
from .table import LAYERS
from .wiring import SHARED_MEMORY, with_shared_memory


def read(request: ReadRequest) -> Graph:
    files, options = find_files(request.path, request.weights), request.options_as(CaffeOptions)
    definition = read_prototxt(files.prototxt) if files.prototxt else read_definition(files.caffemodels[0])
    net = build_net(definition, files, read_given_blobs(options.layer_weights))
    cut = Cut(request, [*dict(net.inputs + net.fed), *(top for op in net.operators for top in op.outputs)], net.outputs)
    operators = needed_operators(list(with_shared_memory(net.operators, cut.outputs)), cut.outputs, given=cut.given)
    inputs = _inputs(cut, net, read={*cut.outputs, *(name for op in operators for name in op.inputs)})
    LAYERS.refuse_unsupported(operators, dict(inputs))
    for op in operators:
        if not LAYERS.is_custom(op.type) and not _takes(op.type, len(op.inputs)):
            raise InvalidModelError(f"{op.type} {op.name!r} cannot take {len(op.inputs)} bottoms")
    if options.align_crops:
        align_crops(net.operators, operators)
    else:
        warn_of_unaligned_crops(net.operators, operators)

    b = Builder(request.input_shapes)
    values = {name: b.input(name, np.float32, shape) for name, shape in inputs}
    LAYERS.lower(b, operators, values)
    net.weights.check_given_were_used()
    return b.finish({name: look_up(values, name) for name in cut.outputs})


def _inputs(cut: Cut, net: Net, read: set[str]) -> list[Input]:
    """The top of a data layer is an input only if something reads it."""
    kept = [(name, shape) for name, shape in net.inputs if cut.keeps_input(name, is_read=name in read)]
    kept += [(name, shape) for name, shape in net.fed if name in read]
    shapes = dict(net.inputs + net.fed)
    given = [(name, type.shape if type else shapes.get(name)) for name, type in cut.given.items()]
    return [(name, shape) for name, shape in kept if name not in cut.given] + given


def oracle_arguments(request: ReadRequest) -> dict[str, object]:
    files = find_files(request.path, request.weights)
    operators = build_net(read_prototxt(files.prototxt), files, {}).operators if files.prototxt else []
    return {
        "prototxt": str(files.prototxt.resolve()) if files.prototxt else "",
        "caffemodel": str(files.caffemodels[0].resolve()) if len(files.caffemodels) == 1 else None,
        "writers": {top: (op.name, op.type, index) for op in operators for index, top in enumerate(op.outputs)},
    }


def layer_types() -> list[str]:
    return sorted({*LAYERS.lowerings, *DATA_SOURCES, "Input", "Silence"} - {SHARED_MEMORY})


@cache
def _takes(layer_type: str, bottoms: int) -> bool:
    try:
        inspect.signature(LAYERS.lowerings[layer_type]).bind("b", "op", *range(bottoms))
    except TypeError:
        return False
    return True
