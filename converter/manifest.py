"""`converter.json`: marks a folder as an emitted package, and says what it takes and gives."""

import json
from pathlib import Path
from typing import Any

from converter.errors import ConverterError

FILE_NAME = "converter.json"
FORMAT_VERSION = 1


def write_manifest(package: Path, description: dict[str, Any]) -> None:
    content = {"format": FORMAT_VERSION, **description, "files": package_files(package)}
    (package / FILE_NAME).write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def is_package(path: Path) -> bool:
    return (path / FILE_NAME).is_file()


def read_manifest(package: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads((package / FILE_NAME).read_bytes())
        is_newer = content["format"] > FORMAT_VERSION
        content["files"] = list(content["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise ConverterError(f"{package / FILE_NAME} is damaged; remove the folder and convert again") from error
    if is_newer:
        raise ConverterError(f"{package} was written by a newer converter; upgrade this one")
    return content


def package_files(package: Path) -> list[str]:
    """What a package holds, besides its manifest and Python's caches."""
    names = (path.relative_to(package) for path in package.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(name.as_posix() for name in names if "__pycache__" not in name.parts and name != Path(FILE_NAME))
