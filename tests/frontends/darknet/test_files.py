"""Darknet's files as people save them."""

import shutil

import pytest

import converter
from converter.errors import ConverterError
from converter.testing import check_frontend
from tests.frontends.darknet.nets import load
from tests.support.samples import MODELS, assert_answers, sample_inputs

SAMPLE = MODELS / "darknet"


@pytest.fixture
def folder(tmp_path):
    for file in SAMPLE.glob("digits.*"):
        shutil.copy(file, tmp_path)
    return tmp_path


def check(model, **options):
    assert_answers(load(model, **options).run(sample_inputs("darknet")), "darknet")


def test_the_contract(folder):
    check_frontend("darknet", folder)


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (".", None),
        ("digits.cfg", None),
        ("digits.weights", None),
        ("digits.weights", "digits.cfg"),
        (".", "digits.weights"),
    ],
)
def test_either_file_or_the_folder_may_be_named(folder, model, weights):
    check(folder / model, weights=weights and folder / weights)


def test_names_as_training_and_browsers_leave_them(folder):
    (folder / "digits.weights").rename(folder / "digits_final.weights")
    (folder / "digits.cfg").rename(folder / "Digits.CFG.txt")
    (folder / "._digits.weights").write_bytes(bytes(100))
    check(folder)
    shutil.copy(folder / "digits_final.weights", folder / "digits_1000.weights")
    with pytest.raises(ConverterError, match=r"any of digits_1000.weights, digits_final.weights.*--weights"):
        load(folder)


def test_a_cfg_as_editors_leave_it(folder):
    text = (folder / "digits.cfg").read_text().replace("size=8", " size =\t8 # not 3\nsize=3\n;stride=2\nnote")
    (folder / "digits.cfg").write_bytes(b"\xef\xbb\xbf# caf\xe9\r\n" + text.replace("\n", "\r\n").encode())
    check(folder)
    (folder / "digits.cfg").write_text(text, "utf-16")
    with pytest.raises(ConverterError, match="save it as UTF-8"):
        load(folder)


def test_the_old_header_is_shorter(folder):
    content = (folder / "digits.weights").read_bytes()
    (folder / "digits.weights").write_bytes(content[:4] + b"\1" + content[5:16] + content[20:])
    check(folder)


@pytest.mark.parametrize(("size", "complaint"), [(9656, "too short"), (9664, "too long"), (3, "too short")])
@pytest.mark.parametrize("output_names", [None, ["convolutional_0"]])
def test_weights_of_another_size_are_refused_with_both_sizes(folder, size, complaint, output_names):
    content = (folder / "digits.weights").read_bytes()
    (folder / "digits.weights").write_bytes(content.ljust(size, b"\0")[:size])
    with pytest.raises(ConverterError, match=f"{complaint}.*has {size:,} bytes.*need 9,6"):
        load(folder, output_names=output_names)


@pytest.mark.parametrize(("name", "complaint"), [("digits.cfg", "no .cfg was found"), ("digits.weights", "no weights")])
def test_a_missing_file_is_named(folder, name, complaint):
    (folder / name).unlink()
    with pytest.raises(ConverterError, match=complaint):
        load(next(file for file in folder.iterdir() if file.suffix != ".names"))


def test_a_failed_download_is_named(folder):
    (folder / "digits.weights").write_text("<!DOCTYPE html>")
    with pytest.raises(ConverterError, match="web page"):
        load(folder)


def test_labels(folder, caplog):
    (folder / "digits.names").unlink()
    (folder / "obj.names").write_bytes(b"\xef\xbb\xbf" + b"a b\r\n" * 10 + b"\r\n")
    (folder / "other.names").write_text("cat\ndog\n")
    assert converter.read(folder).metadata["labels"] == "\n".join(["a b"] * 10)
    (folder / "obj.names").unlink()
    assert "labels" not in converter.read(folder).metadata
    assert "none of other.names" in caplog.text
