"""Puts the C package together."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from string import Template

from converter.emitting import Weights, model_attributes, write_package
from converter.errors import ConverterError
from converter.ir import Graph
from converter.kernels import SCALARS_HEADER
from converter.plugins import EmitRequest
from converter_to_c.planning import make_program
from converter_to_c.source import Source
from converter_to_c.spelling import string

_HERE = Path(__file__).parent


def write_c_package(graph: Graph, request: EmitRequest) -> None:
    prefix = request.prefix or "model"
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ConverterError(f"--prefix is {prefix!r}; choose a C identifier that starts with a letter")
    program, weights = make_program(graph, request.optimize), Weights()
    graph, source = program.graph, Source(program, weights)
    described = [f"inputs[{i}]: {string(x.name)}, {x.type}" for i, x in enumerate(graph.inputs)]
    described += [f"outputs[{i}]: {string(name)}, {y.type}" for i, (name, y) in enumerate(graph.outputs.items())]
    described += [f"sizes[{i}]: {string(symbol.name)}" for i, symbol in enumerate(graph.symbols)]
    fields = {
        "prefix": prefix,
        "PREFIX": prefix.upper(),
        "interface": _body(
            (line.encode("ascii", "replace").decode().replace("*", "x").replace("?", "") for line in described), 3
        ),
        "guards": _body(source.guards()),
        "place": _body(source.place()),
        "run": _body(source.run()),
        "reset": _body(source.reset()),
        "kernels": source.functions.text(),
        "buffers": max(len(program.buffers), 1),
        "blocks": source.block_count() + 1,
        "layers": len(source.layers),
        "state_bytes": source.state_bytes,
        "max_rank": max(1, *(tensor.rank for tensor in graph.outputs.values())),
    }
    attributes = [
        *model_attributes(graph, weights),
        f"_prefix = {prefix!r}",
        f"_results = {tuple((y.dtype.name, y.rank) for y in graph.outputs.values())!r}",
        f"_layers = {tuple(source.layers)!r}",
    ]
    files = {
        "model.py": f'"""The model, for Python."""\n\nfrom .runtime.model import CModel\n\n\nclass Model(CModel):\n{_body(attributes)}\n',
        "scalars.h": SCALARS_HEADER.read_text("utf-8"),
        "runtime.h": (_HERE / "c" / "runtime.h").read_text("utf-8"),
        **{
            name: Template((_HERE / "c" / f"{name}.in").read_text("utf-8")).substitute(fields)
            for name in ("model.c", "model.h")
        },
    }
    write_package(request.path, files, _HERE / "runtime", weights)
    offsets = [row[0] for row in json.loads((request.path / "weights.json").read_bytes())["weights"]]
    table = f"static const size_t weight_offsets[] = {{{', '.join(map(str, offsets or [0]))}}};\n"
    (request.path / "weights.h").write_bytes(f"/* Where each weight starts in weights.bin. */\n{table}".encode())


def _body(lines: Iterable[str], indent: int = 4) -> str:
    return "\n".join(" " * indent + line for line in lines)
