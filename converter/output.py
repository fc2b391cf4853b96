"""Output that appears whole or not at all, and replaces only what is ours to replace."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from converter.errors import ConverterError
from converter.manifest import is_package, package_files, read_manifest


def check_replaceable(path: Path, force: bool) -> None:
    if not path.exists() and not path.is_symlink():
        return
    if path.is_dir() and not is_package(path):
        raise ConverterError(f"{path} is a folder that the converter did not write; choose another output")
    if not path.is_dir() and not path.is_file():
        raise ConverterError(f"{path} is neither a plain file nor a package; choose another output")
    if not force:
        raise ConverterError(f"{path} exists; replace it with --force, or choose another output")
    if path.is_dir() and (foreign := sorted(set(package_files(path)) - set(read_manifest(path)["files"]))):
        raise ConverterError(f"{path} holds files that the converter did not write ({', '.join(foreign)}); move them")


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
        for item in written:
            _replace(item, path.parent / item.name, old)


def _replace(source: Path, target: Path, aside: Path) -> None:
    if not target.exists() or (source.is_file() and target.is_file()):
        source.replace(target)
        return
    target.rename(aside)  # no system call replaces a folder in one step
    try:
        source.rename(target)
    except BaseException:
        aside.rename(target)
        raise
