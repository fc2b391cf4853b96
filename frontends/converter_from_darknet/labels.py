"""The names of the classes, from a .names file beside the cfg."""

import logging
from pathlib import Path

from converter.plugins import note_source

from .files import find_names


def read_labels(cfg: Path, classes: int) -> str | None:
    """One label a line. A file counts only if it has a name for each class, and no other file has."""
    files = find_names(cfg)
    fitting = [labels for labels in map(_read, files) if len(labels) == classes]
    if len(fitting) == 1:
        return "\n".join(fitting[0])
    if files:
        logging.getLogger("converter").warning(
            "%s of %s name the net's %d classes, so it gets no labels; give them with --labels",
            "several" if fitting else "none",
            ", ".join(file.name for file in files),
            classes,
        )
    return None


def _read(file: Path) -> list[str]:
    note_source(file)
    text = file.read_text("utf-8-sig", "surrogateescape").rstrip()
    return text.split("\n") if text and "\0" not in text else []
