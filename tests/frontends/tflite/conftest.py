import pytest

import converter
from converter.ir import Interpreter, validate
from tests.frontends.tflite.writer import serialize


@pytest.fixture
def read(tmp_path):
    """From a writer's Graph, or a file's bytes, to the layer graph."""

    def read(model, signatures=None, **options):
        path = tmp_path / "model.tflite"
        path.write_bytes(model if isinstance(model, bytes) else serialize(model, signatures))
        graph = converter.read(path, **options)
        validate(graph)
        return graph

    return read


@pytest.fixture
def run(read):
    """The outputs of a writer's Graph, in order, for inputs in order."""

    def run(graph, *inputs):
        return list(Interpreter(read(graph)).run({x.name: array for x, array in zip(graph.inputs, inputs)}).values())

    return run
