"""A message of a net's definition, without a schema: the code that reads a field gives its type."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from google.protobuf import text_format

from converter.errors import InvalidModelError
from converter.lowering import TrackedOptions

T = TypeVar("T")


class Quoted(str):
    """A value that was written as a string, even if it looks like a number."""


class Options:
    """Named values, each text or a nested message. Remembers which were read, so that the rest can be refused.

    A single value without a default is required.
    """

    def __init__(self) -> None:
        self.fields: dict[str, list[str | Options]] = {}
        self._tracked = TrackedOptions(self.fields)

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def add(self, name: str, *values: str | Options) -> None:
        if values:
            self.fields.setdefault(name, []).extend(values)

    def ignore(self, *names: str) -> None:
        """Drops fields that cannot change the answer."""
        for name in names:
            self.fields.pop(name, None)

    def unread(self) -> Iterator[str]:
        """The dotted names of the fields that nothing has read."""
        unread = set(self._tracked.unread())
        for name, values in self.fields.items():
            if name in unread:
                yield name
                continue
            for value in values:
                if isinstance(value, Options):
                    yield from (f"{name}.{inner}" for inner in value.unread())

    def plain_values(self) -> Iterator[tuple[str, float | str]]:
        """Every value under its dotted name, with the type that its spelling shows."""
        for name, values in self.fields.items():
            for value in values:
                if isinstance(value, Options):
                    yield from ((f"{name}.{inner}", plain) for inner, plain in value.plain_values())
                else:
                    yield name, _plain(value)

    def messages(self, name: str) -> list[Options]:
        return self._values(name, Options, "a block in braces")

    def texts(self, name: str) -> list[str]:
        return [str(text) for text in self._values(name, str, "a value, not a block")]

    def integers(self, name: str) -> list[int]:
        return self._parsed(name, _parse_integer, "a 32-bit integer")

    def numbers(self, name: str) -> list[float]:
        return self._parsed(name, _parse_float32, "a number")

    def message(self, name: str) -> Options:
        """The nested message, which is empty if the field is absent."""
        return _single(name, self.messages(name), Options())

    def filler(self, name: str, default: float | None = None) -> Options | float | None:
        """Takes out a filler, most of whose options only steer training. `default` stands for an absent one."""
        filler = self.message(name) if name in self else default
        self.ignore(name)
        return filler

    def text(self, name: str, default: str | None = None) -> str:
        return _single(name, self.texts(name), default)

    def integer(self, name: str, default: int | None = None, *, least: int | None = None) -> int:
        value = _single(name, self.integers(name), default)
        if least is not None and value < least:
            raise InvalidModelError(f"{name} is {value}", hint=f"it must be at least {least}")
        return value

    def number(self, name: str, default: float | None = None) -> float:
        return _single(name, self.numbers(name), default)

    def flag(self, name: str, default: bool) -> bool:
        return _single(name, self._parsed(name, text_format.ParseBool, "true or false"), default)

    def choice(self, name: str, choices: Sequence[str], default: str, *, first: int = 0) -> str:
        """An enumeration's value, given by name or by number; `choices` are numbered from `first`."""
        value = self.text(name, default)
        for number, choice in enumerate(choices, first):
            if value in (choice, str(number)):
                return choice
        raise InvalidModelError(f"{name} is {value!r}", hint=f"it must be one of {', '.join(choices)}")

    def _values(self, name: str, kind: type[T], expected: str) -> list[T]:
        values = self._tracked.get(name, [])
        fitting: list[T] = [value for value in values if isinstance(value, kind)]
        if len(fitting) != len(values):
            raise InvalidModelError(f"{name} must be {expected}")
        return fitting

    def _parsed(self, name: str, parse: Callable[[str], T], expected: str) -> list[T]:
        texts = self.texts(name)
        try:
            return [parse(text) for text in texts]
        except (ValueError, OverflowError):
            raise InvalidModelError(f"{name} must be {expected}, not {' '.join(texts)[:80]!r}") from None


def _single(name: str, values: list[T], default: T | None) -> T:
    if len(values) > 1:
        raise InvalidModelError(f"{name} is given {len(values)} times", hint="keep one")
    if values:
        return values[0]
    if default is None:
        raise InvalidModelError(f"{name} is missing")
    return default


def _plain(text: str) -> float | str:
    parsers: list[Callable[[str], float]] = [_parse_integer, text_format.ParseFloat, text_format.ParseBool]
    for parse in [] if isinstance(text, Quoted) else parsers:
        with suppress(ValueError):
            return parse(text)
    return str(text)


def _parse_integer(text: str) -> int:
    return text_format.ParseInteger(text, is_signed=True)


def _parse_float32(text: str) -> float:
    """Caffe's options are 32-bit floats, which shows where they are compared with data."""
    with np.errstate(over="ignore"):
        return float(np.float32(text_format.ParseFloat(text)))
