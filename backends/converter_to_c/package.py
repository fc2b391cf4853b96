"""Puts the C package together."""

import re
from collections.abc import Iterable, Iterator, Mapping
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
_MODEL_PY = '"""The model, for Python."""\n\nfrom .runtime.model import CModel\n\n\nclass Model(CModel):\n{}\n'


def write_c_package(
    graph: Graph, request: EmitRequest, options: COptions, processor: Processor | None = None
) -> list[str]:
    """Returns remarks for the user."""
    prefix, platforms = checked_prefix(options.prefix), chosen_platforms(options.prebuilt)
    processor = processor or (VECTORS if request.optimize else PLAIN)
    rounds_weights = request.weights_dtype is not None
    planned = plan(
        graph, processor, optimize=request.optimize, winograd=options.winograd, rounds_weights=rounds_weights
    )
    program, weights = schedule(planned, memory_target(processor)), NamedWeights(request.weights_dtype)
    source = Source(program, processor, weights, integer_operator_titles(graph))
    writer = PackageWriter(source, prefix, request.path)
    writer.write_weights(source.functions.text())
    writer.write_sources()
    writer.build_libraries(platforms)
    return list(slow_layers(planned)) if processor.kernels else []


def checked_prefix(prefix: str | None) -> str:
    if prefix and not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ConverterError(f"--prefix is {prefix!r}", hint="choose a C identifier that starts with a letter")
    return prefix or "model"


class PackageWriter:
    """Its methods are called in the order in which they stand."""

    def __init__(self, source: Source, prefix: str, folder: Path) -> None:
        self._source, self._prefix, self._folder = source, prefix, folder
        model_file = ModelFile(source, prefix)
        self.arena_bytes = model_file.arena_bytes
        self.fields = {"prefix": prefix, "PREFIX": prefix.upper(), **model_file.fields}
        """What the templates are filled with."""
        self.templates = {path.stem: path for path in (_HERE / "templates").glob("*.in")}
        self.library = {path.name: path for path in (*(_HERE / "c").iterdir(), SCALARS_HEADER)}
        """The files that are copied if the code includes them."""

    def write_weights(self, kernels: str) -> None:
        """And the Python files. The fingerprint covers the code, so the C files that hold it are written later."""
        source, self._kernels = self._source, wrapped(kernels)
        code = {"model.py": _model_py(source, self._prefix), "kernels.h": self._kernels, "model.c": repr(self.fields)}
        self._fingerprint = write_package(self._folder, code, _HERE / "runtime", source.weights)
        self.fields |= {"fingerprint": self._fingerprint, "short_fingerprint": self._fingerprint[:12]}
        self.fields |= _weight_fields(source, self._prefix, (self._folder / "weights.bin").stat().st_size)
        self.fields |= source.interface.fields()
        with (self._folder / "model.py").open("ab") as model_py:
            model_py.write(f"    _state_bytes = {self.fields['state_bytes']}\n".encode())

    def write_sources(self) -> None:
        files = {name: _filled(path, self.fields) for name, path in sorted(self.templates.items())}
        files |= {name: wrapped(files[name]) for name in ("model.c", "example.c")}
        header = self._source.weights.header(self._source.state_bytes)
        files |= {"kernels.h": self._kernels, "weights.h": "".join(f"{line}\n" for line in header)}
        if _shares_work(self._source):
            files["thread_pool.c"] = self.library["thread_pool.c"].read_text("utf-8")
        for text in list(files.values()):
            self._add_included(text, files)
        for name, text in files.items():
            (self._folder / name).write_bytes(text.encode())

    def build_libraries(self, platforms: Iterable[str]) -> None:
        has_integers = "INT8_WORDS" in self._kernels or "INT8_CELLS" in self._kernels
        for platform in platforms:
            build_library(self._folder, platform, self._prefix, self._fingerprint, has_integers=has_integers)

    def _add_included(self, text: str, files: dict[str, str]) -> None:
        """Adds the parts of the runtime that `text` includes, and those that they include."""
        for name in re.findall('^#include "(.*)"', text, re.MULTILINE):
            if name not in files:
                files[name] = self.library[name].read_text("utf-8")
                self._add_included(files[name], files)


def integer_operator_titles(graph: Graph) -> OperatorTitles:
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
