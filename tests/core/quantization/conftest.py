import numpy as np
import pytest

from converter.conversion import api
from converter.plugins import EmitRequest
from tests.core.quantization.networks import classifier, draw
from tests.end_to_end.cli.conftest import cli, in_scratch_folder  # noqa: F401


@pytest.fixture
def graph(tmp_path):
    """A classifier, saved as net.onnx, with 40 samples in data.npz."""
    graph = classifier("hard_swish")
    api.emit(graph, "onnx", EmitRequest(path=tmp_path / "net.onnx"))
    np.savez(tmp_path / "data.npz", x=np.concatenate([sample["x"] for sample in draw(graph, 40)]))
    return graph
