import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import converter
from tests.core.quantization.networks import draw, error

QUANTIZE = "net.onnx", "--quantize", "int8", "--calibration"


@pytest.mark.parametrize("flags", [[], ["--integer-only"], ["--activations", "int16"]])
@pytest.mark.parametrize("to", ["numpy", "c", "onnx"])
def test_a_target_keeps_the_answers_and_the_report_is_true(cli, graph, to, flags):
    output = "small.onnx" if to == "onnx" else "small"
    result = cli("convert", *QUANTIZE, "data.npz", "--to", to, "-o", output, *flags)
    assert "calibrated on 35 samples, and measured on 5 others" in result.stderr
    assert "keeps its first class in 100%" in result.stderr
    assert "WARNING" not in result.stderr
    reported = max(float(share) / 100 for share in re.findall(r"off by ([\d.]+)%", result.stderr))
    assert reported / 2 < error(graph, converter.load(output)) < 0.03


def test_onnx_runtime_runs_the_result(graph):
    converter.convert("net.onnx", "small.onnx", quantize="int8", calibration="data.npz")
    session = onnxruntime.InferenceSession("small.onnx")

    class Model:
        def run(self, inputs):
            return dict(zip(graph.outputs, session.run(list(graph.outputs), inputs)))

    assert 0 < error(graph, Model()) < 0.03


def test_the_same_samples_in_any_form_give_the_same_bytes(graph):
    arrays = [sample["x"] for sample in draw(graph, 40)]
    Path("folder/deeper").mkdir(parents=True)
    Path("folder/notes.txt").write_text("not a sample")
    Path("folder/._0.npy").write_text("a Mac's")
    for number, array in enumerate(arrays):
        np.save(f"folder/deeper/{number}.npy", array[0].astype(np.float64))
    np.save("stacked.npy", np.stack(arrays))
    np.savez_compressed("unnamed.npz", *arrays)
    forms = ["data.npz", "folder", "stacked.npy", "unnamed.npz", iter(arrays), ({"x": x} for x in arrays)]
    files = [
        converter.convert("net.onnx", f"{i}.onnx", quantize="int8", calibration=form) for i, form in enumerate(forms)
    ]
    assert len({file.read_bytes() for file in files}) == 1


def test_pictures_go_through_the_preprocessing(cli, graph):
    from PIL import Image

    Path("photos").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(f"photos/{number}.png")
    flags = "--mean", "128", "--std", "64", "--swap-rb", "--input-dtype", "uint8", "--integer-only"
    cli("convert", *QUANTIZE, "photos", "-o", "small", *flags)
    image = pixels[:1].transpose(0, 3, 1, 2)
    wanted = converter.load("net.onnx").run({"x": (image[:, ::-1].astype(np.float32) - 128) / 64})["features"]
    got = converter.load("small").run({"x": image})["features"]
    assert np.linalg.norm(got - wanted) < 0.03 * np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("array", "complaint"),
    [
        (np.full((1, 3, 8, 8), np.nan), "holds NaN"),
        (np.full((1, 3, 8, 8), 1e300), "NaN or infinite"),
        (np.zeros((1, 8, 8, 3)), r"is \[1, 3, 8, 8\], but the array is \[1, 8, 8, 3\]"),
        (np.zeros((0, 3, 8, 8)), "holds no samples"),
        (np.full((1, 3, 8, 8), "a"), "holds <U1"),
        (b"", "is damaged"),
        (b"PK\3\4", "is damaged"),
    ],
)
def test_bad_data_is_refused_with_the_files_name(cli, graph, array, complaint):
    Path("bad.npy").write_bytes(array) if isinstance(array, bytes) else np.save("bad.npy", array)
    assert re.search(f"bad.npy.*{complaint}", cli("convert", *QUANTIZE, "bad.npy", "-o", "small", status=1).stderr)
    assert not Path("small").exists()


def test_doubtful_data_and_a_poor_result_get_warnings(cli, graph):
    samples = np.load("data.npz")["x"]
    np.save("few.npy", samples[:5])
    np.save("alike.npy", samples[:1] + samples / 100)
    np.save("uneven.npy", np.concatenate([samples[:-1], samples[-1:] * 30]))
    for name, warning in {"few": "too few", "alike": "all alike", "uneven": "POOR at 'features'"}.items():
        assert re.search(f"WARNING: .*{warning}", cli("convert", *QUANTIZE, f"{name}.npy", "-o", name).stderr)


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (["--quantize", "int8"], "give them with --calibration"),
        (["--integer-only"], "add --quantize int8"),
        ([*QUANTIZE[1:], "data.npz", "--integer-io"], "add --integer-only"),
        ([*QUANTIZE[1:], "data.npz", "--weights-dtype", "int8"], "leave out --weights-dtype"),
    ],
)
def test_flags_that_do_not_go_together(cli, graph, flags, hint):
    assert hint in cli("convert", "net.onnx", *flags, status=1).stderr


def test_the_page_plots_each_layers_loss(cli, graph):
    report = json.loads(cli("inspect", *QUANTIZE, "data.npz", "--json", "--html", "page.html").stdout)["quantization"]
    plot = Path("page.html").read_text("utf-8").split('id="losses"')[1].split("</svg>")[0]
    assert plot.count("<rect") == len(report["layers"]) >= 6
    assert all(0 < layer["error"] < 0.05 for layer in report["layers"])


def test_verify_knows_that_a_package_was_quantized(cli, graph):
    cli("convert", *QUANTIZE, "data.npz", "-o", "small")
    typical = draw(graph, 1)[0]["x"]
    np.save("typical.npy", typical)
    np.save("large.npy", typical * 50)
    check = "verify", "small", "--source", "net.onnx", "--interpreter", "--input"
    cli(*check, "typical.npy")
    assert "the package was quantized" in cli(*check, "large.npy", status=1).stderr
