"""Finds plugins through their entry points, and imports only those that are asked for."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TypeVar

from converter.errors import ConverterError, unknown_name
from converter.plugins import INTERFACE_VERSION, Backend, Frontend

Plugin = TypeVar("Plugin", Frontend, Backend)


def frontend_names() -> list[str]:
    return sorted(_entry_points("frontends"))


def backend_names() -> list[str]:
    return sorted(_entry_points("backends"))


def load_frontend(name: str) -> Frontend:
    return _load("frontends", "format", name, Frontend)


def load_backend(name: str) -> Backend:
    return _load("backends", "target", name, Backend)


def detect_format(path: Path) -> str:
    """The frontend that recognizes `path`. One that is named like the suffix is asked first, and settles it."""
    suffix = path.suffix.lower().lstrip(".")
    claims, broken = [], []
    for name in sorted(frontend_names(), key=lambda name: name != suffix):
        try:
            frontend = load_frontend(name)
        except ConverterError as error:
            broken.append(f"\n{error}")
            continue
        if frontend.recognizes(path):
            claims.append(name)
            if name == suffix:
                break
    if len(claims) > 1:
        raise ConverterError(f"could be {' or '.join(claims)}; name one file, or choose with --from")
    if not claims:
        what = "holds no model" if path.is_dir() else "is not a model"
        advice = "if it should be one, download it again, or name its format with --from"
        raise ConverterError(f"{what} in a known format ({', '.join(frontend_names())}); {advice}{''.join(broken)}")
    return claims[0]


@cache
def _entry_points(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"converter.{group}")}


def _load(group: str, kind: str, name: str, expected: type[Plugin]) -> Plugin:
    entries = _entry_points(group)
    if name not in entries:
        raise ConverterError(unknown_name(kind, name, entries))
    try:
        plugin = entries[name].load()
    except Exception as error:
        raise ConverterError(f"the plugin for {name} failed to import ({error!r}); reinstall or remove it") from error
    if not isinstance(plugin, expected) or plugin.interface != INTERFACE_VERSION:
        raise ConverterError(f"the plugin for {name} is not written for interface {INTERFACE_VERSION}; upgrade it")
    return plugin
