"""Puts the C package together."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template

from converter.codegen import SCALARS_HEADER, schedule
from converter.errors import ConverterError
from converter.ir import Graph, layers
from converter.packaging.package import model_attributes, write_package
from converter.plugins import EmitRequest
from converter_to_c import COptions
from converter_to_c.model_file import ModelFile
from converter_to_c.planning import memory_target, plan
from converter_to_c.prebuilt import build_library, chosen_platforms
from converter_to_c.processor import Processor
from converter_to_c.processors import PLAIN, VECTORS
from converter_to_c.remarks import slow_layers
from converter_to_c.source import OperatorTitles, Source
from converter_to_c.spelling import indented, wrapped
from converter_to_c.weights import NamedWeights

_HERE = Path(__file__).parent
_LIBRARY = {path.name: path for path in (*(_HERE / "c").iterdir(), SCALARS_HEADER)}
_MODEL_PY = '"""The model, for Python."""\n\nfrom .runtime.model import CModel\n\n\nclass Model(CModel):\n{}\n'


def write_c_package(
    graph: Graph, request: EmitRequest, options: COptions, processor: Processor | None = None
) -> list[str]:
    """Returns remarks for the user."""
    prefix = options.prefix or "model"
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ConverterError(f"--prefix is {prefix!r}", hint="choose a C identifier that starts with a letter")
    platforms = chosen_platforms(options.prebuilt)
    processor = processor or (VECTORS if request.optimize else PLAIN)
    rounds_weights = request.weights_dtype is not None
    planned = plan(
        graph, processor, optimize=request.optimize, winograd=options.winograd, rounds_weights=rounds_weights
    )
    program, weights = schedule(planned, memory_target(processor)), NamedWeights(request.weights_dtype)
    source = Source(program, processor, weights, _integer_operators(graph))
    fields = {"prefix": prefix, "PREFIX": prefix.upper(), **ModelFile(source, prefix).fields}
    kernels = wrapped(source.functions.text())

    # The fingerprint covers the code, and the files that hold it or depend on the weights' places are written after it.
    code = {"model.py": _model_py(source, prefix), "kernels.h": kernels, "model.c": repr(fields)}
    fingerprint = write_package(request.path, code, _HERE / "runtime", weights)
    fields |= {"fingerprint": fingerprint, "short_fingerprint": fingerprint[:12]}
    fields |= _weight_fields(source, prefix, (request.path / "weights.bin").stat().st_size)
    fields |= source.interface.fields()
    with (request.path / "model.py").open("ab") as model_py:
        model_py.write(f"    _state_bytes = {fields['state_bytes']}\n".encode())

    files = {path.stem: _filled(path, fields) for path in sorted((_HERE / "templates").glob("*.in"))}
    files |= {name: wrapped(files[name]) for name in ("model.c", "example.c")}
    files |= {"kernels.h": kernels, "weights.h": "".join(f"{line}\n" for line in weights.header(source.state_bytes))}
    if _shares_work(source):
        files["thread_pool.c"] = _LIBRARY["thread_pool.c"].read_text("utf-8")
    for text in list(files.values()):
        _add_included(text, files)
    for name, text in files.items():
        (request.path / name).write_bytes(text.encode())
    for platform in platforms:
        has_integers = "INT8_WORDS" in kernels or "INT8_CELLS" in kernels
        build_library(request.path, platform, prefix, fingerprint, has_integers=has_integers)
    return list(slow_layers(planned)) if processor.kernels else []


def _integer_operators(graph: Graph) -> OperatorTitles:
    nodes = (node for node in graph.walk() if isinstance(node.layer, layers.IntegerOperator | layers.Quantized))
    return {node.origins: node.layer.title(*node.inputs) for node in nodes if node.origins}


def _shares_work(source: Source) -> bool:
    return "tasks.h" in source.functions.headers


def _model_py(source: Source, prefix: str) -> str:
    graph = source.program.graph
    attributes = [
        *model_attributes(graph, source.weights),
        f"_prefix = {prefix!r}",
        f"_shares_work = {_shares_work(source)}",
        f"_results = {tuple((y.dtype.name, y.rank) for y in graph.outputs.values())!r}",
        "_layers = (",
        *indented(f"{layer!r}," for layer in source.layers),
        ")",
    ]
    return _MODEL_PY.format("\n".join(indented(attributes)))


def _weight_fields(source: Source, prefix: str, weights_bytes: int) -> dict[str, object]:
    def init() -> Iterator[str]:
        if source.weights.are_widened:
            yield "if (!has_own_weights(context)) return;"
            yield "for (size_t i = 0; i < sizeof narrow_weights / sizeof *narrow_weights; i++)"
            yield "    widen(&narrow_weights[i], context->weights, context->state);"
        yield f"{prefix}_reset(context);"

    check = "return context->weights && memcmp(context->weights, FINGERPRINT, sizeof FINGERPRINT - 1) == 0;"
    return {
        "weights_bytes": weights_bytes,
        "state_bytes": source.state_bytes + source.weights.widened_bytes(),
        "weights_check": [check] if weights_bytes else ["(void)context;", "return 1;"],
        "init": list(init()),
    }


def _filled(template: Path, fields: Mapping[str, object]) -> str:
    """A list among the fields holds the lines of a block."""
    texts = {name: "\n".join(indented(value)) if isinstance(value, list) else value for name, value in fields.items()}
    return Template(template.read_text("utf-8")).substitute(texts)


def _add_included(text: str, files: dict[str, str]) -> None:
    """Adds the parts of the runtime that `text` includes, and those that they include."""
    for name in re.findall('^#include "(.*)"', text, re.MULTILINE):
        if name not in files:
            files[name] = _LIBRARY[name].read_text("utf-8")
            _add_included(files[name], files)
