"""A layer graph as PyTorch calls, for the layers of image classifiers with their channels first."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from converter.ir import Graph, Layer, layers
from converter.passes import simplify

Call = Callable[..., Tensor]

_FUNCTIONS: dict[str, Call] = {"add": torch.add, "mul": torch.mul, "relu": torch.relu, "sigmoid": torch.sigmoid}


def torch_twin(graph: Graph, device: str, dtype: torch.dtype, layout: torch.memory_format) -> Call:
    """A function from the one input to the one output. As in our packages, batch normalizations are folded away."""
    graph = simplify(graph)
    constants = {
        x: laid_out(torch.tensor(x.value).to(device, dtype), layout)
        for node in graph.nodes
        for x in node.inputs
        if x.value is not None
    }
    calls = [(_call(node.layer), node.inputs, node.outputs[0]) for node in graph.nodes]
    (source,), (result,) = graph.inputs, graph.outputs.values()

    def run(x: Tensor) -> Tensor:
        values = {**constants, source: x}
        for call, inputs, output in calls:
            values[output] = call(*(values[tensor] for tensor in inputs))
        return values[result]

    return run


def laid_out(x: Tensor, layout: torch.memory_format) -> Tensor:
    return x.contiguous(memory_format=layout) if x.ndim == 4 else x


def _call(layer: Layer) -> Call:
    match layer:
        case layers.Conv(strides, dilations, pads, groups, channel_axis=1) if all(a == b for a, b in pads):
            return partial(functional.conv2d, stride=strides, padding=_before(pads), dilation=dilations, groups=groups)
        case layers.MaxPool(kernel=kernel, strides=strides, pads=pads, channel_axis=1):
            rounds_up = any(after > before for before, after in pads)
            options = {"stride": strides, "padding": _before(pads), "ceil_mode": rounds_up}
            return partial(functional.max_pool2d, kernel_size=kernel, **options)
        case layers.AveragePool(kernel=kernel, strides=strides, pads=((0, 0), (0, 0)), channel_axis=1):
            return partial(functional.avg_pool2d, kernel_size=kernel, stride=strides)
        case layers.GlobalAveragePool(channel_axis=1):
            return partial(functional.adaptive_avg_pool2d, output_size=1)
        case layers.FullyConnected():
            return functional.linear
        case layers.Elementwise(function) if function in _FUNCTIONS:
            return _FUNCTIONS[function]
        case layers.Softmax(axis):
            return partial(torch.softmax, dim=axis)
        case layers.Reshape(shape):
            return partial(torch.reshape, shape=shape)
        case layers.Concat(axis):
            return lambda *parts: torch.cat(parts, axis)
    raise SystemExit(f"the benchmark has no PyTorch form of {layer}")


def _before(pads: Sequence[tuple[int, int]]) -> list[int]:
    return [before for before, _ in pads]
