"""Reads a package's source model again, with the options that the package records."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from converter.conversion.plugin_options import flag_of, is_given
from converter.conversion.provenance import describe_source
from converter.conversion.reading import COMMON_READ_OPTIONS, ReadOptions
from converter.conversion.registry import working_plugins
from converter.conversion.sources import noting_sources
from converter.errors import ConverterError
from converter.tools.verify.references import Source


def read_source(package: Path, manifest: Mapping[str, Any], model: Path, given: ReadOptions) -> Source:
    """The `given` options take the place of recorded ones."""
    names = {*COMMON_READ_OPTIONS, *(name for frontend in working_plugins("frontends") for name in frontend.options)}
    options = {name: value for name, value in given.items() if is_given(value)}
    for name, value in manifest.get("options", {}).items():
        if name in names and name not in options:
            options[name] = _restored(value, name, package, model if model.is_dir() else model.parent)
    with noting_sources() as files:
        source = Source.read(model, options)
    hashes = set(describe_source(model, files)["files"].values())
    if others := [name for name, digest in manifest.get("source", {}).get("files", {}).items() if digest not in hashes]:
        logging.getLogger("converter").warning("%s was made from another %s than this source has", package, others[0])
    return source


def _restored(value: Any, option: str, package: Path, folder: Path) -> Any:
    """Of a file only the name is recorded, so it must lie beside the model. A plugin is code, and is never guessed."""
    match value:
        case {"file": str(name)} if option != "plugins" and (folder / Path(name).name).exists():
            return folder / Path(name).name
        case {"file": str(name)} | {"array": str(name)}:
            flag = flag_of(option.replace("plugins", "plugin"))
            raise ConverterError(f"{package} was made with {flag} and {name}", hint="give that flag again")
        case dict():
            return {key: _restored(item, option, package, folder) for key, item in value.items()}
        case list():
            return [_restored(item, option, package, folder) for item in value]
    if option == "plugins":
        raise ConverterError(f"{package} was made with --plugin", hint="give that flag again")
    return value
