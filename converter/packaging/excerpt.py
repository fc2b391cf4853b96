"""Copies definitions out of the source files of the core or of a plugin, with all that they use."""

import ast
import dataclasses
import functools
import importlib
import symtable
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from converter.ir import Layer
from converter.packaging.spelling import Code

_AT_RUN_TIME = {"Dim": "Dim: TypeAlias = int", "Symbol": "Symbol: TypeAlias = None"}


class Excerpt:
    """The text of a module that stands alone."""

    def __init__(self, docstring: str) -> None:
        self._docstring = docstring
        self._imports: dict[str, set[str]] = defaultdict(set)
        self._definitions: dict[str, str] = {}
        self._seen: set[tuple[str, str]] = set()

    def __bool__(self) -> bool:
        return bool(self._definitions)

    def add(self, module: str, name: str) -> None:
        """Adds what `name` means in `module`, after what that uses."""
        if (module, name) in self._seen:
            return
        self._seen.add((module, name))
        source = _parse(module)
        match source.statements.get(name):
            case None:  # a builtin
                pass
            case _ if name in _AT_RUN_TIME:
                self._imports["from typing import "].add("TypeAlias")
                self._define(name, _AT_RUN_TIME[name])
            case ast.ImportFrom(module=str(origin)) if _top(origin) in ("converter", _top(module)):
                self.add(origin, name)
            case ast.ImportFrom(module=origin):
                self._imports[f"from {origin} import "].add(name)
            case ast.Import() as statement:
                self._imports[ast.unparse(statement)].add("")
            case statement:
                self._define(name, self._copy(module, statement))

    def add_function(self, function: Callable[..., object], module: str) -> Code:
        """Its name for code that imports this excerpt as `module`. One of NumPy's is not copied."""
        if getattr(np, function.__name__, None) is function:
            return Code(f"np.{function.__name__}")
        self.add(function.__module__, function.__name__)
        return Code(f"{module}.{function.__name__}")

    def add_layer(self, layer: type[Layer]) -> None:
        """Adds a layer's class, stripped to its fields and its `evaluate`."""
        if layer.__name__ in self._definitions:
            return
        members: dict[str, tuple[str, ast.stmt]] = {}
        for base in reversed(layer.__mro__[: layer.__mro__.index(Layer)]):
            definition = _parse(base.__module__).statements[base.__name__]
            assert isinstance(definition, ast.ClassDef)
            members |= {name: (base.__module__, member) for member in definition.body for name in _names(member)}
        fields = [self._copy(*members[field.name]) + "\n" for field in dataclasses.fields(layer)]
        evaluate = self._copy(*members["evaluate"])
        body = "".join(fields) + "\n" + evaluate if fields else evaluate
        self._imports["from dataclasses import "].add("dataclass")
        self._define(layer.__name__, f"@dataclass\nclass {layer.__name__}:\n{body}")

    def text(self) -> str:
        lines = [start + ", ".join(sorted(names)) for start, names in self._imports.items()]
        lines.sort(key=lambda line: (line.startswith("from"), line))
        standard, numpy = ("\n".join(line for line in lines if ("numpy" in line) == flag) for flag in (False, True))
        head = "\n\n".join(filter(None, [f'"""{self._docstring}"""', standard, numpy]))
        return "\n\n\n".join([head, *self._definitions.values()]) + "\n"

    def _copy(self, module: str, statement: ast.stmt) -> str:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        text = "\n".join(_parse(module).lines[first - 1 : statement.end_lineno])
        for name in _globals_read(symtable.symtable(textwrap.dedent(text), module, "exec")):
            self.add(module, name)
        return text

    def _define(self, name: str, text: str) -> None:
        assert self._definitions.setdefault(name, text) == text, f"two copied definitions are called {name}"


@dataclasses.dataclass(frozen=True)
class _Source:
    lines: list[str]
    statements: dict[str, ast.stmt]
    """Those at the top level, under the names that they bind."""


@functools.cache
def _parse(module: str) -> _Source:
    text = Path(str(importlib.import_module(module).__file__)).read_text("utf-8")
    return _Source(text.split("\n"), {name: item for item in ast.parse(text).body for name in _names(item)})


def _top(module: str) -> str:
    return module.partition(".")[0]


def _names(statement: ast.stmt) -> Iterable[str]:
    match statement:
        case ast.Import(names) | ast.ImportFrom(names=names):
            return [alias.asname or alias.name for alias in names]
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
            return [name]
    return []


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for inner in scope.get_children():
        yield from _globals_read(inner)
