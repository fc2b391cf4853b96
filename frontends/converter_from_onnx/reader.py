"""From a model file to the layer graph: its opset, functions, inputs, states and outputs."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, OperatorSetIdProto, TensorShapeProto, ValueInfoProto, defs

from converter.errors import ConverterError, InvalidModelError, UnsupportedError, explained
from converter.ir import Builder, Graph, Tensor
from converter.lowering import OperatorTable
from converter_from_onnx import functions
from converter_from_onnx.graphs import Block, Context, Operator, qualified_name
from converter_from_onnx.operators import OPERATORS
from converter_from_onnx.tensors import plain_dtype, read_array

OLDEST_OPSET = 7
NEWEST_OPSET = min(29, defs.onnx_opset_version())
MAX_OPERATORS = 1_000_000
NEXT_STATE = ".next"
_NAMELESS = ("", "?", "*", "-1", "None")  # what exporters write for dimensions that have nothing to do with each other


def read(files: Sequence[Path], input_shapes: Mapping[str, Sequence[int | str]]) -> Graph:
    if len(files) != 1:
        raise ConverterError(f"holds {len(files)} ONNX models; name one file: {', '.join(file.name for file in files)}")
    model = _parse(files[0])
    context = Context(files[0], _opset(model.opset_import, NEWEST_OPSET), OperatorTable())
    main = Block(model.graph, context)
    _check_operators(main, _register_operators(model, context))

    b = Builder(input_shapes)
    states = [value.name for value in model.graph.input if _is_state(value.name, main)]
    given = {value.name: _input(b, value) for value in main.parameters}
    given |= {name: b.read_state(name, read_array(main.weights[name], context.path)) for name in states}
    outputs = dict(zip(main.outputs, main.lower(b, given)))
    for value in model.graph.output:
        _check_output(value, outputs[value.name])
    for name in states:
        b.write_state(name, outputs.pop(name + NEXT_STATE))
    b.metadata.update((entry.key, entry.value) for entry in model.metadata_props)
    return b.finish(outputs)


def _parse(path: Path) -> ModelProto:
    try:
        model = ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise InvalidModelError("the file is cut short, damaged or not ONNX; get it again") from error
    if not model.graph.output or not model.opset_import:
        raise InvalidModelError("the file holds no whole ONNX model; get it again")
    return model


def _opset(imports: Iterable[OperatorSetIdProto], default: int) -> int:
    version = next((item.version for item in imports if item.domain in ("", "ai.onnx")), default)
    if not OLDEST_OPSET <= version <= NEWEST_OPSET:
        raise UnsupportedError(
            f"opset {version} is not among the supported {OLDEST_OPSET} to {NEWEST_OPSET}; "
            "export the model for one of those, or change it with onnx.version_converter"
        )
    return version


def _register_operators(model: ModelProto, context: Context) -> dict[str, Block]:
    """Fills the model's table with the standard operators and its own functions, whose bodies it returns."""
    context.table.lowerings.update(OPERATORS.lowerings)
    bodies = {}
    for function in model.functions:
        name = qualified_name(function.domain, function.name, function.overload)
        if name not in OPERATORS.lowerings:
            opset = _opset(function.opset_import, context.opset)
            context.table.register(name)(partial(functions.call, function, opset))
            bodies[name] = functions.body_of(function, replace(context, opset=opset, caller=name))
    return bodies


def _check_operators(main: Block, bodies: Mapping[str, Block]) -> None:
    """Refuses unknown operators, and calls that never end or multiply past the limit, before anything is lowered."""
    reached: dict[str, list[Operator]] = {"": list(main.walk())}
    waiting = list(reached[""])
    while waiting:
        if (name := waiting.pop().type) in bodies and name not in reached:
            reached[name] = list(bodies[name].walk())
            waiting += reached[name]
    main.context.table.refuse_unsupported(op for operators in reached.values() for op in operators)

    calls = {name: {op.type for op in operators if op.type in bodies} for name, operators in reached.items()}
    counts: dict[str, int] = {}
    try:
        for name in graphlib.TopologicalSorter(calls).static_order():
            counts[name] = sum(1 + counts.get(op.type, 0) for op in reached[name])
    except graphlib.CycleError as error:
        raise InvalidModelError(f"function {error.args[1][0]!r} calls itself, which ONNX forbids") from None
    if counts[""] > MAX_OPERATORS:
        raise UnsupportedError(f"with its functions written out, the model has more than {MAX_OPERATORS:,} operators")


def _is_state(name: str, main: Block) -> bool:
    return name in main.weights and name + NEXT_STATE in main.outputs


def _input(b: Builder, value: ValueInfoProto) -> Tensor:
    declared = value.type.tensor_type
    with explained(f"input {value.name!r}"):
        if not value.type.HasField("tensor_type"):
            raise UnsupportedError("only tensors are supported, not sequences, maps or optionals")
        dtype = plain_dtype(declared.elem_type)
    return b.input(value.name, dtype, list(map(_dimension, declared.shape.dim)) if declared.HasField("shape") else None)


def _dimension(dim: TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return None if dim.dim_param in _NAMELESS else dim.dim_param


def _check_output(value: ValueInfoProto, tensor: Tensor) -> None:
    """Declared shapes are often stale, and runtimes pass over them; the element type binds."""
    with explained(f"output {value.name!r}"):
        code = value.type.tensor_type.elem_type
        if code and plain_dtype(code) != tensor.dtype:
            raise InvalidModelError(f"is declared as {plain_dtype(code)}, but computed as {tensor.dtype}")
