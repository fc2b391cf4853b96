"""Files as users have them, and files that are damaged or of the wrong kind."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import converter
from converter import ConverterError
from tests.frontends.caffe.nets import assert_close, caffemodel, declare, field, layer, load

SAMPLE = Path(__file__).parents[3] / "models" / "caffe"
TEXT, WEIGHTS = (SAMPLE / "digits.prototxt").read_bytes(), (SAMPLE / "digits.caffemodel").read_bytes()
SOLVER = b'# settings\nnet: "train_val.prototxt"\nbase_lr: 0.01\n'
OTHER_WEIGHTS = caffemodel({"fc9": [np.ones((2, 2))]})


def write(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)


def assert_is_the_sample(model):
    outputs = model.run(dict(np.load(SAMPLE / "input.npz")))
    assert_close(outputs["probabilities"], np.load(SAMPLE / "expected.npz")["probabilities"])


def test_the_sample_converts(tmp_path):
    assert_is_the_sample(converter.load(converter.convert(SAMPLE, tmp_path / "digits")))


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + TEXT,
        TEXT.replace(b"\n", b"\r\n"),
        b"# old Mac\r" + TEXT.replace(b"\n", b"\r"),
        "# 手写数字 { 表\n".encode("gbk") + TEXT,
        TEXT.replace(b"{\n", '{ # réseau \x85 "\n'.encode("latin-1")),
        TEXT.replace(b"\n", b" "),
        TEXT.replace(b"{", b": <").replace(b"}", b">;").replace(b'"', b"'"),
        TEXT.replace(b'"conv1"', b'"co" "\\156v\\x31"').replace(b"MAX", b"0").replace(b"0.95", b"95e-2f #"),
    ],
    ids=["BOM", "CRLF", "CR", "GBK", "Latin-1", "one line", "other brackets", "other values"],
)
def test_spellings_of_a_prototxt(tmp_path, text):
    write(tmp_path, {"a.prototxt": text, "a.caffemodel": WEIGHTS})
    assert_is_the_sample(load(tmp_path / "a.prototxt"))


@pytest.mark.parametrize("given_names", [("text",), ("weights",), ("",), ("text", "weights"), ("weights", "text")])
@pytest.mark.parametrize(
    ("text", "weights", "others"),
    [
        ("Net 网.PROTOTXT", "Net 网.CaffeModel", {"._Net 网.CaffeModel": b"\0\5"}),
        ("deploy.prototxt.txt", "iter_100.caffemodel", {"solver.prototxt": SOLVER, "iter_100.solverstate": b"\x08d"}),
    ],
)
def test_either_file_or_the_folder(tmp_path, text, weights, others, given_names):
    write(tmp_path, {text: TEXT, weights: WEIGHTS, **others})
    first, *second = (tmp_path / {"text": text, "weights": weights, "": ""}[name] for name in given_names)
    assert_is_the_sample(load(first, weights=second[0] if second else None))


def test_content_tells_the_files_apart(tmp_path):
    write(tmp_path, {"one": WEIGHTS, "two": TEXT})
    assert_is_the_sample(load(tmp_path / "one", weights=tmp_path / "two"))


def test_a_caffemodel_alone(tmp_path):
    assert_is_the_sample(load(shutil.copy(SAMPLE / "digits.caffemodel", tmp_path)))


def test_the_deploy_file_is_preferred(tmp_path):
    write(tmp_path, {"train_val.prototxt": b"layer {", "deploy.prototxt": TEXT, "w.caffemodel": WEIGHTS})
    assert_is_the_sample(load(tmp_path))


def test_a_file_that_has_a_namesake_is_no_candidate(tmp_path):
    write(tmp_path, {"a.prototxt": TEXT, "w.caffemodel": WEIGHTS, "b.prototxt": TEXT, "b.caffemodel": OTHER_WEIGHTS})
    assert_is_the_sample(load(tmp_path / "a.prototxt"))


def test_a_net_without_weights_ignores_its_neighbours_unless_they_are_named(tmp_path):
    write(tmp_path, {"a.prototxt": (declare(x=[1]) + layer("ReLU")).encode(), "b.caffemodel": WEIGHTS})
    assert_close(load(tmp_path / "a.prototxt").run({"x": np.float32([-1])})["y"], [0])
    with pytest.raises(ConverterError, match="another network's"):
        load(tmp_path / "b.caffemodel")


def test_names_in_another_encoding_match_in_both_files(tmp_path):
    name = "卷积层".encode("gbk")[:5]
    write(tmp_path, {"a.prototxt": TEXT.replace(b"conv1", name), "a.caffemodel": WEIGHTS.replace(b"conv1", name)})
    assert_is_the_sample(load(tmp_path))


BAD_FILES = {
    "a.prototxt is a solver file": {"a.prototxt": SOLVER},
    "is a solver file": {"a.prototxt": b"net_param { " + TEXT + b" }\nbase_lr: 1"},
    "save it as UTF-8": {"a.prototxt": TEXT.decode().encode("utf-16")},
    "a.prototxt .* line 10, .* ends before a closing }": {"a.prototxt": b"\n".join(TEXT.split(b"\n")[:10])},
    "no closing quote": {"a.prototxt": TEXT.replace(b'"conv1"', b'"conv1', 1)},
    "nested more than": {"a.prototxt": b"layer {" * 100_000},
    "a.caffemodel is cut short": {"a.caffemodel": WEIGHTS[:-999]},
    "a.caffemodel: the file is empty": {"a.caffemodel": b""},
    "a.caffemodel holds no layers": {"a.caffemodel": field(1, "net")},
    "a.caffemodel holds weights as HDF5": {"a.caffemodel": b"\x89HDF\r\n"},
    "a.caffemodel is another network's.*'fc9'": {"a.caffemodel": OTHER_WEIGHTS},
    r"'conv1': blob 0 has shape \[8, 1, 3, 3\]": {"a.caffemodel": caffemodel({"conv1": [np.ones((8, 1, 3, 3))]})},
    "'norm1': a.caffemodel has no weights": {"a.caffemodel": caffemodel({"conv1": [np.ones((16, 1, 3, 3))]})},
    "needs 1 blobs, but a.caffemodel has 2": {"a.caffemodel": caffemodel({"conv1": [[1], [1]]})},
    "'conv1' has the shape .* but 0 values": {"a.caffemodel": caffemodel({"conv1": [b"\x3a\x02\x08\x05"]})},
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files_are_refused(tmp_path, message):
    write(tmp_path, {"a.prototxt": TEXT, "a.caffemodel": WEIGHTS} | BAD_FILES[message])
    with pytest.raises(ConverterError, match=message):
        converter.convert(tmp_path / "a.prototxt", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("files", "given_name", "message"),
    [
        ({}, "a.prototxt", "'conv1': its weights were not found.*--weights"),
        ({"1.caffemodel": WEIGHTS, "2.caffemodel": WEIGHTS}, "a.prototxt", "any of 1.caffemodel, 2.caffemodel"),
        ({"b.prototxt": TEXT, "1.caffemodel": WEIGHTS}, "", "any of a.prototxt, b.prototxt"),
    ],
)
def test_a_missing_or_open_choice_is_refused(tmp_path, files, given_name, message):
    write(tmp_path, {"a.prototxt": TEXT, **files})
    with pytest.raises(ConverterError, match=message):
        load(tmp_path / given_name)


@settings(max_examples=200)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 1399), st.binary(max_size=2)), min_size=1, max_size=3))
def test_mutated_files_end_in_a_graph_or_a_refusal(tmp_path_factory, is_text, edits):
    content = bytearray(TEXT if is_text else WEIGHTS)
    for position, replacement in edits:
        content[position : position + 1] = replacement
    folder = tmp_path_factory.mktemp("mutant")
    write(folder, {"a.prototxt": content, "a.caffemodel": WEIGHTS} if is_text else {"a.caffemodel": content})
    with contextlib.suppress(ConverterError):
        assert load(folder).graph.outputs
