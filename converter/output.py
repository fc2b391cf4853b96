"""Output that appears whole or not at all, and replaces only what is ours to replace."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from converter.errors import ConverterError
from converter.manifest import is_package, package_files, read_manifest

_CURRENT_FOLDER, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE; macOS's RENAME_SWAP is 2 too


def check_replaceable(path: Path, force: bool) -> None:
    if not path.exists() and not path.is_symlink():
        return
    if path.is_dir() and not is_package(path):
        raise ConverterError(f"{path} is a folder that the converter did not write; choose another output")
    if not path.is_dir() and not path.is_file():
        raise ConverterError(f"{path} is neither a plain file nor a package; choose another output")
    if not force:
        raise ConverterError(f"{path} exists; replace it with --force, or choose another output")


@contextmanager
def staged(path: Path, force: bool) -> Iterator[Path]:
    """Yields a path of the same name in a hidden folder. What is written there moves beside `path` on success."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".converter-", dir=path.parent) as folder:
        new, old = Path(folder, "new"), Path(folder, "old")
        new.mkdir()
        yield new / path.name
        written = sorted(new.iterdir(), key=lambda item: item.name == path.name)  # the main one last
        for item in written:
            check_replaceable(path.parent / item.name, force)
            _keep_added_files(path.parent / item.name, item)
        for item in written:
            _replace(item, path.parent / item.name, old)


def _keep_added_files(old: Path, new: Path) -> None:
    """Copies what the user has put into the old package."""
    for name in sorted(set(package_files(old)) - set(read_manifest(old)["files"])) if old.is_dir() else ():
        if not new.is_dir() or (new / name).exists():
            raise ConverterError(f"{old} holds {name}, which the converter did not write; move it away")
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old / name, new / name, follow_symlinks=False)


def _replace(source: Path, target: Path, aside: Path) -> None:
    if not target.exists() or (source.is_file() and target.is_file()):
        source.replace(target)
    elif not _exchange(os.fsencode(source), os.fsencode(target)):
        target.rename(aside)
        try:
            source.rename(target)
        except BaseException:
            aside.rename(target)
            raise


def _exchange(one: bytes, other: bytes) -> bool:
    """Swaps two paths in one step, so that a kill cannot fall between two renames. Not every system can."""
    library = ctypes.CDLL(None) if sys.platform != "win32" else None
    if swap := getattr(library, "renameat2", None):
        return bool(swap(_CURRENT_FOLDER, one, _CURRENT_FOLDER, other, _EXCHANGE) == 0)
    return bool((swap := getattr(library, "renamex_np", None)) and swap(one, other, _EXCHANGE) == 0)
