"""The options that a frontend or a backend declares as a dataclass. Its flags, help and keywords derive from that."""

import dataclasses
import numbers
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from converter.errors import ConverterError

T = TypeVar("T")
_ACCEPTED: dict[type, Any] = {int: numbers.Integral, float: numbers.Real, str: str, Path: str | os.PathLike}


def option(default: Any, help: str, *, metavar: str | None = None) -> Any:
    """A field of a plugin's options. `help` and `metavar` are shown by `--help`."""
    metadata = {"help": help, "metavar": metavar}
    if isinstance(default, Mapping):
        return dataclasses.field(default_factory=lambda: dict(default), metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


class Declared(NamedTuple):
    """One field of a plugin's options."""

    name: str
    annotation: Any
    """Without `| None`."""
    default: Any
    help: str
    metavar: str | None

    @property
    def flag(self) -> str:
        return flag_of(f"no_{self.name}" if self.default is True else self.name)

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.annotation) if get_origin(self.annotation) is Literal else ()

    @property
    def is_mapping(self) -> bool:
        return get_origin(self.annotation) in (Mapping, dict)

    def checked(self, value: Any) -> Any:
        """`value` as the declared type. A type that no flag can give is left to the plugin to check."""
        if self.choices and value not in self.choices:
            raise ConverterError(f"{self.flag} is {value!r}", hint=f"choose {' or '.join(map(str, self.choices))}")
        if self.annotation not in _ACCEPTED:
            return value
        if not isinstance(value, _ACCEPTED[self.annotation]):
            raise ConverterError(
                f"{self.flag} is {value!r}", hint=f"give a value of the type {self.annotation.__name__}"
            )
        return self.annotation(value)


def declared_options(options_class: type | None) -> Iterator[Declared]:
    if options_class is None:
        return
    annotations = get_type_hints(options_class)
    for field in dataclasses.fields(options_class):
        annotation = annotations[field.name]
        if type(None) in (members := get_args(annotation)):
            annotation = next(member for member in members if member is not type(None))
        yield Declared(
            field.name, annotation, field.default, field.metadata.get("help", ""), field.metadata.get("metavar")
        )


def fill_options(options_class: type[T], given: Mapping[str, Any]) -> T:
    """An option that is missing from `given`, or is None there, keeps its default."""
    chosen = (declared for declared in declared_options(options_class) if given.get(declared.name) is not None)
    return options_class(**{declared.name: declared.checked(given[declared.name]) for declared in chosen})


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def is_given(value: object) -> bool:
    """None, False and an empty collection ask for nothing."""
    return value is not None and value is not False and not (isinstance(value, list | tuple | Mapping) and not value)
