"""Convolution and pooling, against loops over each window."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from converter import ConverterError
from tests.frontends.caffe.nets import assert_close, floats, layer

ANY_SIZE = {"x": ["n", 2, "h", "w"]}


def spans(size, kernel, stride, pad, rounding):
    """The start and end of each pooling window, in the padded image."""
    count = rounding((size + 2 * pad - kernel) / stride) + 1
    starts = [index * stride - pad for index in range(count)]
    return [(start, min(start + kernel, size + pad)) for start in starts if start < size]


@st.composite
def axes(draw):
    kernel = draw(st.integers(1, 4))
    return draw(st.integers(4, 9)), kernel, draw(st.integers(1, kernel)), draw(st.integers(0, kernel - 1))


@given(axes(), axes(), st.sampled_from(["", "round_mode: FLOOR", "ceil_mode: false"]), st.booleans())
def test_pooling(run, rows, columns, rounding, is_dynamic):
    x = floats(1, 2, rows[0], columns[0]) - 5
    names = [f"{name}_{axis}" for axis in "hw" for name in ("kernel", "stride", "pad")]
    window = " ".join(f"{name}: {value}" for name, value in zip(names, rows[1:] + columns[1:])) + " " + rounding
    text = layer("Pooling", "x", "max mask", f"pooling_param {{ {window} }}")
    text += layer("Pooling", "x", "mean", f"pooling_param {{ pool: AVE {window} }}")
    got = run(text, dynamic=ANY_SIZE if is_dynamic else None, x=x)
    ys, xs = (spans(*axis, math.floor if rounding else math.ceil) for axis in (rows, columns))
    assert {y.shape for y in got.values()} == {(1, 2, len(ys), len(xs))}
    for i, j in np.ndindex(len(ys), len(xs)):
        (top, bottom), (left, right) = ys[i], xs[j]
        cells = x[0, :, max(top, 0) : bottom, max(left, 0) : right]
        assert_close(got["max"][0, :, i, j], cells.max((1, 2)))
        assert_close(x.reshape(2, -1)[[0, 1], got["mask"][0, :, i, j].astype(int)], cells.max((1, 2)))
        assert_close(got["mean"][0, :, i, j], cells.sum((1, 2)) / (bottom - top) / (right - left))


@pytest.mark.parametrize(("method", "fill"), [("MAX", np.finfo(np.float32).min), ("AVE", 0)])
def test_a_last_window_past_the_image(run, method, fill):
    text = layer("Pooling", options=f"pooling_param {{ pool: {method} kernel_size: 1 stride: 3 }}")
    assert_close(run(text, x=[[[[1, 2, 3, 4, 5]]]]), [[[[1, 4, fill]]]])


def test_an_average_of_no_cells_is_refused(run):
    with pytest.raises(ConverterError, match="0/0"):
        run(layer("Pooling", options="pooling_param { pool: AVE kernel_size: 1 stride: 2 }"), x=[[[[1, 2]]]])


@pytest.mark.parametrize("dynamic", [None, ANY_SIZE])
def test_pyramid_pooling(run, dynamic):
    x = floats(1, 2, 4, 6)
    expected = np.hstack([x.max((2, 3)), x.reshape(1, 2, 2, 2, 2, 3).max((3, 5)).reshape(1, 8)])
    assert_close(run(layer("SPP", options="spp_param { pyramid_height: 2 }"), dynamic=dynamic, x=x), expected)


def convolve(run, kind, options, weights, x):
    options = f"convolution_param {{ {options} bias_term: false }}"
    return run(layer(kind, options=options), {"y": [weights]}, x=x)


def test_convolution_with_each_option(run):
    x, weights = floats(2, 4, 7, 6), floats(2, 2, 2, 3)
    options = "num_output: 2 group: 2 kernel_h: 2 kernel_w: 3 stride: [2, 1] pad_w: 1 dilation: [2, 1]"
    padded, expected = np.pad(x, [(0, 0)] * 3 + [(1, 1)]), np.empty((2, 2, 3, 6))
    for n, o, i, j in np.ndindex(expected.shape):
        expected[n, o, i, j] = (padded[n, 2 * o : 2 * o + 2, 2 * i : 2 * i + 3 : 2, j : j + 3] * weights[o]).sum()
    assert_close(convolve(run, "Convolution", options, weights, x), expected)


def test_an_input_smaller_than_the_kernel_gives_one_cell(run):
    y = convolve(run, "Convolution", "num_output: 1 kernel_size: 3 stride: 2", [[[1, 10, 100]]], [[[2, 3]]])
    assert_close(y, [[[32]]])


def test_no_spatial_axes(run):
    x, weights = floats(2, 5, 3), floats(3, 3)
    assert_close(convolve(run, "Convolution", "num_output: 3 axis: -1", weights, x), x @ weights.T)
    assert_close(convolve(run, "Deconvolution", "num_output: 3 axis: -1", weights, x), x @ weights)


def test_deconvolution(run):
    y = convolve(run, "Deconvolution", "num_output: 1 kernel_size: 3 stride: 2 pad: 1", [[[1, 2, 3]]], [[[1, 10]]])
    assert_close(y, [[[2, 13, 20]]])


@pytest.mark.parametrize("kind", ["ConvolutionDepthwise", "DepthwiseConvolution"])
def test_depthwise_layers_need_no_group(run, kind):
    x, weights = floats(1, 3, 2, 2), floats(3, 1, 1, 1)
    assert_close(convolve(run, kind, "num_output: 3 kernel_size: 1", weights, x), x * weights[:, 0])


def test_im2col_takes_any_number_of_channels(run):
    text = layer("Im2col", options="convolution_param { kernel_size: 2 }")
    assert_close(run(text, dynamic={"x": [1, "c", 3]}, x=[[[1, 2, 3], [4, 5, 6]]]), [[[1, 2], [2, 3], [4, 5], [5, 6]]])


@given(st.lists(st.tuples(st.integers(0, 1), *[st.integers(-6, 20)] * 4), min_size=1, max_size=3))
def test_roi_pooling(run, rois):
    x, expected = floats(2, 2, 6, 7) - 5, np.zeros((len(rois), 2, 2, 4))
    for index, i, j in np.ndindex(len(rois), 2, 4):
        left, top, right, bottom = (int(corner / 2 + math.copysign(0.5, corner)) for corner in rois[index][1:])
        height, width = max(bottom - top + 1, 1) / 2, max(right - left + 1, 1) / 4
        rows = slice(max(top + math.floor(i * height), 0), max(top + math.ceil((i + 1) * height), 0))
        columns = slice(max(left + math.floor(j * width), 0), max(left + math.ceil((j + 1) * width), 0))
        if (cells := x[rois[index][0], :, rows, columns]).size:
            expected[index, :, i, j] = cells.max((1, 2))
    text = layer("ROIPooling", "x rois", "y", "roi_pooling_param { pooled_h: 2 pooled_w: 4 spatial_scale: 0.5 }")
    assert_close(run(text, dynamic={"rois": ["r", 5]}, x=x, rois=rois), expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("zoom_factor: 2", [0, 1, 2, 3, 4, 6, 8, 12, 16]),
        ("shrink_factor: 2", [0, 4, 16]),
        ("shrink_factor: 4 zoom_factor: 3", [0, 8 / 3, 20 / 3, 16]),
        ("height: 1 width: 2", [0, 16]),
    ],
)
def test_interp(run, options, expected):
    assert_close(
        run(layer("Interp", options=f"interp_param {{ {options} }}"), x=[[[[0, 2, 4, 8, 16]]]]), [[[expected]]]
    )


def test_interp_crops_and_follows_a_second_bottom(run):
    x = floats(1, 1, 5, 6)
    text = layer("Interp", "x like", "y", "interp_param { pad_beg: -1 pad_end: -2 }")
    assert_close(run(text, x=x, like=np.zeros((1, 1, 2, 3))), x[:, :, 1:3, 1:4])


@pytest.mark.parametrize("scale", [2, 3, 41])
def test_upsample_repeats_cells(run, scale):
    x = floats(1, 2, 3, 5)
    y = run(layer("Upsample", options=f"upsample_param {{ scale: {scale} }}"), dynamic=ANY_SIZE, x=x)
    assert_close(y, x.repeat(scale, 2).repeat(scale, 3))


@pytest.mark.parametrize("options", ["scale: 2 pad_out_w: true", "upsample_h: 2 upsample_w: 3"])
def test_upsample_with_a_mask_undoes_pooling(run, options):
    text = layer("Pooling", "x", "best mask", "pooling_param { kernel_size: 2 stride: 2 }")
    text += layer("Upsample", "best mask", "y", f"upsample_param {{ {options} }}")
    y = run(text, dynamic=ANY_SIZE, x=[[[[1, 2, 3], [4, 0, 1]], [[0, 9, -2], [1, 1, -1]]]])
    assert_close(y, [[[[0, 0, 3], [4, 0, 0]], [[0, 9, 0], [0, 0, -1]]]])
