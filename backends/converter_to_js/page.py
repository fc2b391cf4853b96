"""Writes the example page. It is the same for every model, and asks the model what it takes and gives."""

import shutil
from pathlib import Path

_SOURCES = Path(__file__).with_name("example")


def write_page(folder: Path) -> None:
    """Writes index.html, and the folder example/ with its scripts and styles."""
    shutil.copytree(_SOURCES, folder / "example", copy_function=shutil.copyfile)
    (folder / "example" / "index.html").rename(folder / "index.html")
