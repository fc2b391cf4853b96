"""Every built-in layer."""

from converter.ir.layers.control import If, While
from converter.ir.layers.convolution import Conv, ConvTranspose
from converter.ir.layers.elementwise import Bias, Bitcast, Cast, Elementwise, Scale
from converter.ir.layers.functions import FUNCTIONS
from converter.ir.layers.fused import Fused, Step
from converter.ir.layers.indexing import Gather, GatherElements, GatherND, ScatterND
from converter.ir.layers.integer import IntegerProduct, Requantize, Rounding
from converter.ir.layers.integer_lstm import IntegerLstm
from converter.ir.layers.integer_operator import IntegerOperator
from converter.ir.layers.linear import FFT, FullyConnected, MatMul, TensorDot
from converter.ir.layers.movement import Broadcast, Concat, Pad, Repeat, Reshape, Slice, Tile, Transpose
from converter.ir.layers.normalization import BatchNorm, L2Normalize, LayerNorm, LocalResponseNorm, Softmax
from converter.ir.layers.pooling import ArgMaxPool, AveragePool, GlobalAveragePool, MaxPool
from converter.ir.layers.quantization import Dequantize, Quantize, Quantized
from converter.ir.layers.recurrent import GRU, LSTM, RNN
from converter.ir.layers.reduction import ArgReduce, CumSum, Reduce
from converter.ir.layers.resize import Resize, resize_taps
from converter.ir.layers.selection import NonMaxSuppression, NonZero, TopK
from converter.ir.layers.sizes import Iota, ReadSizes, Sizes
from converter.ir.layers.warping import GridSample, RoiAlign

__all__ = [
    "FFT",
    "FUNCTIONS",
    "GRU",
    "LSTM",
    "RNN",
    "ArgMaxPool",
    "ArgReduce",
    "AveragePool",
    "BatchNorm",
    "Bias",
    "Bitcast",
    "Broadcast",
    "Cast",
    "Concat",
    "Conv",
    "ConvTranspose",
    "CumSum",
    "Dequantize",
    "Elementwise",
    "FullyConnected",
    "Fused",
    "Gather",
    "GatherElements",
    "GatherND",
    "GlobalAveragePool",
    "GridSample",
    "If",
    "IntegerLstm",
    "IntegerOperator",
    "IntegerProduct",
    "Iota",
    "L2Normalize",
    "LayerNorm",
    "LocalResponseNorm",
    "MatMul",
    "MaxPool",
    "NonMaxSuppression",
    "NonZero",
    "Pad",
    "Quantize",
    "Quantized",
    "ReadSizes",
    "Reduce",
    "Repeat",
    "Requantize",
    "Reshape",
    "Resize",
    "RoiAlign",
    "Rounding",
    "Scale",
    "ScatterND",
    "Sizes",
    "Slice",
    "Softmax",
    "Step",
    "TensorDot",
    "Tile",
    "TopK",
    "Transpose",
    "While",
    "is_built_in",
    "resize_taps",
]


def is_built_in(layer: object) -> bool:
    """False for a layer of a plugin, even one that derives from ours."""
    return globals().get(type(layer).__name__) is type(layer)
