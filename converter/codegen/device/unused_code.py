"""Leaves out of emitted code the helpers and the variables that nothing uses."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

_WORD = re.compile(r"[A-Za-z_]\w*")
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_DEFINED_NAME = re.compile(
    r"\b(?:fn|const|override|define|var<[^>]*>) (\w+)[(: ]"
    r"|\bstruct (?:__align__\(.*\) )?(\w+)|typedef .* (\w+);|(\w+)\("
)


class _Definition(NamedTuple):
    name: str | None
    text: str
    uses: frozenset[str]


def used_definitions(library: str, code: str) -> str:
    """Those definitions of the library, in WGSL or C, that `code` needs, with their comments."""
    definitions = _definitions(library)
    needed = set(_WORD.findall(_COMMENT.sub("", code)))
    while more := {word for x in definitions if x.name in needed for word in x.uses} - needed:
        needed |= more
    return "".join(x.text for x in definitions if x.name is None or x.name in needed).strip()


def without_unused_variables(lines: Sequence[str], declared: Mapping[int, str]) -> list[str]:
    """`declared` gives the variable that each line declares, by the line's number."""
    uses = Counter(word for line in lines for word in _WORD.findall(line))
    kept = []
    for number, line in reversed(list(enumerate(lines))):
        if number in declared and uses[declared[number]] == 1:
            uses.subtract(_WORD.findall(line))
        else:
            kept.append(line)
    return kept[::-1]


@lru_cache(maxsize=8)
def _definitions(library: str) -> list[_Definition]:
    definitions = []
    for text in _split(library):
        code = _COMMENT.sub("", text).strip()
        match = _DEFINED_NAME.search(code.partition("{")[0].removeprefix("@group(0) @binding"))
        name = next(filter(None, match.groups())) if match else None
        definitions.append(_Definition(name, text, frozenset(_WORD.findall(code))))
    return definitions


def _split(library: str) -> Iterator[str]:
    """A comment belongs to the definition below it, unless an empty line parts them."""
    text = ""
    for line in library.splitlines(keepends=True):
        text += line
        code = _COMMENT.sub("", text).strip()
        if not code and not line.strip():
            text = "\n"
        elif code.count("{") == code.count("}") and (code.endswith(("}", ";")) or code.startswith("#")):
            yield text
            text = ""
