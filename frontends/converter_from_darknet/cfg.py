"""Reads a .cfg as Darknet does: blanks count nowhere, a key's first value wins, and text may follow a number."""

import math
import re
from pathlib import Path

from converter.errors import InvalidModelError
from converter.lowering import TrackedOptions, check_count
from converter.plugins import check_download

MAX_BYTES = 16 << 20
_INTEGER = re.compile(r"[-+]?[0-9]+")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LONG_NAMES = {
    "network": "net",
    "conv": "convolutional",
    "conn": "connected",
    "max": "maxpool",
    "avg": "avgpool",
    "local_avg": "local_avgpool",
    "soft": "softmax",
    "lrn": "normalization",
    "silence": "empty",
}


class Section:
    """Its options are text, and the code that reads one gives its type. An option without a default is required."""

    def __init__(self, type: str, values: dict[str, str]) -> None:
        self.type, self.options = _LONG_NAMES.get(type, type), TrackedOptions(values)

    def text(self, key: str, default: str | None = None) -> str:
        return self.options.required(key) if default is None else self.options.get(key, default)

    def integer(self, key: str, default: int | None = None, *, least: int | None = None) -> int:
        value = _integer(key, self.text(key, None if default is None else str(default)))
        if least is not None and value < least:
            raise InvalidModelError(f"{key} is {value}", hint=f"it must be at least {least}")
        return value

    def flag(self, key: str) -> bool:
        return self.integer(key, 0) != 0

    def number(self, key: str, default: float) -> float:
        return _number(key, self.text(key, str(default)))

    def integers(self, key: str, *, ends_at_comment: bool = False) -> list[int]:
        """A required list. In most, Darknet reads even a comma in a comment as the start of another item."""
        text = self.text(key)
        return [_integer(key, item) for item in (text.partition("#")[0] if ends_at_comment else text).split(",")]

    def numbers(self, key: str) -> list[float]:
        text = self.text(key, "").partition("#")[0]
        return [_number(key, item) for item in text.split(",")] if text else []

    def plain_values(self) -> dict[str, object]:
        """Every option, with the type that its spelling shows. One with commas is a list."""
        lists = {key: list(map(_plain, text.partition("#")[0].split(","))) for key, text in self.options.values.items()}
        return {key: items if len(items) > 1 else items[0] for key, items in lists.items()}


def read_cfg(file: Path) -> list[Section]:
    """The first section is [net]."""
    check_download(file)
    if file.stat().st_size > MAX_BYTES:
        raise InvalidModelError(
            f"{file.name} is over the limit of {MAX_BYTES >> 20} MiB for a cfg", hint="name the .cfg"
        )
    text = file.read_text("utf-8-sig", "backslashreplace")
    if text.count("\0") > len(text) // 4:
        raise InvalidModelError(f"{file.name} seems to be UTF-16 text, or no text", hint="save it as UTF-8")
    check_count(text.count("["))
    sections: list[Section] = []
    values: dict[str, str] = {}
    for line in text.replace(" ", "").replace("\t", "").split("\n"):
        key, _, value = line.partition("=")
        if line.startswith("["):
            values = {}
            sections.append(Section(line[1:].partition("]")[0], values))
        elif value and not line.startswith(("#", ";")):
            values.setdefault(key, value)
    if len(sections) < 2 or sections[0].type != "net":
        raise InvalidModelError(
            f"{file.name} is no whole Darknet cfg, which has [net] and then layers", hint="get it again"
        )
    return sections


def _integer(key: str, text: str) -> int:
    """As C's atoi."""
    digits = found[0] if (found := _INTEGER.match(text)) else "0"
    if not abs(float(digits)) < 2**31:
        raise InvalidModelError(f"{key} does not fit in 32 bits")
    return int(float(digits))


def _number(key: str, text: str) -> float:
    """As C's atof."""
    value = float(found[0]) if (found := _NUMBER.match(text)) else 0.0
    if not math.isfinite(value):
        raise InvalidModelError(f"{key} is too large")
    return value


def _plain(text: str) -> object:
    if not _NUMBER.fullmatch(text):
        return text
    return _integer("a number", text) if _INTEGER.fullmatch(text) else float(text)
