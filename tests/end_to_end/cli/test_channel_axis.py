"""The layout flags find the channels across layers that split and merge axes."""

import numpy as np
import onnxruntime
import pytest

import converter
from tests.end_to_end.trust.support import onnx, save
from tests.frontends.onnx.oracle import floats

WEIGHTS = {
    "w": floats(12, 12, 1, 1),
    "wide": floats(12, 48, 1, 1),
    "groups": np.int64([1, 3, -1]),
    "image": np.int64([1, 12, 12, 12]),
    "ones": np.ones(3, np.float32),
}
BODIES = [
    "c = Conv(a, w) z = DepthToSpace<blocksize = 2>(c)",
    'c = Conv(a, w) z = DepthToSpace<blocksize = 2, mode = "CRD">(c)',
    "c = Conv(a, w) z = SpaceToDepth<blocksize = 2>(c)",
    "s = SpaceToDepth<blocksize = 2>(a) z = Conv(s, wide)",
    "c = Conv(a, w) g = Reshape(c, groups) n = InstanceNormalization(g, ones, ones) z = Reshape(n, image)",
    "g = Reshape(a, groups) n = InstanceNormalization(g, ones, ones) r = Reshape(n, image) z = Conv(r, w)",
]
ENDS = {
    "NCHW": ("a = Identity(x)", "y = Identity(z)"),
    "NHWC": ("a = Transpose<perm = [0, 3, 1, 2]>(x)", "y = Transpose<perm = [0, 2, 3, 1]>(z)"),
}
AXES = {"NCHW": 1, "NHWC": 3}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("own", AXES)
@pytest.mark.parametrize("wanted", AXES)
def test_the_channels_are_followed_to_the_edge(body, own, wanted):
    text = f"(float[1, 12, 12, 12] x) => (y) {{ {ENDS[own][0]} {body} {ENDS[own][1]} }}"
    (model,), x = save({"m.onnx": onnx(text, **WEIGHTS)}), floats(1, 12, 12, 12)
    (y,) = onnxruntime.InferenceSession(model).run(None, {"x": x})
    package = converter.convert(model, "net", input_layout=wanted, output_layout=wanted)
    got = converter.load(package).run({"x": np.moveaxis(x, AXES[own], AXES[wanted])})["y"]
    np.testing.assert_allclose(got, np.moveaxis(y, AXES[own], AXES[wanted]), atol=1e-4, strict=True)


def test_where_the_layers_do_not_tell_the_user_names_the_axis(cli):
    (model,), x = save({"m.onnx": onnx("(float[1, 8, 8, 3] x) => (y) { y = Neg(x) }")}), floats(1, 8, 8, 3)
    assert "--channel-axis y=1 or y=3" in cli("convert", model, "--output-layout", "NCHW", status=1).stderr
    cli("convert", model, "-o", "net", "--output-layout", "NCHW", "--channel-axis", "y=3")
    np.testing.assert_equal(converter.load("net").run({"x": x})["y"], -x.transpose(0, 3, 1, 2))
