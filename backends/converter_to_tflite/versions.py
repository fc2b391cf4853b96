"""The lowest version of each operator that has the types and the options that it is used with."""

from converter.formats.tflite.model_records import OperatorRecord, TensorRecord

_INT8 = {"int8": 2}
_NARROW = _INT8 | {"int16": 3}
_BY_TYPE = {
    **dict.fromkeys(["ARG_MAX", "ARG_MIN", "L2_NORMALIZATION", "LOG_SOFTMAX", "SQUARED_DIFFERENCE"], _INT8),
    **dict.fromkeys(["AVERAGE_POOL_2D", "BATCH_MATMUL", "CONCATENATION", "LOGISTIC", "MAX_POOL_2D", "MEAN"], _NARROW),
    **dict.fromkeys(["MIRROR_PAD", "REDUCE_MAX", "REDUCE_MIN", "RELU6", "RSQRT", "SOFTMAX", "TANH"], _NARROW),
    **dict.fromkeys(["ABS", "RELU"], _NARROW | {"uint8": 2}),
    **dict.fromkeys(["EXP", "LOG", "REDUCE_PROD", "SQRT", "SUM"], _INT8 | {"int16": 2}),
    **dict.fromkeys(["MAXIMUM", "MINIMUM", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], _INT8 | {"int16": 4}),
    **dict.fromkeys(["PAD", "PADV2", "TOPK_V2"], _NARROW),
    "ADD": _NARROW | {"int64": 4},
    "BROADCAST_TO": {"int8": 3, "int16": 3},
    "CONV_2D": {"int8": 3, "int16": 4},
    "DEPTHWISE_CONV_2D": {"int8": 3, "int16": 5},
    "DEQUANTIZE": _NARROW | {"float16": 3},
    "FLOOR_DIV": {"float32": 2},
    "FULLY_CONNECTED": {"int8": 4, "int16": 7},
    "GATHER": {"int8": 2, "bool": 3, "int16": 4},
    "GELU": {"int8": 2, "uint8": 2},
    "LEAKY_RELU": {"int16": 2},
    "MUL": {"int8": 2, "int16": 4, "int64": 5},
    "REVERSE_V2": {"bool": 2, "int8": 3},
    "SLICE": {"int8": 2, "int16": 4},
    "STRIDED_SLICE": {"int8": 2, "bool": 3},
    "SUB": {"int8": 2, "int64": 4, "int16": 5},
    "TRANSPOSE": {"int8": 2, "bool": 3, "int16": 5},
}
"""By the element type of the first input."""
_CASTS = {"uint32": 2, "int8": 3, "uint16": 4, "float16": 5, "float64": 5}
_SUMS_IN_32_BITS = {"CONV_2D": 8, "FULLY_CONNECTED": 11, "TRANSPOSE_CONV": 5}


def lowest_version(operator: OperatorRecord) -> int:
    if not operator.inputs:
        return 1
    by_type = _BY_TYPE.get(operator.code, {}).get(_type_of(operator.inputs[0]), 1)
    return max(by_type, _by_features(operator))


def _by_features(operator: OperatorRecord) -> int:
    x, options = operator.inputs[0], operator.options
    if options.get("quantized_bias_type") == "INT32":
        return _SUMS_IN_32_BITS[operator.code]
    match operator.code:
        case "BROADCAST_TO":
            return 2  # the first was withdrawn
        case "CAST":
            return max(_CASTS.get(_type_of(tensor), 1) for tensor in (x, *operator.outputs))
        case "CONV_2D" if x.shape[-1] != operator.inputs[1].shape[-1]:
            return 6  # in groups
        case "DEPTHWISE_CONV_2D" if options["dilation_h_factor"] > 1 or options["dilation_w_factor"] > 1:
            return 2
        case "DEQUANTIZE" if _has_several_scales(x):
            return 5
        case "FULLY_CONNECTED" if options["keep_num_dims"]:
            return 5
        case "MUL" if _grows(operator):
            return 3
        case "QUANTIZE" if _has_several_scales(operator.outputs[0]):
            return 3
        case "QUANTIZE" if _type_of(operator.outputs[0]) == "int16":
            return 2
        case "RESIZE_BILINEAR" if options["half_pixel_centers"]:
            return 3
        case "RESIZE_NEAREST_NEIGHBOR" if options["half_pixel_centers"] or options["align_corners"]:
            return 3
        case "SLICE" if len(x.shape) > 4:
            return 5
        case "TRANSPOSE" if len(x.shape) > 4:
            return 4
        case "TRANSPOSE_CONV":
            return 3 if options["fused_activation_function"] == "NONE" else 4  # it always has a bias
    return 1


def _type_of(tensor: TensorRecord) -> str:
    return "" if tensor.dtype is None else tensor.dtype.name


def _has_several_scales(tensor: TensorRecord) -> bool:
    return tensor.quantization is not None and len(tensor.quantization.scales) > 1


def _grows(multiplication: OperatorRecord) -> bool:
    """Whether an integer product is rescaled by a factor of 1 or more."""
    left, right, result = (tensor.quantization for tensor in (*multiplication.inputs, *multiplication.outputs))
    return bool(left and right and result and left.scales[0] * right.scales[0] >= result.scales[0])
