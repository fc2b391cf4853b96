"""Operators that a user adds to a frontend from one file, with `--plugin`."""

from __future__ import annotations

import runpy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from converter.conversion.sources import note_source
from converter.errors import ConverterError, InvalidModelError, where_raised
from converter.importing.options import TrackedOptions

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "converter_operators"
_MODULE = "converter_plugin_file"
_REQUIRED: Any = object()

active_lowerings: ContextVar[Mapping[str, Callable[..., Any]]] = ContextVar("active_lowerings")
"""Those of the format that is being read. Operator tables are shared, so an override must not be put in one."""


def operator(format: str, *types: str) -> Callable[[F], F]:
    """Marks `lowering(b, op, *inputs)`, in a plugin file, as that of the operators `types` of `format`."""

    def mark(lowering: F) -> F:
        setattr(lowering, _MARK, [*getattr(lowering, _MARK, ()), *((format, type) for type in types)])
        return lowering

    return mark


class CustomOperator:
    """An operator as a plugin file sees it, alike in every format. An option that is never asked for is refused."""

    def __init__(self, type: str, name: str, options: Mapping[str, Any]) -> None:
        self.type, self.name = type, name
        self._options = TrackedOptions(options)

    def option(self, name: str, default: Any = _REQUIRED) -> Any:
        """A number, a boolean, a string, or a list of those. Nested ones have dotted names: "scale_param.axis"."""
        if name not in self._options and default is _REQUIRED:
            raise InvalidModelError(f"the option {name} is missing", hint=f"there are {sorted(self._options.values)}")
        return self._options.get(name, default)

    def ignore(self, *names: str) -> None:
        """Passes over options, and whole blocks of them, that cannot change the answer."""
        blocks = tuple(f"{name}." for name in names)
        self._options.ignore(*(key for key in self._options.values if f"{key}.".startswith(blocks)))

    def unread_options(self) -> Iterable[str]:
        return self._options.unread()


def load_plugin_files(files: Iterable[Path]) -> dict[tuple[str, str], Callable[..., Any]]:
    """{(format, operator type): lowering}. This runs the files; of two lowerings for one operator the later wins."""
    lowerings = {}
    for file in files:
        note_source(file)
        try:
            names = runpy.run_path(str(file), run_name=_MODULE)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}{where_raised(error, {_MODULE})}"
            raise ConverterError(f"{file}: the plugin failed to load ({failure})", hint="correct it") from error
        found = {key: value for value in names.values() if callable(value) for key in getattr(value, _MARK, ())}
        if not found:
            raise ConverterError(
                f"{file}: no function is marked with @converter.plugins.operator", hint="see docs/plugins.md"
            )
        lowerings.update(found)
    return lowerings


def call_plugin(lowering: Callable[..., Any], *arguments: object) -> Any:
    """Calls a lowering of a plugin file. A failure names the line of that file."""
    try:
        return lowering(*arguments)
    except ConverterError as error:
        error.args = (f"{error.problem} (raised{where_raised(error, {_MODULE})})",)
        raise
    except Exception as error:
        where = where_raised(error, {_MODULE})
        if not where and (code := getattr(lowering, "__code__", None)):  # the call itself did not fit
            where = f" in {code.co_filename}, line {code.co_firstlineno}"
        raise ConverterError(f"the plugin failed ({error!r}{where})", hint="correct it") from error


@contextmanager
def using(lowerings: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    token = active_lowerings.set(lowerings)
    try:
        yield
    finally:
        active_lowerings.reset(token)
