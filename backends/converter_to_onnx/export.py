"""From a layer graph to a file."""

from collections.abc import Sequence

from converter.ir import Builder, Graph, Layer, Node, Tensor, TensorType
from converter.passes import inline_quantized, legalize, set_layout, simplify
from converter.plugins import EmitRequest

from . import OnnxOptions, exporters  # noqa: F401
from .blocks import write_model
from .opsets import DEFAULT_OPSET, OpsetTooOldError, check_opset
from .program import Block
from .qdq import has_quantization, spell_out_lone_dequantizes, tighten
from .recoding import use_floats, use_unsigned_bytes
from .saving import save
from .table import EXPORTERS, LOWERINGS
from .writer import Writer


def export(graph: Graph, request: EmitRequest) -> None:
    options = request.options_as(OnnxOptions)
    opset = DEFAULT_OPSET if options.opset is None else options.opset
    check_opset(opset)
    save(_write(graph, request, opset), opset, graph.metadata, request.path)


def _write(graph: Graph, request: EmitRequest, opset: int) -> Block:
    try:
        return write_model(Writer(opset, request.weights_dtype), _prepare(graph, request, opset))
    except OpsetTooOldError as error:
        _write(graph, request, error.needed)  # a later layer may need still more, and the refusal must name enough
        raise


def _prepare(graph: Graph, request: EmitRequest, opset: int) -> Graph:
    graph = inline_quantized(graph, "real")
    if request.options_as(OnnxOptions).dequantize:
        graph = use_floats(tighten(graph))
    if request.optimize:
        graph = simplify(graph, rounds_weights=bool(request.weights_dtype))
    graph = _legalize(set_layout(graph, 1), opset)
    if has_quantization(graph):
        graph = spell_out_lone_dequantizes(use_unsigned_bytes(tighten(graph)))
    return graph


def _legalize(graph: Graph, opset: int) -> Graph:
    def is_exportable(layer: Layer, inputs: Sequence[TensorType]) -> bool:
        return EXPORTERS.find(layer, opset, inputs) is not None

    def lower(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        lowering = LOWERINGS.find(node.layer, opset, [tensor.type for tensor in inputs])
        return lowering(b, node.layer, *inputs) if lowering else None

    return legalize(graph, is_exportable, lower)
