"""Names, strings, comments and lines as C text."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

_PLAIN = frozenset(range(32, 127)) - frozenset(b'"\\?*')
_MAX_IDENTIFIER, _MAX_STEM, _PIECE_LENGTH, _WIDTH = 60, 28, 72, 120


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


def long_string(text: str) -> str:
    """A string literal in several pieces, between which a line may be broken."""
    pieces = textwrap.wrap(text, _PIECE_LENGTH, drop_whitespace=False, replace_whitespace=False)
    return " ".join(map(string, pieces or [""]))


def short_name(name: str) -> str:
    """The end of a source's name, which says the most. TFLite joins the names of fused operators with semicolons."""
    first = name.split(";")[0] or name
    return first if len(first) <= _PIECE_LENGTH else f"...{first[-_PIECE_LENGTH:]}"


def comment(text: str) -> list[str]:
    """The lines of a comment. A model's names in it must have been through `string`."""
    return textwrap.wrap(f"/* {text} */", _WIDTH - 12, subsequent_indent="   ", break_long_words=False)


class Names:
    """Gives out distinct identifiers. Each ends in a word of ours, which keeps it apart from keywords and macros."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()

    def new(self, wish: str, ending: str) -> str:
        words = re.findall("[a-z0-9]+", short_name(wish).lower())
        while len(words) > 1 and len("_".join(words)) > _MAX_STEM:
            del words[0]
        if not words or words[0][0].isdigit():
            words.insert(0, "node")
        name = first = "_".join([*words, ending])
        while name in self._taken:
            self._counts[first] += 1
            name = f"{first}_{self._counts[first] + 1}"
        self._taken.add(name)
        return name


def words_in(lines: Iterable[str]) -> set[str]:
    """The identifiers that some code mentions, apart from the members of structures."""
    return set(re.findall(r"(?<![\w.])\w+", "\n".join(lines)))


def indented(lines: Iterable[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]


def wrapped(text: str) -> str:
    """The same code, with its long lines broken."""
    return "\n".join(part for line in text.split("\n") for part in _broken(line))


def _broken(line: str) -> Iterator[str]:
    """Breaks outside of strings, after a comma where it can."""
    margin = " " * (len(line) - len(line.lstrip()) + 8)
    while len(line) > _WIDTH and not line.lstrip().startswith(("#", "/*")):
        tokens = re.finditer(r'"(?:[^"\\]|\\.)*"| ', line)
        spaces = [token.start() for token in tokens if token[0] == " " and len(margin) < token.start()]
        fitting = [at for at in spaces if at <= _WIDTH] or spaces[:1]
        if not fitting:
            break
        cut = ([at for at in fitting if line[at - 1] == "," and at > _WIDTH // 2] or fitting)[-1]
        yield line[:cut]
        line = margin + line[cut + 1 :]
    yield line
