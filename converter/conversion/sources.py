"""Keeps track of the files that a command reads, so that its output never replaces one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from converter.errors import ConverterError

_open_lists: ContextVar[tuple[list[Path], ...]] = ContextVar("open_lists", default=())


def note_source(file: Path) -> None:
    """Says that a file is part of what is being read. A frontend calls it for each file that it finds by itself."""
    for files in _open_lists.get():
        files.append(file)


@contextmanager
def noting_sources() -> Iterator[list[Path]]:
    """Yields the list of the files that are noted inside the block. The blocks around it get them too."""
    files: list[Path] = []
    token = _open_lists.set((*_open_lists.get(), files))
    try:
        yield files
    finally:
        _open_lists.reset(token)


def check_not_a_source(output: Path) -> None:
    """Refuses an output that is one of the files noted so far, also through a link."""
    for file in dict.fromkeys(file for files in _open_lists.get() for file in files):
        if file.exists() and output.exists() and output.samefile(file):
            raise ConverterError(
                f"{output} is the model itself, or a file that was read with it", hint="choose another output"
            )
