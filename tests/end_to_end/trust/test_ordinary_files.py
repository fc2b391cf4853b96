"""Files as people really have them give the clean files' answers."""

import numpy as np
import pytest

import converter
from converter.conversion.feeding.probing import random_inputs
from converter.conversion.registry import backend_names, load_backend
from converter.ir import Interpreter
from tests.end_to_end.trust.support import WEIGHTS, save, sound_files, tarred, zipped
from tests.frontends.caffe.nets import caffemodel, layer

FORMATS = ["caffe", "pir", "program_desc", "tflite", "onnx"]


@pytest.fixture
def assert_converts(cli):
    def check(format, *arguments):
        clean = converter.read(save(sound_files(format), "clean")[0])
        inputs = random_inputs(clean)
        outputs = converter.load(cli("convert", *arguments, "--force").stdout.strip()).run(inputs)
        for name, expected in Interpreter(clean).run(inputs).items():
            np.testing.assert_allclose(outputs[name], expected, rtol=1e-4, atol=1e-6)

    return check


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", " # 卷积層\n".encode("gbk")),
        lambda text: "# créé à Liège\x85\n".encode("latin-1") + text,
    ],
    ids=["BOM", "CRLF", "GBK", "Latin-1"],
)
def test_a_prototxt_from_any_editor(assert_converts, change):
    network, _ = save(sound_files("caffe"))
    network.write_bytes(change(network.read_bytes()))
    assert_converts("caffe", network)


@pytest.mark.parametrize("format", FORMATS[:3])
def test_two_files_in_either_order(assert_converts, format):
    network, weights = (save({name: content}, name)[0] for name, content in sound_files(format).items())
    assert_converts(format, network, "--weights", weights)
    assert_converts(format, weights, "--weights", network)


@pytest.mark.parametrize("format", FORMATS)
def test_capitals_spaces_any_script_and_a_folder(assert_converts, format):
    files = {f"模型 (1) {name.upper()}": content for name, content in sound_files(format).items()}
    for path in [*save(files, "Мои модели"), "Мои модели"]:
        assert_converts(format, path)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive(assert_converts, cli, format, pack):
    one = {f"first/{name}": content for name, content in sound_files(format).items()}
    two = one | {"second.tflite": sound_files("tflite")["m.tflite"]}
    alone, several = save({"alone.TAR": pack(one), "several.task": pack(two)})
    assert_converts(format, alone)
    listed = cli("convert", several, status=1).stderr.partition("--member: ")[2].strip().split(", ")
    assert listed[1] == "second.tflite"
    assert_converts(format, several, "--member", listed[0])


def test_labels_may_end_in_a_line_of_spaces(cli):
    model, labels = save(sound_files("onnx") | {"labels.txt": "\ufeffant\r\nbee\r\ncat\r\n  \r\n"})
    assert cli("run", model, "--labels", labels, "--top", 1).stdout.split()[-1] == "cat"


HOSTILE = ["\"\"\"'''\\", "a\nimport b\r#error", "*/ c /* ??/", "</script><b>", "../../d", "{e}%s${f}\0\u2028é\\"]


def hostile_model():
    spelled = ["".join(f"\\{byte:03o}" for byte in name.encode()) for name in HOSTILE]
    kinds = ["InnerProduct", "Sigmoid", "Softmax", "TanH", "AbsVal"]
    options = ["inner_product_param { num_output: 3 bias_term: false }", "", "", "", ""]
    text = f'input: "{spelled[0]}" input_shape {{ dim: [1, 4] }}\n'
    text += "".join(map(layer, kinds, spelled, spelled[1:], options))
    return save({"m.prototxt": text, "m.caffemodel": caffemodel({HOSTILE[1]: [WEIGHTS.T / 9]})})[0]


@pytest.mark.parametrize("to", backend_names())
def test_hostile_names_stay_text(cli, tmp_path, to):
    flags = [hostile_model(), "--to", to, *(flag for name in HOSTILE[1:] for flag in ("--output-name", name))]
    cli("convert", *flags, "-o", "out")
    assert {path.stem for path in tmp_path.iterdir()} == {"model", "out"}
    assert all(path.name.isascii() and path.name.isprintable() for path in tmp_path.rglob("*"))
    for file in (path for path in tmp_path.glob("out/**/*") if path.suffix in (".c", ".h", ".cu", ".wgsl", ".py")):
        text = file.read_text("utf-8")
        assert "\nimport b\n" not in text and "\0" not in text and (file.suffix == ".py" or "*/ c" not in text)
    if not has_device(to):
        pytest.skip(f"no device runs {to} here")
    assert cli("verify", *flags, "--interpreter").stdout.count("agrees") == len(HOSTILE) - 1


def has_device(to):
    try:
        return not (devices := load_backend(to).devices) or bool(list(devices()))
    except converter.ConverterError:
        return False


def test_hostile_names_stay_text_in_the_page(cli, tmp_path):
    cli("inspect", hostile_model(), "--html", "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;/script&gt;&lt;b&gt;" in page and HOSTILE[3] not in page
