"""Lists what is public: names, parameters, fields and flags. Run on a release, it prints that release's list."""

import dataclasses
import importlib
import inspect
import json

import click

from converter.cli import main

MODULES = [
    "converter",
    *(f"converter.{name}" for name in ("errors", "lowering", "memory", "passes", "plugins", "protobuf", "testing")),
    *(f"converter.ir{name}" for name in ("", ".broadcasting", ".dims", ".layers", ".windows")),
]


def parameters(function):
    """As in "x", "scale=", "*others", "*,keep=" and "**options"."""
    marks = {"VAR_POSITIONAL": "*", "KEYWORD_ONLY": "*,", "VAR_KEYWORD": "**"}
    return [
        marks.get(parameter.kind.name, "") + name + ("" if parameter.default is parameter.empty else "=")
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def public_names(module):
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    return sorted(getattr(module, "__all__", [name for name in own if not name.startswith("_")]))


def members(kind):
    """Without those that come from Python's own classes."""
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        if not name.startswith("_") and owner.__module__.startswith("converter"):
            member = inspect.getattr_static(kind, name)
            yield name, parameters(member) if inspect.isfunction(member) else None


def surface():
    """{dotted name: its parameters, or None}, and {command: its flags}."""
    names = {}
    for module in map(importlib.import_module, MODULES):
        for name in public_names(module):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_class = inspect.isclass(value) and value.__module__.startswith("converter")
            has_parameters = inspect.isfunction(value) or (is_class and inspect.isfunction(value.__init__))
            names[path] = parameters(value) if has_parameters else None
            if is_class:
                names |= {f"{path}.{member}": taken for member, taken in members(value)}
            if dataclasses.is_dataclass(value):
                names |= {f"{path}.{field.name}": None for field in dataclasses.fields(value)}
    flags = {}
    for name, command in main.commands.items():
        context = click.Context(command, resilient_parsing=True)
        command.parse_args(context, ["--help"])
        flags[name] = sorted(flag for option in command.get_params(context) for flag in option.opts if flag[0] == "-")
    return {"names": names, "flags": flags}


if __name__ == "__main__":
    parts = []
    for part, entries in surface().items():
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
        parts.append(f' "{part}": {{\n{lines}\n }}')
    print("{\n" + ",\n".join(parts) + "\n}")
