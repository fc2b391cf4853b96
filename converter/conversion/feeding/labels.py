"""A text file with the name of each class."""

from pathlib import Path

from converter.conversion.sources import note_source
from converter.errors import ConverterError, os_errors


def read_labels(file: Path) -> str:
    """One label a line."""
    note_source(file)
    with os_errors(file):
        text = file.read_text("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise ConverterError(f"{file} is not UTF-8 text", hint="save it as UTF-8, with one label a line")
    return text.rstrip()
