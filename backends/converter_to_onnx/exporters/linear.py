"""Matrix products and the Fourier transform."""

from converter.ir import Tensor, layers

from ..program import Value
from ..table import EXPORTERS
from ..writer import Writer


@EXPORTERS.register(layers.MatMul)
def matmul(w: Writer, layer: layers.MatMul, left: Tensor, right: Tensor) -> Value:
    return w.op("MatMul", left, right)


@EXPORTERS.register(layers.FullyConnected, when=lambda layer, opset, x, *_: x.rank == 2 and x.dtype.kind == "f")
def fully_connected(w: Writer, layer: layers.FullyConnected, *inputs: Tensor) -> Value:
    return w.op("Gemm", *inputs, transB=1)


@EXPORTERS.register(layers.FFT, when=lambda layer, opset, x: opset >= 17)
def fourier_transform(w: Writer, layer: layers.FFT, x: Tensor) -> Value:
    if layer.axis > 0:
        return w.op("DFT", x, axis=layer.axis, inverse=int(layer.inverse))
    spectra = w.op("DFT", w.op("Unsqueeze", x, axes=[0]), axis=1, inverse=int(layer.inverse))  # axis 0 is the batch
    return w.op("Squeeze", spectra, axes=[0])
