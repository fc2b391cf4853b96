"""Opsets before 7, for which ONNX Runtime has few kernels, and withdrawn operators."""

import numpy as np
import pytest

from tests.frontends.onnx.oracle import assert_node_agrees, case, floats, load, one_node

X, CHANNELS = floats(2, 3, 4, 3), floats(3)
BY_CHANNEL = CHANNELS[:, None, None]
REGIONS = np.float32([[0, 0, 0, 5, 7], [1, 1.4, 2.6, 3, 3], [1, -4, -4, 2, 20], [0, 30, 30, 40, 40]])


@pytest.mark.parametrize(
    ("operator", "operands", "options", "expected"),
    [
        ("Add", [X, CHANNELS], {"opset": 6, "broadcast": 1, "axis": 1}, X + BY_CHANNEL),
        ("Sub", [X, CHANNELS], {"opset": 6, "broadcast": 1}, X - CHANNELS),
        ("Mul", [X, CHANNELS[:1]], {"opset": 1, "broadcast": 1, "consumed_inputs": [0, 0]}, X * CHANNELS[0]),
        ("Less", [X, X[:, :, 0, 0]], {"opset": 1, "broadcast": 1, "axis": 0}, np.less(X, X[:, :, :1, :1])),
        ("PRelu", [X, CHANNELS], {"opset": 6}, np.where(X < 0, X * BY_CHANNEL, X)),
        (
            "Gemm",
            [X[0, 0], X[0, 1].T, X[0, 0, :, 0]],
            {"opset": 6, "broadcast": 1},
            X[0, 0] @ X[0, 1].T + X[0, 0, :, 0],
        ),
        (
            "BatchNormalization",
            [X, CHANNELS, CHANNELS, CHANNELS, np.full(3, 3, np.float32)],
            {"opset": 6, "is_test": 1, "epsilon": 1.0, "spatial": 0},
            (X - BY_CHANNEL) / 2 * BY_CHANNEL + BY_CHANNEL,
        ),
        ("Dropout", [X], {"opset": 6, "is_test": 1, "ratio": 0.5}, X),
        ("Cast", [X * 9], {"opset": 5, "to": "INT32"}, (X * 9).astype(np.int32)),
        ("Reshape", [X], {"opset": 4, "shape": [0, -1]}, X.reshape(2, -1)),
        ("Concat", [X, X], {"opset": 3}, np.concatenate([X, X], 1)),
        ("Pad", [X[0, 0]], {"opset": 1, "paddings": [1, 0, 2, 3]}, np.pad(X[0, 0], [(1, 2), (0, 3)])),
        ("Tile", [X, np.float32(2), np.float32(1)], {"opset": 5}, np.tile(X, (1, 2, 1, 1))),
        ("Upsample", [X], {"opset": 6, "height_scale": 2.0, "width_scale": 3.0}, X.repeat(2, 2).repeat(3, 3)),
        ("Clip", [X], {"opset": 1, "min": 0.0}, X.clip(0)),
        ("ConstantFill", [[2, 3]], {"opset": 6, "input_as_shape": 1, "value": 2.0}, np.full((2, 3), 2, np.float32)),
    ],
)
def test_early_form(operator, operands, options, expected):
    model, inputs = one_node(operator, operands, **options)
    np.testing.assert_allclose(load(model).run(inputs)["y0"], expected, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("operator", "operands", "options"),
    [
        case("ImageScaler", X, opset=7, scale=0.5, bias=[1.0, 2.0, 3.0]),
        case("Affine", X, opset=8, alpha=2.0, beta=0.5),
        case("ScaledTanh", X, opset=8, alpha=2.0, beta=0.5),
        case("ParametricSoftplus", X, opset=8, alpha=2.0, beta=0.5),
        case("ThresholdedRelu", X, opset=8, alpha=0.5),
        case("Scale", X, opset=8, scale=3.0),
        case("Crop", X, opset=8, border=[1, 2, 0, 1]),
        case("Crop", X, opset=8, border=[1, 0, 0, 0], scale=[3, 2]),
        case("DynamicSlice", X, [1], [-1], [2], opset=9, fed=3),
        case("MeanVarianceNormalization", X, opset=8),
        case("MeanVarianceNormalization", X, opset=8, across_channels=1, normalize_variance=0),
        case("MaxRoiPool", X, REGIONS, pooled_shape=[3, 2], spatial_scale=0.5, fed=2),
    ],
)
def test_withdrawn_or_early_operator(operator, operands, options):
    assert_node_agrees(operator, operands, **options)
