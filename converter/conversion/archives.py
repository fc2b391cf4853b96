"""Models that come in a zip or tar archive, such as MediaPipe's .task and Paddle's .tar, or as one compressed file."""

import bz2
import gzip
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from converter.conversion.files import name_other_format
from converter.conversion.registry import claiming_formats, load_frontend
from converter.errors import ConverterError, UnsupportedError, unknown_name
from converter.packaging.manifest import is_package

MAX_BYTES = 4 << 30
MAX_MEMBERS = 10_000
_MAX_NESTING = 3
_CHUNK_BYTES = 1 << 20
_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError),
    *(RuntimeError, FileExistsError, MemoryError),  # a password; a name used twice; a header that claims gigabytes
)


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    start = _start(path)
    return start.lstrip(b"\0").startswith((b"PK\3\4", *_COMPRESSIONS)) or start.endswith(b"ustar")


@contextmanager
def unpacked(archive: Path, member: str | None) -> Iterator[Path]:
    """The model in the archive, in a temporary folder. Refusals speak of its path inside the archive."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name, "members")
        try:
            _Unpacker().unpack(archive, folder, _MAX_NESTING)
        except _DAMAGE as error:
            raise ConverterError(
                "the archive is cut short, damaged, or no plain zip or tar", hint="download it again, or unpack it"
            ) from error
        try:
            yield _choose(folder, member)
        except ConverterError as error:
            error.args = (error.problem.replace(str(folder), archive.name),)
            error.hint = error.hint and error.hint.replace(str(folder), archive.name)
            raise


class _Unpacker:
    """Writes plain files alone, and only below the folder."""

    def __init__(self) -> None:
        self.bytes = self.members = 0

    def unpack(self, archive: Path, folder: Path, depth: int) -> None:
        folder.mkdir()
        if zipfile.is_zipfile(archive) and not tarfile.is_tarfile(archive):
            with zipfile.ZipFile(archive) as bundle:
                for entry in bundle.infolist():
                    self._count(entry.file_size)
                for entry in bundle.infolist():
                    _write(folder, entry.filename, None if entry.is_dir() else bundle.open(entry))
        elif (decompress := _decompressor(archive)) and not tarfile.is_tarfile(archive):
            with decompress(archive) as content, (folder / archive.stem).open("wb") as file:
                while chunk := content.read(_CHUNK_BYTES):
                    self._count(len(chunk), members=0)
                    file.write(chunk)
        else:
            with tarfile.open(archive) as tape:
                for item in tape:
                    self._count(item.size)
                    _write(folder, item.name, tape.extractfile(item) if item.isfile() else None)
                # A compressed stream's checksum is checked only at its end, which lies past the last member.
                while tape.fileobj and (padding := tape.fileobj.read(_CHUNK_BYTES)):
                    self._count(len(padding))
        for inner in sorted(folder.rglob("*.task")) if depth else ():  # a MediaPipe bundle may hold others
            if is_archive(inner):
                self.unpack(moved := inner.rename(folder.parent / f"{inner.name}.{self.members}"), inner, depth - 1)
                moved.unlink()

    def _count(self, size: int, members: int = 1) -> None:
        self.bytes, self.members = self.bytes + size, self.members + members
        if self.bytes > MAX_BYTES or self.members > MAX_MEMBERS:
            raise UnsupportedError(
                f"the archive holds more than {MAX_BYTES >> 30} GiB or {MAX_MEMBERS:,} files", hint="unpack it yourself"
            )


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(262)  # up to the end of tar's signature


def _decompressor(file: Path) -> Callable[[Path], Any] | None:
    return next((opener for signature, opener in _COMPRESSIONS.items() if _start(file).startswith(signature)), None)


def _write(folder: Path, name: str, content: IO[bytes] | None) -> None:
    parts = PurePosixPath(name.replace("\\", "/")).parts
    if content is None or not parts or "__MACOSX" in parts or parts[-1].startswith("._"):
        return
    target = folder.joinpath(*parts)
    if not target.resolve().is_relative_to(folder.resolve()):
        raise ConverterError(f"the archive's member {name!r} points outside it", hint="get a sound copy")
    target.parent.mkdir(parents=True, exist_ok=True)
    with content, target.open("wb") as file:
        shutil.copyfileobj(content, file)


def _choose(folder: Path, member: str | None) -> Path:
    paths = {path.relative_to(folder).as_posix(): path for path in (folder, *sorted(folder.rglob("*")))}
    models: dict[str, None] = {}  # a format that keeps its weights apart goes by its folder
    for name, path in paths.items():
        for format in claiming_formats(path) if path.is_file() else ():
            has_two_files = "weights" in load_frontend(format).options
            models[PurePosixPath(name).parent.as_posix() if has_two_files else name] = None
    if member is not None:
        matches = [path for name, path in paths.items() if member.rstrip("/") in (name, path.name)]
        if len(matches) != 1 and member not in paths:
            raise ConverterError(unknown_name("member", member, models))
        return paths[member] if member in paths else matches[0]
    if not models and any(map(is_package, paths.values())):
        raise ConverterError(
            "holds a package that was converted already", hint="unpack it, and name the package's folder"
        )
    if not models:
        guesses = filter(None, (name_other_format(path) for path in paths.values() if path.is_dir()))
        raise ConverterError(next(guesses, "holds no model in a known format; check that it is the right download"))
    if len(models) > 1:
        raise ConverterError("the archive holds several models", hint=f"choose with --member: {', '.join(models)}")
    return paths[next(iter(models))]
