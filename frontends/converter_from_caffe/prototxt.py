"""Reads protobuf's text format without a schema, since every fork of Caffe adds fields of its own."""

import re
from pathlib import Path

from google.protobuf.text_format import ParseError, Tokenizer

from converter.errors import InvalidModelError
from converter.lowering import check_count
from converter.plugins import note_source

from .options import Options, Quoted

MAX_NESTING = 32
MAX_BYTES = 64 << 20
_ADVICE = "correct it, or copy it again if it was cut short"
_BRACKETS = {"{": "}", "<": ">"}
_LAYER_START = re.compile(r"layers?[\s:]*[{<]")
_QUOTES = ("'", '"')


def read_prototxt(file: Path) -> Options:
    note_source(file)
    if file.stat().st_size > MAX_BYTES:
        raise InvalidModelError(
            f"{file.name} is over the limit of {MAX_BYTES >> 20} MiB for a prototxt",
            hint="keep weights in a caffemodel",
        )
    text = file.read_text("utf-8-sig", "surrogateescape")
    if text.count("\0") > len(text) // 4:
        raise InvalidModelError(f"{file.name} seems to be UTF-16 text", hint="save it as UTF-8")
    check_count(len(_LAYER_START.findall(text)))
    try:
        return _message(Tokenizer(text.split("\n")), closer="", depth=0)
    except ParseError as error:
        where = f"line {error.GetLine()}, column {error.GetColumn()}"
        cause = str(error).rpartition("': ")[2]  # without the quoted line, which may be the whole file
        raise InvalidModelError(
            f"{file.name} is not a valid prototxt: at {where}: {cause}", hint=f"{_ADVICE}"
        ) from None


def decode_name(raw: bytes) -> str:
    """Caffe's names are bytes. Those that are not UTF-8 stay distinct, printable, and the same in both files."""
    return raw.decode("utf-8", "backslashreplace")


def _message(tokens: Tokenizer, closer: str, depth: int) -> Options:
    if depth > MAX_NESTING:
        raise _error(tokens, f"blocks are nested more than {MAX_NESTING} deep")
    message = Options()
    while tokens.token != closer:
        if tokens.AtEnd():
            raise _error(tokens, f"the file ends before a closing {closer}")
        name = tokens.ConsumeIdentifier()
        if not tokens.TryConsume(":") and tokens.token not in (*_BRACKETS, "["):
            raise _error(tokens, f"expected : or {{ after {name[:80]}")
        message.add(name, *(_list(tokens, depth) if tokens.TryConsume("[") else [_value(tokens, depth)]))
        if tokens.token in (",", ";"):
            tokens.NextToken()
    tokens.NextToken()
    return message


def _list(tokens: Tokenizer, depth: int) -> list[str | Options]:
    values: list[str | Options] = []
    while not tokens.TryConsume("]"):
        if values:
            tokens.Consume(",")
        values.append(_value(tokens, depth))
    return values


def _value(tokens: Tokenizer, depth: int) -> str | Options:
    token: str = tokens.token
    if token.startswith(_QUOTES):
        return _string(tokens)
    if token in _BRACKETS:
        tokens.NextToken()
        return _message(tokens, _BRACKETS[token], depth + 1)
    if not any(character.isalnum() for character in token):
        raise _error(tokens, "expected a value")
    tokens.NextToken()
    return token


def _string(tokens: Tokenizer) -> str:
    """Neighbouring strings join, as in C."""
    parts = []
    while (token := tokens.token).startswith(_QUOTES):
        if not token[1:].endswith(token[0]):
            raise _error(tokens, "a string has no closing quote")
        try:
            parts.append(token[1:-1].encode("utf-8", "surrogateescape").decode("unicode_escape").encode("latin-1"))
        except UnicodeError:
            raise _error(tokens, "a string has a bad escape (a backslash is written as two)") from None
        tokens.NextToken()
    return Quoted(decode_name(b"".join(parts)))


def _error(tokens: Tokenizer, cause: str) -> ParseError:
    return tokens.ParseError(cause)  # type: ignore[arg-type]  # the stubs mistake this text for a Message
