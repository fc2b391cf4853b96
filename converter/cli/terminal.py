"""What goes to standard error while a command works."""

from __future__ import annotations

import io
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.status import Status

_PATIENCE_SECONDS = 1


def printable(text: str) -> str:
    """`text` without characters that a terminal would obey, since a model's names may hold any."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def escape_unencodable() -> None:
    """A pipe on Windows takes cp1252, which lacks most of the world's letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def showing_log() -> Iterator[None]:
    """Prints warnings. On a terminal, a stage that takes long shows with a spinner until the next message."""
    log, display = logging.getLogger("converter"), _Display()
    level = log.level
    log.addHandler(display)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        display.end_stage()
        log.removeHandler(display)
        log.setLevel(level)


class _Display(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._timer: threading.Timer | None = None
        self._status: Status | None = None
        self._warnings: set[str] = set()  # a command may read its model several times

    def emit(self, record: logging.LogRecord) -> None:
        self.end_stage()
        message = printable(record.getMessage())
        if record.levelno > logging.INFO:
            if message not in self._warnings:
                click.echo(message, err=True)
            self._warnings.add(message)
        elif message and sys.stderr.isatty():
            self._timer = threading.Timer(_PATIENCE_SECONDS, self._spin, [message])
            self._timer.start()

    def end_stage(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if self._status:
            self._status.stop()
        self._timer = self._status = None

    def _spin(self, message: str) -> None:
        from rich.console import Console
        from rich.text import Text

        self._status = Console(stderr=True).status(Text(message))
        self._status.start()
