"""From a model file to the layer graph: its opset, functions, inputs, states and outputs."""

import base64
import graphlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, OperatorSetIdProto, TensorShapeProto, ValueInfoProto, defs, helper

from converter.errors import ConverterError, InvalidModelError, UnsupportedError, explained
from converter.ir import Builder, Graph, Tensor, TensorType
from converter.lowering import Cut, OperatorTable, check_count, needed_states
from converter.plugins import ReadRequest, note_source
from converter_from_onnx.decisions import Decisions, search
from converter_from_onnx.functions import as_graph, call
from converter_from_onnx.graphs import Block, Context, Operator, as_text, qualified_name
from converter_from_onnx.lowering import lower_block
from converter_from_onnx.operators import OPERATORS
from converter_from_onnx.sequences import Unavailable, Value
from converter_from_onnx.tensors import plain_dtype, read_array, stored_dtype, wide_dtype

OLDEST_OPSET = 1
NEWEST_OPSET = min(29, defs.onnx_opset_version())
NEXT_STATE = ".next"
_ONLY_TENSORS = "a model may take and give only tensors, not sequences, maps or optionals"
_NAMELESS = ("", "?", "*", "-1", "None")  # what exporters write for dimensions that have nothing to do with each other


def read(files: Sequence[Path], request: ReadRequest) -> Graph:
    if len(files) != 1:
        raise ConverterError(
            f"holds {len(files)} ONNX models", hint=f"name one file: {', '.join(file.name for file in files)}"
        )
    note_source(files[0])
    model = _parse(files[0])
    return search(partial(_lower_model, files[0], model, request))


def _lower_model(path: Path, model: ModelProto, request: ReadRequest, decisions: Decisions) -> tuple[Graph, int]:
    """The graph, and the number of its outputs whose rank is not the declared one."""
    context = Context(path, _opset(model.opset_import, NEWEST_OPSET), OperatorTable(_describe), decisions)
    main = Block(model.graph, context)
    inputs, states, outputs = _cut(main, model.graph, request)
    _check_operators(main, inputs, _register_operators(model, context))

    b = Builder(request.input_shapes)
    declared = {value.name: value for value in (*model.graph.value_info, *model.graph.output, *model.graph.input)}
    given = {name: _input(b, main, name, declared.get(name), request.cut_inputs.get(name)) for name in inputs}
    decisions.batch_sizes = {x.shape[0] for x in given.values() if x.rank > 1}
    given |= {name: b.read_state(name, read_array(main.weights[name], context.path)) for name in states}
    results = dict(zip(main.outputs, lower_block(b, main, given)))
    for name in main.outputs:
        _check_output(name, declared.get(name), results[name])
    for name in states:
        b.write_state(name, results[name + NEXT_STATE])
    if not request.output_names:  # labels describe the model's own outputs
        b.metadata.update((as_text(entry.key), as_text(entry.value)) for entry in model.metadata_props)
    shapes = {name: declared[name].type.tensor_type.shape.dim for name in outputs if name in declared}
    stated = [name for name in shapes if declared[name].type.tensor_type.HasField("shape")]
    other_ranks = sum(len(shapes[name]) != results[name].rank for name in stated)
    return b.finish({name: results[name] for name in outputs}), other_ranks


def oracle_arguments(file: Path, request: ReadRequest) -> dict[str, object]:
    """ONNX Runtime gives only declared outputs, and takes only declared shapes, so it may need a changed model."""
    model = _parse(file)
    graph, declared = model.graph, {value.name for value in model.graph.output}
    added = [ValueInfoProto(name=name) for name in request.output_names if name not in declared]
    graph.output.extend(added)
    if request.input_shapes:
        reshaped = [value for value in graph.input if value.name in request.input_shapes]
        for value in (*reshaped, *graph.value_info, *graph.output):
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
    changed = model.SerializeToString() if added or request.input_shapes else b""
    return {"model": str(file.absolute()), "changed": base64.b64encode(changed).decode()}


def _parse(path: Path) -> ModelProto:
    try:
        model = ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise InvalidModelError(f"{path.name} is cut short, damaged or not ONNX", hint="get it again") from error
    if not model.graph.output or not model.opset_import:
        raise InvalidModelError(f"{path.name} is cut short, or holds no whole ONNX model", hint="get it again")
    check_count(len(model.graph.node))
    return model


def _opset(imports: Iterable[OperatorSetIdProto], default: int) -> int:
    version = next((item.version for item in imports if item.domain in ("", "ai.onnx")), default)
    if not OLDEST_OPSET <= version <= NEWEST_OPSET:
        raise UnsupportedError(
            f"opset {version} is not among the supported {OLDEST_OPSET} to {NEWEST_OPSET}",
            hint="export the model for one of those",
        )
    return version


def _describe(b: Builder, op: Operator, inputs: list[Tensor | None]) -> tuple[dict[str, Any], list[Tensor | None]]:
    """An operator as a plugin file sees it."""
    return {name: op.required(name) for name in op.attributes}, inputs


def _cut(main: Block, graph: GraphProto, request: ReadRequest) -> tuple[list[str], list[str], list[str]]:
    """Cuts `main` down to what the user asks for, and gives the names of its inputs, states and outputs."""
    defaults = [value.name for value in graph.input if value.name in main.weights]
    states = [name for name in defaults if name + NEXT_STATE in main.outputs and name not in request.cut_inputs]
    written = [name for op in main.all_operators for name in op.outputs if name]
    own_outputs = [name for name in main.outputs if name not in {state + NEXT_STATE for state in states}]
    cut = Cut(request, [*main.parameters, *main.weights, *written], own_outputs)

    def states_read(kept: set[str]) -> list[str]:
        main.cut([*cut.outputs, *(name + NEXT_STATE for name in states if name in kept)], cut.given)
        return [name for name in states if name in main.read]

    kept = set(states) if cut.is_whole else needed_states(states_read)
    inputs = [name for name in main.parameters if cut.keeps_input(name, is_read=name in main.read)]
    return list(dict.fromkeys([*cut.given, *inputs])), [name for name in states if name in kept], cut.outputs


def _register_operators(model: ModelProto, context: Context) -> dict[str, Block]:
    """Fills the model's table with the standard operators and its own functions, whose bodies it returns."""
    context.table.lowerings.update(OPERATORS.lowerings)
    bodies = {}
    for function in model.functions:
        name = qualified_name(function.domain, function.name, function.overload)
        if name not in OPERATORS:
            opset = _opset(function.opset_import, context.opset)
            context.table.register(name)(partial(call, function, opset))
            bodies[name] = Block(as_graph(function, function.output), replace(context, opset=opset, caller=name))
    return bodies


def _check_operators(main: Block, inputs: Sequence[str], bodies: Mapping[str, Block]) -> None:
    """Refuses unknown operators, and calls that never end or multiply past the limit, before anything is lowered."""
    reached: dict[str, list[Operator]] = {"": list(main.walk())}
    waiting = list(reached[""])
    while waiting:
        if (name := waiting.pop().type) in bodies and name not in reached:
            reached[name] = list(bodies[name].walk())
            waiting += reached[name]
    if any(op.node.domain == "com.microsoft.nchwc" for op in reached[""]):
        raise UnsupportedError(
            "ONNX Runtime has optimized this file for one processor",
            hint="convert the original, or save it with graph_optimization_level ORT_ENABLE_EXTENDED",
        )
    # A branch may turn out never to be taken, so what stands only in branches is refused when they are lowered.
    certain, called = list(main.walk(into_branches=False)), set[str]()
    for op in certain:
        if op.type in bodies and op.type not in called:
            called.add(op.type)
            certain += bodies[op.type].walk(into_branches=False)
    if any(op.type not in main.context.table for op in certain):
        outermost = set(main.operators)
        nested = [op for operators in reached.values() for op in operators if op not in outermost]
        main.context.table.refuse_unsupported(main.operators, inputs, nested)

    calls = {name: {op.type for op in operators if op.type in bodies} for name, operators in reached.items()}
    counts: dict[str, int] = {}
    try:
        for name in graphlib.TopologicalSorter(calls).static_order():
            counts[name] = sum(1 + counts.get(op.type, 0) for op in reached[name])
    except graphlib.CycleError as error:
        raise InvalidModelError(f"function {error.args[1][0]!r} calls itself, which ONNX forbids") from None
    with explained("with its functions written out"):
        check_count(counts[""])


def _input(b: Builder, main: Block, name: str, declared: ValueInfoProto | None, computed: TensorType | None) -> Tensor:
    """`computed` is the type at a cut, where the part of the model before it tells."""
    if computed:
        return b.input(name, computed.dtype, computed.shape)
    if not declared:
        return b.input(name, np.float32, None)
    type = declared.type.tensor_type
    with explained(f"input {name!r}"):
        if not declared.type.HasField("tensor_type"):
            raise UnsupportedError(_ONLY_TENSORS, hint="export the model with a tensor for each")
        dtype = wide_dtype(stored_dtype(type.elem_type)) if _is_widened(main, name) else plain_dtype(type.elem_type)
    return b.input(name, dtype, list(map(_dimension, type.shape.dim)) if type.HasField("shape") else None)


def _is_widened(main: Block, name: str) -> bool:
    """Whether only the values of an input count, and not its type, which may then be one that NumPy lacks."""
    return name not in main.outputs and all(
        op.type in ("Cast", "DequantizeLinear") or (op.type == "CastLike" and name not in op.inputs[1:])
        for op in main.operators
        if name in op.inputs
    )


def _dimension(dim: TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return None if dim.dim_param in _NAMELESS else as_text(dim.dim_param)


def _check_output(name: str, declared: ValueInfoProto | None, tensor: Value) -> None:
    """Declared shapes are often stale, and runtimes pass over them; the element type binds."""
    code = declared.type.tensor_type.elem_type if declared else 0
    with explained(f"output {name!r}"):
        if isinstance(tensor, Unavailable):
            tensor.refuse()
        if not isinstance(tensor, Tensor):
            raise UnsupportedError(_ONLY_TENSORS, hint="choose the tensors that it is made of, with --output-name")
        if (dtype := plain_dtype(code or helper.np_dtype_to_tensor_dtype(tensor.dtype))) != tensor.dtype:
            raise InvalidModelError(f"is declared as {dtype}, but computed as {tensor.dtype}")
