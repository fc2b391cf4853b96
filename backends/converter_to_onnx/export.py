"""From a layer graph to a file."""

from collections.abc import Callable, Sequence
from functools import partial

from converter.ir import Builder, Graph, Layer, Node, Tensor, TensorType
from converter.passes import Pass, inline_quantized, legalize, run_passes, set_layout, simplifying_passes
from converter.plugins import EmitRequest

from . import OnnxOptions, exporters  # noqa: F401
from .blocks import write_model
from .opsets import DEFAULT_OPSET, OpsetTooOldError, check_opset
from .program import Block
from .qdq import has_quantization, spell_out_lone_dequantizes, tighten
from .recoding import use_floats, use_unsigned_bytes
from .saturation import use_unsigned_weights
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
        return write_model(Writer(opset, request.weights_dtype), run_passes(graph, _pipeline(request, opset)))
    except OpsetTooOldError as error:
        _write(graph, request, error.needed)  # a later layer may need still more, and the refusal must name enough
        raise


def _pipeline(request: EmitRequest, opset: int) -> list[Pass]:
    options = request.options_as(OnnxOptions)
    passes = [Pass("inline_quantized", partial(inline_quantized, form="real"))]
    if options.dequantize:
        passes += [Pass("tighten", tighten), Pass("use_floats", use_floats)]
    if request.optimize:
        passes += simplifying_passes(rounds_weights=bool(request.weights_dtype))
    passes += [
        Pass("set_layout", partial(set_layout, channel_axis=1)),
        Pass("legalize", partial(_legalize, opset=opset)),
        # These come last, since the others may part a Dequantize from its reader.
        _if_quantized(tighten),
        _if_quantized(use_unsigned_bytes),
        _if_quantized(spell_out_lone_dequantizes),
    ]
    if not options.signed_weights:
        passes.append(_if_quantized(use_unsigned_weights))
    return passes


def _if_quantized(run: Callable[[Graph], Graph]) -> Pass:
    return Pass(run.__name__, lambda graph: run(graph) if has_quantization(graph) else graph)


def _legalize(graph: Graph, opset: int) -> Graph:
    def is_exportable(layer: Layer, inputs: Sequence[TensorType]) -> bool:
        return EXPORTERS.find(layer, opset, inputs) is not None

    def lower(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        lowering = LOWERINGS.find(node.layer, opset, [tensor.type for tensor in inputs])
        return lowering(b, node.layer, *inputs) if lowering else None

    return legalize(graph, is_exportable, lower)
