"""Weights that Caffe saved as HDF5."""

import numpy as np
import pytest

from converter.errors import ConverterError
from tests.frontends.caffe.nets import assert_close, declare, floats, layer, load

h5py = pytest.importorskip("h5py")
SCALES, SHIFTS = floats(2, 3)


@pytest.fixture
def weights(tmp_path):
    net = declare(x=[1, 3]) + layer("Scale", options="scale_param { bias_term: true }", name="block/scale")
    (tmp_path / "net.prototxt").write_text(net)
    with h5py.File(tmp_path / "net.caffemodel.h5", "w") as file:
        file["data/block/scale/0"], file["data/block/scale/1"] = SCALES, SHIFTS.astype(np.float64)
        file.create_group("data/relu")
    return tmp_path / "net.caffemodel.h5"


def test_a_slash_in_a_name_nests_the_group(weights):
    x = floats(1, 3)
    assert_close(load(weights.with_name("net.prototxt")).run({"x": x})["y"], x * SCALES + SHIFTS)


def test_no_link_is_followed(weights):
    with h5py.File(weights, "a") as file:
        file["data/more"] = h5py.ExternalLink("other.h5", "/")
    with pytest.raises(ConverterError, match="links"):
        load(weights.with_name("net.prototxt"))
