"""Cutting a net at its blobs, and layers from a plugin file."""

import numpy as np
import pytest

from converter import ConverterError
from tests.frontends.caffe.nets import assert_close, caffemodel, declare, floats, layer, load

X = floats(2, 3)
ODD_OPTIONS = 'odd_param { gain: 2 steps: [1, 0.5] mode: FAST text: "7" on: true weight_filler { std: 1 } engine: 1 }'
NET = (
    declare(x=[2, 3], extra=[2, 3])
    + layer("TanH", "x", "a")
    + layer("ReLU", "a", "a", name="relu")
    + layer("Odd", "a", "b", ODD_OPTIONS)
    + layer("Eltwise", "b extra", "y")
)
PLUGIN = """
from converter.plugins import operator

@operator("caffe", "Odd")
def odd(b, op, x, bias):
    options = [op.option(f"odd_param.{name}") for name in ("gain", "steps", "mode", "text", "on")]
    assert repr(options) == "[2, [1, 0.5], 'FAST', '7', True]"
    return b.add(b.mul(x, options[0]), bias)

@operator("caffe", "ReLU")
def relu(b, op, x):
    return x
"""


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.prototxt").write_text(NET)
    (tmp_path / "net.caffemodel").write_bytes(caffemodel({"b": [[1, 2, 3]]}))
    return tmp_path


def test_the_suggested_cut_works_and_gives_the_blobs_last_value(net):
    with pytest.raises(ConverterError, match="--output-name a"):
        load(net)
    assert_close(load(net, output_names=["a"]).run({"x": X})["a"], np.maximum(np.tanh(X), 0))


def test_a_cut_input_takes_its_shape_from_the_net_or_the_user(net):
    assert_close(load(net, input_names=["a"], output_names=["a"]).run({"a": X})["a"], X)
    with pytest.raises(ConverterError, match="--input-shape b="):
        load(net, input_names=["b"])
    assert_close(load(net, input_names=["b"], input_shapes={"b": [2, 3]}).run({"b": X, "extra": X})["y"], 2 * X)


def test_an_unknown_blob_is_refused(net):
    with pytest.raises(ConverterError, match="no tensor 'extr'; try 'extra'"):
        load(net, output_names=["extr"])


def test_a_plugin_adds_a_layer_and_overrides_another(net):
    (net / "plugin.py").write_text(PLUGIN)
    y = load(net, plugins=[net / "plugin.py"]).run({"x": X, "extra": X})["y"]
    assert_close(y, 2 * np.tanh(X) + [1, 2, 3] + X)
