"""One function for each operator, in files by family. Importing this package fills the table."""

from converter_from_onnx.functions import expand
from converter_from_onnx.graphs import OPERATORS
from converter_from_onnx.operators import (  # noqa: F401
    control,
    convolution,
    detection,
    elementwise,
    generators,
    indexing,
    legacy,
    linear,
    microsoft,
    ml,
    normalization,
    quantization,
    recurrent,
    reduction,
    resize,
    sequences,
    shapes,
    signal,
)

__all__ = ["OPERATORS"]

# These have no layer of their own, and ONNX defines them by other operators.
OPERATORS.register(
    "AffineGrid",
    "Attention",
    "BlackmanWindow",
    "CausalConvWithState",
    "Celu",
    "CenterCropPad",
    "DynamicQuantizeLinear",
    "GeGLU",
    "GroupedMatMul",
    "HammingWindow",
    "HannWindow",
    "LinearAttention",
    "LogCumSumExp",
    "NegativeLogLikelihoodLoss",
    "Pack",
    "RMSNormalization",
    "RotaryEmbedding",
    "Shrink",
    "SoftmaxCrossEntropyLoss",
    "Softsign",
    "SwiGLU",
    "Swish",
    "Unpack",
    "ai.onnx.preview.FlexAttention",
)(expand)
