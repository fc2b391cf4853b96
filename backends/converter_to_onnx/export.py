"""From a layer graph to a file."""

from collections.abc import Sequence

from converter.ir import Builder, Graph, Layer, Node, Tensor, TensorType
from converter.passes import inline_quantized, legalize, set_layout, simplify
from converter.plugins import EmitRequest

from . import exporters  # noqa: F401
from .blocks import write_model
from .opsets import DEFAULT_OPSET, check_opset
from .qdq import expand_lone_weights, has_quantization, tighten
from .recoding import use_floats, use_unsigned_bytes
from .saving import save
from .table import EXPORTERS, LOWERINGS
from .writer import Writer


def export(graph: Graph, request: EmitRequest) -> None:
    opset = DEFAULT_OPSET if request.opset is None else request.opset
    check_opset(opset)
    graph = _prepare(graph, request, opset)
    save(write_model(Writer(opset), graph), opset, graph.metadata, request.path)


def _prepare(graph: Graph, request: EmitRequest, opset: int) -> Graph:
    graph = inline_quantized(graph, "real")
    if request.dequantize:
        graph = use_floats(tighten(graph))
    if request.optimize:
        graph = simplify(graph)
    graph = _legalize(set_layout(graph, 1), opset)
    if has_quantization(graph):
        graph = expand_lone_weights(use_unsigned_bytes(tighten(graph)))
    return graph


def _legalize(graph: Graph, opset: int) -> Graph:
    def is_exportable(layer: Layer, inputs: Sequence[TensorType]) -> bool:
        return EXPORTERS.find(layer, opset, inputs) is not None

    def lower(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        lowering = LOWERINGS.find(node.layer, opset, [tensor.type for tensor in inputs])
        return lowering(b, node.layer, *inputs) if lowering else None

    return legalize(graph, is_exportable, lower)
