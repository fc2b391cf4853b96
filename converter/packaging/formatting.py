"""Tidies emitted Python: wraps long statements, and drops variables that nothing reads."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

WIDTH = 120

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NAME_OR_TEXT = re.compile(rf"{_STRING}|#.*|\.\w+|\w+=(?!=)|([A-Za-z_]\w*)")
_PUNCTUATION = re.compile(rf"{_STRING}|[()\[\]{{}}]|, | (?:[-+*%=]|//|[=>]=) ")
_CHARACTER = re.compile(r"\\(?:x..|u....|U........|.)|.")
_ASSIGNMENT = re.compile(r"( *)([A-Za-z_]\w*) = (.*)")
_OPERATORS_BY_PRECEDENCE = ((" == ", " >= "), (" + ", " - "), (" * ", " // ", " % "))


def format_lines(lines: Iterable[str]) -> str:
    """The text of a module, from lines that each hold a statement, a comment or a row of a list."""
    return "".join(f"{part}\n" for line in lines for part in wrap(line))


def wrap(line: str) -> Iterator[str]:
    """The same code in lines of at most 120 columns."""
    code = line.lstrip(" ")
    margin = line[: len(line) - len(code)]
    if len(line) <= WIDTH or code.startswith('"""'):
        yield line
    elif code.startswith("#"):
        yield from textwrap.wrap(code[2:], WIDTH, initial_indent=f"{margin}# ", subsequent_indent=f"{margin}# ")
    else:
        separators, _ = _scan(code)
        start = next((position + 3 for position, text in separators if text == " = "), 0)
        if start and any(position > start for position, _ in separators):  # a formula needs brackets to go on
            code = f"{code[:start]}({code[start:]})"
        yield from _open_brackets(code, margin)


def names_in(lines: Iterable[str]) -> Counter[str]:
    """How often each variable, function or module is named, outside strings and comments."""
    return Counter(name for line in lines for name in _NAME_OR_TEXT.findall(line) if name)


def without_unused_variables(lines: Sequence[str]) -> list[str]:
    """Drops each assignment to a variable that nothing reads. A call of `net` stays, as it adds a layer."""
    counts, kept = names_in(lines), []
    for line in reversed(lines):
        match = _ASSIGNMENT.fullmatch(line)
        if not match or counts[match[2]] > 1:
            kept.append(line)
        elif match[3].startswith("net."):
            kept.append(match[1] + match[3])
        else:
            counts.subtract(names_in([match[3]]))
    return kept[::-1]


def _scan(code: str) -> tuple[list[tuple[int, str]], list[tuple[int, int]]]:
    """The commas and operators outside all brackets, with their positions; and where the outermost brackets lie."""
    separators, brackets = [], []
    depth = opened = 0
    for match in _PUNCTUATION.finditer(code):
        text = match[0]
        if text in "([{":
            opened = opened if depth else match.start()
            depth += 1
        elif text in ")]}":
            depth -= 1
            if not depth:
                brackets.append((opened, match.start()))
        elif not depth and text[0] in ", ":
            separators.append((match.start(), text))
    return separators, brackets


def _open_brackets(code: str, margin: str) -> Iterator[str]:
    """Moves what the longest pair of brackets holds to lines of its own."""
    _, brackets = _scan(code)
    if not brackets:
        yield from _split_string(code, margin)
        return
    start, stop = max(brackets, key=lambda pair: pair[1] - pair[0])
    head, body, tail = code[: start + 1], code[start + 1 : stop], code[stop:]
    if len(margin + head) > WIDTH or len(margin + tail) > WIDTH:
        start, stop = brackets[0]
        head, body, tail = code[: start + 1], code[start + 1 : stop], code[stop:]
    yield from _split_string(head, margin) if len(margin + head) > WIDTH else [margin + head]
    yield from _items(body, margin + "    ", is_call=start > 0 and code[start - 1].isalnum() and code[start] == "(")
    if len(margin + tail) > WIDTH and len(brackets) > 1 and (start, stop) == brackets[0]:
        first, *others = _open_brackets(tail[1:], margin)
        yield from [margin + tail[0] + first[len(margin) :], *others]
    else:
        yield margin + tail


def _items(body: str, margin: str, *, is_call: bool) -> Iterator[str]:
    """Arguments share a line if they all fit. Otherwise each item has its own."""
    commas = [position for position, text in _scan(body)[0] if text == ", "]
    if not commas or (is_call and len(margin + body) <= WIDTH):
        yield from _expression(body, margin)
        return
    for start, stop in zip([-2, *commas], [*commas, len(body)]):
        yield from _expression(body[start + 2 : stop] + ",", margin)


def _expression(code: str, margin: str) -> Iterator[str]:
    """Code that is within brackets, and so may go on before any operator."""
    if len(margin + code) <= WIDTH:
        yield margin + code
        return
    separators, _ = _scan(code)
    for operators in _OPERATORS_BY_PRECEDENCE:
        if cuts := [position for position, text in separators if text in operators]:
            for start, stop in zip([-1, *cuts], [*cuts, len(code)]):
                yield from _expression(code[start + 1 : stop], margin)
            return
    yield from _open_brackets(code, margin)


def _split_string(code: str, margin: str) -> Iterator[str]:
    """Cuts the strings in `code` into adjacent literals, after a space or a line's end where it can."""
    line, done = margin, 0
    for match in re.finditer(_STRING, code):
        quote = match[0][0]
        line += code[done : match.start()] + quote
        for word in _words(match[0][1:-1]):
            if len(line + word) > WIDTH - 4:  # which leaves room for a quote and punctuation
                yield line + quote
                line = margin + quote
            line += word
        line, done = line + quote, match.end()
    yield line + code[done:]


def _words(literal: str) -> Iterator[str]:
    """The pieces of a string's source between which it may be cut. No escape is torn apart."""
    word = ""
    for character in _CHARACTER.findall(literal):
        word += character
        if character in (" ", "\\n") or len(word) >= 24:
            yield word
            word = ""
    yield word
