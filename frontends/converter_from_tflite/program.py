"""Finds the operators that an entry point needs, in every subgraph that it calls, and lowers them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor, TensorType, layers
from converter.lowering import look_up, needed_operators, needed_states
from converter_from_tflite import records
from converter_from_tflite.dynamic_range import is_dynamic_range
from converter_from_tflite.lists import LIST_TYPE
from converter_from_tflite.operation import Op
from converter_from_tflite.table import OPERATORS
from converter_from_tflite.variables import Key, Variables, resource_name

MAX_CALLS = 20_000
MAX_DEPTH = 32
SUBGRAPH_OPTIONS = {
    "CALL_ONCE": ["init_subgraph_index"],
    "IF": ["then_subgraph_index", "else_subgraph_index"],
    "STABLEHLO_COMPOSITE": ["decomposition_subgraph_index"],
    "STABLEHLO_REDUCE": ["body_subgraph_index"],
    "STABLEHLO_REDUCE_WINDOW": ["body_subgraph_index"],
    "STABLEHLO_SCATTER": ["update_computation_subgraph_index"],
    "STABLEHLO_SORT": ["comparator_subgraph_index"],
    "STABLEHLO_WHILE": ["cond_subgraph_index", "body_subgraph_index"],
    "WHILE": ["cond_subgraph_index", "body_subgraph_index"],
}

COMPILED_FOR = {  # operator: (the chip, its compiler)
    "DISPATCH_OP": ("an NPU", "LiteRT's compiler"),
    "NeutronGraph": ("NXP's Neutron", "neutron-converter"),
    "edgetpu-custom-op": ("the Edge TPU", "edgetpu_compiler"),
    "ethos-u": ("Arm's Ethos-U", "Vela"),
}


class Program:
    """The part of a model that `entry` needs, while it is lowered into one builder."""

    def __init__(
        self,
        model: records.Model,
        entry: records.Subgraph,
        b: Builder,
        is_cut: bool = False,
        rounds_activations: bool = False,
    ) -> None:
        self.model, self.entry, self.b = model, entry, b
        self.rounds_activations = rounds_activations
        self._needed: dict[records.Subgraph, list[Op]] = {}
        self._writers: set[records.Subgraph] = set()
        self._constants: dict[records.Tensor, Tensor] = {}
        self._calls = 0
        ops = self._survey(entry, ())
        main = self._needed[entry] = self._prune_cut(ops) if is_cut else _prune(entry, ops, self.writes_variables)
        _refuse_compiled(main)
        OPERATORS.refuse_unsupported(main, (x.name for x in entry.inputs), self._with_callees(main)[len(main) :])
        every_run = self._in_every_run(main)
        self.has_dynamic_range = any(is_dynamic_range(op.record) for op in every_run)
        given = set(entry.inputs)  # an input that is marked as a variable still starts from the caller's value
        self.variables = Variables(b, (key for key in _variables_of(every_run) if key not in given))
        self.assigns_resources = any(op.type == "ASSIGN_VARIABLE" for op in every_run)

    def apart(self, entry: records.Subgraph) -> Program:
        """Another entry point of the model, with a builder of its own."""
        return Program(self.model, entry, Builder(), rounds_activations=self.rounds_activations)

    def reads(self, tensor: records.Tensor) -> bool:
        return tensor in self.entry.outputs or any(tensor in op.record.inputs for op in self._needed[self.entry])

    def readers(self, tensor: records.Tensor) -> list[records.Operator] | None:
        """The needed operators that take `tensor`, or None if it leaves its subgraph."""
        return None if tensor in self._results else self._readers[tensor]

    @cached_property
    def _results(self) -> set[records.Tensor]:
        return {y for subgraph in self._needed for y in subgraph.outputs}

    @cached_property
    def _readers(self) -> defaultdict[records.Tensor | None, list[records.Operator]]:
        readers = defaultdict(list)
        for op in (op for ops in self._needed.values() for op in ops):
            for x in op.record.inputs:
                readers[x].append(op.record)
        return readers

    def call(self, subgraph: records.Subgraph, arguments: Sequence[Tensor]) -> list[Tensor]:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise UnsupportedError(f"subgraphs are called from more than {MAX_CALLS:,} places")
        self.b.check.equal(len(arguments), len(subgraph.inputs), "a subgraph gets the wrong number of inputs")
        return self.run(subgraph, {x.name: argument for x, argument in zip(subgraph.inputs, arguments)})

    def run(self, subgraph: records.Subgraph, values: dict[str, Tensor]) -> list[Tensor]:
        """Adds a subgraph's layers, starting from its inputs in `values`, and gives its outputs."""
        for op in self._needed[subgraph]:
            self._prepare(op.record.inputs, values)
            OPERATORS.lower(self.b, [op], values)
        self._prepare(subgraph.outputs, values)
        return [look_up(values, y.name) for y in subgraph.outputs]

    def callees(self, op: Op) -> list[records.Subgraph]:
        indices = [op.options.integer(option) for option in SUBGRAPH_OPTIONS.get(op.type, ())]
        if op.type == "STABLEHLO_CASE":
            indices += op.options.integers("branch_subgraph_indices")
        if not all(0 <= index < len(self.model.subgraphs) for index in indices):
            raise InvalidModelError(f"{op.type} {op.name!r} calls a subgraph that the file lacks")
        return [self.model.subgraphs[index] for index in indices]

    def writes_variables(self, op: Op) -> bool:
        if op.type == "ASSIGN_VARIABLE" or any(x and x.is_variable for x in op.record.inputs):
            return True
        return any(callee in self._writers for callee in self.callees(op))

    def _survey(self, subgraph: records.Subgraph, callers: tuple[records.Subgraph, ...]) -> list[Op]:
        """Gives all operators of `subgraph`, having found the needed ones of those that it calls."""
        if subgraph in callers or len(callers) > MAX_DEPTH:
            raise UnsupportedError(
                f"a subgraph calls itself, or calls are nested more than {MAX_DEPTH} deep",
                hint="export it without recursion",
            )
        ops = [Op(record, self) for record in subgraph.operators]
        for op in ops:
            for callee in self.callees(op):
                if callee not in self._needed:
                    called = self._survey(callee, (*callers, subgraph))
                    self._needed[callee] = _prune(callee, called, self.writes_variables)
        if any(map(self.writes_variables, ops)):
            self._writers.add(subgraph)
        return ops

    def _prune_cut(self, ops: Sequence[Op]) -> list[Op]:
        """Of the operators that write variables, a cut keeps those whose variables it uses."""
        handles = {name: op for op in ops if op.type == "VAR_HANDLE" for name in op.outputs}

        def needed_for(used: set[Key]) -> list[Op]:
            def matters(op: Op) -> bool:
                if not self.writes_variables(op):
                    return False
                written = _variables_of(self._with_callees([op, *(handles[x] for x in op.inputs if x in handles)]))
                return not written or not used.isdisjoint(written)

            return _prune(self.entry, ops, matters)

        return needed_for(needed_states(lambda used: _variables_of(self._in_every_run(needed_for(used)))))

    def _in_every_run(self, ops: Sequence[Op]) -> list[Op]:
        return self._with_callees([op for op in ops if op.type != "CALL_ONCE"])

    def _with_callees(self, ops: Sequence[Op]) -> list[Op]:
        """`ops`, then the needed operators of every subgraph that they lead to."""
        found, seen = list(ops), set()
        for op in found:
            for callee in self.callees(op):
                if callee not in seen:
                    seen.add(callee)
                    found += self._needed[callee]
        return found

    def _prepare(self, tensors: Sequence[records.Tensor | None], values: dict[str, Tensor]) -> None:
        """Puts constants and variables into `values`, and gives each of `tensors` its declared quantization."""
        for tensor in filter(None, tensors):
            if tensor in self.variables.values:
                values[tensor.name] = self.variables.values[tensor]
            elif tensor.name not in values and tensor.data is not None:
                if tensor not in self._constants:
                    self._constants[tensor] = self.b.constant(tensor.data, tensor.name, tensor.quantization)
                values[tensor.name] = self._constants[tensor]
            if tensor.name in values and tensor.type not in ("RESOURCE", LIST_TYPE):
                values[tensor.name] = _as_declared(self.b, values[tensor.name], tensor)


def _refuse_compiled(ops: Sequence[Op]) -> None:
    for op in ops:
        if op.type in COMPILED_FOR and op.type not in OPERATORS:
            chip, compiler = COMPILED_FOR[op.type]
            raise UnsupportedError(
                f"the model was compiled for {chip}, and holds that chip's machine code in place of its layers",
                hint=f"convert the .tflite file that {compiler} was given",
            )


def _prune(subgraph: records.Subgraph, ops: Sequence[Op], has_effect: Callable[[Op], bool]) -> list[Op]:
    return needed_operators(ops, (y.name for y in subgraph.outputs), has_effect, {x.name for x in subgraph.inputs})


def _variables_of(ops: Sequence[Op]) -> list[Key]:
    tensors = [x for op in ops for x in op.record.inputs if x and x.is_variable]
    return [*tensors, *(resource_name(op.options) for op in ops if op.type == "VAR_HANDLE")]


def _as_declared(b: Builder, value: Tensor, record: records.Tensor) -> Tensor:
    """Declared shapes are not binding: LiteRT works them out anew."""
    if value.dtype != record.dtype:
        raise UnsupportedError(f"tensor {record.name!r} is declared as {record.dtype}, but comes out as {value.dtype}")
    if value.quantization != record.quantization:
        if value.name != record.name:  # it stands for another tensor of the file too
            value = b.apply(layers.Reshape(value.shape), value)
        value.type, value.name = TensorType(value.dtype, value.shape, record.quantization), record.name
    return value
