"""From Caffe's files to a layer graph."""

import inspect
from functools import cache

import numpy as np

from converter.errors import InvalidModelError
from converter.ir import Builder, Graph
from converter.lowering import check_names, look_up, needed_operators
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
    check_names([*request.output_names, *request.cut_inputs], net.operators, dict(net.inputs + net.fed))
    outputs = list(request.output_names) or net.outputs
    operators = needed_operators(list(with_shared_memory(net.operators, outputs)), outputs, given=request.cut_inputs)
    inputs = _inputs(request, net, used={*outputs, *(name for op in operators for name in op.inputs)})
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
    return b.finish({name: look_up(values, name) for name in outputs})


def _inputs(request: ReadRequest, net: Net, used: set[str]) -> list[Input]:
    """The blobs that are `used` and come from outside; without a cut, also the other declared ones."""
    shapes = dict(net.inputs + net.fed)
    if not request.cut_inputs and not request.output_names:
        used = used.union(dict(net.inputs))
    kept = [(name, shape) for name, shape in net.inputs + net.fed if name in used and name not in request.cut_inputs]
    return kept + [(name, type.shape if type else shapes.get(name)) for name, type in request.cut_inputs.items()]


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
