"""Puts the C package together."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template

import numpy as np

from converter.codegen import SCALARS_HEADER, schedule
from converter.errors import ConverterError
from converter.ir import Graph
from converter.packaging.package import model_attributes, write_package
from converter.packaging.weights import Weights
from converter.plugins import EmitRequest
from converter_to_c import COptions
from converter_to_c.arena import ALIGNMENT, SpareRoom, aligned
from converter_to_c.interface import Interface
from converter_to_c.planning import TARGET, plan
from converter_to_c.source import Source

_HERE = Path(__file__).parent
_LIBRARY = {path.name: path for path in (*(_HERE / "c").iterdir(), SCALARS_HEADER)}
_MODEL_PY = '"""The model, for Python."""\n\nfrom .runtime.model import CModel\n\n\nclass Model(CModel):\n{}\n'


def write_c_package(graph: Graph, request: EmitRequest, options: COptions) -> None:
    prefix = options.prefix or "model"
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ConverterError(f"--prefix is {prefix!r}", hint="choose a C identifier that starts with a letter")
    planned = plan(graph, request.optimize, winograd=options.winograd, rounds_weights=bool(request.weights_dtype))
    program = schedule(planned, TARGET)
    graph, weights, interface = program.graph, Weights(request.weights_dtype), Interface(program.graph)
    source = Source(program, interface, weights, request)
    fields = {"prefix": prefix, "PREFIX": prefix.upper(), **_code(source, prefix.upper()), **interface.example()}
    fields |= {"inputs": list(interface.declare_inputs()), "outputs": list(interface.declare_outputs())}
    attributes = [
        *model_attributes(graph, weights),
        f"_prefix = {prefix!r}",
        f"_shares_work = {source.shares_work}",
        f"_results = {tuple((y.dtype.name, y.rank) for y in graph.outputs.values())!r}",
        f"_layers = {tuple(source.layers)!r}",
    ]
    # The templates need the fingerprint, so model.c enters it with only those fields that are known by now.
    model_c = _filled(_HERE / "templates" / "model.c.in", fields | {"fingerprint": ""})
    files = {"model.py": _MODEL_PY.format(_indented(attributes)), "kernels.h": source.functions.text()}
    fields["fingerprint"] = write_package(request.path, files | {"model.c": model_c}, _HERE / "runtime", weights)

    table = _weight_table(request.path, source.state_bytes)
    fields |= dict(zip(("weight_rows", "weights_bytes", "state_bytes"), table))
    with (request.path / "model.py").open("ab") as model_py:
        model_py.write(f"    _state_bytes = {fields['state_bytes']}\n".encode())
    files = {path.stem: _filled(path, fields) for path in sorted((_HERE / "templates").glob("*.in"))}
    for name in ["runtime.h", *source.functions.headers, *["thread_pool.c"] * source.shares_work]:
        _copy_with_includes(name, files)
    for name, text in files.items():
        (request.path / name).write_bytes(text.encode())


def _code(source: Source, macro_prefix: str) -> dict[str, object]:
    program, spare = source.program, SpareRoom(source.program)
    fields: dict[str, object] = {
        "in_range": source.in_range(),
        "guards": list(source.guards()),
        "place": list(source.place()),
        "run": source.run(),
        "reset": list(source.reset()),
        "buffers": max(len(program.buffers), 1),
        "blocks": source.block_count() + 1,
        "layers": len(source.layers),
        "spare_bytes": source.index(spare.nbytes),
        "arena_macro": "",
        "arena_remark": "It is enough for any data." if spare.is_enough else "Some data may need more.",
    }
    fields["derive_sizes"] = list(source.derive_sizes())  # last, since all the others may name sizes
    fields["size_count"] = max(len(source.named_sizes.formulas), 1)
    if not program.graph.symbols:
        nbytes = max(source.fixed_bytes() + int(spare.nbytes), ALIGNMENT)
        fields["arena_macro"] = f"#define {macro_prefix}_ARENA_BYTES {nbytes}\n"
    return fields


def _weight_table(folder: Path, state_bytes: int) -> tuple[str, int, int]:
    """The rows of weights.h, the size of weights.bin, and that of the state with the widened weights in it."""
    index, rows = json.loads((folder / "weights.json").read_bytes()), []
    for offset, stored, shape, *widening in index["weights"]:
        rows.append(f"{{.offset = {offset}}},")
        if widening:
            scales = widening[1][0] if widening[1:] else 0
            entry = offset, math.prod(shape), state_bytes, np.dtype(stored).name.upper(), shape[1], scales
            rows[-1] = f"{{{', '.join(map(str, entry))}}},"
            state_bytes += aligned(4 * math.prod(shape))
    return _indented([*rows, "{.count = -1},"]), index["bytes"], state_bytes


def _filled(template: Path, fields: Mapping[str, object]) -> str:
    """A list among the fields holds the lines of a block."""
    texts = {name: _indented(value) if isinstance(value, list) else value for name, value in fields.items()}
    return Template(template.read_text("utf-8")).substitute(texts)


def _copy_with_includes(name: str, files: dict[str, str]) -> None:
    files[name] = _LIBRARY[name].read_text("utf-8")
    for included in re.findall('#include "(.*)"', files[name]):
        _copy_with_includes(included, files)


def _indented(lines: Iterable[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)
