"""Each layer, with the options and element types that need a rule."""

import numpy as np
import pytest

from converter.errors import UnsupportedError
from converter.ir import Origin, layers
from tests.backends.tflite.support import Exported, LiteRt, check, check_layer, named, numbers, trace
from tests.core.ir.support import floats

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
SAMPLES = np.float32([-30, -2.5, -1, -0.6, -0.3, -1e-4, 0, 1e-6, 0.2, 0.5, 0.9, 1, 1.5, 7, 50])


@pytest.mark.parametrize("name", [name for name, function in layers.FUNCTIONS.items() if "f" in function.kinds])
def test_functions_of_floats(name):
    function = layers.FUNCTIONS[name]
    operands = [SAMPLES, np.float32([[0.7], [-2], [3]]), np.float32(0.4)][: function.arity]
    if name == "where":
        operands[0] = SAMPLES > 0
    with np.errstate(all="ignore"):
        is_defined = np.isfinite(function.evaluate(*operands)).reshape(-1, len(SAMPLES)).all(0)
    operands[0] = operands[0][is_defined]
    is_formula = name in ("asin", "asinh", "atan", "atanh", "erf", "expm1", "log1p", "sinh", "softplus", "mish")
    check_layer(layers.Elementwise(name), *operands, atol=1e-30 if is_formula else 1e-5)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_functions_of_integers(dtype):
    names = [name for name, function in layers.FUNCTIONS.items() if "i" in function.kinds and name != "where"]
    x, y = (
        numbers(dtype, 64),
        numbers(dtype, 64, seed=1) >> np.arange(64).astype(dtype) % (8 * np.dtype(dtype).itemsize),
    )
    y[np.isin(y, [0, -1])] = 3
    small = (np.arange(64) % (8 * x.itemsize)).astype(dtype)

    def function(b, x, y, small):
        others = {name: small if name in ("pow", "shift_left", "shift_right") else y for name in names}
        return tuple(b.elementwise(name, *[x, others[name], small][: layers.FUNCTIONS[name].arity]) for name in names)

    check(function, x, y, small)


def test_integers_to_negative_powers():
    check_layer(layers.Elementwise("pow"), np.int32([1, -1, -1, 2, 0]), np.int32([-5, -3, -2, -1, 0]))


@pytest.mark.parametrize("dtype", [*INTEGERS, "uint64", "bool", "float16", "float64"])
def test_moving_any_type(dtype):
    def function(b, x, indices):
        return (
            b.transpose(x, [2, 0, 1]),
            b.concat([x, x], 1),
            b.slice(x, 2, 3, 0, -2),
            b.narrow(x, 1, 1, 2),
            b.pad(x, [(1, 0), (0, 0), (2, 1)], fill=1),
            b.pad(x, [(0, 0), (1, 2), (0, 0)], "reflect"),
            b.tile(x, [2, 1, 2]),
            b.gather(x, indices, 1),
        )

    check(function, numbers(dtype, 2, 3, 4), np.int64([[-1, 0]]))


@pytest.mark.parametrize("dtype", [*INTEGERS, "float32"])
def test_reducing_and_ranking_any_type(dtype):
    def function(b, x):
        small = b.elementwise("floor_mod", x, 5)
        return (
            *(b.reduce(name, small, [0, 2]) for name in ("sum", "mean", "prod")),
            *(b.reduce(name, x, [1]) for name in ("min", "max")),
            b.apply(layers.CumSum(1, exclusive=True, reverse=True), small),
            *(b.arg_reduce(name, small, 2, last=last) for name in ("min", "max") for last in (False, True)),
            *b.top_k(small, 2, 1, largest=False),
            *b.top_k(x, 3, 2),
        )

    check(function, numbers(dtype, 2, 3, 4))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_pads_wider_than_the_input(mode, dynamic):
    check(lambda b, x: b.pad(x, [(5, 1), (0, 7)], mode), floats(2, 3), dynamic=dynamic)


def test_tensors_of_high_rank_become_small_ones():
    def function(b, x, y):
        z = b.add(b.transpose(x, [0, 3, 4, 1, 2, 5]), y)
        z = b.apply(layers.Softmax(5), b.concat([z, b.slice(z, 2, 1)], 2))
        return b.reshape(b.reduce("sum", b.pad(z, [(0, 1)] * 6), [1, 2]), [-1])

    exported = check(function, floats(2, 3, 2, 2, 3, 2), floats(2, 1, 3, 1, 2))
    tensors = exported.main["tensors"]
    for code, operator in zip(exported.operators, exported.main["operators"]):
        assert code == "RESHAPE" or all(len(tensors[index]["shape"]) <= 4 for index in operator["inputs"])


def test_a_transpose_of_seven_axes():
    check(lambda b, x: b.transpose(x, range(6, -1, -1)), floats(2, 3, 2, 2, 3, 2, 2))


@pytest.mark.parametrize("reduction", ["replace", "add", "mul", "min", "max"])
def test_scatters_with_duplicates(reduction):
    check_layer(layers.ScatterND(reduction), floats(3, 4, 2), np.int64([[0, -1], [2, 1], [0, 3]]), floats(3, 2))


def test_a_coordinate_out_of_bounds_fails():
    exported = check_layer(layers.GatherND(), floats(3, 4), np.int64([[0, -4]]))
    with pytest.raises(RuntimeError, match="out of bounds"):
        LiteRt(exported.data).run(named([floats(3, 4), np.int64([[0, 4]])]))


@pytest.mark.parametrize(("max_overlap", "limit"), [(0, 40), (0.25, 3), (0.5, 40), (1, 5)])
def test_suppression_with_ties_empty_boxes_and_overlaps_on_the_threshold(max_overlap, limit):
    random = np.random.default_rng(0)
    boxes, scores = random.integers(0, 4, (2, 30, 4)), random.integers(0, 5, (2, 3, 30))

    def function(b, boxes, scores):
        thresholds = b.tensor(max_overlap, np.float32), b.tensor(1, np.float32)
        return b.apply(layers.NonMaxSuppression(b.fresh_symbol(), limit), boxes, scores, *thresholds)

    boxes, scores = boxes.astype(np.float32), scores.astype(np.float32)
    exported = check(function, boxes[:1], scores[:1, :1])
    assert "NON_MAX_SUPPRESSION_V4" in exported.operators
    also = [[boxes, scores * 0], [boxes[:, :0], scores[..., :0]]]
    check(function, boxes, scores, dynamic=False, also=also[:1])

    def any_count(b, boxes, scores):
        return function(b, b.reshape(boxes, (2, boxes.shape[1], 4)), b.reshape(scores, (2, 3, boxes.shape[1])))

    check(any_count, boxes, scores, dynamic=True, also=also)


@pytest.mark.parametrize(
    ("stride", "pads", "size", "expected"),
    [
        (1, (1, 1), 8, ["CONV_2D"]),
        (2, (0, 1), 8, ["CONV_2D"]),
        (2, (1, 1), 9, ["CONV_2D"]),
        (2, (0, 1), 9, ["CONV_2D"]),  # no window reaches the padding
        (2, (1, 1), 8, ["PAD", "CONV_2D"]),
        (1, (2, 2), 8, ["PAD", "CONV_2D"]),
    ],
)
def test_a_convolution_is_padded_only_where_no_mode_is_exact(stride, pads, size, expected):
    def function(b, x):
        layer = layers.Conv((stride, stride), (1, 1), (pads, pads), channel_axis=-1)
        return b.clip(b.apply(layer, x, b.constant(floats(4, 3, 3, 3))), 0, 6)

    exported = check(function, floats(1, size, size, 3))
    assert exported.operators == expected
    assert exported.options(-1)["fused_activation_function"] == 3  # RELU6


def test_convolutions_of_lines_keep_their_activations_and_need_no_reshape_between():
    def function(b, x):
        for _ in range(2):
            x = b.elementwise(
                "relu", b.apply(layers.Conv((1,), (2,), ((2, 2),), 1, -1), x, b.constant(floats(3, 3, 3)))
            )
        return x

    assert check(function, floats(1, 8, 3)).operators == ["RESHAPE", "CONV_2D", "CONV_2D", "RESHAPE"]


@pytest.mark.parametrize("crops", [(0, 0), (0, 1), (1, 1), (1, 0), (-3, 2), (2, -1)])
@pytest.mark.parametrize(("groups", "dilation"), [(1, 1), (2, 1), (1, 2)])
def test_transposed_convolutions(crops, groups, dilation):
    layer = layers.ConvTranspose((2, 3), (dilation, 1), (crops, crops), groups)
    check_layer(layer, floats(1, 4, 3, 5), constants=[floats(4, 3, 3, 4), floats(3 * groups)])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_pools(rank, dynamic):
    def function(b, x):
        windows = [((3,) * rank, (2,) * rank, (dilation,) * rank, ((1, 2),) * rank) for dilation in (1, 2)]
        pools = [
            kind(*window) for window in windows for kind in (layers.MaxPool, layers.AveragePool, layers.ArgMaxPool)
        ]
        pools += [layers.AveragePool(*windows[0], counted_pads=(pads,) * rank) for pads in [(1, 1), (1, 2)]]
        return (*(b.apply(pool, x) for pool in pools), b.apply(pools[0], b.elementwise("relu", x)))

    check(function, floats(1, 2, *[6, 7, 8][:rank]), dynamic=dynamic)


@pytest.mark.parametrize("coordinates", ["asymmetric", "half_pixel", "align_corners"])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resizes(mode, coordinates):
    def function(b, x):
        choices = [((2, 3), (7, 3)), ((1, 2), (1, 10)), ((3,), (12,)), ((0, 3), (3, 4))]
        return tuple(
            b.apply(layers.Resize(axes, sizes, mode, coordinates, rounding=rounding), x)
            for axes, sizes in choices
            for rounding in ("floor", "half_up", "half_down")
        )

    assert "TRANSPOSE" not in check(function, floats(2, 3, 5, 6)).operators


def test_empty_tensors():
    def function(b, x, empty):
        product = b.matmul(empty, b.transpose(empty, [1, 0]))
        return b.concat([x, empty], 1), b.add(empty, 1), b.reduce("sum", empty, [1]), product

    check(function, floats(2, 3), floats(2, 0))


@pytest.mark.parametrize(
    ("layer", "arrays", "message"),
    [
        (layers.Elementwise("exp"), [np.ones(2)], r"Exp on float64\[2\]; export the model in float32"),
        (layers.Conv((1,) * 4, (1,) * 4, ((0, 0),) * 4), [floats(1, 1, 2, 2, 2, 2)] * 2, "--output-name"),
    ],
)
def test_a_refusal_names_the_layer_and_the_way_out(layer, arrays, message):
    def function(b, *tensors):
        with b.source(Origin("Operator", "the layer")):
            return b.apply(layer, *tensors)

    with pytest.raises(UnsupportedError, match=f"Operator 'the layer': TFLite has no operator for .*{message}"):
        Exported(trace(function, *arrays))
