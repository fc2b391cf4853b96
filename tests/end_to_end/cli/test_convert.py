import errno
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import converter
from converter.conversion import api
from tests.support.samples import DIGITS, FORMATS, MODELS, assert_answers, sample_inputs


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("to", ["numpy", "onnx"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_sample_gives_its_frameworks_answer(cli, format, to):
    written = cli("convert", MODELS / format, "--to", to).stdout.strip()
    assert written == {"numpy": f"{format}_numpy", "onnx": f"{format}.onnx"}[to]
    assert_answers(converter.load(written).run(sample_inputs(format)), format)


def test_the_format_is_told_from_the_content():
    shutil.copy(DIGITS, "модель 1.PROTOTXT")
    assert_answers(converter.load("модель 1.PROTOTXT").run(sample_inputs("tflite")), "tflite")


def test_every_process_writes_the_same_bytes():
    for seed in "12":
        command = [sys.executable, "-m", "converter", "convert", MODELS / "paddle", "-o", seed]
        subprocess.run(command, check=True, env={"PYTHONHASHSEED": seed})
    assert contents("1") == contents("2")


def imported_by(*arguments):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from converter.cli import main; main()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1].split())


def test_help_imports_no_heavy_library():
    assert imported_by("convert", "--help").isdisjoint(["numpy", "rich", "onnx", "google.protobuf"])


def test_a_conversion_imports_only_its_own_plugins():
    plugins = {name for name in imported_by("convert", DIGITS) if name.startswith("converter_") and "." not in name}
    assert plugins == {"converter_from_tflite", "converter_to_numpy"}


def test_a_loaded_model_refuses_with_a_converter_error_and_pickles():
    model = pickle.loads(pickle.dumps(converter.load(converter.convert(DIGITS, "out"))))
    assert_answers(model.run(sample_inputs("tflite")), "tflite")
    with pytest.raises(converter.ConverterError, match=next(iter(sample_inputs("tflite")))):
        model.run({"nonsense": 1})


def test_only_force_replaces_an_output(cli):
    cli("convert", DIGITS, "-o", "out")
    converter.load("out")
    assert "--force" in cli("convert", MODELS / "caffe", "-o", "out", status=1).stderr
    cli("convert", MODELS / "caffe", "-o", "out", "--force")
    assert_answers(converter.load("out").run(sample_inputs("caffe")), "caffe")
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_force_spares_a_folder_of_the_users(cli):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    before = contents(".")
    assert "did not write" in cli("convert", DIGITS, "-o", "out", "--force", status=1).stderr
    assert contents(".") == before


def test_force_keeps_what_the_user_added_to_a_package(cli):
    converter.convert(DIGITS, "out")
    Path("out/notes.txt").write_text("mine")
    assert "notes.txt" in cli("convert", DIGITS, "--to", "onnx", "-o", "out", "--force", status=1).stderr
    for _ in range(2):
        cli("convert", MODELS / "caffe", "-o", "out", "--force")
    assert Path("out/notes.txt").read_text() == "mine"


def test_force_spares_the_model(cli):
    shutil.copy(DIGITS, "model")
    assert "the model itself" in cli("convert", "model", "-o", "model", "--force", status=1).stderr


def test_a_full_disk_leaves_the_old_output_whole(cli, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cli("convert", DIGITS, "-o", "out")
    before = contents(".")
    monkeypatch.setattr(api, "write_manifest", fail)
    assert "No space left" in cli("convert", MODELS / "caffe", "-o", "out", "--force", status=1).stderr
    assert contents(".") == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>model</title>", "web page"),
        (b"\x00\x01 some other thing", "known format"),
        (DIGITS.read_bytes()[:3000], "download"),
    ],
    ids=["missing", "empty", "pointer", "page", "unknown", "truncated"],
)
def test_a_bad_file_gives_one_message_and_no_output(cli, content, message):
    if content is not None:
        Path("bad.tflite").write_bytes(content)
    result = cli("convert", "bad.tflite", "-o", "out", status=1)
    assert result.stderr.startswith("Error: bad.tflite: ") and message in result.stderr
    assert not result.stdout and not Path("out").exists()


def test_debug_lets_the_traceback_through(cli):
    for arguments in (["--debug", "convert", "absent"], ["convert", "absent", "--debug"]):
        with pytest.raises(converter.ConverterError):
            cli(*arguments)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--input-shape", "1,2"], 2, "data=1,3,h,w"),
        (["--to", "abacus"], 2, "numpy"),
        (["--input-shape", "nonsense=1,2"], 1, "no input 'nonsense'"),
        (["--opset", "17"], 1, "--opset means nothing"),
    ],
)
def test_a_wrong_flag(cli, flags, status, message):
    assert message in cli("convert", DIGITS, *flags, status=status).stderr


def test_a_package_of_format_1_still_runs_and_can_be_replaced(cli):
    """The archive holds the TFLite sample as the first release emitted it. It must never be made anew."""
    shutil.unpack_archive(Path(__file__).with_name("package_format_1.tar.xz"), filter="data")
    cli("run", "digits", "--input", MODELS / "tflite" / "input.npz", "-o", "results.npz")
    assert_answers(dict(np.load("results.npz")), "tflite")
    cli("bench", "digits", "--runs", "1")
    cli("convert", DIGITS, "-o", "digits", "--force")
