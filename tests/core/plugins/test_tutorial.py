"""Runs the code of docs/plugins.md, and holds the page and the example to the public interface."""

import ast
import importlib
import re
import tomllib

import numpy as np
import pytest
from flatbuffers import flexbuffers

import converter
from converter.ir import Builder, Layer, layers
from converter.testing import check_answers
from tests.end_to_end.trust.support import onnx
from tests.frontends.caffe.nets import caffemodel, declare
from tests.frontends.paddle import writer as paddle
from tests.frontends.tflite import writer as tflite
from tests.support.samples import ROOT

PAGE = (ROOT / "docs" / "plugins.md").read_text("utf-8")
X = np.array([[-1, 0.5, 2], [3, -2, 0]], np.float32)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def files_of_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in blocks("python"):
        (tmp_path / code.split()[1]).write_text(code)


def test_a_layer_of_a_caffe_fork(tmp_path):
    gains = np.float32([1, 2, 3])
    (tmp_path / "net.prototxt").write_text(declare(x=X.shape) + blocks("protobuf")[0])
    (tmp_path / "net.caffemodel").write_bytes(caffemodel({"gate": [gains]}))
    with pytest.raises(converter.ConverterError, match="--plugin"):
        converter.read("net.prototxt")
    check_answers("net.prototxt", {"x": X}, {"y": X / (1 + np.exp(-2 * X)) * gains}, plugins=["my_layers.py"])


@pytest.mark.parametrize(
    ("plugin", "first_layer"), [("my_layers.py", "Elementwise"), ("my_composite.py", "ScaledTanh")]
)
def test_a_custom_operator_of_tflite(tmp_path, plugin, first_layer):
    graph, options = tflite.Graph(), bytes(flexbuffers.Dumps({"scale": 1.5}))
    y = graph.op("ScaledTanh", graph.input(X.shape, name="x"), out=tflite.Tensor(name="y"), custom=options)
    (tmp_path / "net.tflite").write_bytes(tflite.serialize(graph.returning(y)))
    assert type(converter.read("net.tflite", plugins=[plugin]).nodes[0].layer).__name__ == first_layer
    check_answers("net.tflite", {"x": X}, {"y": 1.5 * np.tanh(X)}, plugins=[plugin])


def test_an_operator_of_paddle(tmp_path):
    model = paddle.save(tmp_path, [paddle.op("shifted_relu", "x", shift=0.25, debug_label="a")], {"x": X})
    check_answers(model, {"x": X}, {"y": np.maximum(X - 0.25, 0)}, plugins=["my_layers.py"])


def test_a_whole_frontend(install, python):
    install("chain", tomllib.loads(blocks("toml")[0])["project"]["entry-points"]["converter.frontends"])
    assert "1 passed" in python("pytest", "test_chain.py")


def test_a_backend_with_a_flag_of_its_own(install, python, tmp_path):
    install("chain", {}, tomllib.loads(blocks("toml")[1])["project"]["entry-points"]["converter.backends"])
    graph = "(float[n] x) => (y) { a = Mul(x, w) y = Relu(a) }"
    (tmp_path / "net.onnx").write_bytes(onnx(graph, w=np.float32(np.pi)))
    python(*blocks("console")[-1].split())
    assert (tmp_path / "net.chain").read_text() == "chain\nmul 3.14\nmax 0\nend\n"
    assert "Chain: The significant digits" in python("converter", "convert", "--help")
    assert "--digits means nothing for NumPy" in python("converter", "convert", "net.onnx", "--digits", 3, status=1)


def test_the_page_of_layers_lists_them_all():
    page = (ROOT / "docs" / "layers.md").read_text("utf-8")
    listed = {name for row in re.findall(r"^\| (`.*?) \|", page, re.MULTILINE) for name in re.findall(r"\w+", row)}
    assert listed == {name for name, kind in vars(layers).items() if isinstance(kind, type) and issubclass(kind, Layer)}


def test_the_names_of_the_interface_exist():
    modules, calls = PAGE.partition("| module | names | for |")[2].split("| the builder's calls |")
    for named, names in re.findall(r"^\|(.*?)\|(.*?)\|", modules, re.MULTILINE):
        if "`" in named:
            module = importlib.import_module(named.strip(" `"))
        assert all(hasattr(module, name) for name in re.findall(r"`(\w+)`", names)), names
    assert [name for name in re.findall(r"`(\w+)`", calls) if not hasattr(Builder, name)] == []


def test_the_mxnet_plugin_imports_only_public_modules():
    public = {f"converter.{name}" for name in ["errors", "plugins", "lowering", "ir", "ir.dims", "ir.windows"]}
    imported = set()
    for file in (ROOT / "examples" / "converter-from-mxnet" / "converter_from_mxnet").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.update([node.module] if isinstance(node, ast.ImportFrom) else [x.name for x in node.names])
    assert {name for name in imported if re.match(r"converter(?!_from_mxnet)", name)} == public
