"""Output that appears whole or not at all, and replaces only what is ours to replace."""

import ctypes
import itertools
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from converter.conversion.sources import check_not_a_source
from converter.errors import ConverterError
from converter.packaging.manifest import FILE_NAME, edited_files, is_package, read_manifest

_CURRENT_FOLDER, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE; macOS's RENAME_SWAP is 2 too
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_replaceable(path: Path, force: bool) -> None:
    if not path.exists() and not path.is_symlink():
        return
    check_not_a_source(path)
    if path.is_dir() and not is_package(path):
        raise ConverterError(f"{path} is a folder that the converter did not write", hint="choose another output")
    if not path.is_dir() and not path.is_file():
        raise ConverterError(f"{path} is neither a plain file nor a package", hint="choose another output")
    if not force:
        raise ConverterError(f"{path} exists", hint="replace it with --force, or choose another output")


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
        remarks = []
        for item in written:
            check_replaceable(path.parent / item.name, force)
            remarks += _carry_over(path.parent / item.name, item)
        for item in written:
            _replace(item, path.parent / item.name, old)
    for remark in remarks:
        logging.getLogger("converter").warning("%s", remark)


class _Ended(BaseException):
    """Carries the number of a signal that ends the process."""


@contextmanager
def tidying_up_when_ended() -> Iterator[None]:
    """Lets the block remove its temporary files before SIGTERM or SIGHUP takes effect. Other handlers stay."""

    def unwind(number: int, _: object) -> NoReturn:
        raise _Ended(number)

    may_handle = threading.current_thread() is threading.main_thread()
    handled = [number for number in _ENDING_SIGNALS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in handled:
            signal.signal(number, unwind)
        yield
    except _Ended as ended:
        if ended.args[0] in handled:
            signal.signal(ended.args[0], signal.SIG_DFL)
            signal.raise_signal(ended.args[0])
        raise
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _carry_over(old: Path, new: Path) -> list[str]:
    """Gives the new output the permissions of the old one, and all that the user has added to it or changed in it."""
    remarks = []
    if old.is_dir():
        ours = {FILE_NAME, *read_manifest(old)["files"]}
        for name in sorted(ours):
            check_not_a_source(old / name)
        _keep_added(old, new, ours, Path())
        for name in edited_files(old):
            kept = _keep_edited(old, new, name)
            remarks.append(f"{old / name} was changed since it was written; your version is now {kept} beside it")
    _copy_modes(old, new)
    return remarks


def _keep_added(old: Path, new: Path, ours: set[str], folder: Path) -> None:
    """Copies what `folder` holds in the old package, but for our files and Python's caches of them."""
    for item in sorted((old / folder).iterdir()):
        name = folder / item.name
        if name.as_posix() in ours or item.name == "__pycache__":
            continue
        is_folder = item.is_dir() and not item.is_symlink()
        if is_folder and any(file.startswith(f"{name.as_posix()}/") for file in ours):
            _keep_added(old, new, ours, name)
            continue
        if not new.is_dir() or (new / name).exists():
            raise ConverterError(
                f"{old} holds {name.as_posix()}, which the converter did not write", hint="move it away"
            )
        (new / folder).mkdir(parents=True, exist_ok=True)
        if is_folder:
            shutil.copytree(item, new / name, symlinks=True)
        else:
            shutil.copy2(item, new / name, follow_symlinks=False)


def _keep_edited(old: Path, new: Path, name: str) -> str:
    """Copies the file into the new package under a free name, which it returns."""
    if not new.is_dir():
        raise ConverterError(f"{old / name} was changed since it was written", hint="move it away")
    names = (f"{name}.edited{number or ''}" for number in itertools.count())
    kept = next(new / candidate for candidate in names if not (new / candidate).exists())
    kept.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(old / name, kept)
    return kept.name


def _copy_modes(old: Path, new: Path) -> None:
    if old.exists() and not new.is_symlink() and old.is_dir() == new.is_dir():
        for item in new.iterdir() if new.is_dir() else ():
            _copy_modes(old / item.name, item)
        shutil.copymode(old, new)


def _replace(source: Path, target: Path, aside: Path) -> None:
    if not target.exists() or (source.is_file() and target.is_file()):
        source.replace(target)
    elif not _exchange(os.fsencode(source), os.fsencode(target)):
        try:
            target.rename(aside)
        except PermissionError as error:
            raise ConverterError(
                f"{target} cannot be replaced ({error.strerror})",
                hint="on Windows, end the program that has the model "
                "loaded, and otherwise check the permissions or choose another output",
            ) from error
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
