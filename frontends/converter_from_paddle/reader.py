"""From a model's files to the layer graph."""

from collections import Counter
from pathlib import Path

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Graph
from converter.lowering import Cut, look_up, needed_states
from converter.plugins import ReadRequest, note_source
from converter_from_paddle.files import Kind, find_weights, kind_of, locate
from converter_from_paddle.labels import read_labels
from converter_from_paddle.lod import attach_masks, lengths_input
from converter_from_paddle.ops import TABLE
from converter_from_paddle.parameters import read_parameters
from converter_from_paddle.pir import read_pir
from converter_from_paddle.program import Operator, Program, assigned, prune, walk
from converter_from_paddle.program_desc import read_program_desc


def read(request: ReadRequest) -> Graph:
    file, weights = locate(request.path, request.weights)
    note_source(file)
    program = _read_program(file)
    cut = _cut(program, request)
    attach_masks(program)
    operators, read_first, states = _needed(program)
    if any(operator.type not in TABLE for operator in operators):  # a block is otherwise judged only if it can run
        nested = walk(inner for operator in operators for block in operator.blocks for inner in block)
        TABLE.refuse_unsupported(operators, program.inputs, nested)

    b, values = Builder(request.input_shapes), {}
    b.metadata.update(read_labels(file.parent))
    for name, (dtype, shape) in program.inputs.items():
        if cut.keeps_input(name, is_read=name in read_first):
            values[name] = b.input(name, dtype, shape)
    for name in map(lengths_input, program.sequence_inputs):
        if name in read_first:
            values[name] = b.input(name, np.int64, ["sequences"])
    if program.parameters:
        arrays = read_parameters(find_weights(file, weights, program.parameters), program.parameters)
        for name, array in arrays.items():
            values.setdefault(name, b.read_state(name, array) if name in states else b.constant(array, name))
    TABLE.lower(b, operators, values)
    for name in sorted(states):
        b.write_state(name, values[name])
    return b.finish({name: look_up(values, variable) for name, variable in program.outputs.items()})


def oracle_arguments(request: ReadRequest) -> dict[str, object]:
    file, weights = locate(request.path, request.weights)
    parameters = _read_program(file).parameters
    return {
        "program": str(file.resolve()),
        "weights": str(find_weights(file, weights, parameters).resolve()) if parameters else "",
        "is_pir": kind_of(file) is Kind.PIR,
    }


def _read_program(file: Path) -> Program:
    return read_pir(file) if kind_of(file) is Kind.PIR else read_program_desc(file)


def _cut(program: Program, request: ReadRequest) -> Cut:
    """Gives the program the inputs and the outputs that the user has chosen."""
    writes = Counter(variable for operator in program.operators for variable in assigned([operator]))
    writes.update([*program.inputs, *program.parameters])
    cut = Cut(request, [*writes, *program.outputs], program.outputs)
    program.outputs = {name: program.outputs.get(name, name) for name in cut.outputs}
    for name, type in cut.given.items():
        if writes[name] != 1:
            raise UnsupportedError(
                f"{name!r} cannot become an input, as it has no single value", hint="choose another tensor"
            )
        program.inputs.setdefault(name, (type.dtype, type.shape) if type else (np.dtype(np.float32), None))
    for operator in walk(program.operators):
        operator.outputs = [None if variable in cut.given else variable for variable in operator.outputs]
    return cut


def _needed(program: Program) -> tuple[list[Operator], set[str], set[str]]:
    """The operators that the outputs need, the variables that those start from, and the parameters that they change."""
    overwritten = assigned(program.operators) & set(program.parameters)
    results = list(program.outputs.values())
    states = (
        needed_states(lambda kept: prune(program.operators, [*results, *kept])[1] & overwritten)
        if overwritten
        else set()
    )
    return *prune(program.operators, [*results, *states]), states
