"""A program that was written against a release keeps working."""

import json
from pathlib import Path

import numpy as np
import pytest

import converter
from converter.plugins import EmitRequest, ReadRequest
from converter_from_tflite import FRONTEND
from converter_to_onnx import BACKEND
from tests.end_to_end.released.surface import surface
from tests.support.samples import DIGITS, MODELS, sample_inputs

RELEASES = [json.loads(file.read_text()) for file in sorted(Path(__file__).parent.glob("surface_*.json"))]
TODAY = surface()


def takes_every_call(today, released):
    positional, before = ([name for name in names if name[0] != "*"] for names in (today, released))
    keywords = {name.removeprefix("*,") for name in today}
    takes_any_keyword = any(name.startswith("**") for name in today)
    required = {name.removeprefix("*,") for name in today if name[-1] != "=" and (name[0] != "*" or name[1] == ",")}
    return (
        len(positional) >= len(before)
        and all(new in (old, f"{old}=") for old, new in zip(before, positional))
        and all(takes_any_keyword or {old[2:], f"{old[2:]}="} & keywords for old in released if old.startswith("*,"))
        and all(old in today for old in released if old[0] == "*" and old[1] != ",")
        and required <= {name.removeprefix("*,") for name in released}
    )


@pytest.mark.parametrize("release", RELEASES)
def test_every_name_is_there_and_takes_the_same_arguments(release):
    assert [name for name in release["names"] if name not in TODAY["names"]] == []
    functions = {name: taken for name, taken in release["names"].items() if taken is not None}
    assert [name for name, taken in functions.items() if not takes_every_call(TODAY["names"][name], taken)] == []


@pytest.mark.parametrize("release", RELEASES)
def test_every_flag_is_there(release):
    for command, flags in release["flags"].items():
        assert set(flags) <= set(TODAY["flags"][command]), command


def test_convert_takes_every_keyword_of_the_first_release_at_its_default(tmp_path):
    unset = "opset weights_dtype prefix precision weights format member signature input_shapes input_layout"
    options = dict.fromkeys([*unset.split(), "output_layout", "mean", "std", "input_dtype"])
    options |= dict.fromkeys(["force", "dequantize", "swap_rb"], False)
    options |= dict.fromkeys(["plugins", "input_names", "output_names"], ())
    output = converter.convert(model=MODELS / "caffe", output=tmp_path / "net", to="numpy", optimize=True, **options)
    assert np.isclose(converter.load(output).run(sample_inputs("caffe"))["probabilities"].sum(), 1)


def test_the_requests_keep_the_fields_that_have_become_plugins_own_options(tmp_path):
    with pytest.raises(converter.ConverterError, match="no signature 'other'"):
        FRONTEND.read(ReadRequest(path=DIGITS, signature="other"))
    with pytest.raises(converter.ConverterError, match="opset"):
        BACKEND.emit(converter.read(DIGITS), EmitRequest(path=tmp_path / "net.onnx", opset=3))
    assert {"opset", "dequantize", "weights_dtype"} <= BACKEND.options
