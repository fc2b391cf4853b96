"""Finds plugins through their entry points, and imports only those that are asked for."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from converter.conversion.plugin_options import flag_of, is_given
from converter.errors import ConverterError, unknown_name, where_raised
from converter.plugins import INTERFACE_VERSION, Backend, Frontend

Group: TypeAlias = Literal["frontends", "backends"]
Plugin = TypeVar("Plugin", Frontend, Backend)
GROUPS: tuple[Group, ...] = ("frontends", "backends")
_OWN_DISTRIBUTION = "nn-converter"


class Installed(NamedTuple):
    name: str
    distribution: str
    version: str
    title: str
    problem: str


def frontend_names() -> list[str]:
    return sorted(_claims("frontends"))


def backend_names() -> list[str]:
    return sorted(_claims("backends"))


def load_frontend(name: str) -> Frontend:
    return _load("frontends", "format", name, Frontend)


def load_backend(name: str) -> Backend:
    return _load("backends", "target", name, Backend)


def backend_for_suffix(output: Path) -> str | None:
    """The target whose files end as `output` does. One that is named like the suffix is asked first."""
    if not (suffix := output.suffix.lower()):
        return None
    for name in sorted(backend_names(), key=lambda name: f".{name}" != suffix):
        with suppress(ConverterError):  # a broken plugin must not keep the others from their files
            if (ending := load_backend(name).suffix) and output.name.lower().endswith(ending):
                return name
    return None


def working_plugins(group: Group) -> Iterator[Frontend | Backend]:
    """This imports them all."""
    for name in sorted(_claims(group)):
        try:
            plugin = load_frontend(name) if group == "frontends" else load_backend(name)
        except ConverterError:
            continue
        yield plugin


def third_party_packages() -> set[str]:
    """The names under which the plugins of other distributions are imported."""
    entries = [entry for group in GROUPS for entries in _claims(group).values() for entry in entries]
    return {entry.module.partition(".")[0] for entry in entries if _distribution(entry) != _OWN_DISTRIBUTION}


def claiming_formats(path: Path) -> list[str]:
    """The frontends that recognize `path`. One that is named like the suffix is asked first, and settles it."""
    suffix = path.suffix.lower().lstrip(".")
    claims = []
    for name in sorted(frontend_names(), key=lambda name: name != suffix):
        try:
            recognized = load_frontend(name).recognizes(path)
        except OSError:
            raise
        except Exception:  # a broken plugin must not keep the others from their files
            continue
        if recognized:
            claims.append(name)
        if recognized and name == suffix:
            break
    return claims


def installed(group: Group) -> Iterator[Installed]:
    """Every plugin of the group. This imports them all."""
    for name, entries in sorted(_claims(group).items()):
        for entry in entries:
            title, problem = "", f"the name {name} is taken by {_distribution(entries[0])}; uninstall one of the two"
            try:
                if entry is entries[0]:
                    title, problem = (load_frontend if group == "frontends" else load_backend)(name).title, ""
            except ConverterError as error:
                problem = str(error)
            yield Installed(name, _distribution(entry), entry.dist.version if entry.dist else "", title, problem)


def broken_plugins(group: Group) -> list[str]:
    return [plugin.problem for plugin in installed(group) if plugin.problem]


def refuse_foreign_options(plugin: Frontend | Backend, given: Mapping[str, object]) -> None:
    for name, value in given.items():
        if is_given(value) and name not in plugin.options:
            flag = flag_of(name).replace("-names", "-name")
            raise ConverterError(f"{flag} means nothing for {plugin.title}", hint="leave it out")


@cache
def _claims(group: Group) -> dict[str, list[EntryPoint]]:
    """The entry points under each name. The first counts: a built-in one, or else that of the first distribution."""
    claims: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=f"converter.{group}"):
        claims.setdefault(entry.name, []).append(entry)
    for entries in claims.values():
        if len(entries) > 1:  # reading a distribution's name is slow
            entries.sort(key=lambda entry: (_distribution(entry) != _OWN_DISTRIBUTION, _distribution(entry)))
    return claims


def _distribution(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else ""


def _load(group: Group, kind: str, name: str, expected: type[Plugin]) -> Plugin:
    if name not in _claims(group):
        raise ConverterError(unknown_name(kind, name, _claims(group)))
    try:
        plugin = _claims(group)[name][0].load()
    except (Exception, SystemExit) as error:
        where = where_raised(error, {_claims(group)[name][0].module.partition(".")[0]})
        raise ConverterError(
            f"the plugin for {name} failed to import ({error!r}{where})", hint="reinstall or remove it"
        ) from error
    if not isinstance(plugin, expected):
        raise ConverterError(
            f"the plugin for {name} is no converter.plugins.{expected.__name__}", hint="upgrade or remove it"
        )
    if plugin.interface != INTERFACE_VERSION:
        raise ConverterError(
            f"the plugin for {name} wants interface {plugin.interface}, and this converter has {INTERFACE_VERSION}",
            hint="upgrade the older of the two",
        )
    return plugin
