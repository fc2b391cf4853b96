"""Convolution, pooling and resizing, at fixed and at dynamic sizes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter.ir import layers, windows
from tests.backends.onnx.support import check, check_layer, numbers
from tests.core.ir.support import floats


@st.composite
def placements(draw):
    """(sizes, kernel, strides, dilations, a function from the sizes to the pads)"""
    rank = draw(st.integers(1, 2))
    kernel, strides = (draw(st.tuples(*[st.integers(1, 3)] * rank)) for _ in "12")
    dilations = draw(st.sampled_from([(1,) * rank, (1,) * rank, (2,) * rank]))
    pads = tuple(draw(st.tuples(st.integers(0, k - 1), st.integers(0, k - 1))) for k in kernel)
    extents, even = list(map(windows.extent, kernel, dilations)), tuple((pad, pad) for pad, _ in pads)
    rules = [
        lambda sizes: pads,
        lambda sizes: windows.same_pads(sizes, kernel, strides, dilations),
        lambda sizes: windows.ceil_pads(sizes, extents, strides, even, clip=True),
        lambda sizes: windows.ceil_pads(sizes, extents, strides, even, clip=False),
    ]
    return (7, 8)[:rank], kernel, strides, dilations, draw(st.sampled_from(rules))


def check_images(function, dtype, sizes, dynamic, **options):
    others = [[numbers(dtype, 2, 4, *(size + extra for size in sizes))] for extra in (1, 2) if dynamic]
    return check(function, numbers(dtype, 2, 4, *sizes), dynamic=dynamic, also=others, **options)


@settings(max_examples=40)
@given(placements(), st.sampled_from(["f4", "f4", "f8", "i4"]), st.integers(1, 2), st.booleans())
def test_convolution(placement, dtype, groups, dynamic):
    sizes, kernel, strides, dilations, pads = placement

    def convolve(b, x):
        weights, bias = b.constant(numbers(dtype, 6, 4 // groups, *kernel)), b.constant(numbers(dtype, 6))
        return b.apply(layers.Conv(strides, dilations, pads(x.shape[2:]), groups), x, weights, bias)

    check_images(convolve, dtype, sizes, dynamic)


@settings(max_examples=40)
@given(placements(), st.sampled_from(["f4", "f4", "f8"]), st.integers(1, 2), st.booleans(), st.data())
def test_transposed_convolution(placement, dtype, groups, dynamic, data):
    sizes, kernel, strides, dilations, _ = placement
    crops = data.draw(st.tuples(*[st.tuples(st.integers(-1, 2), st.integers(-3, 2))] * len(sizes)))

    def convolve(b, x):
        weights, bias = b.constant(numbers(dtype, 4, 3, *kernel)), b.constant(numbers(dtype, 3 * groups))
        return b.apply(layers.ConvTranspose(strides, dilations, crops, groups), x, weights, bias)

    check_images(convolve, dtype, sizes, dynamic)


@settings(max_examples=50)
@given(placements(), st.sampled_from(["f4", "f4", "f8", "i1", "u1", "i2"]), st.booleans())
def test_max_pooling(placement, dtype, dynamic):
    sizes, *window, pads = placement

    def pool(b, x):
        return tuple(b.apply(kind(*window, pads(x.shape[2:])), x) for kind in (layers.MaxPool, layers.ArgMaxPool))

    check_images(pool, dtype, sizes, dynamic)


@settings(max_examples=60)
@given(placements(), st.sampled_from(["f4", "f4", "f8"]), st.sampled_from([0, 1, 9]), st.booleans())
def test_average_pooling(placement, dtype, counted, dynamic):
    sizes, *window, pads = placement

    def pool(b, x):
        return b.apply(layers.AveragePool(*window, pads(x.shape[2:]), 1, ((counted, counted),) * len(sizes)), x)

    check_images(pool, dtype, sizes, dynamic)


def test_a_window_that_grows_with_the_image():
    def pool(b, x):
        window = (x.shape[2] // 2,)
        return tuple(b.apply(kind(window, window, (1,), ((0, 0),)), x) for kind in (layers.MaxPool, layers.AveragePool))

    check_images(pool, "f4", (7,), dynamic=True)


def test_dynamic_pads_are_attributes():
    def network(b, x):
        pads = windows.same_pads(x.shape[2:], (3, 3), (2, 2), (1, 1))
        x = b.apply(layers.Conv((2, 2), (1, 1), pads), x, b.constant(floats(5, 4, 3, 3)))
        pads = windows.ceil_pads(x.shape[2:], (3, 3), (2, 2), ((0, 0), (0, 0)), clip=False)
        return b.apply(layers.MaxPool((3, 3), (2, 2), (1, 1), pads), x)

    operators = check_images(network, "f4", (11, 12), dynamic=True).operators
    assert {"Conv", "MaxPool"} <= set(operators) and "Pad" not in operators


@settings(max_examples=120)
@given(
    st.sampled_from(["nearest", "nearest", "linear", "cubic"]),
    st.sampled_from(["asymmetric", "half_pixel", "align_corners"]),
    st.sampled_from(["floor", "ceil", "half_up", "half_down"]),
    st.tuples(st.integers(1, 30), st.integers(1, 30)),
    st.tuples(st.integers(1, 90), st.integers(1, 90)),
    st.sampled_from([None, None, (0.5, 0.7)]),
)
def test_resize_to_fixed_sizes(mode, coordinates, rounding, old, new, ratios):
    check_layer(layers.Resize((2, 3), new, mode, coordinates, ratios, rounding), floats(1, 2, *old) / 8)


@pytest.mark.parametrize("factor", [2, 3])
@pytest.mark.parametrize("coordinates", ["asymmetric", "half_pixel", "align_corners"])
@pytest.mark.parametrize("mode", ["floor", "half_up", "half_down", "linear"])
def test_resize_by_a_factor(mode, coordinates, factor):
    def resize(b, x):
        method = ("linear", coordinates) if mode == "linear" else ("nearest", coordinates, None, mode)
        return b.apply(layers.Resize((2, 3), (factor * x.shape[2], factor * x.shape[3]), *method), x)

    operators = check_images(resize, "f4", (5, 6), dynamic=True).operators
    assert "Resize" in operators or factor == 3 or coordinates == "align_corners"


@pytest.mark.parametrize(("shape", "axes"), [((2, 3, 5), (2,)), ((2, 4, 5, 3), (1, 2)), ((1, 2, 3, 4, 5), (2, 3, 4))])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_along_other_axes(shape, axes, mode):
    check_layer(layers.Resize(axes, (7,) * len(axes), mode, "half_pixel"), floats(*shape))


def test_integer_product_is_exact():
    layer = layers.IntegerProduct(layers.Conv((1, 1), (1, 1), ((1, 1), (1, 1)), 1, -1), (3, 0), np.dtype("i8"))
    for dtype in (np.int8, np.int16):
        check_layer(layer, numbers(dtype, 1, 5, 5, 8), numbers(np.int8, 4, 8, 3, 3))
