"""The operators of com.microsoft, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from converter import ConverterError
from tests.frontends.onnx.oracle import assert_node_agrees, case, floats, integers, load, one_node

F32, I32, U8, I8 = np.float32, np.int32, np.uint8, np.int8
INT4, UINT4 = (helper.tensor_dtype_to_np_dtype(code) for code in (TensorProto.INT4, TensorProto.UINT4))
IMAGE, FILTERS, TOKENS = floats(2, 4, 5, 6), floats(6, 2, 3, 3), floats(2, 5, 8)
ONE, OTHER = floats(8), floats(8, seed=1)
IDS, MASK = I32([[1, 5, 2, 0, 3], [4, 4, 1, 0, 0]]), I32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
TABLES = floats(6, 8), floats(7, 8), floats(2, 8)


def microsoft(operator, *operands, **options):
    return case(f"com.microsoft.{operator}", *operands, **options)


def conv(activation, *parameters):
    options = {"activation_params": parameters} if parameters else {}
    return microsoft("FusedConv", IMAGE, FILTERS, floats(6), group=2, activation=activation, dynamic=[0, 2], **options)


def gemm(activation, **parameters):
    options = {f"activation_{name}": value for name, value in parameters.items()}
    return microsoft("FusedGemm", floats(3, 8), floats(4, 8), floats(4), transB=1, activation=activation, **options)


FUSED = [
    *(conv(name) for name in ("Relu", "Tanh", "Sigmoid")),
    conv("LeakyRelu", 0.3),
    conv("Clip", -0.5, 2.0),
    conv("HardSigmoid", 0.3, 0.4),
    microsoft("FusedConv", IMAGE, FILTERS, floats(6), floats(2, 6, 3, 4), group=2, activation="Relu", fed=4),
    *(gemm(name) for name in ("Relu", "Softplus", "Softsign")),
    *(gemm(name, alpha=0.4) for name in ("LeakyRelu", "Elu", "ThresholdedRelu")),
    *(gemm(name, alpha=0.4, beta=0.7) for name in ("HardSigmoid", "ScaledTanh", "ParametricSoftplus")),
    gemm("Selu", alpha=1.5, gamma=1.2),
    microsoft("FusedMatMul", floats(2, 4, 3), floats(5, 4), transA=1, transB=1, alpha=0.5),
    microsoft("FusedMatMul", floats(3, 2, 6, 4), floats(4, 2, 6, 5), transBatchA=1, transBatchB=1, fed=2),
    microsoft("FusedMatMul", floats(4, 2, 3), floats(2, 4, 5), transBatchA=1, transA=1, fed=2),
    microsoft("FusedMatMul", floats(4), floats(2, 4, 5), transA=1),
    microsoft("NhwcMaxPool", integers(U8, 1, 5, 6, 3), kernel_shape=[2, 3], strides=[2, 1], pads=[1, 0, 0, 1]),
    microsoft("ExpandDims", TOKENS, I32(-2)),
    microsoft("Range", I32(2), I32(7)),
    microsoft("Trilu", TOKENS, upper=0),
    microsoft("Gelu", TOKENS),
    microsoft("BiasGelu", TOKENS, ONE),
    microsoft("FastGelu", TOKENS, ONE),
    microsoft("QuickGelu", TOKENS),
    microsoft("QuickGelu", TOKENS, alpha=1.0),
    case("LayerNormalization", TOKENS, ONE, OTHER, opset=11, epsilon=0.01),
    case("SimplifiedLayerNormalization", TOKENS, floats(5, 8), axis=1, epsilon=0.01, stash_type=1),
    microsoft("SkipLayerNormalization", TOKENS, floats(5, 8), ONE, OTHER, ONE, outputs=["y", "", "", "sum"], fed=2),
    microsoft("SkipLayerNormalization", TOKENS, -TOKENS / 3, ONE, fed=2, epsilon=0.1),
    microsoft("SkipSimplifiedLayerNormalization", TOKENS, floats(1, 5, 8), ONE, OTHER, outputs=["y", "", "", "sum"]),
    microsoft("EmbedLayerNormalization", IDS, MASK, *TABLES, ONE, OTHER, MASK, outputs=3, dynamic=[1]),
    microsoft("EmbedLayerNormalization", IDS, None, *TABLES[:2], None, ONE, OTHER, None, IDS[:1], outputs=2),
]

QKV = floats(8, 24) / 3, floats(24)
KEYS, VALUES, PAST = floats(2, 3, 8), floats(2, 3, 8, seed=1), floats(2, 2, 2, 3, 4)
ANGLES = floats(12, 8)
COS_SIN = np.cos(ANGLES), np.sin(ANGLES)


def grouped(length, past, lasts, *tables, packed=False, **options):
    query, key, value = floats(len(lasts), length, 64), *floats(2, len(lasts), length, 32)
    inputs = [np.concatenate([query, key, value], 2), None, None] if packed else [query, key, value]
    operands = [*inputs, *floats(2, len(lasts), 2, past, 16), I32(lasts), I32(max(lasts) + 1), *tables]
    return microsoft("GroupQueryAttention", *operands, num_heads=4, kv_num_heads=2, outputs=3, fed=7, **options)


ATTENTION = [
    microsoft("Attention", TOKENS, *QKV, num_heads=2, dynamic=[0, 1]),
    microsoft("Attention", TOKENS, *QKV, I32([5, 2]), num_heads=4, scale=0.3),
    microsoft("Attention", TOKENS, *QKV, I32([5, 4, 1, 2]), num_heads=2, mask_filter_value=-2.0),
    microsoft("Attention", TOKENS, *QKV, MASK, num_heads=2, unidirectional=1),
    microsoft("Attention", TOKENS, *QKV, I32(floats(2, 5, 5) > -1), None, floats(1, 2, 5, 5), num_heads=2),
    microsoft("Attention", TOKENS, *QKV, num_heads=2, qkv_hidden_sizes=[6, 6, 12]),
    microsoft("Attention", TOKENS, *QKV, I32(floats(2, 8) > -1), PAST, num_heads=2, unidirectional=1, outputs=2),
    microsoft("MultiHeadAttention", TOKENS, KEYS, VALUES, num_heads=2, fed=3, dynamic=[1]),
    microsoft("MultiHeadAttention", TOKENS, KEYS, floats(2, 3, 4), floats(20), I32([3, 1]), num_heads=2),
    microsoft("MultiHeadAttention", TOKENS, *PAST, floats(24), MASK[:, 1:4], floats(2, 1, 5, 3), num_heads=2),
    microsoft("MultiHeadAttention", TOKENS, TOKENS / 2, -TOKENS, None, MASK, num_heads=2, unidirectional=1),
    microsoft("MultiHeadAttention", TOKENS, KEYS, VALUES, num_heads=2, unidirectional=1),
    microsoft(
        "MultiHeadAttention", KEYS, KEYS, VALUES, None, None, None, *PAST, num_heads=2, outputs=3, unidirectional=1
    ),
    microsoft("RotaryEmbedding", floats(2, 5, 32), IDS.astype(np.int64), *COS_SIN),
    microsoft("RotaryEmbedding", floats(2, 3, 5, 16), [2], *COS_SIN, interleaved=1),
    microsoft("RotaryEmbedding", floats(2, 5, 40), [0], *COS_SIN, num_heads=2, rotary_embedding_dim=16),
    grouped(4, 0, [3, 3]),
    grouped(1, 3, [3, 2], *COS_SIN, do_rotary=1),
    grouped(3, 2, [4], *COS_SIN, do_rotary=1, rotary_interleaved=1, packed=True, softcap=2.0),
    grouped(5, 0, [4], local_window_size=2, scale=0.1),
]


def encoded(dtype, *shape, seed=0):
    return integers(dtype, *shape, seed=seed), F32(0.02 + seed / 100), dtype(100 if dtype is U8 else -7 - seed)


def weights(*shape, dtype=I8):
    """Signed ones have 7 bits, since ONNX Runtime saturates sums of larger products on x86 without VNNI."""
    return integers(dtype, *shape) // (2 if dtype is I8 else 1)


def quantized_cases(dtype):
    x, y, result = encoded(dtype, 2, 4, 5, 6), encoded(dtype, 2, 4, 5, 6, seed=1), encoded(dtype, 1, seed=2)[1:]
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    matrix, columns = encoded(dtype, 3, 8), (weights(8, 4), F32([0.001, 0.002, 0.003, 0.001]), np.zeros(4, I8))
    return [
        microsoft("QLinearAdd", *x, *encoded(dtype, 4, 1, 1, seed=1), *result),
        microsoft("QLinearMul", *x, *y, *result),
        microsoft("QLinearLeakyRelu", *x, *result, alpha=0.2),
        microsoft("QLinearSigmoid", *x, F32(1 / 256), dtype(np.iinfo(dtype).min)),
        *(
            pytest.param(
                "com.microsoft.QLinearSoftmax",
                (*x, F32(1 / 256), dtype(np.iinfo(dtype).min)),
                {"axis": 2, "attributes": {"opset": opset}},
            )
            for opset in (11, 13)
        ),
        microsoft("QLinearAveragePool", *x, *result, **window),
        microsoft("QLinearAveragePool", *x, *result, **window, count_include_pad=1, channels_last=1),
        microsoft("QLinearAveragePool", *x, *result, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        microsoft("QLinearGlobalAveragePool", *x, *result, channels_last=0),
        microsoft("QLinearGlobalAveragePool", *x, *result, channels_last=1),
        microsoft("QLinearConcat", *result, *x, *y, axis=-3, fed=3),
        microsoft("QLinearWhere", floats(5, 6) > 0, *x, *y, *result),
        microsoft("QLinearConv", *x, weights(3, 6, 2, 2), F32(0.001), I8(0), *result, channels_last=1),
        microsoft("QGemm", *matrix, *columns, I32([900, -50, 0, 7]), *result, alpha=0.5),
        microsoft("QGemm", *encoded(dtype, 8, 3), *encoded(dtype, 4, 8, seed=1), transA=1, transB=1),
        microsoft("MatMulIntegerToFloat", matrix[0], columns[0], matrix[1], columns[1], matrix[2], None, floats(4)),
        microsoft("DynamicQuantizeMatMul", TOKENS, weights(8, 4, dtype=dtype), *x[1:], floats(4)),
    ]


def dynamic_lstm(directions, scales, *states, **options):
    matrices = weights(directions, 8, 12), weights(directions, 3, 12)
    encoding = np.abs(floats(directions, *scales)) / 100, np.zeros((directions, *scales), I8)
    operands = [TOKENS, *matrices, floats(directions, 24), *[*states, None, None, None, None][:4], *encoding * 2]
    return microsoft("DynamicQuantizeLSTM", *operands, hidden_size=3, outputs=3, **options)


def n_bits(bits, columns, *others, **options):
    blocks = -(-columns // 16)
    operands = floats(2, 3, columns), integers(U8, 5, blocks, 2 * bits), floats(5 * blocks) / 50, *others
    return microsoft("MatMulNBits", *operands, K=columns, N=5, bits=bits, block_size=16, **options)


BYTES, STEP, ZERO = encoded(U8, 2, 5, 8)
QUANTIZED = [
    *quantized_cases(U8),
    *quantized_cases(I8),
    microsoft("QAttention", BYTES, weights(8, 24), floats(24), STEP, F32(0.01), MASK, ZERO, I8(1), num_heads=2),
    microsoft(
        "QEmbedLayerNormalization",
        *(IDS, MASK, *(integers(U8, *shape) for shape in ([6, 8], [7, 8], [2, 8], [8], [8])), MASK),
        *(*[STEP] * 5, *[ZERO] * 5),
        outputs=2,
    ),
    dynamic_lstm(1, []),
    dynamic_lstm(2, [12], None, floats(2, 5, 3), floats(2, 5, 3, seed=1), direction="bidirectional"),
    n_bits(4, 32),
    n_bits(4, 40, integers(U8, 10), None, floats(5)),
    n_bits(4, 32, floats(10) + 8),
    n_bits(4, 32, integers(U8, 5)),
    n_bits(8, 48, integers(U8, 5, 3)),
    n_bits(2, 32),
    *(
        microsoft("MatMulBnb4", TOKENS, integers(U8, 24), floats(3), K=8, N=6, block_size=16, quant_type=kind)
        for kind in (0, 1)
    ),
]
GATHERS = [
    (integers(U8, 6, 16),),
    (integers(U8, 6, 16), integers(U8, 6, 1)),
    ((integers(I8, 6, 32) // 16).astype(INT4),),
    ((integers(U8, 6, 32) // 16).astype(UINT4),),
    ((integers(U8, 6, 32) // 16).astype(UINT4), (integers(U8, 6, 2) // 16).astype(UINT4)),
]
QUANTIZED += [
    microsoft("GatherBlockQuantized", table, IDS, floats(6, 2), *zeros, block_size=16, fed=0)
    for table, *zeros in GATHERS
]


@pytest.mark.parametrize(("operator", "operands", "options"), FUSED + ATTENTION)
def test_float_operator(operator, operands, options):
    assert_node_agrees(operator, operands, **options)


@pytest.mark.parametrize(("operator", "operands", "options"), QUANTIZED)
def test_quantized_operator_is_within_one_step(operator, operands, options):
    assert_node_agrees(operator, operands, steps=1, **options)


def test_products_of_whole_bytes_do_not_saturate():
    x, matrix = np.full((1, 8), 255, U8), np.tile(I8([127, -128]), (8, 1))
    model, inputs = one_node("com.microsoft.MatMulIntegerToFloat", [x, matrix, F32(1), F32(1)])
    np.testing.assert_array_equal(load(model).run(inputs)["y0"], [[8 * 255 * 127, 8 * 255 * -128]])


@pytest.mark.parametrize(
    ("operator", "operands", "options", "complaint"),
    [
        ("FusedConv", [IMAGE], {}, "input weights is missing"),
        ("FusedConv", [IMAGE, FILTERS], {"group": 2, "activation": "Snake"}, "activation 'Snake' is not supported"),
        ("QuickGelu", [IMAGE], {"alpha": "big"}, "attribute 'alpha' must be a number"),
        ("Attention", [TOKENS, *QKV], {"num_heads": 0}, "'num_heads' must be a positive integer"),
        ("SkipLayerNormalization", [TOKENS, TOKENS, ONE], {"outputs": 2}, "'y1' cannot be computed"),
    ],
)
def test_refusals_name_their_cause(operator, operands, options, complaint):
    with pytest.raises(ConverterError, match=complaint):
        load(one_node(f"com.microsoft.{operator}", operands, **options)[0])


def test_a_file_that_is_optimized_for_one_processor_says_so():
    with pytest.raises(ConverterError, match="ORT_ENABLE_EXTENDED"):
        load(one_node("com.microsoft.nchwc.ReorderInput", [IMAGE])[0])
