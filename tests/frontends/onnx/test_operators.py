"""Single operators in their old and new forms, at fixed and at dynamic sizes."""

import numpy as np
import pytest

from tests.frontends.onnx.oracle import assert_node_agrees, case, floats, integers, reference

X = floats(2, 4, 3, 6)
MATRIX = floats(3, 4)
F32, LAST = np.float32, np.iinfo(np.int64).max
BOXES = np.array([[[0, 0, 2, 2], [0.2, 0.1, 2, 2], [5, 5, 1, 1], [5, 5.1, 1, 1]]], F32)


OLD_FORMS = [
    case("BatchNormalization", X, *(np.abs(floats(4, 3, 6, seed=seed)) for seed in range(4)), opset=7, spatial=0),
    case("Clip", X, opset=7, min=-0.5),
    case("DepthToSpace", X, opset=7, blocksize=2),
    case("Dropout", X, opset=7, ratio=0.3),
    case("Gemm", MATRIX, floats(3, 5), floats(1, 5), opset=7, transA=1, alpha=0.5, beta=2.0),
    case("GroupNormalization", X, floats(2), floats(2, seed=1), opset=18, num_groups=2, oracle=reference),
    case("Hardmax", X, opset=11, axis=2),
    case("LogSoftmax", X, opset=7),
    case("Pad", X, opset=7, pads=[0, 0, 1, -1, 0, 0, 2, 1], value=1.5),
    case("Pad", X, opset=10, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
    case("PRelu", X, floats(4, 1, 1), opset=7),
    case("ReduceL2", X, opset=7, axes=[1, 3], keepdims=0),
    case("ReduceLogSumExp", X, opset=13),
    case("ReduceMean", X, opset=11, axes=[-1]),
    case("Resize", X, F32([1, 1, 0.7, 2.5]), opset=10),
    case("Resize", X, F32([1, 1, 2, 0.6]), opset=10, mode="linear"),
    case("Resize", X, F32([]), F32([]), [2, 4, 5, 4], opset=11, coordinate_transformation_mode="tf_half_pixel_for_nn"),
    case("Scatter", MATRIX, [[1, 3]], floats(1, 2), opset=9, axis=1),
    case("Slice", X, opset=7, starts=[1, -3], ends=[LAST, -1], axes=[1, 3]),
    case("Slice", X, opset=9, starts=[1, 1], ends=[2, 3]),
    case("Softmax", X, opset=11, axis=-2),
    case("Split", X, opset=7, axis=1, split=[1, 3], outputs=2),
    case("Split", X, opset=11, axis=-1, outputs=3),
    case("Squeeze", floats(1, 3, 1), opset=7, axes=[2]),
    case("TopK", X, opset=7, k=2, axis=1, outputs=2),
    case("Unsqueeze", X, opset=11, axes=[-1, 0]),
    case("Upsample", X, opset=7, scales=[1.0, 1.0, 3.0, 1.5]),
    case("Upsample", X, F32([1, 1, 2, 2]), opset=9, mode="linear"),
]
NEW_FORMS = [
    case("ArgMin", np.round(X), axis=-1, select_last_index=1, keepdims=0),
    case("Col2Im", floats(2, 8, 9), [5, 6], [2, 2], opset=18, strides=[2, 2], pads=[1, 0, 0, 1], fed=3),
    case("Compress", X, [True, False, True], axis=1),
    case("CumProd", X, np.int64(1), opset=26, reverse=1, exclusive=1, oracle=reference),
    case("DeformConv", X, floats(2, 2, 2, 2), floats(2, 16, 2, 5), floats(2), opset=19, group=2, offset_group=2),
    case("DFT", floats(2, 6, 1), np.int64(9), onesided=1),
    case("DFT", floats(2, 4, 2), np.int64(7), onesided=1, inverse=1, opset=20, oracle=reference),
    case("Einsum", X, floats(6, 3), equation="...ij,ji->...i"),
    case("EyeLike", MATRIX, k=1, dtype=7),
    case("Flatten", X, axis=-1),
    case("GatherElements", X, [[[[0, -1]]], [[[2, 1]]]], axis=3),
    case("GlobalLpPool", X, p=3),
    case("GridSample", X, floats(2, 3, 2, 2), opset=16, mode="bicubic", padding_mode="border"),
    case("InstanceNormalization", X, floats(4), floats(4, seed=1)),
    case("IsInf", F32([np.inf, -np.inf, np.nan, 1]), detect_positive=0),
    case("LayerNormalization", X, floats(3, 6), axis=2, outputs=3),
    case("LpNormalization", F32([[0, 0], [3, -4]]), p=1),
    case("LRN", X, size=3, alpha=0.5),
    case("MatMul", X, floats(6, 2)),
    case("MatMul", floats(3), X),
    case("MaxUnpool", floats(1, 2, 2), [[[1, 2], [4, 7]]], kernel_shape=[2], strides=[2]),
    case("Mod", np.int32([7, -7, 7]), np.int32([3, 3, -3])),
    case("NonMaxSuppression", BOXES, np.abs(floats(1, 2, 4)), [LAST], F32([0.5]), center_point_box=1),
    case("NonZero", np.round(X)),
    case("OneHot", [[0, -1], [7, 2]], [3], F32([-1, 1]), axis=1),
    case("Pad", X, [-4, 2], F32(3), [2], opset=18, oracle=reference),
    case("Pad", X, [1, 4, 2, 0], None, [-1, 1], opset=19, mode="wrap"),
    case("Pow", np.int32([1, 4, 9]), F32(0.5)),
    case("Reshape", X, [0, -1, 2]),
    case("ReverseSequence", X, [3, 1], batch_axis=0, time_axis=1),
    case("RoiAlign", X, F32([[0, 0, 4, 2], [1, 1, 2, 2]]), [1, 0], output_height=2, output_width=3),
    case("ScatterElements", MATRIX, [[1, 1, -1]], floats(1, 3), axis=1, reduction="mul"),
    case("Slice", X, [-99], [-LAST], [3], [-1]),
    case("SpaceToDepth", X, blocksize=3),
    case("Split", X, opset=18, axis=2, num_outputs=2, outputs=2),
    case("Squeeze", floats(3, 1, 2), [1]),
    case("STFT", floats(2, 20, 1), np.int64(3), floats(8)),
    case("Tile", MATRIX, [2, 3]),
    case("Trilu", X, np.int64(-1), upper=0),
    case("Unique", np.round(MATRIX), sorted=0, outputs=4),
    case("Unique", np.int64([[2, 1], [1, 3], [2, 1], [1, 0]]), axis=0, outputs=4),
]
DEFINED_AS_FUNCTIONS = [
    case("Attention", X, floats(2, 2, 5, 6), floats(2, 2, 5, 3), opset=23, is_causal=1),
    case("Celu", X, opset=12, alpha=2.0),
    case("CenterCropPad", X, [5, 3], opset=18, axes=[2, 3]),
    case("DynamicQuantizeLinear", X, opset=11, outputs=3),
    case("MeanVarianceNormalization", X, opset=9),
    case("RMSNormalization", X, floats(6), opset=23),
    case("Shrink", X, opset=9, bias=0.25),
    case("Softsign", X, opset=7),
    case("ThresholdedRelu", X, opset=10),
]
SCALES, U8, I8 = F32([0.02, 0.03, 0.05, 0.01]), integers(np.uint8, 2, 4, 3, 6), integers(np.int8, 4, 2, 2, 2) // 2
QUANTIZED = [
    case("QuantizeLinear", X, F32(0.01), opset=10),
    case("QuantizeLinear", X, SCALES, np.int8([1, -2, 3, 0]), opset=13),
    case("QuantizeLinear", X, np.abs(floats(2, 4, 3, 2)) / 50, opset=21, axis=3, block_size=4, output_dtype=5),
    case("DequantizeLinear", U8, SCALES, np.uint8([1, 200, 3, 0]), opset=13),
    case("DequantizeLinear", U8, floats(2, 2, 3, 6), integers(np.uint8, 2, 2, 3, 6), opset=21, block_size=2),
    case("ConvInteger", U8, I8.view(np.uint8), np.uint8(9), np.uint8(100), group=2, pads=[1, 0, 0, 1]),
    case("MatMulInteger", U8, integers(np.uint8, 6, 3), np.uint8(7), np.uint8([1, 2, 200])),
    case(
        "QLinearConv",
        *(
            U8,
            F32(0.02),
            np.uint8(120),
            I8,
            SCALES,
            np.int8([0] * 4),
            F32(0.1),
            np.uint8(99),
            np.int32([5, -900, 0, 9]),
        ),
        group=2,
        auto_pad="SAME_LOWER",
    ),
    case(
        "QLinearMatMul",
        *(U8, F32(0.02), np.uint8(120), I8.reshape(8, 4)[:6], SCALES, np.int8([0] * 4), F32(0.1), np.uint8(99)),
    ),
]


@pytest.mark.parametrize("dynamic", [(), (0, 1, 2, 3)], ids=["fixed", "dynamic"])
@pytest.mark.parametrize(("operator", "operands", "options"), OLD_FORMS + NEW_FORMS + DEFINED_AS_FUNCTIONS + QUANTIZED)
def test_operator(operator, operands, options, dynamic):
    is_signal = operator in ("DFT", "STFT")  # whose last axis tells real from complex
    assert_node_agrees(operator, operands, dynamic=dynamic[:2] if is_signal else dynamic, **options)
