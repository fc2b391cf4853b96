"""Gives layers to the tuned kernels, in the forms that those need. All else stays with the generic ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Graph, Layer, Node, Tensor, layers, rewrite
from converter_to_c.selection.convolutions import biased, convolution, fits_window, transposed_convolution
from converter_to_c.selection.integers import integer_product, requantized
from converter_to_c.tuned import Tuned

COMPOSITES = (layers.Resize, layers.Softmax, layers.LocalResponseNorm)
"""Those that may have a tuned kernel."""

_MAX_LRN_CHANNELS = 2048  # their squares lie on the stack


def select_kernels(graph: Graph, winograd: bool) -> Graph:
    """The graph must have its channels last."""
    return rewrite(graph, _Selector(graph, winograd).select)


class _Selector:
    def __init__(self, graph: Graph, winograd: bool) -> None:
        self.winograd = winograd
        self.uses = Counter(tensor for node in graph.walk() for tensor in node.inputs)
        self.uses.update(graph.results)
        self.uses.update(tensor for node in graph.walk() for inner in node.subgraphs for tensor in inner.results)

    def select(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if not inputs or any(0 in tensor.shape for tensor in inputs):
            return None
        x, *others = inputs
        producer = b.producer(x) if self.uses[node.inputs[0]] == 1 else None
        has_weights = all(tensor.value is not None for tensor in others)
        match node.layer:
            case layers.IntegerProduct() as layer if has_weights:
                return integer_product(b, layer, producer, *inputs)
            case layers.Requantize() as layer if has_weights:
                return requantized(b, layer, producer, *inputs)
            case layers.Pad(mode="constant") as layer if x.rank and _is_one_byte_repeated(others[0]):
                return b.apply(Tuned("pad", layer), *inputs)
            case _ if x.dtype != np.float32:
                return None
            case layers.Conv() as layer if has_weights and x.rank in (3, 4):
                return convolution(b, layer, self.winograd, *inputs)
            case layers.ConvTranspose() as layer if has_weights and x.rank in (3, 4):
                return transposed_convolution(b, layer, self.winograd, *inputs)
            case layers.FullyConnected() as layer if has_weights:
                return biased(b, b.apply(Tuned("product", layer), x, others[0]), *others[1:])
            case layers.MatMul() if has_weights and others[0].rank == 2:
                return b.apply(Tuned("product", layers.FullyConnected()), x, b.transpose(others[0], [1, 0]))
            case layers.MatMul() as layer:
                return b.apply(Tuned("product", layer), *inputs)
        return _without_weights(b, node.layer, x)


def _without_weights(b: Builder, layer: Layer, x: Tensor) -> Tensor | None:
    last = x.rank - 1
    match layer:
        case layers.AveragePool() if layer.kernel == x.shape[1:-1] and set(layer.pads) <= {(0, 0)}:
            return b.reduce("mean", x, range(1, last), keep=True)
        case layers.AveragePool() if set(layer.dilations) != {1}:
            return None
        case layers.MaxPool() | layers.AveragePool() if x.rank in (3, 4):
            fits = fits_window(layer.kernel, layer.strides, layer.dilations)
            return b.apply(Tuned("window", layer), x) if fits else None
        case layers.Resize(axes=(1, 2), mode="nearest" | "linear") if x.rank == 4:
            return b.apply(Tuned("resize", layer), x)
        case layers.Softmax(log=False) if layer.axis == last:
            return b.apply(Tuned("softmax", layer), x)
        case layers.LocalResponseNorm(beta=0.75) if layer.axis == last:
            fits = x.shape[-1] + layer.before + layer.after in range(_MAX_LRN_CHANNELS)
            return b.apply(Tuned("lrn", layer), x) if fits else None
    return None


def _is_one_byte_repeated(fill: Tensor) -> bool:
    return fill.value is not None and len(set(fill.value.tobytes())) == 1
