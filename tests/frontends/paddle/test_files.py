import contextlib
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import converter
from tests.frontends.paddle.writer import floats, load, op, save, stored

DIGITS = Path(__file__).parents[3] / "models" / "paddle"
X, WEIGHTS = floats(2, 3), {"fc_2": floats(3, 3), "fc_10": floats(3, 3, seed=1), "B": floats(3)}
LAYERS = [
    op("mul", {"X": "x", "Y": "fc_2"}, "a"),
    op("mul", {"X": "a", "Y": "fc_10"}, "b"),
    op("elementwise_add", {"X": "b", "Y": "B"}),
]


@pytest.fixture
def digits(tmp_path):
    return shutil.copytree(DIGITS, tmp_path / "数字 model")


@pytest.fixture
def small(tmp_path):
    return save(tmp_path, LAYERS, {"x": X}, weights=WEIGHTS).parent


def assert_classifies(model, **options):
    answer, expected = load(model, **options).run(dict(np.load(DIGITS / "input.npz"))), np.load(DIGITS / "expected.npz")
    assert list(answer) == list(expected)
    np.testing.assert_allclose(answer["fetch_name_0"], expected["fetch_name_0"], atol=1e-5)


def assert_small(model, **options):
    expected = X @ WEIGHTS["fc_2"] @ WEIGHTS["fc_10"] + WEIGHTS["B"]
    np.testing.assert_allclose(load(model, **options).run({"x": X})["y"], expected, rtol=1e-5)


def assert_refused(model, *phrases, **options):
    with pytest.raises(converter.ConverterError) as refusal:
        converter.read(model, **options)
    assert all(phrase in str(refusal.value) for phrase in phrases), refusal.value


@pytest.mark.parametrize("name", ["", "inference.json", "inference.pdiparams"])
def test_either_file_or_the_folder(digits, name):
    assert_classifies(digits / name)


def test_both_files_in_either_order(digits):
    program, weights = digits / "inference.json", (digits / "inference.pdiparams").rename(digits.parent / "w.bin")
    assert_classifies(program, weights=weights)
    assert_classifies(weights, weights=program)


def test_upper_case_suffixes_a_byte_order_mark_and_a_neighbour(digits):
    (digits / "NET.JSON").write_bytes(b"\xef\xbb\xbf" + (digits / "inference.json").read_bytes())
    (digits / "inference.pdiparams").rename(digits / "NET.PDIPARAMS")
    (digits / "inference.pdiparams").write_bytes(stored(X))
    assert_classifies(digits / "NET.JSON")
    assert_classifies(digits / "NET.PDIPARAMS")
    assert_refused(digits, "NET.JSON or inference.json")


def test_combined_weights_lie_in_the_byte_order_of_their_names(small):
    assert_small(small)
    (small / "inference.pdmodel").rename(small / "__model__")
    (small / "inference.pdiparams").rename(small / "__params__")
    assert_small(small / "__params__")


def test_one_file_for_each_weight(small):
    (small / "inference.pdmodel").rename(small / "__model__")
    (small / "inference.pdiparams").unlink()
    for name, array in WEIGHTS.items():
        (small / name).write_bytes(stored(array))
    assert_small(small)
    assert_small(small / "fc_10")
    (small / "fc_2").unlink()
    assert_refused(small, "'fc_2' has no file")


def test_a_weight_name_cannot_leave_the_folder(tmp_path):
    (tmp_path / "outside").write_bytes(stored(X))
    (folder := tmp_path / "model").mkdir()
    save(folder, [op("assign", "../outside")], {}, weights={"../outside": X})
    assert_refused(folder, "has no file", weights=folder)


@pytest.mark.parametrize("name", ["inference.json", "inference.pdiparams"])
def test_a_truncated_file(digits, name):
    (digits / name).write_bytes((digits / name).read_bytes()[:-100])
    assert_refused(digits, name, "cut short")


def test_a_truncated_program_desc(small):
    file = small / "inference.pdmodel"
    file.write_bytes(file.read_bytes()[:-20])
    assert_refused(small, "inference.pdmodel", "cut short")


@pytest.mark.parametrize("arrays", [[X], [WEIGHTS["B"]], [WEIGHTS["B"], *[WEIGHTS["fc_2"]] * 3]])
def test_the_weights_of_another_network(small, arrays):
    (small / "inference.pdiparams").write_bytes(b"".join(map(stored, arrays)))
    assert_refused(small, "inference.pdiparams", "another network's weights")


def test_a_missing_companion(digits):
    weights = (digits / "inference.pdiparams").rename(digits.parent / "inference.pdiparams")
    assert_refused(digits, "put inference.pdiparams beside inference.json")
    assert_refused(weights, "the network is missing")


def test_a_checkpoint_is_never_unpickled(tmp_path, monkeypatch):
    (checkpoint := tmp_path / "best.pdparams").write_bytes(pickle.dumps({"weight": X}, protocol=4))
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, lambda *_: pytest.fail("unpickled"))
    for model, weights in ((checkpoint, None), (tmp_path, None), (DIGITS, checkpoint)):
        assert_refused(model, "training checkpoint", "paddle.jit.save", weights=weights)


def test_labels_and_characters_travel(digits):
    characters = "  character_dict:\r\n  - ''''\r\n  - \"\\u3000\"\r\n  - 中\r\n  - '#'\r\n  - \\\r\n  name: CTC\r\n"
    (digits / "inference.yml").write_bytes(f"PostProcess:\r\n{characters}label_list:\r\n- a dog\r\n- 7".encode())
    assert converter.read(digits).metadata == {"character": "'\n\u3000\n中\n#\n\\", "labels": "a dog\n7"}
    (digits / "inference.yml").write_text("label_list:\n- a long\n  name\n- cat\n")
    assert converter.read(digits).metadata == {}


@settings(max_examples=150)
@given(st.sampled_from(["pir", "program_desc"]), st.data())
def test_a_damaged_file_gives_a_graph_or_a_refusal(tmp_path_factory, kind, data):
    folder = tmp_path_factory.mktemp("damaged")
    if kind == "pir":
        files = [Path(shutil.copy(file, folder)) for file in sorted(DIGITS.glob("inference.*"))]
    else:
        files = sorted(save(folder, LAYERS, {"x": X}, weights=WEIGHTS).parent.iterdir())
    file = data.draw(st.sampled_from(files))
    content = bytearray(file.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.sampled_from(b'\x00\x01\x7f\xff-09"'))
    file.write_bytes(content)
    with contextlib.suppress(converter.ConverterError):
        assert converter.read(folder).outputs


def test_a_name_that_is_not_text_is_called_damaged(tmp_path):
    file = save(tmp_path, [op("relu", "x", gain=1)], {"x": [2]})
    file.write_bytes(file.read_bytes().replace(b"gain", b"ga\xffn"))
    with pytest.raises(converter.ConverterError, match="is not UTF-8"):
        converter.read(file)
