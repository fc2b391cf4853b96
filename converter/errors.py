"""The ways in which the converter refuses."""

import struct
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

OUT_OF_MEMORY = "out of memory; free some, or choose smaller input shapes"


class ConverterError(Exception):
    """Base of every refusal. Its text gives the problem, and then the `hint`: a way out that works."""

    hint: str | None = None

    def __init__(self, *problem: object, hint: str | None = None) -> None:
        super().__init__(*problem)
        self.hint = hint

    @property
    def problem(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.problem}; {self.hint}" if self.hint else self.problem


class InvalidModelError(ConverterError):
    """The file is damaged, or says something that its own framework would reject."""


class UnsupportedError(ConverterError):
    """The model may be sound, but its answer cannot be reproduced."""


class UnforeseenError(InvalidModelError):
    """A reader tripped over something that it should have checked. The fuzzer counts each one as a finding."""


@contextmanager
def explained(context: str) -> Iterator[None]:
    """Puts `context` before the message of a refusal, and makes a refusal of what damaged input trips over."""
    prefix = f"{context}: " if context else ""
    try:
        yield
    except ConverterError as error:
        error.args = (f"{prefix}{error.problem}",)
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError, struct.error) as error:
        raise UnforeseenError(
            f"{prefix}cannot be made sense of ({type(error).__name__}: {error})",
            hint="if its own framework runs this model, please report the output of --debug",
        ) from error


@contextmanager
def os_errors(path: Path) -> Iterator[None]:
    """Makes a refusal of a failure to read or write `path`."""
    try:
        yield
    except OSError as error:
        raise ConverterError(f"{path}: {error}", hint="check the path, its permissions and the free space") from error
    except MemoryError as error:
        raise ConverterError(f"{path}: {OUT_OF_MEMORY}") from error


def where_raised(error: BaseException, packages: Collection[str]) -> str:
    """As in " in ops.py, line 7": the last place on the error's way that lies in one of `packages`, or nothing."""
    if isinstance(error, SyntaxError):
        return f" in {error.filename}, line {error.lineno}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").partition(".")[0] in packages:
            return f" in {frame.f_code.co_filename}, line {line}"
    return ""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """A complaint that offers the nearest real names."""
    import difflib

    nearest = difflib.get_close_matches(name, list(known), n=8, cutoff=0)
    return f"there is no {kind} {name!r}; " + (f"try {', '.join(map(repr, nearest))}" if nearest else "there are none")
