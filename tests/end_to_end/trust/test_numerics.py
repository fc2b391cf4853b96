"""Values that are far from 1: large offsets, tiny vectors, and one huge pixel."""

import os

import numpy as np
import onnxruntime
import pytest

import converter.testing
from tests.end_to_end.trust.support import onnx, save
from tests.frontends.onnx.oracle import floats

TARGETS = ["numpy", "c", "onnx", "webgpu"]


def answer(text, x, to="numpy", weights=(), opset=21, **options):
    """The output y of a model in ONNX's text form."""
    if to == "webgpu" and to not in converter.testing.runnable_backends() and os.environ.get("CI") != "true":
        pytest.skip("needs a WebGPU device")
    (model,) = save({"m.onnx": onnx(f"(float{list(x.shape)} x) => (y) {{ {text} }}", opset=opset, **dict(weights))})
    output = converter.convert(model, "out.onnx" if to == "onnx" else "out", to=to, force=True, **options)
    if to == "onnx":
        return onnxruntime.InferenceSession(output).run(None, {"x": x})[0]
    return converter.load(output).run({"x": x})["y"]


NORMALIZATIONS = {
    "y = LayerNormalization<axis = 1>(x, row)": (1, 2),
    "y = InstanceNormalization(x, ones, zeros)": (2,),
    "y = GroupNormalization<num_groups = 1>(x, ones, zeros)": (1, 2),
    "y = MeanVarianceNormalization<axes = [2]>(x)": (2,),
}
AFFINE = {"row": np.ones((2, 40), np.float32), "ones": np.ones(2, np.float32), "zeros": np.zeros(2, np.float32)}


@pytest.mark.parametrize("to", ["numpy", "c", "webgpu"])
@pytest.mark.parametrize("text", NORMALIZATIONS)
def test_a_normalization_gives_zero_for_a_flat_row_and_ignores_an_offset(to, text):
    x = np.float32([25.3, 255.3, 10000.7, 10000.7])[:, None, None] + np.zeros((2, 40), np.float32)
    x[3] += floats(2, 40)
    y, wide, axes = answer(text, x, to, AFFINE), x.astype(float), NORMALIZATIONS[text]
    expected = (wide - wide.mean(axes, keepdims=True)) / np.sqrt(wide.var(axes, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, expected, atol=1e-4)


@pytest.mark.parametrize("to", ["numpy", "c", "webgpu"])
def test_batch_normalization_subtracts_a_large_mean_first(to):
    x, mean = 100_000 + floats(1, 2, 40), np.float32([100_000, 100_000])
    weights = AFFINE | {"mean": mean, "variance": np.float32([0.3, 0.7])}
    y = answer("y = BatchNormalization(x, ones, zeros, mean, variance)", x, to, weights)
    np.testing.assert_allclose(y, (x - mean[:, None]) / np.sqrt(weights["variance"][:, None] + 1e-5), atol=1e-4)


@pytest.mark.parametrize("to", TARGETS)
@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization_of_tiny_values_is_onnx_runtimes(to, p):
    x = np.float32([0, 1e-25, 1e-15, 1])[:, None] * np.float32([3, -4])
    y = answer(f"y = LpNormalization<p = {p}>(x)", x, to)
    np.testing.assert_allclose(y, onnxruntime.InferenceSession("model/m.onnx").run(None, {"x": x})[0], atol=1e-6)


@pytest.mark.parametrize("to", ["numpy", "c"])
def test_without_winograd_a_huge_pixel_stays_in_its_window(to):
    x, weights, text = floats(1, 128, 32, 32), {"w": floats(128, 128, 3, 3) / 30}, "y = Conv<pads = [1, 1, 1, 1]>(x, w)"
    expected = answer(text, x, "onnx", weights)
    x[0, :, 9, 9] = 1e6
    is_far = np.ones((32, 32), bool)
    is_far[8:11, 8:11] = False
    errors = [np.abs(answer(text, x, to, weights, winograd=on) - expected)[..., is_far].max() for on in (False, True)]
    assert errors[0] < 1e-4 < errors[1]


@pytest.mark.parametrize("to", TARGETS)
def test_weights_are_rounded_before_an_inputs_scale_is_folded_into_them(to):
    units = (10 ** np.linspace(-1, 4, 32)).astype(np.float32)
    x, weights = floats(16, 32) * units, {"units": units, "w": floats(32, 64)}
    y = answer("d = Div(x, units) y = MatMul(d, w)", x, to, weights, weights_dtype="int8")
    expected = x / units @ weights["w"]
    assert np.abs(y - expected).max() < 0.02 * np.abs(expected).max()


def test_the_error_of_narrow_weights_is_measured_on_the_given_inputs(cli):
    (model,) = save({"m.onnx": onnx("(float[1, 32] x) => (y) { y = MatMul(x, w) }", w=floats(32, 64))})
    np.save("x.npy", x := floats(1, 32) * 1000)
    printed = cli("convert", model, "-o", "net", "--weights-dtype", "int8", "--input", "x.npy").stderr
    error = np.abs(converter.load("net").run({"x": x})["y"] - x @ floats(32, 64)).max()
    assert f"off by up to {error:.3g} on the given inputs" in printed


@pytest.mark.parametrize("to", ["numpy", "c", "cuda", "onnx"])
def test_the_output_for_a_chain_of_dynamic_strided_layers_grows_with_its_depth(to):
    def size(blocks):
        block = """p{1} = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x{0})
            u{1} = ConvTranspose<strides = [2, 2]>(p{1}, w)
            c{1} = Conv<auto_pad = "SAME_UPPER", strides = [3, 3]>(u{1}, w)
            x{1} = Resize(c{1}, , scales) """
        body = "".join(block.format(number, number + 1) for number in range(blocks))
        text = f"(float[1, 4, h, v] x0) => (x{blocks}) {{ {body} }}"
        (model,) = save({"m.onnx": onnx(text, w=floats(4, 4, 3, 3), scales=np.float32([1, 1, 3, 3]))})
        output = converter.convert(model, f"net{blocks}", to=to)
        code = ["model.[cp]*", "plan.py", "program.json"]
        files = [output] if output.is_file() else [file for name in code for file in output.glob(name)]
        return sum(file.stat().st_size for file in files)

    assert size(16) < 6 * size(4)
