"""What is checked: a model that is converted on the spot, an emitted package, or an exported file."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from converter.conversion import api
from converter.conversion.registry import claiming_formats
from converter.errors import ConverterError, explained, os_errors
from converter.ir import Array
from converter.packaging.manifest import is_package, read_manifest
from converter.plugins import EmitRequest
from converter.quantization.qdq.fusion import fuse_model
from converter.tools.verify.frameworks import Answers
from converter.tools.verify.references import Framework, Source


class Conversion(NamedTuple):
    to: str
    request: EmitRequest
    """Its path is a bare name."""
    threads: int | None
    fuse_qdq: bool = False

    @property
    def options(self) -> Mapping[str, Any]:
        return {"fuse_qdq": self.fuse_qdq}

    def run(self, source: Source | None, inputs: Mapping[str, Array]) -> Answers:
        assert source is not None
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, self.request.path)
            with os_errors(path), explained(str(source.path)):
                graph = fuse_model(source.graph) if self.fuse_qdq else source.graph
                api.emit(graph, self.to, replace(self.request, path=path))
            if not path.is_dir():
                framework, arrays = _run_file(path, source.taken(inputs))
                return Answers(f"the {self.to} file in {framework}", arrays)
            try:
                model = api.load_temporary(path, threads=self.threads)
            except ConverterError as error:  # the temporary path would mean nothing to the user
                raise ConverterError(str(error).removeprefix(f"{path}: ")) from error
            return Answers(f"the {self.to} package", model.run(source.taken(inputs)))


class Shipped(NamedTuple):
    """A package or a file that exists already."""

    path: Path
    threads: int | None

    @property
    def to(self) -> str:
        """The target that wrote it. A file's format and its target have the same name."""
        return (
            read_manifest(self.path)["backend"] if is_package(self.path) else "".join(claiming_formats(self.path)[:1])
        )

    @property
    def options(self) -> Mapping[str, Any]:
        """Those that it was made with. Only a package records them."""
        return dict(read_manifest(self.path).get("options", {})) if is_package(self.path) else {}

    def run(self, source: Source | None, inputs: Mapping[str, Array]) -> Answers:
        if is_package(self.path):
            return Answers(f"the {self.to} package {self.path}", api.load(self.path, threads=self.threads).run(inputs))
        framework, arrays = _run_file(self.path, inputs)
        return Answers(f"{self.path} in {framework}", arrays)


def _run_file(path: Path, inputs: Mapping[str, Array]) -> Answers:
    """A model file is run by the framework of its format."""
    file = Source.read(path, {})
    if (names := [x.name for x in file.graph.inputs]) and not inputs.keys() >= set(names):
        raise ConverterError(
            f"{path} takes {names}, and its source {list(inputs)}", hint="give the flags that it was made with"
        )
    framework = Framework(None, "It cannot run the converted file; upgrade it, or please report this.")
    return framework.answer(file, file.taken(inputs))
