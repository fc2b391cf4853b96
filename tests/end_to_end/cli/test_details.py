"""What the command line does for a user who has not read the manual."""

import contextlib
import gzip
import hashlib
import json
import lzma
import os
import re
from pathlib import Path

import numpy as np
import onnx as onnx_library
import pytest

import converter
from converter.conversion.feeding.arrays import read_arrays
from tests.end_to_end.trust.support import WEIGHTS, caffe, command, onnx, save, sound_files
from tests.frontends.caffe.nets import blob, layer
from tests.support.samples import DIGITS, MODELS, assert_answers, sample_inputs


def test_the_suffix_chooses_the_target(cli):
    onnx_library.checker.check_model(cli("convert", DIGITS, "-o", "net.ONNX").stdout.strip())
    assert json.loads(converter.convert(DIGITS, "net.graph.json").read_text())["format"] == "converter-graph"
    assert converter.convert(DIGITS, "folder.onnx", to="numpy").is_dir()


@pytest.mark.parametrize("name", ["my-net", "net.v2", "class", "json"])
def test_a_name_that_cannot_be_imported_gets_a_warning(cli, name):
    assert repr(name) in cli("convert", DIGITS, "-o", name).stderr


def test_the_manifest_records_the_source_and_is_the_same_every_time(cli):
    Path("labels.txt").write_text("\n".join("abcdefghij"))
    for folder in "one", "two":
        assert not command(
            "convert", DIGITS, "-o", folder, "--std", 2, "--no-winograd", "--labels", "labels.txt"
        ).stderr
    assert Path("one/converter.json").read_bytes() == Path("two/converter.json").read_bytes()
    manifest = json.loads(cli("inspect", "one", "--json").stdout)
    assert manifest["source"]["name"] == "digits.tflite" and manifest["version"] in cli("--version").stdout
    assert manifest["source"]["sha256"] == hashlib.sha256(DIGITS.read_bytes()).hexdigest()
    assert manifest["options"] == {"labels": {"file": "labels.txt"}, "std": [2], "winograd": False}
    assert converter.load("one").metadata["labels"].split() == list("abcdefghij")
    assert "from digits.tflite" in cli("inspect", "one").stdout


MEAN = np.arange(48, dtype=np.float32).reshape(3, 4, 4)


@pytest.mark.parametrize("file", ["mean.binaryproto", "mean.npy", "last.npy"])
@pytest.mark.parametrize(
    ("size", "subtracted"), [(4, MEAN), (2, MEAN[:, 1:3, 1:3]), (5, MEAN.mean((1, 2), keepdims=True))]
)
def test_a_mean_file_is_cropped_to_the_input_or_averaged(cli, file, size, subtracted):
    Path("mean.binaryproto").write_bytes(blob(MEAN[None]))
    np.save("mean.npy", MEAN)
    np.save("last.npy", MEAN.transpose(1, 2, 0))
    (model,) = save(caffe(layer("Power"), shape=(1, 3, size, size)))
    cli("convert", model, "-o", "net", "--mean", file)
    x = np.ones((1, 3, size, size), np.float32)
    np.testing.assert_equal(converter.load("net").run({"x": x})["y"], x - subtracted)


def test_inspect_gives_the_arena_of_the_target(cli):
    cli("convert", MODELS / "caffe", "-o", "net", "--to", "c")
    arena = json.loads(cli("inspect", MODELS / "caffe", "--to", "c", "--json").stdout)["memory"]["arena_bytes"]
    assert re.search(rf"MODEL_ARENA_BYTES \D*{arena}\b", Path("net/model.h").read_text())
    assert "plans no memory" in cli("inspect", DIGITS, "--to", "onnx", status=1).stderr


def test_bench_lists_the_slowest_layers_first(cli):
    pools = [layer("Softmax", f"x{'x' * number}", f"xx{'x' * number}") for number in range(20)]
    (model,) = save(caffe(*pools))
    rows = cli("bench", model, "--runs", 1).stdout.splitlines()[1:-2]
    times = [float(row.split()[0]) for row in rows[:-1]]
    assert len(rows) == 16 and times == sorted(times, reverse=True) and "more; --all" in rows[-1]


@pytest.mark.parametrize("subcommand", ["run", "verify"])
def test_a_batch_that_does_not_fit_suggests_a_flag_that_works(cli, subcommand):
    (model,) = save(sound_files("onnx"))
    np.save("x.npy", np.ones((5, 4), np.float32))
    message = cli(subcommand, model, "--input", "x.npy", status=1).stderr
    cli(subcommand, model, "--input", "x.npy", *message.rpartition("convert with ")[2].split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [("    return b.ad(x, 1)", "'ad'"), ("    return (", "SyntaxError"), ("    op.option('k')", "k is missing")],
)
def test_an_error_in_a_plugin_shows_its_file_and_line(cli, line, cause):
    Path("ops.py").write_text(
        f"from converter.plugins import operator\n@operator('caffe', 'Own')\ndef own(b, op, x):\n{line}"
    )
    (model,) = save(caffe(layer("Own")))
    message = cli("convert", model, "--plugin", "ops.py", status=1).stderr
    assert "ops.py, line 4" in message and cause in message


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
@pytest.mark.parametrize("location", ["m.data", "../m.data"])
def test_external_data_in_a_download_cache(cli, location):
    model = onnx_library.load_from_string(sound_files("onnx")["m.onnx"])
    for folder in "snapshots/main", "store/a", "store/b":
        Path(folder).mkdir(parents=True)
    Path("store/b/data").write_bytes(WEIGHTS.tobytes())
    onnx_library.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    Path("store/a/graph").write_bytes(model.SerializeToString())
    Path("snapshots/main/m.onnx").symlink_to(Path("store/a/graph").resolve())
    Path("snapshots/main", location).symlink_to(Path("store/b/data").resolve())
    if ".." in location:
        assert "outside the model's folder" in cli("run", "snapshots/main/m.onnx", status=1).stderr
    else:
        x = np.eye(1, 4, dtype=np.float32)
        np.testing.assert_equal(converter.load("snapshots/main/m.onnx").run({"x": x})["y"], WEIGHTS[:1])


@pytest.mark.parametrize("arguments", ["run", "inspect", "verify", "bench --runs 1", "convert -o 网络"])
def test_names_that_the_terminal_cannot_encode_are_escaped(arguments):
    (model,) = save({"m.onnx": onnx('(float[2] "输入") => ("输出") { ["层"] "输出" = Exp("输入") }')})
    result = command(*arguments.split(), model, before="sys.stdout.reconfigure(encoding='cp1252', errors='strict')")
    assert result.returncode == 0 and "\\u" in result.stdout


def test_a_damaged_npz_is_named(cli):
    np.savez_compressed("x.npz", **sample_inputs("tflite"))
    content = Path("x.npz").read_bytes()
    for place in range(0, len(content), 7):
        Path("x.npz").write_bytes(content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :])
        with contextlib.suppress(converter.ConverterError):
            read_arrays(Path("x.npz"))
    Path("x.npz").write_bytes(content[:-30])
    assert "x.npz is damaged" in cli("run", DIGITS, "--input", "x.npz", status=1).stderr


def test_paddles_json_may_spell_every_number_as_a_float():
    files = sound_files("pir")
    files["m.json"] = json.dumps(json.loads(files["m.json"], parse_int=float))
    assert_answers(converter.load(save(files)[0]).run(sample_inputs("paddle")), "paddle")


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_a_compressed_model_is_read(cli, suffix, compress):
    (model,) = save({f"m.tflite.{suffix}": (content := compress(DIGITS.read_bytes()))})
    assert_answers(converter.load(model).run(sample_inputs("tflite")), "tflite")
    model.write_bytes(content[:-20])
    assert "cut short" in cli("convert", model, status=1).stderr


def test_numpy_integers_serve_as_sizes_and_threads():
    sizes = {name: np.array(x.shape) for name, x in sample_inputs("caffe").items()}
    package = converter.convert(MODELS / "caffe", "net", input_shapes=sizes)
    assert_answers(converter.load(package, threads=np.int64(2)).run(sample_inputs("caffe")), "caffe")
