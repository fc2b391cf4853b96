import numpy as np
import pytest

from tests.frontends.caffe.nets import caffemodel, declare, load


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """`build(text, weights, input_shapes)` gives a model that can be run."""

    def build(text, weights=None, input_shapes=None):
        folder = tmp_path_factory.mktemp("net")
        (folder / "net.prototxt").write_text(text, "utf-8")
        if weights:
            (folder / "net.caffemodel").write_bytes(weights if isinstance(weights, bytes) else caffemodel(weights))
        return load(folder / "net.prototxt", input_shapes=input_shapes)

    return build


@pytest.fixture(scope="session")
def run(build):
    """`run(layers, weights, x=array)` declares the inputs, and gives the only output or else all by name."""

    def run(text, weights=None, dynamic=None, **inputs):
        inputs = {name: np.asarray(array, np.float32) for name, array in inputs.items()}
        declared = declare(**{name: array.shape for name, array in inputs.items()})
        outputs = build(declared + text, weights, dynamic).run(inputs)
        return outputs if len(outputs) > 1 else outputs.popitem()[1]

    return run
