"""A layer graph as PyTorch calls, for the layers of the models in gpu_models.py."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from converter.ir import Graph, Node, layers

Twin = Callable[[Tensor], list[Tensor]]

_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "exp": torch.exp,
    "relu": torch.relu,
    "clip": torch.clamp,
    "gelu": functional.gelu,
}


def torch_twin(graph: Graph, device: str, dtype: torch.dtype, layout: torch.memory_format) -> Twin:
    """A function from the one input to the outputs."""
    constants = {
        x: x.value.item() if x.value.size == 1 else laid_out(torch.tensor(x.value).to(device, dtype), layout)
        for node in graph.nodes
        for x in node.inputs
        if x.value is not None
    }
    calls = [(_call(node), node.inputs, node.outputs[0]) for node in graph.nodes]
    (source,) = graph.inputs

    def run(x: Tensor) -> list[Tensor]:
        values = {**constants, source: x}
        for call, inputs, output in calls:
            values[output] = call(*(values[tensor] for tensor in inputs))
        return [values[result] for result in graph.outputs.values()]

    return run


def captured(twin: Twin, example: Tensor) -> Twin:
    """As a CUDA graph. The twin must have run before, since cuDNN cannot search during a capture."""
    graph, source = torch.cuda.CUDAGraph(), example.clone()
    with torch.cuda.graph(graph):
        results = twin(source)

    def replay(x: Tensor) -> list[Tensor]:
        source.copy_(x)
        graph.replay()
        return [result.clone() for result in results]

    replay.twin = twin  # The graph reads the twin's weights, so they must stay alive.
    return replay


def laid_out(x: Tensor, layout: torch.memory_format) -> Tensor:
    return x.contiguous(memory_format=layout) if x.ndim == 4 else x


def _call(node: Node) -> Callable[..., Tensor]:
    match node.layer:
        case layers.Conv(strides, dilations, pads, groups):
            padding = [before for before, _ in pads]
            return partial(functional.conv2d, stride=strides, padding=padding, dilation=dilations, groups=groups)
        case layers.MaxPool(kernel=kernel, strides=strides, pads=pads):
            padding = [before for before, _ in pads]
            return partial(functional.max_pool2d, kernel_size=kernel, stride=strides, padding=padding)
        case layers.Reduce("mean", axes):
            return partial(torch.mean, dim=axes, keepdim=True)
        case layers.FullyConnected():
            return functional.linear
        case layers.MatMul():
            return torch.matmul
        case layers.Elementwise(function):
            return _FUNCTIONS[function]
        case layers.Softmax(axis):
            return partial(torch.softmax, dim=axis)
        case layers.LayerNorm(epsilon=epsilon):
            return lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias, epsilon)
        case layers.Reshape(shape):
            return partial(torch.reshape, shape=shape)
        case layers.Transpose(order):
            return partial(torch.permute, dims=order)
        case layers.Slice(starts, shape):
            index = tuple(slice(start, start + size) for start, size in zip(starts, shape))
            return lambda x: x[index]
        case layers.Concat(axis):
            return lambda *parts: torch.cat(parts, axis)
    raise NotImplementedError(f"the benchmark has no PyTorch form of {node.layer}")
