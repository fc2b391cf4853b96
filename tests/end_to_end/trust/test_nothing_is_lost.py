"""What `--force` replaces, and what it keeps."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import onnx as onnx_library
import pytest

from tests.end_to_end.trust.support import command, save, sound_files
from tests.support.samples import DIGITS

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's modes and signals")


@pytest.mark.parametrize("format", ["caffe", "onnx", "pir", "program_desc", "tflite"])
@pytest.mark.parametrize("arguments", ["convert model --to onnx -o", "run model -o", "inspect model --html"])
def test_no_file_of_the_model_is_replaced(cli, format, arguments):
    for file in save(sound_files(format)):
        before = file.read_bytes()
        assert "choose another output" in cli(*arguments.split(), file, "--force", status=1).stderr
        assert file.read_bytes() == before


def test_nor_is_external_data_or_an_input(cli):
    model = onnx_library.load_from_string(sound_files("onnx")["m.onnx"])
    onnx_library.save(model, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    np.savez("x.npz", x=np.ones((1, 4), np.float32))
    assert "read with it" in cli("convert", "m.onnx", "--to", "onnx", "-o", "m.data", "--force", status=1).stderr
    assert "read with it" in cli("run", "m.onnx", "--input", "x.npz", "-o", "x.npz", "--force", status=1).stderr
    cli("run", "m.onnx", "--input", "x.npz")


@posix_only
def test_added_folders_and_modes_are_kept(cli):
    cli("convert", DIGITS, "-o", "net")
    Path("net/.git/refs/heads").mkdir(parents=True)
    Path("net").chmod(0o700)
    Path("net/weights.bin").chmod(0o600)
    assert not cli("convert", DIGITS, "-o", "net", "--force").stderr
    assert Path("net/.git/refs/heads").is_dir()
    assert [Path(name).stat().st_mode & 0o777 for name in ("net", "net/weights.bin")] == [0o700, 0o600]


@pytest.mark.parametrize("has_checksums", [True, False])
def test_an_edited_file_is_kept_and_named(cli, has_checksums):
    cli("convert", DIGITS, "-o", "net", "--to", "c")
    Path("net/Makefile").write_text("mine")
    if not has_checksums:
        manifest = json.loads(Path("net/converter.json").read_text())
        del manifest["checksums"]
        Path("net/converter.json").write_text(json.dumps(manifest))
        os.utime("net/Makefile", (later := Path("net/converter.json").stat().st_mtime + 60, later))
    assert "your version is now Makefile.edited" in cli("convert", DIGITS, "-o", "net", "--to", "c", "--force").stderr
    assert [file.name for file in Path("net").rglob("*.edited*")] == ["Makefile.edited"]
    assert Path("net/Makefile.edited").read_text() == "mine"


@posix_only
def test_sigterm_leaves_nothing_behind():
    before = (
        "import converter.conversion.api as api; api.write_manifest = lambda *_: signal.raise_signal(signal.SIGTERM)"
    )
    assert command("convert", DIGITS, "-o", "net", before=before).returncode == -signal.SIGTERM
    assert not list(Path().iterdir())


def test_on_windows_run_maps_no_weights_that_it_must_delete(cli, monkeypatch):
    monkeypatch.setattr("converter.packaging.loading.sys", type(sys)("sys"))
    vars(sys.modules["converter.packaging.loading"].sys).update(platform="win32", modules=sys.modules)
    monkeypatch.setattr("mmap.mmap", None)
    assert "float32[1, 10]" in cli("run", DIGITS).stdout


def test_a_package_that_is_in_use_gets_advice_that_works(cli, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    cli("convert", DIGITS, "-o", "net")
    monkeypatch.setattr("converter.conversion.output._exchange", lambda *_: False)
    monkeypatch.setattr(Path, "rename", refuse)
    assert (
        "end the program that has the model loaded" in cli("convert", DIGITS, "-o", "net", "--force", status=1).stderr
    )
    assert [path.name for path in Path().iterdir()] == ["net"]
