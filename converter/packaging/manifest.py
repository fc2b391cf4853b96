"""`converter.json`: marks a folder as an emitted package, and says what it takes and gives."""

import hashlib
import json
from pathlib import Path
from typing import Any

from converter.errors import ConverterError

FILE_NAME = "converter.json"
FORMAT_VERSION = 1
_COPYING_SECONDS = 2  # by which a copy or a checkout may part the times of a package's files


def write_manifest(package: Path, description: dict[str, Any]) -> None:
    files = package_files(package)
    checksums = {name: _checksum(package / name) for name in files if _is_editable(package / name)}
    content = {"format": FORMAT_VERSION, **description, "files": files, "checksums": checksums}
    (package / FILE_NAME).write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def is_package(path: Path) -> bool:
    return (path / FILE_NAME).is_file()


def read_manifest(package: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads((package / FILE_NAME).read_bytes())
        is_newer = content["format"] > FORMAT_VERSION
        content["files"] = list(content["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise ConverterError(f"{package / FILE_NAME} is damaged", hint="remove the folder and convert again") from error
    if is_newer:
        raise ConverterError(f"{package} was written by a newer converter", hint="upgrade this one")
    return content


def edited_files(package: Path) -> list[str]:
    """Those of our files that have changed since. Where the manifest has no checksums, their times must tell."""
    manifest, written = read_manifest(package), (package / FILE_NAME).stat().st_mtime
    names = [name for name in package_files(package) if name in manifest["files"] and _is_editable(package / name)]
    if "checksums" in manifest:
        return [name for name in names if _checksum(package / name) != manifest["checksums"].get(name)]
    return [name for name in names if (package / name).stat().st_mtime > written + _COPYING_SECONDS]


def _is_editable(file: Path) -> bool:
    return file.is_file() and file.suffix != ".bin"


def _checksum(file: Path) -> str:
    """Git may change the ends of lines on Windows, which is no edit."""
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def package_files(package: Path) -> list[str]:
    """What a package holds, besides its manifest and Python's caches."""
    names = (path.relative_to(package) for path in package.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(name.as_posix() for name in names if "__pycache__" not in name.parts and name != Path(FILE_NAME))
