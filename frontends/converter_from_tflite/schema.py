"""The `tflite` package's generated classes, one file at a time.

`import tflite` would load all 185 files, which takes half as long as importing NumPy. A model needs about 20.
"""

import builtins
import importlib.util
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import flatbuffers

from converter.errors import ConverterError

PACKAGE = "tflite"


def generated(name: str) -> Any:
    """The class of a table or an enumeration."""
    return getattr(_module(name), name)


@cache
def member_names(enumeration: str) -> dict[int, str]:
    return {value: name for name, value in vars(generated(enumeration)).items() if not name.startswith("_")}


def field_accessors(table_name: str) -> list[str]:
    """The methods that each give one field."""
    return [method for method in vars(generated(table_name)) if hasattr(_module(table_name), f"Add{method}")]


def as_table(table_name: str, raw: Any) -> Any:
    """Gives a union's member its class."""
    table = generated(table_name)()
    table.Init(raw.Bytes, raw.Pos)
    return table


def empty_table(table_name: str) -> Any:
    """One whose fields all have their defaults."""
    builder = flatbuffers.Builder(0)
    builder.StartObject(0)
    builder.Finish(builder.EndObject())
    return generated(table_name).GetRootAs(builder.Output())


def newer_fields(table: Any) -> list[int]:
    """The slots that a table fills although the package's schema ends before them."""
    raw = table._tab
    vtable = raw.Pos - raw.Get(flatbuffers.number_types.SOffsetTFlags, raw.Pos)
    slots = raw.Get(flatbuffers.number_types.VOffsetTFlags, vtable) // 2 - 2
    return [slot for slot in range(_known_slots(type(table).__name__), slots) if raw.Offset(4 + 2 * slot)]


@cache
def _known_slots(table_name: str) -> int:
    builder = flatbuffers.Builder(0)
    _module(table_name).Start(builder)
    return len(builder.current_vtable)


@cache
def _module(name: str) -> Any:
    """A private copy, whose own `from tflite.X import X` comes here too. `sys.modules` stays as it is."""
    package = importlib.util.find_spec(PACKAGE)
    if package is None or package.origin is None:
        raise ConverterError(f"reading TFLite needs the package {PACKAGE}", hint="install it with pip")
    module = ModuleType(f"{PACKAGE}.{name}")
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    SourceFileLoader(module.__name__, str(Path(package.origin).with_name(f"{name}.py"))).exec_module(module)
    return module


def _import(name: str, *arguments: Any) -> Any:
    package, _, part = name.partition(".")
    return _module(part) if package == PACKAGE else __import__(name, *arguments)
