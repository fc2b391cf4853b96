"""Matrix products and the Fourier transform."""

from converter.ir import Builder, Tensor, layers

from ..narrowing import stored_weights
from ..program import Value
from ..table import EXPORTERS, LOWERINGS
from ..writer import Writer


@EXPORTERS.register(layers.MatMul)
def matmul(w: Writer, layer: layers.MatMul, left: Tensor, right: Tensor) -> Value:
    return w.op("MatMul", stored_weights(w, left, -2), stored_weights(w, right, -1))


@EXPORTERS.register(layers.FullyConnected, when=lambda layer, opset, x, *_: x.rank == 2 and x.dtype.kind == "f")
def fully_connected(w: Writer, layer: layers.FullyConnected, x: Tensor, weights: Tensor, *bias: Tensor) -> Value:
    return w.op("Gemm", x, stored_weights(w, weights, 0), *bias, transB=1)


@LOWERINGS.register(layers.FullyConnected, when=lambda layer, opset, x, *_: x.rank != 2)
def fully_connected_rows(b: Builder, layer: layers.FullyConnected, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    """Runtimes fuse a quantized product with its bias only in a Gemm."""
    source = b.producer(weights)
    if not (source and isinstance(source.layer, layers.Dequantize)):
        return layer.decompose(b, x, weights, *bias)
    return b.reshape(b.apply(layer, b.as_matrix(x, x.rank - 1), weights, *bias), (*x.shape[:-1], weights.shape[0]))


@EXPORTERS.register(layers.FFT, when=lambda layer, opset, x: opset >= 17)
def fourier_transform(w: Writer, layer: layers.FFT, x: Tensor) -> Value:
    if layer.axis > 0:
        return w.op("DFT", x, axis=layer.axis, inverse=int(layer.inverse))
    spectra = w.op("DFT", w.op("Unsqueeze", x, axes=[0]), axis=1, inverse=int(layer.inverse))  # axis 0 is the batch
    return w.op("Squeeze", spectra, axes=[0])
