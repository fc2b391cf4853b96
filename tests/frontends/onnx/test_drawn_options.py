"""The operators whose options interact most, with drawn options."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.frontends.onnx.oracle import assert_node_agrees, floats, reference

SEVERAL = settings(max_examples=30)
DYNAMIC = st.sampled_from([(), (0, 2, 3)])


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


def paddings(most):
    explicit = st.lists(st.integers(0, most), min_size=4, max_size=4).map(lambda pads: {"pads": pads})
    return explicit | st.sampled_from([{"auto_pad": name} for name in ("VALID", "SAME_UPPER", "SAME_LOWER")])


@SEVERAL
@given(pairs(5, 9), pairs(1, 3), pairs(1, 3), pairs(1, 2), paddings(2), st.integers(1, 2), DYNAMIC)
def test_conv(sizes, kernel, strides, dilations, padding, group, dynamic):
    operands = floats(2, 2 * group, *sizes), floats(4, 2, *kernel), floats(4)
    options = {"strides": strides, "dilations": dilations, "group": group, "dynamic": dynamic}
    assume("pads" in padding or dilations == [1, 1])  # ONNX Runtime refuses the rest
    assert_node_agrees("Conv", operands, **options, **padding)


@SEVERAL
@given(pairs(3, 5), pairs(2, 3), pairs(2, 3), pairs(0, 1), paddings(1), st.none() | pairs(0, 3), DYNAMIC)
def test_conv_transpose(sizes, kernel, strides, extra, padding, cut, dynamic):
    operands = floats(2, 4, *sizes), floats(4, 3, *kernel), floats(6)
    shape = cut and [(n - 1) * s + k - c for n, s, k, c in zip(sizes, strides, kernel, cut)]
    options = {"strides": strides, "output_padding": extra, "output_shape": shape, "group": 2, "dynamic": dynamic}
    assert_node_agrees("ConvTranspose", operands, **options, **padding)


POOLS = [
    ("MaxPool", {"outputs": 2}),
    ("MaxPool", {"outputs": 2, "storage_order": 1}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {"p": 3}),
]


@SEVERAL
@given(st.sampled_from(POOLS), pairs(4, 9), pairs(2, 3), pairs(1, 2), paddings(1), st.integers(0, 1), DYNAMIC)
def test_pool(pool, sizes, kernel, strides, padding, ceil_mode, dynamic):
    options = {"kernel_shape": kernel, "strides": strides, "ceil_mode": ceil_mode, "dynamic": dynamic}
    assert_node_agrees(pool[0], [floats(2, 3, *sizes)], opset=19, **pool[1], **options, **padding)


@SEVERAL
@given(
    sizes=pairs(2, 9),
    target=pairs(1, 14) | st.lists(st.sampled_from([0.5, 0.6, 0.75, 1.5, 1.7, 2.0, 3.0, 4.0]), min_size=2, max_size=2),
    method=st.sampled_from(
        [{"nearest_mode": name} for name in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")]
        + [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5}]
    ),
    coordinates=st.sampled_from(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]),
    fed=st.sampled_from([1, 4]),
    dynamic=DYNAMIC,
)
def test_resize(sizes, target, method, coordinates, fed, dynamic):
    scaled = isinstance(target[0], float)
    operands = [np.float32([1, 1, *target])] if scaled else [None, [1, 2, *target]]
    options = {"coordinate_transformation_mode": coordinates, "fed": fed, "dynamic": dynamic}
    assert_node_agrees("Resize", [floats(1, 2, *sizes), None, *operands], opset=19, **method, **options)


@SEVERAL
@given(pairs(4, 9), pairs(2, 12), st.sampled_from(["linear", "cubic"]), st.sampled_from(["stretch", "not_larger"]))
def test_antialiased_resize(sizes, target, mode, policy):
    options = {"mode": mode, "antialias": 1, "axes": [-2, -1], "keep_aspect_ratio_policy": policy, "dynamic": (2, 3)}
    assert_node_agrees("Resize", [floats(1, 2, *sizes), None, None, target], opset=19, oracle=reference, **options)


@SEVERAL
@given(pairs(-8, 8), pairs(-8, 8), pairs(-3, 3), st.permutations([0, -2, 2]), st.sampled_from([1, 3, 4, 5]), DYNAMIC)
def test_slice(starts, ends, steps, axes, fed, dynamic):
    operands = floats(4, 5, 6), starts, ends, axes[:2], [step or 1 for step in steps]
    assert_node_agrees("Slice", operands, fed=fed, dynamic=dynamic)


VARIANTS = {
    "LSTM": [{}, {"input_forget": 1}, {"activations": ["HardSigmoid", "Softsign", "Relu"]}],
    "GRU": [{}, {"linear_before_reset": 1}, {"activations": ["Sigmoid", "LeakyRelu"], "activation_alpha": [0.3]}],
    "RNN": [
        {},
        {"activations": ["Relu"]},
        {"activations": ["Affine"], "activation_alpha": [0.5], "activation_beta": [0.1]},
    ],
}


@SEVERAL
@given(
    operator=st.sampled_from(["LSTM", "GRU", "RNN"]),
    variant=st.integers(0, 2),
    direction=st.sampled_from(["forward", "reverse", "bidirectional"]),
    present=st.lists(st.booleans(), min_size=5, max_size=5),
    clip=st.sampled_from([None, None, 0.8]),
)
def test_recurrent(operator, variant, direction, present, clip):
    count, rows = 1 + (direction == "bidirectional"), {"LSTM": 8, "GRU": 6, "RNN": 2}[operator]
    optional = [floats(count, 2 * rows), np.int32([4, 1, 2]), floats(count, 3, 2)]
    optional += [floats(count, 3, 2, seed=1), floats(count, 6)] if operator == "LSTM" else []
    operands = [floats(4, 3, 5), floats(count, rows, 5), floats(count, rows, 2)]
    operands += [operand if wanted else None for operand, wanted in zip(optional, present)]
    options = {
        name: value * count if name.startswith("act") else value for name, value in VARIANTS[operator][variant].items()
    }
    options |= {"direction": direction, "hidden_size": 2, "clip": clip, "outputs": 3 if operator == "LSTM" else 2}
    assert_node_agrees(operator, operands, dynamic=(0, 1), **options)
