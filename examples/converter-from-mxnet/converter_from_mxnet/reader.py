"""From a model's files to the layer graph."""

import re
from pathlib import Path

import numpy as np

from converter.errors import ConverterError
from converter.ir import Builder, Graph, Tensor
from converter.lowering import Cut, look_up, needed_operators
from converter.plugins import ReadRequest
from converter_from_mxnet.files import locate
from converter_from_mxnet.operator import Operator
from converter_from_mxnet.ops import TABLE
from converter_from_mxnet.params import element_type, read_params
from converter_from_mxnet.symbol import read_symbol

_LEARNED = re.compile(r"(.*[._])?(weight|bias|gamma|beta|parameters|(moving|running)_(mean|var))")


def read(request: ReadRequest) -> Graph:
    symbol_file, params_file = locate(request.path, request.weights)
    symbol = read_symbol(symbol_file)
    arrays = read_params(params_file) if params_file else {}
    written = [name for operator in symbol.operators for name in operator.outputs if name]
    cut = Cut(request, [*symbol.variables, *written], symbol.outputs)
    operators = needed_operators(symbol.operators, cut.outputs, given=cut.given)
    used = {*cut.outputs, *(name for operator in operators for name in operator.inputs)}.difference(cut.given)
    inputs = [variable for name, variable in symbol.variables.items() if name in used and name not in arrays]
    TABLE.refuse_unsupported(operators, [*cut.given, *(variable.name for variable in inputs)])
    _refuse_missing_weights([variable for variable in inputs if variable.name not in request.input_shapes], params_file)

    b = Builder(request.input_shapes)
    values = {name: b.constant(arrays[name], name) for name in symbol.variables if name in arrays}
    values |= {variable.name: _declare(b, variable, symbol.unknown_size) for variable in inputs}
    for name, type in cut.given.items():
        values[name] = b.input(name, type.dtype, type.shape) if type else b.input(name, np.float32, None)
    TABLE.lower(b, operators, values)
    return b.finish({name: look_up(values, name) for name in cut.outputs})


def _declare(b: Builder, variable: Operator, unknown_size: int) -> Tensor:
    shape = [None if size == unknown_size else size for size in variable.integers("__shape__")]
    return b.input(variable.name, element_type(max(variable.integer("__dtype__", 0), 0)), shape or None)


def _refuse_missing_weights(variables: list[Operator], params_file: Path | None) -> None:
    """To MXNet a variable without a value is an input; one that is meant to be learned betrays the wrong file."""
    missing = [x.name for x in variables if _LEARNED.fullmatch(x.name) or x.has("__init__") or x.has("__lr_mult__")]
    if missing:
        where = f"{params_file.name} lacks" if params_file else "there is no .params file with"
        shown = missing if len(missing) <= 3 else [*missing[:3], "..."]
        raise ConverterError(
            f"{where} {', '.join(shown)}",
            hint="name the one that was exported with this symbol with --weights",
        )
