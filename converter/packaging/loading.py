"""Imports an emitted package from wherever it lies."""

from __future__ import annotations

import importlib.util
import itertools
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from converter.conversion.registry import load_backend
from converter.errors import ConverterError
from converter.packaging.manifest import read_manifest

if TYPE_CHECKING:
    from converter.ir import Array

_import_numbers = itertools.count()


class RunError(ConverterError, ValueError):
    """An emitted package's refusal. The package itself, which cannot know ConverterError, raises a ValueError."""


class LoadedModel:
    """A package's `Model`. It pickles as the way to load it again, since its class has no importable name."""

    def __init__(
        self, package: Path, threads: int | None, load_again: Callable[[], LoadedModel], *, is_temporary: bool = False
    ) -> None:
        self._load_again = load_again
        try:
            manifest = read_manifest(package)
            if missing := [name for name in manifest["files"] if not (package / name).is_file()]:
                raise ConverterError(f"{package} lacks {', '.join(missing)}", hint="convert the model again")
            if "__init__.py" not in manifest["files"] and (load := load_backend(manifest["backend"]).load):
                self._model: Any = load(package)
                return
            model_class = _import_package(package).Model
            if is_temporary and sys.platform == "win32":  # where a mapped file cannot be deleted
                model_class._maps_weights = False
            self._model = model_class(threads=threads)
        except (OSError, ValueError) as error:
            raise ConverterError(f"{package}: {error}") from error

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        try:
            return dict(self._model.run(inputs))
        except ValueError as error:
            raise RunError(str(error)) from error

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __reduce__(self) -> tuple[Callable[[], LoadedModel], tuple[()], object]:
        return self._load_again, (), self._model.__getstate__()

    def __setstate__(self, saved: object) -> None:
        self._model.__setstate__(saved)


def _import_package(package: Path) -> ModuleType:
    name = f"converter_emitted_{next(_import_numbers)}"  # a new one, as the package may have been replaced since
    spec = importlib.util.spec_from_file_location(name, package.resolve() / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
