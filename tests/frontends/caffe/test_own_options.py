"""`--align-crops` and `--layer-weights`."""

import numpy as np
import pytest

import converter
from tests.frontends.caffe.nets import assert_close, declare, floats, layer, load


def hed_side_output(stage):
    """HED's path from the image to one of its side outputs, with a single channel."""
    fill = "weight_filler { value: 0.1 } num_output: 1"
    text = layer("Convolution", "x", "p0", f"convolution_param {{ kernel_size: 3 pad: 35 {fill} }}")
    for number in range(stage):
        text += layer("ReLU", f"p{number}", f"p{number}", name=f"relu{number}")
        text += layer("Pooling", f"p{number}", f"p{number + 1}", "pooling_param { kernel_size: 2 stride: 2 }")
    window = f"kernel_size: {2 ** (stage + 1)} stride: {2**stage}" if stage else "kernel_size: 1"
    return (
        declare(x=(1, 1, 20, 24))
        + text
        + layer("Deconvolution", f"p{stage}", "up", f"convolution_param {{ {window} {fill} }}")
    )


@pytest.mark.parametrize(("stage", "offset"), list(enumerate([34, 35, 36, 38, 42])))
def test_heds_crops_are_cut_at_zero_with_a_warning_or_aligned(tmp_path, caplog, stage, offset):
    (file := tmp_path / "hed.prototxt").write_text(hed_side_output(stage) + layer("Crop", "up x"))
    inputs = {"x": floats(1, 1, 20, 24)}
    whole = load(file, output_names=["up"]).run(inputs)["up"]
    assert_close(load(file, align_crops=True).run(inputs)["y"], whole[..., offset : offset + 20, offset : offset + 24])
    assert not caplog.text
    assert_close(load(file).run(inputs)["y"], whole[..., :20, :24])
    assert f"'y' at [{offset}, {offset}]" in caplog.text and "--align-crops" in caplog.text


def test_a_crop_between_two_inputs_cannot_be_aligned(tmp_path, caplog):
    (file := tmp_path / "net.prototxt").write_text(declare(x=(1, 1, 4, 4), z=(1, 1, 2, 2)) + layer("Crop", "x z"))
    load(file)
    assert not caplog.text
    with pytest.raises(converter.ConverterError, match="give it a crop_param"):
        load(file, align_crops=True)


@pytest.fixture
def colorization_tail(tmp_path):
    text = layer("Convolution", "x", "ab", "convolution_param { num_output: 2 kernel_size: 1 }")
    (file := tmp_path / "net.prototxt").write_text(
        declare(x=(1, 5, 1, 1)) + text + layer("Silence", "ab", "", name="s")
    )
    return file


def test_a_layers_blobs_come_from_files_and_a_silenced_end_is_the_output(colorization_tail, tmp_path):
    centres, x = np.arange(10).reshape(5, 2), floats(1, 5, 1, 1)
    np.save(tmp_path / "centres.npy", centres)
    model = load(colorization_tail, layer_weights={"ab": tmp_path / "centres.npy", "ab:1": [100, 200]})
    assert_close(model.run({"x": x})["ab"].ravel(), x.ravel() @ centres + [100, 200])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "--layer-weights ab=FILE.npy"),
        ({"ab": np.ones(10)}, r"save an array of the shape \[2, 5, 1, 1\]"),
        ({"ab": np.ones((2, 5)), "ab:2": np.ones(2)}, "no blob 'ab:2'; try 'ab:1'"),
    ],
)
def test_blobs_that_do_not_fit_are_refused(colorization_tail, given, message):
    with pytest.raises(converter.ConverterError, match=message):
        load(colorization_tail, layer_weights=given)
