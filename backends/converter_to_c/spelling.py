"""A model's names as C text."""

import re
from collections.abc import Iterable

_PLAIN = frozenset(range(32, 127)) - frozenset(b'"\\?*')
_MAX_IDENTIFIER = 60


def string(text: str) -> str:
    """A string literal, which is also safe inside a comment."""
    data = text.encode("utf-8", "backslashreplace")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'


def identifiers(start: str, names: Iterable[str]) -> list[str]:
    """Distinct identifiers, which `start` keeps apart from keywords and macros."""
    found: dict[str, None] = {}
    for number, name in enumerate(names):
        identifier = "_".join([start, *re.findall("[A-Za-z0-9]+", name[:_MAX_IDENTIFIER])])
        while identifier in found:
            identifier += f"_{number}"
        found[identifier] = None
    return list(found)
