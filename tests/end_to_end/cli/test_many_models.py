import json
import shutil
from pathlib import Path

import pytest

import converter
from tests.support.samples import DIGITS, MODELS, assert_answers, sample_inputs


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_failure_stops_no_other_model(cli, jobs):
    Path("broken.onnx").write_text("nothing")
    models = DIGITS, "broken.onnx", MODELS / "caffe"
    result = cli("convert", *models, "--output-dir", "out", "--jobs", jobs, "--json", status=1)
    first, broken, last = json.loads(result.stdout)
    assert (broken["model"], broken["ok"], broken["output"]) == ("broken.onnx", False, None)
    assert "is not a model" in broken["error"] and "1 of 3 models" in result.stderr
    assert_answers(converter.load(first["output"]).run(sample_inputs("tflite")), "tflite")
    assert_answers(converter.load(last["output"]).run(sample_inputs("caffe")), "caffe")


def test_namesakes_get_names_of_their_own():
    for folder in "ab":
        Path(folder).mkdir()
        shutil.copy(DIGITS, f"{folder}/model.tflite")
    results = converter.convert(["a/model.tflite", "b/model.tflite"], output_dir="out", to="onnx")
    assert [Path(result["output"]).name for result in results] == ["a_model.onnx", "b_model.onnx"]
    assert converter.convert(DIGITS, output_dir="out") == Path("out/digits_numpy")


def test_no_output_replaces_another_of_the_models(cli):
    shutil.copy(DIGITS, "net.tflite")
    before = converter.convert(MODELS / "caffe", "net.onnx").read_bytes()
    cli("convert", "net.tflite", "net.onnx", "--to", "onnx", "--force")
    assert Path("net.onnx").read_bytes() == before
    assert "--output-dir" in cli("convert", "net.tflite", "net.onnx", "-o", "one", status=2).stderr
