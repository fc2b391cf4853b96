"""From a model's files to the layer graph."""

from converter.ir import Builder, Graph
from converter.lowering import look_up
from converter.plugins import ReadRequest
from converter_from_paddle.files import Kind, find_weights, kind_of, locate
from converter_from_paddle.ops import TABLE
from converter_from_paddle.parameters import read_parameters
from converter_from_paddle.pir import read_pir
from converter_from_paddle.program import Operator, Program, assigned, prune, walk
from converter_from_paddle.program_desc import read_program_desc


def read(request: ReadRequest) -> Graph:
    file, weights = locate(request.path, request.weights)
    program = read_pir(file) if kind_of(file) is Kind.PIR else read_program_desc(file)
    operators, states = _needed(program)
    TABLE.refuse_unsupported(walk(operators))

    b, values = Builder(request.input_shapes), {}
    for name, (dtype, shape) in program.inputs.items():
        values[name] = b.input(name, dtype, [None if size < 0 else size for size in shape])
    if program.parameters:
        arrays = read_parameters(find_weights(file, weights, program.parameters), program.parameters)
        for name, array in arrays.items():
            values[name] = b.read_state(name, array) if name in states else b.constant(array, name)
    TABLE.lower(b, operators, values)
    for name in sorted(states):
        b.write_state(name, values[name])
    return b.finish({name: look_up(values, variable) for name, variable in program.outputs.items()})


def _needed(program: Program) -> tuple[list[Operator], set[str]]:
    """The operators that the outputs need, and the parameters that one run leaves changed for the next."""
    overwritten = assigned(program.operators) & set(program.parameters)
    states: set[str] = set()
    while True:
        operators, read_first = prune(program.operators, [*program.outputs.values(), *states])
        if read_first & overwritten <= states:
            return operators, states
        states |= read_first & overwritten
