"""Turns a model's entry point, and the subgraphs that it calls, into a layer graph."""

from __future__ import annotations

from collections.abc import Sequence

from converter.errors import ConverterError, InvalidModelError, UnsupportedError, unknown_name
from converter.ir import Builder, Graph, Tensor
from converter.lowering import look_up, needed_operators
from converter.plugins import ReadRequest
from converter_from_tflite import records
from converter_from_tflite.operation import Op, as_declared
from converter_from_tflite.ops import OPERATORS
from converter_from_tflite.variables import Variables

DEFAULT_SIGNATURE = "serving_default"
MAX_CALLS = 20_000
MAX_DEPTH = 32
SUBGRAPH_OPTIONS = {
    "CALL_ONCE": ["init_subgraph_index"],
    "IF": ["then_subgraph_index", "else_subgraph_index"],
    "STABLEHLO_COMPOSITE": ["decomposition_subgraph_index"],
    "WHILE": ["cond_subgraph_index", "body_subgraph_index"],
}


def convert_model(model: records.Model, request: ReadRequest) -> Graph:
    signature = _choose_signature(model, request.signature)
    main, b = signature.subgraph, Builder(request.input_shapes)
    if model.labels:
        b.metadata["labels"] = model.labels
    program = Program(model, main, b)
    names = {tensor.name for tensor in main.inputs}
    inputs = []
    for tensor in main.inputs:
        shape = [None if size < 0 else fixed for size, fixed in zip(tensor.shape_signature, tensor.shape)]
        alias = signature.input_names.get(tensor, tensor.name)
        aliases = [] if alias in names else [alias]
        inputs.append(b.input(tensor.name, tensor.dtype, shape, tensor.quantization, aliases))
    outputs = program.call(main, inputs)
    program.variables.keep_for_next_run()
    return b.finish({tensor.name: output for tensor, output in zip(main.outputs, outputs)})


def _choose_signature(model: records.Model, key: str | None) -> records.Signature:
    if key is not None:
        if key not in model.signatures:
            raise ConverterError(unknown_name("signature", key, model.signatures))
        return model.signatures[key]
    if DEFAULT_SIGNATURE in model.signatures:
        return model.signatures[DEFAULT_SIGNATURE]
    if len(model.signatures) > 1:
        keys = ", ".join(map(repr, model.signatures))
        raise ConverterError(f"the model has several signatures; choose one of {keys} with --signature")
    return next(iter(model.signatures.values()), records.Signature(model.subgraphs[0], {}))


class Program:
    """The part of a model that `entry` needs, while it is lowered into one builder."""

    def __init__(self, model: records.Model, entry: records.Subgraph, b: Builder) -> None:
        self.model, self.b = model, b
        self._needed: dict[records.Subgraph, list[Op]] = {}
        self._writers: set[records.Subgraph] = set()
        self._constants: dict[records.Tensor, Tensor] = {}
        self._calls = 0
        self._survey(entry, ())
        ops = self._reachable(entry)
        OPERATORS.refuse_unsupported(ops)
        self.variables = Variables(b, (x for op in ops for x in op.record.inputs if x and x.is_variable))
        self.assigns_resources = any(op.type == "ASSIGN_VARIABLE" for op in self._reachable(entry, but="CALL_ONCE"))

    def apart(self, entry: records.Subgraph) -> Program:
        """Another entry point of the model, with a builder of its own."""
        return Program(self.model, entry, Builder())

    def call(self, subgraph: records.Subgraph, arguments: Sequence[Tensor]) -> list[Tensor]:
        """Adds a subgraph's layers, and gives its outputs."""
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise UnsupportedError(f"subgraphs are called from more than {MAX_CALLS:,} places")
        self.b.check.equal(len(arguments), len(subgraph.inputs), "a subgraph gets the wrong number of inputs")
        values = {x.name: as_declared(self.b, argument, x) for x, argument in zip(subgraph.inputs, arguments)}
        for op in self._needed[subgraph]:
            self._load(op.record.inputs, values)
            OPERATORS.lower(self.b, [op], values)
        self._load(subgraph.outputs, values)
        return [look_up(values, tensor.name) for tensor in subgraph.outputs]

    def callees(self, op: Op) -> list[records.Subgraph]:
        indices = [op.options.integer(option) for option in SUBGRAPH_OPTIONS.get(op.type, ())]
        if not all(0 <= index < len(self.model.subgraphs) for index in indices):
            raise InvalidModelError(f"{op.type} {op.name!r} calls a subgraph that the file lacks")
        return [self.model.subgraphs[index] for index in indices]

    def writes_variables(self, op: Op) -> bool:
        if op.type == "ASSIGN_VARIABLE" or any(x and x.is_variable for x in op.record.inputs):
            return True
        return any(callee in self._writers for callee in self.callees(op))

    def _survey(self, subgraph: records.Subgraph, callers: tuple[records.Subgraph, ...]) -> None:
        """Finds the operators that are needed in `subgraph` and in all that it calls."""
        if subgraph in callers or len(callers) > MAX_DEPTH:
            raise UnsupportedError(f"a subgraph calls itself, or calls are nested more than {MAX_DEPTH} deep")
        if subgraph in self._needed:
            return
        ops = [Op(record, self) for record in subgraph.operators]
        for op in ops:
            for callee in self.callees(op):
                self._survey(callee, (*callers, subgraph))
        self._needed[subgraph] = needed_operators(ops, (y.name for y in subgraph.outputs), self.writes_variables)
        if any(map(self.writes_variables, ops)):
            self._writers.add(subgraph)

    def _reachable(self, entry: records.Subgraph, but: str = "") -> list[Op]:
        """The needed operators of `entry` and of all that it calls, other than through operators of type `but`."""
        subgraphs, ops = [entry], []
        for subgraph in subgraphs:
            for op in self._needed[subgraph]:
                ops.append(op)
                subgraphs += [callee for callee in self.callees(op) if op.type != but and callee not in subgraphs]
        return ops

    def _load(self, tensors: Sequence[records.Tensor | None], values: dict[str, Tensor]) -> None:
        """Puts those of `tensors` that no operator computes into `values`."""
        for tensor in filter(None, tensors):
            if tensor in self.variables.values:
                values[tensor.name] = as_declared(self.b, self.variables.values[tensor], tensor)
            elif tensor.name not in values and tensor.data is not None:
                if tensor not in self._constants:
                    self._constants[tensor] = self.b.constant(tensor.data, tensor.name, tensor.quantization)
                values[tensor.name] = self._constants[tensor]
