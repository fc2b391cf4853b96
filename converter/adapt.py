"""Changes what a graph takes and gives: the layout of images, and preprocessing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from converter.errors import ConverterError
from converter.ir import Builder, DType, Graph, Node, Origin, Tensor, TensorType, layers
from converter.ir.rewrite import declare_input, rewrite_between
from converter.passes import inline_quantized

PerChannel: TypeAlias = float | Sequence[float]
CHANNEL_AXES = {"NCHW": 1, "NHWC": 3}
_IMAGE_RANK = 4


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    input_layout: str | None = None
    output_layout: str | None = None
    mean: PerChannel | None = None
    std: PerChannel | None = None
    swap_rb: bool = False
    input_dtype: str | None = None

    @property
    def preprocesses(self) -> bool:
        return self.mean is not None or self.std is not None or self.swap_rb or self.input_dtype is not None


def adapt(graph: Graph, wanted: Adaptation, usual_channel_axis: int) -> Graph:
    """Each 4-D input and output is an image. The new inputs are moved, swapped, then normalized, in that order."""
    _check(graph, wanted)
    floats = inline_quantized(graph, "real")
    usual = usual_channel_axis % _IMAGE_RANK
    input_axes = {x.name: _find_channels(floats, x, forward=True) or usual for x in floats.inputs}
    output_axes = {name: _find_channels(floats, y, forward=False) or usual for name, y in floats.outputs.items()}

    def enter(b: Builder, old: Tensor) -> Tensor:
        if old.rank != _IMAGE_RANK:
            return declare_input(b, graph, old)
        axis, shape = input_axes[old.name], list(old.shape)
        given_axis = CHANNEL_AXES.get(wanted.input_layout or "", axis)
        shape.insert(given_axis, shape.pop(axis))
        dtype = _given_dtype(old, wanted)
        keeps_meaning = dtype == old.dtype and wanted.mean is None and wanted.std is None
        x = declare_input(
            b, graph, Tensor(TensorType(dtype, shape, old.quantization if keeps_meaning else None), old.name)
        )
        with b.source(Origin("preprocessing", old.name)):
            x = b.move_axis(x, given_axis, axis)
            if wanted.swap_rb:
                b.check.equal(x.shape[axis], 3, "--swap-rb needs three channels")
                x = b.slice(x, axis, step=-1)
            return x if keeps_meaning else _normalize(b, x, axis, old, wanted)

    def leave(b: Builder, name: str, y: Tensor) -> Tensor:
        if y.rank != _IMAGE_RANK or wanted.output_layout is None:
            return y
        with b.source(Origin("layout", name)):
            return b.move_axis(y, output_axes[name], CHANNEL_AXES[wanted.output_layout])

    return rewrite_between(graph, enter, leave)


def _check(graph: Graph, wanted: Adaptation) -> None:
    for flag, layout, tensors in [
        ("input", wanted.input_layout, graph.inputs),
        ("output", wanted.output_layout, graph.outputs.values()),
    ]:
        if layout is not None and layout not in CHANNEL_AXES:
            raise ConverterError(f"--{flag}-layout is {layout!r}; choose NCHW or NHWC")
        if layout is not None and all(tensor.rank != _IMAGE_RANK for tensor in tensors):
            raise ConverterError(f"--{flag}-layout needs a 4-D {flag}, and the model has none; leave it out")
    if wanted.input_dtype not in (None, "uint8", "float32"):
        raise ConverterError(f"--input-dtype is {wanted.input_dtype!r}; choose uint8 or float32")
    images = [tensor.name for tensor in graph.inputs if tensor.rank == _IMAGE_RANK]
    if wanted.preprocesses and len(images) != 1:
        raise ConverterError(
            f"preprocessing needs exactly one 4-D input, and the model has {images or 'none'}; do it outside"
        )


def _given_dtype(old: Tensor, wanted: Adaptation) -> DType:
    if wanted.input_dtype:
        return np.dtype(wanted.input_dtype)
    is_normalized = wanted.mean is not None or wanted.std is not None
    return np.dtype(np.float32) if is_normalized and old.quantization else old.dtype


def _normalize(b: Builder, x: Tensor, axis: int, old: Tensor, wanted: Adaptation) -> Tensor:
    """(x - mean) / std, as the model's own input."""
    if old.dtype.kind != "f" and not old.quantization:
        raise ConverterError(
            f"the input is plain {old.dtype}, which cannot hold the result; leave out the preprocessing"
        )
    x = b.cast(x, np.float32 if old.quantization else old.dtype)
    for flag, function, given in [("--mean", "sub", wanted.mean), ("--std", "div", wanted.std)]:
        if given is None:
            continue
        values = np.ravel(given).astype(x.dtype)
        if not np.isfinite(values).all() or (function == "div" and not values.all()):
            raise ConverterError(f"{flag} is {values.tolist()}; give finite numbers, and no deviation of 0")
        if len(values) != 1:
            b.check.equal(len(values), x.shape[axis], f"{flag} needs one value, or one for each channel")
        x = b.elementwise(function, x, b.align(b.constant(values), x.rank, axis))
    return b.apply(layers.Quantize(old.quantization, old.dtype, "round_away"), x) if old.quantization else x


def _find_channels(graph: Graph, image: Tensor, *, forward: bool) -> int | None:
    """The axis of `image` that the nearest convolution or pooling takes for its channels, if that is 1 or 3."""
    waiting, seen = [(image, tuple(range(image.rank)))], {image}
    for tensor, axes in waiting:  # axes[i] is the axis of the image that axis i of the tensor stands for
        nodes = graph.readers[tensor] if forward else filter(None, [graph.producers.get(tensor)])
        for node in nodes if tensor.rank == _IMAGE_RANK else ():
            if (channel_axis := getattr(node.layer, "channel_axis", None)) is not None:
                return axes[channel_axis] if axes[channel_axis] in CHANNEL_AXES.values() else None
            for other in node.outputs if forward else node.inputs:
                if other not in seen and _keeps_axes(node):
                    seen.add(other)
                    waiting.append((other, _follow(node, axes, forward=forward)))
    return None


def _keeps_axes(node: Node) -> bool:
    return not isinstance(node.layer, layers.Reshape | layers.MatMul | layers.TensorDot | layers.GatherND)


def _follow(node: Node, axes: tuple[int, ...], *, forward: bool) -> tuple[int, ...]:
    if not isinstance(node.layer, layers.Transpose):
        return axes
    return tuple(axes[axis] for axis in (node.layer.order if forward else np.argsort(node.layer.order)))
