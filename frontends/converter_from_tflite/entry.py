"""Chooses what to convert: a signature's graph, whole or between the tensors that the user names."""

import logging
from pathlib import Path

from converter.errors import ConverterError, UnsupportedError, unknown_name
from converter.ir import Builder, Graph, Tensor, TensorType
from converter.lowering import Cut
from converter.plugins import ReadRequest
from converter_from_tflite import TfliteOptions, records
from converter_from_tflite.dynamic_range import is_dynamic_range
from converter_from_tflite.lists import LIST_TYPE
from converter_from_tflite.program import Program
from converter_from_tflite.reader import read_model

DEFAULT_SIGNATURE = "serving_default"
DYNAMIC_RANGE_REMARKS = {
    "float": (
        "This dynamic-range model is computed in floats. LiteRT rounds its activations to 8 bits, and so gives "
        "a slightly different answer; --dynamic-range int8 gives that one."
    ),
    "int8": (
        "This dynamic-range model rounds its activations to 8 bits, as LiteRT's reference kernels do; "
        "--dynamic-range float gives the answer without that rounding."
    ),
}


def convert_model(model: records.Model, request: ReadRequest) -> Graph:
    options = request.options_as(TfliteOptions)
    signature = _choose_signature(model, options.signature)
    cut, main = _cut(signature.subgraph, request)
    b = Builder(request.input_shapes)
    if model.labels and main.outputs == signature.subgraph.outputs:
        b.metadata["labels"] = model.labels
    program = Program(model, main, b, is_cut=not cut.is_whole, rounds_activations=options.dynamic_range == "int8")
    names, inputs = {x.name for x in main.inputs}, {}
    for x in main.inputs:
        if cut.keeps_input(x.name, is_read=program.reads(x)):
            alias = signature.input_names.get(x, x.name)
            inputs[x.name] = _declare(b, x, cut.given.get(x.name), [] if alias in names else [alias])
    for y in main.outputs:
        if y.type == LIST_TYPE:
            raise UnsupportedError(f"output {y.name!r} is a list of tensors", hint="choose another with --output-name")
    outputs = program.run(main, inputs)
    program.variables.keep_for_next_run()
    graph = b.finish({y.name: output for y, output in zip(main.outputs, outputs)})
    if program.has_dynamic_range:
        logging.getLogger("converter").warning("%s", DYNAMIC_RANGE_REMARKS[options.dynamic_range])
    return graph


def oracle_arguments(file: Path, request: ReadRequest) -> dict[str, object]:
    model, options = read_model(file.read_bytes()), request.options_as(TfliteOptions)
    chosen = _choose_signature(model, options.signature).subgraph
    dynamic = [
        (subgraph_index, index)
        for subgraph_index, subgraph in enumerate(model.subgraphs)
        for index, operator in enumerate(subgraph.operators)
        if is_dynamic_range(operator)
    ]
    rounds = options.dynamic_range == "int8" and bool(dynamic)
    keys = [key for key, signature in model.signatures.items() if signature.subgraph is chosen]
    written = (y for subgraph in model.subgraphs for operator in subgraph.operators for y in operator.outputs)
    return {
        "model": str(file.resolve()),
        "signature": None if chosen is model.subgraphs[0] else keys[0],
        "is_integer": rounds or any(y.quantization for y in written),
        "in_floats": [] if rounds else dynamic,
        "is_cut": bool(request.output_names),
    }


def _choose_signature(model: records.Model, key: str | None) -> records.Signature:
    if key is not None:
        if key not in model.signatures:
            raise ConverterError(unknown_name("signature", key, model.signatures))
        return model.signatures[key]
    if DEFAULT_SIGNATURE in model.signatures:
        return model.signatures[DEFAULT_SIGNATURE]
    if len(model.signatures) > 1:
        keys = ", ".join(map(repr, model.signatures))
        raise ConverterError("the model has several signatures", hint=f"choose one of {keys} with --signature")
    return next(iter(model.signatures.values()), records.Signature(model.subgraphs[0], {}))


def _cut(whole: records.Subgraph, request: ReadRequest) -> tuple[Cut, records.Subgraph]:
    known = {x.name: x for x in (*whole.inputs, *(y for operator in whole.operators for y in operator.outputs))}
    cut = Cut(request, known, [y.name for y in whole.outputs])
    if cut.is_whole:
        return cut, whole
    inputs = dict.fromkeys([*(known[name] for name in cut.given), *whole.inputs])
    outputs = tuple(known[name] for name in request.output_names) or whole.outputs
    return cut, records.Subgraph(tuple(inputs), outputs, whole.operators)


def _declare(b: Builder, x: records.Tensor, computed: TensorType | None, aliases: list[str]) -> Tensor:
    declared = [None if size < 0 else fixed for size, fixed in zip(x.shape_signature, x.shape)]
    return b.input(x.name, x.dtype, computed.shape if computed else declared, x.quantization, aliases)
