"""The corners of single operators. The expected values are NumPy's, or were read off Paddle."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.frontends.paddle.writer import floats, op

X, IMAGE = floats(3, 4) * 4, floats(2, 2, 7, 9)
ROW = np.arange(5, dtype=np.float32).reshape(1, 1, 1, 5)
PAIR = {"X": "x", "Y": "z"}


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("bins", [(3, 5), (6, 6), (7, 3), (9, 1)])
@pytest.mark.parametrize(("kind", "reduce"), [("avg", np.mean), ("max", np.max)])
def test_adaptive_bins_need_not_divide_the_image(run, kind, reduce, bins, free):
    spans = [[slice(i * size // n, -(-(i + 1) * size // n)) for i in range(n)] for size, n in zip((7, 9), bins)]
    expected = np.stack([reduce(IMAGE[:, :, *cells], (2, 3)) for cells in itertools.product(*spans)], -1)
    y = run(op("pool2d", "x", pooling_type=kind, adaptive=True, ksize=list(bins)), x=IMAGE, free=free)
    assert_allclose(y, expected.reshape(2, 2, *bins), atol=1e-6)


def test_a_window_larger_than_the_image_and_one_outside_it(run):
    assert run(op("pool2d", "x", pooling_type="avg", ksize=[2, 5], strides=[2, 1]), x=ROW).item() == 2
    y = run(op("pool2d", "x", pooling_type="max", ksize=[1, 2], strides=[1, 2], paddings=[0, 1], ceil_mode=True), x=ROW)
    assert y.ravel().tolist() == [0, 2, 4, np.finfo(np.float32).min]


@pytest.mark.parametrize(
    ("type", "options", "expected"),
    [
        ("bilinear_interp_v2", {"scale": [1.0, 2.0]}, [0, *np.arange(0.25, 4, 0.5), 4]),
        ("bilinear_interp_v2", {"scale": [1.0, 0.5]}, [0.5, 2.5]),
        ("bilinear_interp", {"out_h": 1, "out_w": 2}, [0.75, 3.25]),
        ("bilinear_interp_v2", {"scale": [1.1, 1.1]}, [0, 1, 2, 3, 4]),
        ("bilinear_interp_v2", {"out_h": 1, "out_w": 1}, [0]),
        ("bicubic_interp_v2", {"out_h": 1, "out_w": 1}, [-0.09375]),
    ],
)
def test_interpolation(run, type, options, expected):
    assert_allclose(run(op(type, "x", align_corners=False, align_mode=0, **options), x=ROW).ravel(), expected)


@pytest.mark.parametrize(("version", "expected"), [(2_006_000, 0), (3_003_000, 2)])
def test_a_line_resized_to_one_cell(run, version, expected):
    shrink = op("linear_interp_v2", "x", align_corners=False, align_mode=0, out_w=1)
    assert run(shrink, x=ROW[0], model={"version": version}).item() == expected


def test_bilinear_doubling_keeps_its_mode_at_dynamic_sizes(run):
    doubling = op("bilinear_interp_v2", "x", align_corners=False, align_mode=0, scale=[2.0, 2.0])
    assert_allclose(run(doubling, x=ROW, free=True)[0, 0, 1, :4], [0, 0.25, 0.75, 1.25])


def test_einsum_feeding_repeat_interleave(run):
    product = op("einsum", {"Operands": "x z"}, "p", equation="qc,bchw->bqhw")
    y = run(product, op("repeat_interleave", "p", Repeats=3, dim=1), x=X[:, :2].copy(), z=IMAGE)
    assert_allclose(y, np.einsum("qc,bchw->bqhw", X[:, :2], IMAGE).repeat(3, 1), atol=1e-5)


def test_replacing_nan(run):
    x = np.array([1, np.nan, np.inf], np.float32)
    operators = op("isnan_v2", "x", "bad"), op("fill_any_like", "x", "z", value=0.0)
    assert_array_equal(run(*operators, op("where", {"Condition": "bad", "X": "z", "Y": "x"}), x=x), [1, 0, np.inf])


@pytest.mark.parametrize("options", [{}, {"threshold": 4.0}])
def test_relu6_with_and_without_a_threshold(run, options):
    assert_array_equal(run(op("relu6", "x", **options), x=X * 3), (X * 3).clip(0, options.get("threshold", 6)))


@pytest.mark.parametrize("free", [False, True])
def test_roll(run, free):
    assert_array_equal(run(op("roll", "x", shifts=[-4, 4], axis=[0, -1]), x=X, free=free), np.roll(X, (-4, 4), (0, 1)))


def test_softplus_with_its_own_beta_and_threshold(run):
    expected = np.where(X * 1.5 > 2, X, np.log1p(np.exp(X * 1.5)) / 1.5)
    assert_allclose(run(op("softplus", "x", beta=1.5, threshold=2.0), x=X), expected, atol=1e-6)


@pytest.mark.parametrize(("x", "out_dtype"), [(np.full(3, 2**30, np.int32), 3), (np.ones(3, bool), -1)])
def test_sums_that_widen(run, x, out_dtype):
    y = run(op("reduce_sum", "x", dim=[0], out_dtype=out_dtype), x=x)
    assert_array_equal(y, x.sum(dtype=np.int64), strict=True)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_floor_division_and_remainder_of_negative_numbers(run, dtype):
    x, z = np.array([-7, 7], dtype), np.array([2, -2], dtype)
    assert_array_equal(run(op("elementwise_floordiv", PAIR), x=x, z=z), [-4, -4])
    assert_array_equal(run(op("elementwise_mod", PAIR), x=x, z=z), [1, -1])


def test_an_operand_lines_up_at_its_axis_without_its_trailing_ones(run):
    z = floats(7, 1, 1)
    assert_array_equal(run(op("elementwise_add", PAIR, axis=2), x=IMAGE, z=z), IMAGE + z[:, 0])


def test_squeeze_skips_axes_that_are_not_one(run):
    assert run(op("squeeze2", "x", axes=[1, 3]), x=ROW).shape == (1, 1, 5)


def test_a_backward_slice_to_minus_one_reaches_the_start(run):
    y = run(op("strided_slice", {"Input": "x"}, axes=[3], starts=[3], ends=[-1], strides=[-1]), x=ROW)
    assert_array_equal(y.ravel(), [3, 2, 1, 0])


def test_a_quantization_scale_is_the_range(run):
    snap = op("fake_quantize_dequantize_moving_average_abs_max", {"X": "x", "InScale": "s"}, bit_length=4)
    y = run(snap, x=np.array([-9, 0.6, 1.1, 9], np.float32), s=np.array([3.5], np.float32))
    assert_allclose(y, [-3.5, 0.5, 1, 3.5], rtol=1e-6)


def suppress(run, type, boxes, outputs, min_score=0.0):
    limits = {"score_threshold": min_score, "nms_top_k": -1, "keep_top_k": -1, "background_label": -1}
    scores = np.linspace(0.9, 0.5, len(boxes), dtype=np.float32)[None, None]
    return run(op(type, {"BBoxes": "x", "Scores": "s"}, outputs, **limits), x=np.array([boxes], np.float32), s=scores)


def test_boxes_without_an_area_suppress_each_other_where_they_touch(run):
    boxes = [[1, 0, 1, 4], [1, 3, 1, 9], [2, 0, 2, 4], [0, 0, 5, 5]]
    assert_array_equal(suppress(run, "multiclass_nms3", boxes, {"Out": "rows", "Index": "y"}), [[0], [2], [3]])


def test_finding_nothing_in_the_old_form_and_in_the_new(run):
    assert suppress(run, "multiclass_nms", [[0, 0, 1, 1]], "y", 1.0).tolist() == [[-1]]
    assert suppress(run, "multiclass_nms3", [[0, 0, 1, 1]], {"Out": "y", "Index": "i"}, 1.0).shape == (0, 6)
